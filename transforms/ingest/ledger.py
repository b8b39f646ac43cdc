"""Normalises rows of the provenance ledger."""

from collections.abc import Sequence
from datetime import tzinfo

import polars as pl

from ...config.rows import END, START, LedgerRow
from ..store.schemas import columns_of
from . import fields
from .fields import Columns, identifier, word

STEP = "step"


def to_columns(rows: Sequence[LedgerRow]) -> Columns:
    columns = columns_of(rows, LedgerRow.__struct_fields__)
    return {name: fields.texts(values) for name, values in columns.items() if name != "exit_code"}


def normalise(columns: Columns, zone: tzinfo | None) -> pl.DataFrame:
    raw = pl.DataFrame(columns)
    started_at = fields.times(raw["started_at"], zone)
    is_step = pl.any_horizontal(pl.col("step_id", "step_type").is_not_null()) | word("event").is_null()
    event = pl.when(word("event").is_in([START, END]).fill_null(False) | ~is_step).then(word("event"))
    frame = raw.select(
        fields.time_fault("started_at", raw["started_at"], started_at, zone),
        event=event.otherwise(pl.lit(STEP)),
        ts=pl.when(event == END).then(fields.times(raw["ended_at"], zone)).otherwise(started_at),
        label=identifier("session_id"),
        run_id=word("run_id"),
        producer=identifier("producer"),
        backend=word("backend"),
        sentinel=word("sentinel_uuid"),
        minted_by=word("minted_by"),
    )
    other = pl.when(~pl.col("event").is_in([START, END, STEP])).then("event")
    fault = pl.coalesce(fields.lacks_id("label"), pl.when(pl.col("event") == START).then("time_fault"))
    return fields.dispose(frame, other, fault)
