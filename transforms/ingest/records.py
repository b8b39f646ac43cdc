"""Normalises session records and trajectory refs."""

from collections.abc import Sequence
from datetime import tzinfo

import polars as pl
import pyarrow as pa

from ...config.marker import UUID
from ...config.rows import Record
from ...config.text import as_text
from ..store.frames import series_of
from ..store.schemas import TEXTS, columns_of
from . import fields
from .fields import Columns, identifier, word


def to_columns(rows: Sequence[Record]) -> Columns:
    columns = columns_of(rows, Record.__struct_fields__)
    children = [_children(value) if value else None for value in columns.pop("child_session_ids")]
    del columns["exit_code"], columns["reconstructed"]
    texts = {name: fields.texts(values) for name, values in columns.items()}
    return texts | {"child_ids": series_of(pa.array(children, TEXTS))}


def normalise(columns: Columns, zone: tzinfo | None) -> pl.DataFrame:
    raw = pl.DataFrame(columns)
    short_label = pl.when(pl.col("session_id").str.contains(r"^\s*[0-9a-fA-F]{4}\s*$")).then(identifier("session_id"))
    frame = raw.select(
        session_id=_session_id("session_id"),
        label=pl.coalesce(identifier("session_label"), identifier("workspace_session_id"), short_label),
        cc_uuid=word("cc_session_uuid"),
        sentinel=word("sentinel_uuid"),
        recorded_at=pl.coalesce(fields.times(raw["timestamp"], zone), fields.times(raw["written_at"], zone)),
        started_at=fields.times(raw["start_time"], zone),
        ended_at=fields.times(raw["end_time"], zone),
        harness=pl.coalesce(word("harness"), word("backend")),
        trajectory_path=fields.path("trajectory_path"),
        journal_path=fields.path("journal_path"),
        parent_id=_session_id("parent_session_id"),
        owner_id=_session_id("trajectory_owner_session_id"),
        child_ids="child_ids",
        spelled=pl.coalesce(map(identifier, ("start_time", "timestamp", "written_at"))),
    )
    # A short id recurs, so even a time that cannot be read must tell its sessions apart.
    if_short = pl.when(~frame["session_id"].str.contains(f"^{UUID}$"))
    moment = if_short.then(pl.coalesce("started_at", "recorded_at")).dt.replace_time_zone(None)
    date = pl.coalesce(moment.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"), if_short.then("spelled"))
    frame = frame.with_columns(session=pl.concat_str("session_id", date, separator="@", ignore_nulls=True))
    return fields.dispose(frame, pl.lit(None, pl.String), fields.lacks_id("session_id"))


def _session_id(name: str) -> pl.Expr:
    return pl.when(identifier(name).str.contains(f"^{UUID}$")).then(word(name)).otherwise(identifier(name))


def _children(value: object) -> list[str] | None:
    if not isinstance(value, list):
        return None
    return [text.strip().lower() for text in map(as_text, value) if text]
