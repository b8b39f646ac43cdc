"""Normalises sweep rows."""

from collections.abc import Sequence
from datetime import tzinfo
from itertools import accumulate, chain
from typing import Any

import msgspec
import polars as pl
import pyarrow as pa
from msgspec import UNSET

from ...config.rows import SWEEP, Sweep, SweepPath
from . import fields
from .fields import identifier, word

_SCALARS = [name for name in Sweep.__struct_fields__ if name != "paths"]


def normalise(rows: Sequence[Sweep], zone: tzinfo | None) -> pl.DataFrame:
    raw = fields.text_frame(rows, _SCALARS)
    ts = fields.times(raw["ts"], zone)
    frame = raw.select(
        ts,
        ts.dt.date().alias("day"),
        fields.times(raw["session_start"], zone),
        fields.time_fault("ts", raw["ts"], ts, zone),
        _paths([row.paths for row in rows], zone),
        *(word(name).alias(name) for name in ("event", "run_id", "backend", "mode", "start_source", "verdict")),
        *(identifier(name).alias(name) for name in ("sweep_id", "producer", "start_owner")),
        label=identifier("session_id"),
        repo=fields.path("repo"),
    )
    other = pl.when(pl.col("event") != SWEEP).then("event")
    return fields.dispose(frame, other, pl.coalesce("time_fault", fields.lacks_id("label")))


def _paths(lists: list[Any], zone: tzinfo | None) -> pl.Series:
    try:
        typed = msgspec.convert(lists, list[list[SweepPath]])
    except msgspec.ValidationError:
        typed = [[_entry(each) for each in _as_list(value)] for value in lists]
    entries = list(chain.from_iterable(typed))
    mtimes = [entry.mtime for entry in entries]
    flat = pl.DataFrame(
        {
            "path": fields.text_column("path", [entry.path for entry in entries]),
            "mtime": fields.times(fields.text_column("mtime", mtimes), zone),
            "is_undated": pl.Series([mtime is None for mtime in mtimes], dtype=pl.Boolean),
            "is_adopted": _flags([entry.adopted for entry in entries]),
            "is_deleted": _flags([entry.deleted for entry in entries]),
        }
    )
    offsets = pa.array(list(accumulate(map(len, typed), initial=0)), pa.int64())
    return pl.Series("paths", pa.LargeListArray.from_arrays(offsets, flat.to_struct().rechunk().to_arrow()))


def _flags(values: list[Any]) -> pl.Series:
    return pl.Series([bool(value) and fields.is_true(value) for value in values], dtype=pl.Boolean)


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value] if value and isinstance(value, str | dict) else []


def _entry(value: object) -> SweepPath:
    return msgspec.convert(value, SweepPath) if isinstance(value, dict) else SweepPath(value, UNSET)
