"""Turns decoded values into typed Polars columns. An odd value becomes null and costs nothing else."""

from collections.abc import Sequence
from datetime import tzinfo
from operator import attrgetter
from typing import Any

import polars as pl

from ...config.times import parse_micros, parse_time

TIME = pl.Datetime("us", "UTC")
ACCEPTED, OTHER, UNREADABLE = "accepted", "other", "unreadable"


def as_text(value: object) -> str | None:
    return value if isinstance(value, str) else str(value) if type(value) is int else None


def is_true(value: object) -> bool:
    return value is True or value == 1 or (isinstance(value, str) and value.strip().lower() in ("true", "yes", "1"))


def text_column(name: str, values: list[Any]) -> pl.Series:
    try:
        return pl.Series(name, values, pl.String)
    except TypeError:
        return pl.Series(name, [as_text(value) for value in values], pl.String)


def text_frame(rows: Sequence[object], names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame([text_column(name, list(map(attrgetter(name), rows))) for name in names])


def identifier(name: str) -> pl.Expr:
    trimmed = pl.col(name).str.strip_chars()
    return pl.when(trimmed != "").then(trimmed)


def word(name: str) -> pl.Expr:
    """Enum words and UUIDs ignore case and outer spaces."""
    return identifier(name).str.to_lowercase()


def path(name: str) -> pl.Expr:
    return pl.when(pl.col(name).str.strip_chars() != "").then(pl.col(name))


def times(texts: pl.Series, zone: tzinfo | None) -> pl.Series:
    """Polars reads the commonest spelling in bulk. `parse_time` defines all of them, and reads the rest."""
    micros = texts.str.to_datetime("%Y-%m-%dT%H:%M:%S%.fZ", time_unit="us", strict=False, cache=False).cast(pl.Int64)
    is_odd = texts.is_not_null() & ~(texts.str.starts_with("20") & micros.is_not_null())
    if is_odd.any():
        odd = is_odd.arg_true()
        micros = micros.scatter(
            odd, pl.Series([parse_micros(text, zone) for text in texts.gather(odd)], dtype=pl.Int64)
        )
    return micros.cast(TIME)


def time_fault(name: str, texts: pl.Series, parsed: pl.Series, zone: tzinfo | None) -> pl.Series:
    """Why each row lacks a time that it requires; null where it has one."""

    def cause(text: str | None) -> str | None:
        try:
            parse_time(text, zone) if text else None
        except ValueError as error:
            return f"`{name}` {error}"
        return f"lacks `{name}`"

    lacking = parsed.is_null().arg_true()
    faults = pl.repeat(None, len(parsed), dtype=pl.String, eager=True).alias("time_fault")
    return faults.scatter(lacking, pl.Series([cause(text) for text in texts.gather(lacking)], dtype=pl.String))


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
