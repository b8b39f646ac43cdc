"""Passes rows between Python, Arrow and Polars.

`Table.cast` and `pl.Series(array)` import `pyarrow.compute`, which would add a twentieth to an hourly run.
"""

from array import array

import msgspec
import polars as pl
import pyarrow as pa


def cast(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    return rows if rows.schema == schema else rows.to_reader().cast(schema).read_all()


def widen(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """Rows of an earlier format get nulls for the columns that were added since, which come last."""
    for column in list(schema)[rows.num_columns :]:
        rows = rows.append_column(column, pa.nulls(len(rows), column.type))
    return cast(rows, schema)


def series_of(values: pa.Array | pa.ChunkedArray, name: str = "values") -> pl.Series:
    return pl.DataFrame(pa.table({name: values})).to_series()


def numbers(values: array[int]) -> pl.Series:
    kind = pa.int64() if values.typecode == "q" else pa.uint64()
    return series_of(pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)]))


def among(column: str, values: pl.Series) -> pl.Expr:
    return pl.col(column).is_in(values.implode())


def structs_of[Row](rows: pl.LazyFrame, shape: type[Row]) -> list[Row]:
    """Times come as microseconds since the epoch."""
    return msgspec.convert(rows.with_columns(pl.selectors.datetime().cast(pl.Int64)).collect().to_dicts(), list[shape])
