"""Judges the sweeps a UTC day at a time, and redoes only the days that new evidence touches.

Afterwards `tallies`, `flagged` and `authored` hold the window's rows, and `all_tallies` the whole store's.
"""

from datetime import UTC, date, datetime

import duckdb
import msgspec
import pyarrow as pa
from xxhash import xxh3_64_hexdigest

from ...config import VERSION
from ...config.settings import Settings
from ..ingest.reader import reading_of
from ..result import Window
from ..store.database import Database, literal
from ..store.manifest import Manifest
from ..store.parts import ROW_GROUP_ROWS, write_parts
from ..store.schemas import CACHE_TABLES, SCHEMAS
from ..store.store import Store, conform

BY_DAY = ("tallies", "flagged", "authored")
# Redoing this many days costs less than writing the cache again.
MAX_STALE_DAYS = 3


class Judge:
    def __init__(self, database: Database, settings: Settings, manifest: Manifest) -> None:
        self.database, self.manifest = database, manifest
        self.key = _cache_key(settings)
        self.stale: list[date] | None = None  # None where no day's cached judgement can be used
        database.define(cache_generation=manifest.cache_generation)
        define_rules(database, settings)

    def judge_store(self) -> None:
        database = self.database
        self._has_writers = bool(database.column("FROM writers LIMIT 1"))
        if self.key == self.manifest.cache_key:
            days = {row["day"] for row in database.rows("cohorts/stale_days")}
            if self._has_writers or self.manifest.has_rows("writers"):
                days |= {row["day"] for row in database.rows("cohorts/rewritten_days")}
            self.stale = sorted(days)
        redone = "true" if self.stale is None else _on_days(self.stale)
        self._judge("redone", redone)
        for table in BY_DAY:
            cached = f"FROM stored_{table} WHERE NOT ({redone})"
            database.execute(f"CREATE OR REPLACE VIEW all_{table} AS {cached} UNION ALL BY NAME FROM redone_{table}")

    def narrow_to(self, window: Window) -> None:
        """Days that the window cuts through are judged again; the others are taken whole or left out."""
        since = window.since or datetime.fromtimestamp(0, UTC)
        inside = "{0} >= " + literal(since) + " AND {1} < " + literal(window.until)
        overlapping = f"day BETWEEN DATE '{since.date()}' AND DATE '{window.until.date()}'"
        cut = self.database.column(
            f"SELECT DISTINCT day FROM all_tallies WHERE {overlapping} AND NOT ({inside.format('first_ts', 'last_ts')})"
        )
        if cut:
            self._judge("cut", f"{_on_days(cut)} AND {inside.format('ts', 'ts')}")
        for table in BY_DAY:
            whole = f"FROM all_{table} WHERE {overlapping} AND NOT ({_on_days(cut)})"
            rows = f"{whole} UNION ALL BY NAME FROM cut_{table}" if cut else whole
            self.database.execute(f"CREATE OR REPLACE VIEW {table} AS {rows}")

    def stage_cache(self, store: Store) -> bool:
        if self.stale is not None and len(self.stale) <= MAX_STALE_DAYS:
            return False
        for table in CACHE_TABLES:
            source = f"all_{table}" if table in BY_DAY else table
            query = f"SELECT {', '.join(SCHEMAS[table].names)} FROM {source}"
            batches = self.database.connection.sql(query).to_arrow_reader(ROW_GROUP_ROWS)
            pieces = (conform(table, pa.Table.from_batches([batch])) for batch in batches)
            store.manifest.tables[table] = write_parts(store.root, table, pieces)
        store.manifest.cache_key, store.manifest.cache_generation = self.key, store.manifest.generation
        return True

    def _judge(self, name: str, condition: str) -> None:
        database = self.database
        choose_sweeps(database, condition)
        database.run("cohorts/tally")
        if self._has_writers:
            database.run("cohorts/authored")
        else:
            database.execute("CREATE OR REPLACE TABLE new_authored AS FROM stored_authored LIMIT 0")
        for table in BY_DAY:
            database.execute(f"DROP TABLE IF EXISTS {name}_{table}; ALTER TABLE new_{table} RENAME TO {name}_{table}")


def define_rules(database: Database, settings: Settings) -> None:
    database.define_table("deployments", {"cohort": "TEXT", "since": "TIMESTAMPTZ"}, list(settings.deployments.items()))
    database.run("cohorts/dated_writes")


def choose_sweeps(database: Database, condition: str) -> None:
    """Makes `judged` show the sweeps that meet the condition."""
    database.execute(f"CREATE OR REPLACE VIEW chosen_sweeps AS FROM stored_sweeps WHERE {condition}")
    database.run("cohorts/judged")


def _on_days(days: list[date]) -> str:
    if not days:
        return "false"
    listed = ", ".join(f"DATE '{day}'" for day in days)
    return f"day BETWEEN DATE '{min(days)}' AND DATE '{max(days)}' AND day IN ({listed})"


def _cache_key(settings: Settings) -> str:
    rules = [settings.identity.max_session_hours, settings.deployments, settings.remap, reading_of("sweeps", settings)]
    return xxh3_64_hexdigest(msgspec.json.encode([VERSION, duckdb.__version__, *rules]))
