"""The rows behind the figures: complete as CSV, and the first few of each kind for the page."""

import os
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from ..config.disk import private, write_atomically
from .result import Collision, Report
from .store.database import PROGRAM, Database, Row

SHOWN_ROWS = 25
_INDEX = ".evidence"
# A spreadsheet runs a cell that opens like a formula, and turns labels such as 1e23 and 0042 into numbers.
_UNSAFE_CELL = r"^ *([=+\-@'\t\r\n\uff1d\uff0b\uff0d\uff20]|[0-9.,][0-9.,/:eE% -]*$|(?i:true|false)$)"

_SWEEPS = (
    "SELECT cohort, ts, label, run_id, backend, {}, f.path AS file, line FROM {} JOIN sweep_files f USING (file_id)"
)
# Each list's query, its order, and the columns by whose values the page shows a few rows each.
_LISTS = {
    "missing": (
        _SWEEPS.format("reason, verdict", "(FROM flagged WHERE standing = 'producer' AND reason IS NOT NULL)"),
        "ts, line",
        ["cohort", "reason"],
    ),
    "carried": (_SWEEPS.format("verdict", "(FROM flagged WHERE standing = 'carried')"), "ts, line", ["cohort"]),
    "damage": ("SELECT kind, path AS file, line, reason FROM damage", "kind DESC, file, line", []),
    "labels": ("FROM label_uses WHERE starts > 1", "starts DESC, label", []),
}
# The lists of sweeps can be long, and often stay the same for months.
_OF_SWEEPS = ("missing", "carried", "refusals")
_DIGESTS = """
SELECT CASE WHEN standing = 'carried' THEN 'carried' WHEN reason IS NULL THEN 'refusals' ELSE 'missing' END AS list,
       sum(hash(file_id, line, piece, ts, reason))
           || ' ' || (SELECT sum(hash(file_id, path)) FROM sweep_files) AS digest
FROM flagged GROUP BY list
"""
_FINDING_COLUMNS = "id kind cause severity state labels harness path line detail first_seen resolved_at resolved_by"
_PATH_COLUMNS = "path sweeps other_runs file line review review_note"
_AUTHORS = ("other", "self", "unknown")


class Exported(msgspec.Struct):
    total: int
    shown: list[Row]
    digest: str | None


Evidence = dict[str, Exported]


class Exports:
    """A list that has not changed since the `earlier` report is linked to, not written again."""

    def __init__(self, database: Database, folder: Path, earlier: Path) -> None:
        self._database, self._folder, self._earlier = database, folder, earlier
        self._known: Evidence = {}
        with suppress(OSError, ValueError):
            self._known = msgspec.msgpack.decode((earlier / _INDEX).read_bytes(), type=Evidence)
        self._digests = {row["list"]: f"{PROGRAM} {row['digest']}" for row in database.query(_DIGESTS)}
        self.evidence = {name: self._export(name, *how) for name, how in _LISTS.items()}

    def finish(self) -> None:
        """The page shows none of the refusals, so they can be written while it is rendered."""
        refusals = self._export("refusals", _SWEEPS.format("unnest(refused_paths) AS path", "refusing"), "ts, line", [])
        write_atomically(self._folder / _INDEX, msgspec.msgpack.encode(self.evidence | {"refusals": refusals}))

    def _export(self, name: str, query: str, order: str, groups: list[str]) -> Exported:
        path, known = self._folder / f"{name}.csv", self._known.get(name)
        digest = self._digests.get(name, PROGRAM) if name in _OF_SWEEPS else None
        if digest and known and known.digest == digest:
            with suppress(OSError):
                os.link(self._earlier / path.name, path)
                return known
        rows = pl.DataFrame(self._database.arrow(f"FROM ({query}) ORDER BY {order}"))
        _write_csv(rows, path)
        shown = rows.group_by(groups, maintain_order=True).head(SHOWN_ROWS) if groups else rows.head(SHOWN_ROWS)
        return Exported(rows.height, shown.to_dicts(), digest)


def export_lists(report: Report, folder: Path) -> None:
    """The lists of report.json, for a spreadsheet."""
    _write_csv(_frame_of(report.findings, _FINDING_COLUMNS.split()), folder / "findings.csv")
    paths, rows = _of_cohorts(report, "refused_paths", _PATH_COLUMNS.split())
    authors = (pl.Series(f"written_by_{who}", [path.written_by[who] for path in paths]) for who in _AUTHORS)
    _write_csv(rows.with_columns(authors), folder / "paths.csv")
    _write_csv(_of_cohorts(report, "collisions", list(Collision.__struct_fields__))[1], folder / "collisions.csv")


def _of_cohorts(report: Report, field: str, names: Sequence[str]) -> tuple[list[Any], pl.DataFrame]:
    items = [item for cohort in report.cohorts for item in getattr(cohort, field)]
    cohorts = pl.Series("cohort", [cohort.name for cohort in report.cohorts for _ in getattr(cohort, field)])
    return items, _frame_of(items, names).insert_column(0, cohorts)


def _frame_of(items: Sequence[object], names: Sequence[str]) -> pl.DataFrame:
    columns = {name: list(map(attrgetter(name), items)) for name in names}
    lists = {name: list(map("; ".join, cells)) for name, cells in columns.items() if cells and type(cells[0]) is list}
    return pl.DataFrame(columns | lists)


def _write_csv(rows: pl.DataFrame, path: Path) -> None:
    guarded = rows.with_columns(
        pl.selectors.string().str.replace(_UNSAFE_CELL, "'$0"),
        pl.selectors.datetime().dt.replace_time_zone(None),
    )
    with open(path, "wb", opener=private) as file:
        guarded.write_csv(file, include_bom=True, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
