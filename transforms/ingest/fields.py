"""Turns decoded values into typed columns. An odd value becomes null and costs nothing else."""

from collections.abc import Callable
from contextlib import suppress
from datetime import tzinfo
from typing import Any

import polars as pl
import pyarrow as pa

from ...config.text import as_text
from ...config.times import LAST_MICROS, parse_micros, parse_time
from ..store.frames import cast, series_of
from ..store.schemas import TIME

ACCEPTED, OTHER, UNREADABLE = "accepted", "other", "unreadable"
# A last line that waits for its writer, and one that has waited too long.
UNFINISHED, ABANDONED = "unfinished", "abandoned"
_MANY_ROWS = 10_000
_NO_TEXT, _FALSE = pl.Series([None], dtype=pl.String), pl.Series([False])

type Columns = dict[str, pl.Series]


def texts(values: list[Any]) -> pl.Series:
    if not values or (values[0] is None and values.count(None) == len(values)):
        return _NO_TEXT.new_from_index(0, len(values))
    try:
        return pl.Series(values=values, dtype=pl.String)
    except TypeError, ValueError:
        return pl.Series(values=[as_text(value) for value in values], dtype=pl.String)


def flags(values: list[Any]) -> pl.Series:
    if not any(values):
        return _FALSE.new_from_index(0, len(values))
    return pl.Series([str(value).strip().lower() in ("true", "yes", "1") for value in values])


def identifier(name: str) -> pl.Expr:
    return pl.col(name).str.strip_chars().replace("", None)


def word(name: str) -> pl.Expr:
    """Enum words and UUIDs ignore case and outer spaces."""
    return identifier(name).str.to_lowercase()


def tidied(raw: pl.DataFrame, name: str, rule: Callable[[str], pl.Expr]) -> pl.Expr:
    """For a column whose values come in runs: in a large batch, checking one of each is quicker than rewriting all."""
    if raw.height > _MANY_ROWS:
        values = raw[name].rle().struct.field("value").unique().to_frame(name)
        if values.select(rule(name).alias(name)).equals(values):
            return pl.col(name)
    return rule(name).alias(name)


def path(name: str) -> pl.Expr:
    return pl.when(pl.col(name).str.strip_chars() != "").then(pl.col(name))


def times(spelled: pl.Series, zone: tzinfo | None) -> pl.Series:
    """`parse_time` defines every spelling. Where all are plain ISO with an offset, Arrow reads them in bulk."""
    with suppress(pa.ArrowInvalid):
        parsed = pl.DataFrame(cast(spelled.to_frame().to_arrow(), pa.schema({spelled.name: TIME}))).to_series()
        micros: Any = parsed.to_physical()
        if (micros.min() or 0) >= 0 and (micros.max() or 0) <= LAST_MICROS:
            return parsed
    by_text = {text: parse_micros(text, zone) for text in spelled.unique()}
    return series_of(pa.array([by_text[text] for text in spelled], TIME), spelled.name)


def time_fault(name: str, spelled: pl.Series, parsed: pl.Series, zone: tzinfo | None) -> pl.Series:
    """Why each row lacks a time that it requires; null where it has one."""

    def cause(text: str | None) -> str | None:
        try:
            parse_time(text, zone) if text else None
        except ValueError as error:
            return f"`{name}` {error}"
        return f"lacks `{name}`"

    faults = _NO_TEXT.new_from_index(0, len(parsed)).alias("time_fault")
    if not parsed.has_nulls():
        return faults
    lacking = parsed.is_null().arg_true()
    return faults.scatter(lacking, pl.Series([cause(text) for text in spelled.gather(lacking)], dtype=pl.String))


def dispose(frame: pl.DataFrame, other: pl.Expr, fault: pl.Expr) -> pl.DataFrame:
    """Adds `disposition` and `reason`. `other` is the event word of a row that is not ours to read."""
    disposition = (
        pl.when(other.is_not_null())
        .then(pl.lit(OTHER))
        .when(fault.is_not_null())
        .then(pl.lit(UNREADABLE))
        .otherwise(pl.lit(ACCEPTED))
    )
    return frame.with_columns(disposition=disposition, reason=pl.coalesce(other.str.head(80), fault))


def lacks_id(column: str) -> pl.Expr:
    return pl.when(pl.col(column).is_null()).then(pl.lit("lacks `session_id`"))
