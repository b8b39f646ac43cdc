"""Normalises sweep rows."""

from array import array
from collections.abc import Sequence
from datetime import tzinfo
from functools import reduce
from operator import iadd
from typing import Any

import polars as pl
import pyarrow as pa

from ...config.rows import SWEEP, Sweep, SweepPath
from ..store.frames import numbers, series_of
from ..store.schemas import SWEEP_PATH, columns_of
from . import fields
from .fields import Columns, identifier, word

# A time before 1970, such as Go's zero time, is how some guards say that they could not date a path.
_ANCIENT = r"^\s*(-\d|[01]\d{3}-)"
_REPETITIVE = {
    "event": word, "run_id": word, "backend": word, "mode": word, "start_source": word, "verdict": word,
    "producer": identifier, "start_owner": identifier, "repo": fields.path,
}  # fmt: skip


def to_columns(rows: Sequence[Sweep]) -> Columns:
    """The entries of all the rows' `paths` come as longer columns of their own."""
    columns = columns_of(rows, Sweep.__struct_fields__)
    return _paths(columns.pop("paths")) | {name: fields.texts(values) for name, values in columns.items()}


def normalise(columns: Columns, zone: tzinfo | None) -> pl.DataFrame:
    entries = pl.DataFrame({name: columns.pop(name) for name in SWEEP_PATH.names})
    mtimes = fields.times(entries["mtime"], zone)
    if mtimes.null_count() > entries["mtime"].null_count():
        is_ancient = mtimes.is_null() & entries["mtime"].str.contains(_ANCIENT).fill_null(False)
        entries = entries.with_columns(pl.col("is_undated") | is_ancient)
    entries = entries.with_columns(mtimes).to_struct()
    raw = pl.DataFrame(columns)
    offsets = pl.concat([pl.Series([0]), raw["entries"].cum_sum()], rechunk=True).to_arrow()
    paths = pa.LargeListArray.from_arrays(offsets, entries.to_arrow(compat_level=pl.CompatLevel.newest()))
    ts = fields.times(raw["ts"], zone)
    frame = raw.select(
        ts,
        ts.dt.date().alias("day"),
        fields.times(raw["session_start"], zone),
        fields.time_fault("ts", raw["ts"], ts, zone),
        series_of(paths, "paths"),
        *(fields.tidied(raw, name, rule) for name, rule in _REPETITIVE.items()),
        sweep_id=identifier("sweep_id"),
        label=fields.tidied(raw, "session_id", identifier),
    )
    other = pl.when(pl.col("event") != SWEEP).then("event")
    return fields.dispose(frame, other, pl.coalesce("time_fault", fields.lacks_id("label")))


def _paths(lists: list[Any]) -> Columns:
    try:
        entries: list[SweepPath] = reduce(iadd, lists, [])
        spelled = [entry.mtime for entry in entries]
    except TypeError, AttributeError:
        return _paths([_tidied(value) for value in lists])
    mtimes = fields.texts(spelled)
    return {
        "entries": numbers(array("q", list(map(len, lists)))),
        "path": fields.texts([entry.path for entry in entries]),
        "mtime": mtimes,
        "is_undated": fields.flags([each is None for each in spelled] if mtimes.has_nulls() else [False] * len(mtimes)),
        "is_adopted": fields.flags([entry.adopted for entry in entries]),
        "is_deleted": fields.flags([entry.deleted for entry in entries]),
    }


def _tidied(value: object) -> list[SweepPath]:
    """Other guards write bare names, or one path with no list around it."""
    entries = value if isinstance(value, list) else [value] if value and isinstance(value, str | SweepPath) else []
    return [entry if isinstance(entry, SweepPath) else SweepPath(entry) for entry in entries]
