"""DuckDB over one snapshot of the store. Stages are named .sql files."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from ...config import VERSION
from ...config.disk import is_there
from ...config.errors import UsageError
from ...config.settings import Settings
from ...config.times import EPOCH
from ..ingest.salvage import AN_ARRAY
from ..ingest.side_files import STEM_ENDING
from ..result import SOURCE_KINDS, Window
from .manifest import Cache, Manifest, digest_of_values, read_manifest, reading, verify
from .schemas import ADDED_IN_FORMAT_2, CACHE_TABLES, PIECES_IN_A_LINE, SCHEMAS

type Row = dict[str, Any]

_STAGES = Path(__file__).parent.parent
# Past this DuckDB spills to disk, which keeps the whole process inside 1 GiB.
MEMORY_LIMIT = "512MB"
MAX_THREADS = 4
_FETCHED_ROWS = 2048
# Without these a query reads rows or columns that it has no use for.
_VITAL_OPTIMIZERS = {
    "cte_inlining", "deliminator", "empty_result_pullup", "expression_rewriter", "filter_pushdown",
    "join_filter_pushdown", "limit_pushdown", "unused_columns",
}  # fmt: skip
# The cache holds DuckDB's hashes, which may differ between its versions.
PROGRAM = digest_of_values(VERSION, duckdb.__version__, [SCHEMAS[table].names for table in CACHE_TABLES])


def usable_cache(manifest: Manifest) -> Cache:
    return manifest.cache if manifest.cache.program == PROGRAM else Cache()


def literal(value: object) -> str:
    """SQL for a value, for the places that take no parameter: views, macros and variables."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, datetime):
        return f"TIMESTAMPTZ '{value.isoformat()}'"
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else repr(value)


class Database:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection

    @classmethod
    def connect(cls, settings: Settings) -> Database:
        options = {
            "autoinstall_known_extensions": False,
            "memory_limit": MEMORY_LIMIT,
            "temp_directory": str(settings.layout.spill),
            "threads": min(MAX_THREADS, os.process_cpu_count() or 1),
            "preserve_insertion_order": False,
            # The store is on a local disk, so reading ahead and keeping copies only cost memory.
            "async_threads": 0,
            "enable_external_file_cache": False,
        }
        database = cls(duckdb.connect(config=options))
        database.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL parquet_metadata_cache = true")
        database.execute("SET GLOBAL disable_parquet_prefetching = true")
        # Each join hashes its right side, as written. Left to guess, DuckDB may hash every sweep instead.
        database.execute("SET GLOBAL disabled_optimizers = 'build_side_probe_side,join_order'")
        database.define(
            home=os.path.expanduser("~"),
            base_dir=settings.base_dir,
            source_kinds=list(SOURCE_KINDS),
            pieces_in_a_line=PIECES_IN_A_LINE,
            stem_ending=STEM_ENDING,
            an_array=AN_ARRAY,
            grace_seconds=settings.identity.grace_hours * 3600,
            max_session_seconds=settings.identity.max_session_hours * 3600,
        )
        database.execute(_remap_macro(settings.remap))
        database.run("store/macros")
        return database

    def attach(self, root: Path, manifest: Manifest, *tables: str) -> None:
        """Shows the tables, or all of them, as views named `stored_<table>`."""
        for table in tables or SCHEMAS:
            if table in CACHE_TABLES and not usable_cache(manifest).program:
                self.connection.register("no_rows", SCHEMAS[table].empty_table())
                self.execute(f"CREATE OR REPLACE TABLE stored_{table} AS FROM no_rows")
                continue
            files = literal([glob.escape(str(root / part.file)) for part in manifest.tables[table]])
            rows = f"FROM read_parquet({files}, hive_partitioning = 0)"
            if manifest.format < 2 and table in ADDED_IN_FORMAT_2:  # no run has upgraded it yet
                rows = f"FROM (SELECT *, {ADDED_IN_FORMAT_2[table]} {rows})"
            if table == "files" and manifest.superseded:
                pairs = f"SELECT unnest('{list(map(list, manifest.superseded))}'::BIGINT[2][]) AS pair"
                versions = f"SELECT pair[1] AS file_id, pair[2] AS generation FROM ({pairs})"
                self.execute(f"CREATE OR REPLACE TABLE superseded AS {versions}")
                rows += " ANTI JOIN superseded USING (file_id, generation)"
            self.define_view(f"stored_{table}", rows)

    def open_window(self, window: Window, now: datetime) -> None:
        self.define(since=window.since or EPOCH, until=window.until, clock=max(now, window.until))

    def gather_logs(self) -> None:
        """Defines `starts`, `log_files` and `sweep_files`, which both the cohorts and identity read."""
        self.run("store/starts")
        if self.has_rows("repeated_starts"):
            self.run("store/merge_starts")
        self.run("store/log_files")

    def plan_lightly(self) -> None:
        """A small query is done sooner than it is planned with care."""
        others = set(self.column("SELECT name FROM duckdb_optimizers()")) - _VITAL_OPTIMIZERS
        self.execute(f"SET GLOBAL disabled_optimizers = '{','.join(others)}'")

    def expect_little(self) -> None:
        """Nor is it worth sharing out."""
        self.plan_lightly()
        self.execute("SET GLOBAL threads = 1")

    def leave_a_core(self) -> None:
        """For a branch: a query also runs on the thread that asks, and more threads than cores only add work."""
        self.execute(f"SET GLOBAL threads = {min(MAX_THREADS, (os.process_cpu_count() or 1) - 1) or 1}")

    def branch(self) -> Database:
        """The same tables, for use from another thread."""
        return Database(self.connection.cursor())

    def define(self, **constants: object) -> None:
        """Each constant becomes a macro without arguments, such as `until()`."""
        macros = (f"CREATE OR REPLACE MACRO {name}() AS {literal(value)}" for name, value in constants.items())
        self.execute(";".join(macros))

    def define_view(self, name: str, query: str) -> None:
        """A view is bound each time that it is read, so binding it now as well would only cost time."""
        self.execute(f"CREATE OR REPLACE VIEW {name} WITH (defer_binding) AS {query}")

    def define_table(self, name: str, columns: dict[str, str], rows: Sequence[tuple[object, ...]]) -> None:
        self.execute(f"CREATE OR REPLACE TABLE {name} ({', '.join(map(' '.join, columns.items()))})")
        if rows:
            values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
            self.execute(f"INSERT INTO {name} VALUES {values}")

    def execute(self, sql: str) -> None:
        self.connection.execute(sql)

    def arrow(self, sql: str) -> pa.Table:
        """This binds the query twice, so it is for many rows."""
        return self.connection.sql(sql).to_arrow_table()

    def run(self, name: str) -> None:
        self.execute(stage(name))

    def has_rows(self, source: str) -> bool:
        return bool(self.column(f"SELECT 1 FROM {source} LIMIT 1"))

    def rows(self, name: str, /, **parameters: object) -> list[Row]:
        return self.query(stage(name), **parameters)

    def query(self, sql: str, **parameters: object) -> list[Row]:
        return list(self.stream(sql, **parameters))

    def stream(self, sql: str, **parameters: object) -> Iterator[Row]:
        """The connection's next query ends it."""
        cursor = self.connection.execute(sql, parameters or None)
        names = [column[0] for column in cursor.description]
        while rows := cursor.fetchmany(_FETCHED_ROWS):
            yield from (dict(zip(names, row, strict=True)) for row in rows)

    def column(self, sql: str) -> list[Any]:
        return [row[0] for row in self.connection.execute(sql).fetchall()]


def stage(name: str) -> str:
    return (_STAGES / f"{name}.sql").read_text(encoding="utf-8")


def _remap_macro(remap: dict[str, str]) -> str:
    cases = "".join(
        f"WHEN path = {literal(old)} OR starts_with(path, {literal(old + '/')}) "
        f"THEN {literal(remap[old])} || path[{len(old) + 1}:] "
        for old in sorted(remap, key=len, reverse=True)
    )
    return f"CREATE MACRO remapped(path) AS {f'CASE {cases} ELSE path END' if cases else 'path'}"


@contextmanager
def read_snapshot(settings: Settings) -> Iterator[tuple[Database, Manifest]]:
    """For commands that only read. A run may commit meanwhile, but deletes none of these files."""
    root = settings.layout.store
    if not is_there(root):
        raise UsageError(f"there is no store in {settings.data_dir} yet. Run `session-audit run` first.")
    with reading(root):
        manifest = read_manifest(root)
        verify(root, manifest)
        database = Database.connect(settings)
        with database.connection:
            database.attach(root, manifest)
            yield database, manifest
