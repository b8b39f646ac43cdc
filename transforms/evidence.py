"""The rows behind the figures: complete as CSV, and the first few of each kind for the page."""

import os
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from .result import Report
from .store.database import Database, Row

SHOWN_ROWS = 25
# A spreadsheet runs a cell that opens like a formula, and turns labels such as 1e23 and 0042 into numbers.
_UNSAFE_CELL = r"^ *([=+\-@'\t\r\n\uff1d\uff0b\uff0d\uff20]|[0-9.,][0-9.,/:eE% -]*$|(?i:true|false)$)"

_SWEEPS = (
    "SELECT cohort, ts, label, run_id, backend, {columns}, f.path AS file, line "
    "FROM flagged JOIN sweep_files f USING (file_id) WHERE {condition}"
)
_QUERIES = {
    "missing": _SWEEPS.format(columns="reason, verdict", condition="standing = 'producer' AND reason IS NOT NULL"),
    "refusals": _SWEEPS.format(
        columns="unnest(refused_paths) AS path", condition="standing = 'producer' AND reason IS NULL"
    ),
    "carried": _SWEEPS.format(columns="verdict", condition="standing = 'carried'"),
    "damage": "SELECT kind, path AS file, line, reason FROM damage",
    "labels": "SELECT label, count(*) AS starts, min(started_at) AS first_start, max(started_at) AS last_start "
    "FROM starts WHERE started_at < until() GROUP BY label HAVING count(*) > 1",
}
_ORDERS = {"damage": ["kind", "file", "line"], "labels": [-pl.col("starts"), "label"]}


@dataclass
class Evidence:
    totals: dict[str, int]
    shown: dict[str, list[Row]]


def export_rows(database: Database, folder: Path) -> Evidence:
    evidence = Evidence({}, {})
    for name, query in _QUERIES.items():
        rows = pl.DataFrame(database.arrow(query)).sort(_ORDERS.get(name, ["ts", "line"]))
        write_csv(rows, folder / f"{name}.csv")
        groups = [column for column in ("cohort", "reason") if column in rows.columns and name != "damage"]
        shown = rows.group_by(groups, maintain_order=True).head(SHOWN_ROWS) if groups else rows.head(SHOWN_ROWS)
        evidence.totals[name], evidence.shown[name] = rows.height, shown.to_dicts()
    return evidence


def export_lists(report: Report, folder: Path) -> None:
    findings = [
        (each.id, each.kind, each.cause, each.severity, each.state, " ".join(each.labels), each.harness, each.path,
         each.line, each.detail, each.occurred_at, each.first_seen, each.resolved_at, each.resolved_by)
        for each in report.findings
    ]  # fmt: skip
    paths = [
        (cohort.name, each.path, each.sweeps, *each.written_by.values(), "; ".join(each.other_runs), each.review,
         each.file, each.line)
        for cohort in report.cohorts for each in cohort.refused_paths
    ]  # fmt: skip
    collisions = [
        (cohort.name, each.ts, each.label, each.run_id, each.path, each.written_by, each.written_at, each.file, each.line,
         each.transcript, each.transcript_line)
        for cohort in report.cohorts for each in cohort.collisions
    ]  # fmt: skip
    lists = {
        "findings": (findings, "id kind cause severity state labels harness path line detail occurred_at first_seen resolved_at resolved_by"),
        "paths": (paths, "cohort path sweeps written_by_other written_by_self written_by_unknown other_runs review file line"),
        "collisions": (collisions, "cohort ts label run_id path written_by written_at file line transcript transcript_line"),
    }  # fmt: skip
    for name, (rows, header) in lists.items():
        write_csv(pl.DataFrame(rows, header.split(), orient="row", infer_schema_length=None), folder / f"{name}.csv")


def write_csv(rows: pl.DataFrame, path: Path) -> None:
    texts = [pl.col(name) for name, kind in rows.schema.items() if kind == pl.String]
    guarded = rows.with_columns(text.str.replace(_UNSAFE_CELL, "'$0") for text in texts)
    guarded = guarded.with_columns(pl.selectors.datetime().dt.replace_time_zone(None))
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        guarded.write_csv(file, include_bom=True, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
