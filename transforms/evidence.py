"""The rows behind the figures: complete as CSV, and the first few of each kind for the page."""

import os
import shutil
from collections import defaultdict
from contextlib import suppress
from datetime import date
from pathlib import Path

import msgspec
import polars as pl

from ..config.disk import private, write_atomically
from .spreadsheets import append_csv, write_csv
from .store.database import PROGRAM, Database, Row

SHOWN_ROWS = 25
_INDEX = ".evidence"
_LISTS = {
    "damage": "SELECT kind, path AS file, line, reason FROM damage ORDER BY kind DESC, file, line",
    "labels": "FROM label_uses WHERE starts > 1 ORDER BY starts DESC, label",
}
# What each list of sweeps tells of them, and the columns by whose values the page shows a few each.
_SWEEP_LISTS = {
    "missing": ("reason, verdict", ["cohort", "reason"]),
    "carried": ("verdict", ["cohort"]),
    "refusals": ("unnest(refused_paths) AS path", []),
}

type _Day = tuple[date, str]  # with a digest of its rows


class Exported(msgspec.Struct):
    shown: list[Row]
    total: int = 0  # not kept for a list of sweeps, whose totals are among the cohorts' figures
    days: list[_Day] = []
    last_day_offset: int = 0
    size_bytes: int = 0


type Evidence = dict[str, Exported]


class EvidenceExport:
    """Lists of sweeps can be long, and change only at the end. What holds of the `earlier` report's is taken over."""

    def __init__(self, database: Database, folder: Path, earlier: Path) -> None:
        self._database, self._folder, self._earlier = database, folder, earlier
        self._known: Evidence = {}
        with suppress(OSError, ValueError):
            self._known = msgspec.msgpack.decode((earlier / _INDEX).read_bytes(), type=Evidence)
        self._listed = database.rows("cohorts/listed_days")
        self._rows = {name: pl.DataFrame(database.arrow(query)) for name, query in _LISTS.items()}
        self.shown = {name: Exported(rows.head(SHOWN_ROWS).to_dicts(), len(rows)) for name, rows in self._rows.items()}
        self.shown |= {name: self._export_sweeps(name) for name, (_, groups) in _SWEEP_LISTS.items() if groups}

    def finish(self) -> None:
        """Writes the files that the page need not wait for."""
        rest = {name: self._export_sweeps(name) for name in _SWEEP_LISTS.keys() - self.shown.keys()}
        for name, rows in self._rows.items():
            write_csv(rows, self._folder / f"{name}.csv")
        write_atomically(self._folder / _INDEX, msgspec.msgpack.encode(self.shown | rest))

    def _export_sweeps(self, name: str) -> Exported:
        days = [(row["day"], f"{PROGRAM} {row['digest']}") for row in self._listed if row["list"] == name]
        path = self._folder / f"{name}.csv"
        kept = _take_over(self._known.get(name), self._earlier / path.name, path, days)
        return kept if kept.size_bytes and kept.days == days else _append_sweeps(self._database, name, path, kept, days)


def _take_over(known: Exported | None, earlier: Path, path: Path, days: list[_Day]) -> Exported:
    """Puts at `path` the earlier list, or all but its last day, or nothing. Returns what is there."""
    with suppress(OSError):
        if known and earlier.stat().st_size == known.size_bytes:  # or else someone has saved over it
            if known.days == days:
                os.link(earlier, path)
                return known
            if (kept := known.days[:-1]) and days[: len(kept)] == kept != days:
                shutil.copy(earlier, path)
                path.chmod(0o600)
                shown = [row for row in known.shown if row["ts"].date() <= kept[-1][0]]
                return Exported(shown, days=kept, size_bytes=known.last_day_offset)
    return Exported([])


def _append_sweeps(database: Database, name: str, path: Path, kept: Exported, days: list[_Day]) -> Exported:
    columns, groups = _SWEEP_LISTS[name]
    query = f"""
        SELECT cohort, ts, label, run_id, backend, {columns}, f.path AS file, line
        FROM flagged JOIN sweep_files f USING (file_id)
        WHERE list_of(standing, reason) = '{name}' AND day > DATE '{kept.days[-1][0] if kept.days else date.min}'
        ORDER BY ts, line
    """
    rows = pl.DataFrame(database.arrow(query))
    before_last_day = int((rows["ts"].dt.date() < days[-1][0]).sum()) if days else 0
    with open(path, "ab", buffering=0, opener=private) as file:
        file.seek(file.truncate(kept.size_bytes))
        append_csv(rows.head(before_last_day), file)
        last_day_offset = file.tell()
        append_csv(rows.slice(before_last_day), file)
        size_bytes = file.tell()
    path.chmod(0o400)  # later reports may share this file
    shown = defaultdict(list)
    if groups:
        for row in kept.shown + rows.group_by(groups).head(SHOWN_ROWS).to_dicts():
            shown[tuple(map(row.get, groups))].append(row)
    first_few = [row for group in shown.values() for row in group[:SHOWN_ROWS]]
    return Exported(first_few, days=days, last_day_offset=last_day_offset, size_bytes=size_bytes)
