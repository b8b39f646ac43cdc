"""The rows behind the figures: complete as CSV, and the first few of each kind for the page."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
import polars as pl

from ..config import VERSION
from ..config.disk import private, write_atomically
from .result import Report
from .store.database import Database, Row

SHOWN_ROWS = 25
_INDEX = ".evidence"
# A spreadsheet runs a cell that opens like a formula, and turns labels such as 1e23 and 0042 into numbers.
_UNSAFE_CELL = r"^ *([=+\-@'\t\r\n\uff1d\uff0b\uff0d\uff20]|[0-9.,][0-9.,/:eE% -]*$|(?i:true|false)$)"

_SWEEPS = (
    "SELECT cohort, ts, label, run_id, backend, {}, f.path AS file, line "
    "FROM flagged JOIN sweep_files f USING (file_id) WHERE {}"
)
# Each list's query, its order, and the columns by whose values the page shows a few rows each.
_LISTS = {
    "missing": (
        _SWEEPS.format("reason, verdict", "standing = 'producer' AND reason IS NOT NULL"),
        "ts, line",
        ["cohort", "reason"],
    ),
    "refusals": (
        _SWEEPS.format("unnest(refused_paths) AS path", "standing = 'producer' AND reason IS NULL"),
        "ts, line",
        [],
    ),
    "carried": (_SWEEPS.format("verdict", "standing = 'carried'"), "ts, line", ["cohort"]),
    "damage": ("SELECT kind, path AS file, line, reason FROM damage", "kind DESC, file, line", []),
    "labels": (
        "SELECT label, count(*) AS starts, min(started_at) AS first_start, max(started_at) AS last_start "
        "FROM starts WHERE started_at < until() GROUP BY label HAVING count(*) > 1",
        "starts DESC, label",
        [],
    ),
}
# These can be long, and often stay the same for months.
_REUSED = ("missing",)
_FINDING_COLUMNS = "id kind cause severity state labels harness path line detail first_seen resolved_at resolved_by"


class Exported(msgspec.Struct):
    total: int
    shown: list[Row]
    digest: str | None


Evidence = dict[str, Exported]


def export_rows(database: Database, folder: Path, earlier: Path) -> Evidence:
    """A list that has not changed since the `earlier` report is linked to, not written again."""
    known, evidence = {}, {}
    with suppress(OSError, ValueError):
        known = msgspec.msgpack.decode((earlier / _INDEX).read_bytes(), type=Evidence)
    for name, (query, order, groups) in _LISTS.items():
        path, digest = folder / f"{name}.csv", None
        if name in _REUSED:
            digest = VERSION + str(database.query(f"SELECT count(*), sum(hash(*COLUMNS(*)))::TEXT FROM ({query})"))
            if name in known and known[name].digest == digest:
                with suppress(OSError):
                    os.link(earlier / path.name, path)
                    evidence[name] = known[name]
                    continue
        rows = pl.DataFrame(database.arrow(f"FROM ({query}) ORDER BY {order}"))
        _write_csv(rows, path)
        shown = rows.group_by(groups, maintain_order=True).head(SHOWN_ROWS) if groups else rows.head(SHOWN_ROWS)
        evidence[name] = Exported(rows.height, shown.to_dicts(), digest)
    write_atomically(folder / _INDEX, msgspec.msgpack.encode(evidence))
    return evidence


def export_lists(report: Report, folder: Path) -> None:
    """The lists of report.json, for a spreadsheet."""

    def cells(item: msgspec.Struct) -> Row:
        row = msgspec.to_builtins(item)
        row |= {f"written_by_{who}": count for who, count in row.pop("written_by").items()} if "sweeps" in row else {}
        return {name: "; ".join(value) if isinstance(value, list) else value for name, value in row.items()}

    columns = {name: [getattr(each, name) for each in report.findings] for name in _FINDING_COLUMNS.split()}
    columns["labels"] = list(map("; ".join, columns["labels"]))
    _write_csv(pl.DataFrame(columns), folder / "findings.csv")
    for name, field in (("paths", "refused_paths"), ("collisions", "collisions")):
        rows = [{"cohort": each.name} | cells(item) for each in report.cohorts for item in getattr(each, field)]
        _write_csv(pl.DataFrame(rows or {"cohort": []}, infer_schema_length=None), folder / f"{name}.csv")


def _write_csv(rows: pl.DataFrame, path: Path) -> None:
    guarded = rows.with_columns(
        pl.selectors.string().str.replace(_UNSAFE_CELL, "'$0"),
        pl.selectors.datetime().dt.replace_time_zone(None),
    )
    with open(path, "wb", opener=private) as file:
        guarded.write_csv(file, include_bom=True, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
