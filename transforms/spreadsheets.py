"""CSV files that a spreadsheet shows as they are written."""

from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from ..config.disk import private
from .result import Collision, Report

# A spreadsheet runs a cell that opens like a formula, and turns labels such as 1e23 and 0042 into numbers.
_UNSAFE_CELL = r"^ *([=+\-@'\t\r\n\uff1d\uff0b\uff0d\uff20]|[0-9.,$(][0-9.,/:eE%$() +-]*$|(?i:true|false)$)"
_FINDING_COLUMNS = "id kind cause severity state labels harness path line detail first_seen resolved_at resolved_by"
_PATH_COLUMNS = "path sweeps other_runs file line review review_note"
_BATCH = 16_384
_AUTHORS = ("other", "self", "unknown")


def export_lists(report: Report, folder: Path) -> None:
    """The lists of report.json, for a spreadsheet."""
    with open(folder / "findings.csv", "wb", buffering=0, opener=private) as file:
        for start in range(0, len(report.findings) + 1, _BATCH):
            append_csv(_frame_of(report.findings[start : start + _BATCH], _FINDING_COLUMNS.split()), file)
    paths, rows = _of_cohorts(report, "refused_paths", _PATH_COLUMNS.split())
    authors = (pl.Series(f"written_by_{who}", [path.written_by[who] for path in paths]) for who in _AUTHORS)
    write_csv(rows.with_columns(authors), folder / "paths.csv")
    write_csv(_of_cohorts(report, "collisions", list(Collision.__struct_fields__))[1], folder / "collisions.csv")


def _of_cohorts(report: Report, field: str, names: Sequence[str]) -> tuple[list[Any], pl.DataFrame]:
    items = [item for cohort in report.cohorts for item in getattr(cohort, field)]
    cohorts = pl.Series("cohort", [cohort.name for cohort in report.cohorts for _ in getattr(cohort, field)])
    return items, _frame_of(items, names).insert_column(0, cohorts)


def _frame_of(items: Sequence[object], names: Sequence[str]) -> pl.DataFrame:
    columns = {name: list(map(attrgetter(name), items)) for name in names}
    lists = {name: list(map("; ".join, cells)) for name, cells in columns.items() if cells and type(cells[0]) is list}
    return pl.DataFrame(columns | lists)


def write_csv(rows: pl.DataFrame, path: Path) -> None:
    with open(path, "wb", opener=private) as file:
        append_csv(rows, file)


def append_csv(rows: pl.DataFrame, file: BinaryIO) -> None:
    """An empty file gets the header first."""
    is_first = file.tell() == 0
    if is_first or rows.height:
        text = pl.selectors.string().as_expr()
        guarded = rows.with_columns(
            pl.when(text.str.contains(_UNSAFE_CELL)).then("'" + text).otherwise(text).name.keep(),
            pl.selectors.datetime().dt.replace_time_zone(None),
        )
        guarded.write_csv(file, include_bom=is_first, include_header=is_first, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
