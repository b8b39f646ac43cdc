"""Judges the sweeps a UTC day at a time, and redoes only the days that new evidence touches.

Afterwards `tallies`, `flagged` and `authored` hold the window's rows, and `all_tallies` the whole store's.
"""

import os
from datetime import date

from ...config.settings import Settings
from ...config.times import EPOCH
from ..ingest.signatures import reading_of
from ..result import Window
from ..store.database import Database, literal, usable_cache
from ..store.manifest import Manifest, digest_of_values

BY_DAY = ("tallies", "flagged", "authored")
# Redoing this many days costs less than writing the cache again.
MAX_STALE_DAYS = 3


class Judge:
    def __init__(self, database: Database, settings: Settings, manifest: Manifest) -> None:
        self.database, self.manifest = database, manifest
        rules = (settings.identity.max_session_hours, settings.deployments, settings.remap, os.path.expanduser("~"))
        self.rules = digest_of_values(*rules, reading_of("sweeps", settings))
        self.is_cached = usable_cache(manifest).sweep_rules == self.rules
        self.stale: list[date] | None = None  # None where no day's cached judgement can be used
        database.define(cache_generation=manifest.cache.generation)
        define_rules(database, settings)

    def find_stale_days(self) -> None:
        if self.is_cached:
            days = {row["day"] for row in self.database.rows("cohorts/stale_days")}
            if self.manifest.rows_in("writes"):
                days |= {row["day"] for row in self.database.rows("cohorts/rewritten_days")}
            self.stale = sorted(days)

    def judge_store(self) -> None:
        redone = "true" if self.stale is None else _on_days(self.stale)
        self._judge("redone", redone, are_few=not self.is_cache_behind)
        for table in BY_DAY:
            cached = f"FROM stored_{table} WHERE NOT ({redone})"
            self.database.define_view(f"all_{table}", f"{cached} UNION ALL BY NAME FROM redone_{table}")

    def narrow_to(self, window: Window) -> None:
        """Days that the window cuts through are judged again; the others are taken whole or left out."""
        since = window.since or EPOCH
        inside = "{0} >= " + literal(since) + " AND {1} < " + literal(window.until)
        overlapping = f"day BETWEEN DATE '{since.date()}' AND DATE '{window.until.date()}'"
        cut = self.database.column(
            f"SELECT DISTINCT day FROM all_tallies WHERE {overlapping} AND NOT ({inside.format('first_ts', 'last_ts')})"
        )
        if cut:
            self._judge("cut", f"{_on_days(cut)} AND {inside.format('ts', 'ts')}", are_few=True)
        for table in BY_DAY:
            whole = f"FROM all_{table} WHERE {overlapping} AND NOT ({_on_days(cut)})"
            rows = f"{whole} UNION ALL BY NAME FROM cut_{table}" if cut else whole
            self.database.define_view(table, rows)

    @property
    def is_cache_behind(self) -> bool:
        return self.stale is None or len(self.stale) > MAX_STALE_DAYS

    def _judge(self, name: str, condition: str, *, are_few: bool) -> None:
        database = self.database
        choose_sweeps(database, condition, are_few=are_few)
        database.run("cohorts/tally")
        if self.manifest.rows_in("writes"):
            database.run("cohorts/authored")
        else:
            database.execute("CREATE OR REPLACE TABLE new_authored AS FROM stored_authored LIMIT 0")
        for table in BY_DAY:
            database.execute(f"DROP TABLE IF EXISTS {name}_{table}; ALTER TABLE new_{table} RENAME TO {name}_{table}")


def define_rules(database: Database, settings: Settings) -> None:
    database.define_table("deployments", {"cohort": "TEXT", "since": "TIMESTAMPTZ"}, list(settings.deployments.items()))
    database.run("cohorts/dated_writes")


def choose_sweeps(database: Database, condition: str, *, are_few: bool = False) -> None:
    """Makes `judged` show the sweeps that meet the condition."""
    sweeps, runs = f"FROM stored_sweeps WHERE {condition}", "FROM starts"
    if are_few:
        database.execute(f"CREATE OR REPLACE TABLE few_sweeps AS {sweeps}")
        sweeps, runs = "FROM few_sweeps", "FROM starts WHERE run IN (SELECT hash(run_id) FROM few_sweeps)"
    database.define_view("chosen_sweeps", sweeps)
    database.define_view("chosen_runs", runs)
    database.run("cohorts/judged")


def _on_days(days: list[date]) -> str:
    if not days:
        return "false"
    listed = ", ".join(f"DATE '{day}'" for day in days)
    return f"day BETWEEN DATE '{min(days)}' AND DATE '{max(days)}' AND day IN ({listed})"
