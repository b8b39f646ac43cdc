"""The rows behind the figures: complete as CSV, and the first few of each kind for the page."""

import os
import shutil
from collections import Counter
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


class Exported(msgspec.Struct):
    shown: list[Row]
    total: int = 0  # the report has that of a list of sweeps
    days: list[tuple[date, str]] = []  # each with a digest of its rows
    last_day_offset: int = 0
    size_bytes: int = 0


Evidence = dict[str, Exported]


class Exports:
    """Lists of sweeps can be long, and change only at the end. What holds of the `earlier` report's is taken over."""

    def __init__(self, database: Database, folder: Path, earlier: Path) -> None:
        self._database, self._folder, self._earlier = database, folder, earlier
        self._known: Evidence = {}
        with suppress(OSError, ValueError):
            self._known = msgspec.msgpack.decode((earlier / _INDEX).read_bytes(), type=Evidence)
        self._days: dict[str, list[tuple[date, str]]] = {name: [] for name in _SWEEP_LISTS}
        for row in database.rows("cohorts/listed_days"):
            self._days[row["list"]].append((row["day"], f"{PROGRAM} {row['digest']}"))
        self.evidence = {name: self._export(name, query) for name, query in _LISTS.items()}
        self.evidence |= {name: self._export_sweeps(name) for name in ("missing", "carried")}

    def finish(self) -> None:
        """The page shows none of the refusals, so they can be written while it is rendered."""
        index = self.evidence | {"refusals": self._export_sweeps("refusals")}
        write_atomically(self._folder / _INDEX, msgspec.msgpack.encode(index))

    def _export(self, name: str, query: str) -> Exported:
        rows = pl.DataFrame(self._database.arrow(query))
        write_csv(rows, self._folder / f"{name}.csv")
        return Exported(rows.head(SHOWN_ROWS).to_dicts(), rows.height)

    def _export_sweeps(self, name: str) -> Exported:
        path, earlier, days = self._folder / f"{name}.csv", self._earlier / f"{name}.csv", self._days[name]
        with suppress(KeyError, OSError):
            known = self._known[name]
            if earlier.stat().st_size == known.size_bytes:  # or else someone has saved over it
                if known.days == days:
                    os.link(earlier, path)
                    return known
                if 0 < (kept := len(known.days) - 1) < len(days) and known.days[:kept] == days[:kept]:
                    shutil.copy(earlier, path)
                    shown = [row for row in known.shown if row["ts"].date() <= days[kept - 1][0]]
                    return self._write_sweeps(name, days[kept][0], known.last_day_offset, shown)
        return self._write_sweeps(name, date.min, 0, [])

    def _write_sweeps(self, name: str, first_day: date, offset: int, shown: list[Row]) -> Exported:
        (columns, groups), days = _SWEEP_LISTS[name], self._days[name]
        query = f"""
            SELECT cohort, ts, label, run_id, backend, {columns}, f.path AS file, line
            FROM (FROM flagged WHERE day >= DATE '{first_day}' AND list_of(standing, reason) = '{name}')
            JOIN sweep_files f USING (file_id) ORDER BY ts, line
        """
        rows = pl.DataFrame(self._database.arrow(query))
        before_last_day = int((rows["ts"].dt.date() < days[-1][0]).sum()) if days else 0
        with open(self._folder / f"{name}.csv", "ab", buffering=0, opener=private) as file:
            file.seek(file.truncate(offset))
            append_csv(rows.head(before_last_day), file)
            last_day_offset = file.tell()
            append_csv(rows.slice(before_last_day), file)
            size_bytes = file.tell()
        counts = Counter(tuple(map(row.get, groups)) for row in shown)
        for row in rows.group_by(groups, maintain_order=True).head(SHOWN_ROWS).to_dicts() if groups else ():
            counts[group := tuple(map(row.get, groups))] += 1
            shown += [row] if counts[group] <= SHOWN_ROWS else []
        return Exported(shown, days=days, last_day_offset=last_day_offset, size_bytes=size_bytes)
