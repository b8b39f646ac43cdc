"""Normalises sweep rows."""

from collections.abc import Sequence
from datetime import tzinfo
from itertools import accumulate, chain
from typing import Any

import polars as pl
import pyarrow as pa

from ...config.rows import SWEEP, Sweep, SweepPath
from ..store.frames import series_of
from . import fields
from .fields import identifier, word

_REPETITIVE = {
    "event": word, "run_id": word, "backend": word, "mode": word, "start_source": word, "verdict": word,
    "producer": identifier, "start_owner": identifier, "repo": fields.path,
}  # fmt: skip


def to_columns(rows: Sequence[Sweep]) -> pa.RecordBatch:
    columns = fields.columns_of(rows, Sweep.__struct_fields__)
    paths = _paths(columns.pop("paths"))
    return pa.record_batch({name: fields.texts(values) for name, values in columns.items()} | {"paths": paths})


def normalise(raw: pl.DataFrame, zone: tzinfo | None) -> pl.DataFrame:
    ts, paths = fields.times(raw["ts"], zone), raw["paths"]
    entries = paths.explode(empty_as_null=False).struct.unnest()
    entries = entries.with_columns(fields.times(entries["mtime"], zone)).to_struct().rechunk()
    offsets = pl.concat([pl.Series([0]), paths.list.len().cast(pl.Int64).cum_sum()]).rechunk().to_arrow()
    dated = pa.LargeListArray.from_arrays(offsets, entries.to_arrow(compat_level=pl.CompatLevel.newest()))
    frame = raw.select(
        ts,
        ts.dt.date().alias("day"),
        fields.times(raw["session_start"], zone),
        fields.time_fault("ts", raw["ts"], ts, zone),
        series_of(dated, "paths"),
        *(fields.tidied(raw, name, rule) for name, rule in _REPETITIVE.items()),
        sweep_id=identifier("sweep_id"),
        label=fields.tidied(raw, "session_id", identifier),
    )
    other = pl.when(pl.col("event") != SWEEP).then("event")
    return fields.dispose(frame, other, pl.coalesce("time_fault", fields.lacks_id("label")))


def _paths(lists: Sequence[Any]) -> pa.Array:
    try:
        columns = fields.columns_of(list(chain.from_iterable(lists)), SweepPath.__struct_fields__)
    except TypeError:
        return _paths([_tidied(value) for value in lists])
    mtimes = fields.texts(columns["mtime"])
    undated = [mtime is None for mtime in columns["mtime"]] if mtimes.null_count else [False] * len(mtimes)
    entries = {
        "path": fields.texts(columns["path"]),
        "mtime": mtimes,
        "is_undated": fields.flags(undated),
        "is_adopted": fields.flags(columns["adopted"]),
        "is_deleted": fields.flags(columns["deleted"]),
    }
    offsets = pa.array(list(accumulate(map(len, lists), initial=0)), pa.int64())
    return pa.LargeListArray.from_arrays(offsets, pa.StructArray.from_arrays(list(entries.values()), list(entries)))


def _tidied(value: object) -> list[SweepPath]:
    """Other guards write bare names, or one path with no list around it."""
    entries = value if isinstance(value, list) else [value] if value and isinstance(value, str | SweepPath) else []
    return [entry if isinstance(entry, SweepPath) else SweepPath(entry) for entry in entries]
