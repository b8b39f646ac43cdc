"""DuckDB over one snapshot of the store. Stages are named .sql files."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from ...config.errors import UsageError
from ...config.settings import Settings
from ...config.times import EPOCH
from ..result import Window
from .manifest import Manifest, read_manifest, reading, verify

Row = dict[str, Any]

_STAGES = Path(__file__).parent.parent
# Past this DuckDB spills to disk, which keeps the whole process inside 1 GiB.
MEMORY_LIMIT = "512MB"
MAX_THREADS = 4


def literal(value: object) -> str:
    """SQL for a value, for the places that take no parameter: views, macros and variables."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {literal(each)}' for key, each in value.items())}}}"
    if isinstance(value, datetime):
        return f"TIMESTAMPTZ '{value.isoformat()}'"
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else repr(value)


class Database:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection

    @classmethod
    def connect(cls, settings: Settings) -> "Database":
        options = {
            "autoinstall_known_extensions": False,
            "memory_limit": MEMORY_LIMIT,
            "temp_directory": str(settings.layout.spill),
            "threads": min(MAX_THREADS, os.cpu_count() or 1),
            "preserve_insertion_order": False,
        }
        database = cls(duckdb.connect(config=options))
        database.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL parquet_metadata_cache = true")
        # Each join hashes its right side, as written. Left to guess, DuckDB may hash every sweep instead.
        database.execute("SET GLOBAL disabled_optimizers = 'build_side_probe_side,join_order'")
        database.define(
            home=os.path.expanduser("~"),
            base_dir=settings.base_dir,
            grace_seconds=settings.identity.grace_hours * 3600,
            max_session_seconds=settings.identity.max_session_hours * 3600,
        )
        database.execute(_remap_macro(settings.remap))
        database.run("store/macros")
        return database

    def attach(self, root: Path, manifest: Manifest, *tables: str) -> None:
        """Shows the tables, or all of them, as views named `stored_<table>`."""
        for table in tables or manifest.tables:
            files = literal([glob.escape(str(root / part.file)) for part in manifest.tables[table]])
            self.execute(f"CREATE OR REPLACE VIEW stored_{table} AS FROM read_parquet({files}, hive_partitioning = 0)")

    def open_window(self, window: Window, now: datetime, *, is_current: bool) -> None:
        """Defines what every stage reads: the window, the ledger's starts and the damage."""
        self.define(
            since=window.since or EPOCH, until=window.until, clock=max(now, window.until), is_current=is_current
        )
        self.run("store/starts")
        self.run("store/damage")
        self.execute("CREATE OR REPLACE TABLE writers AS FROM stored_writers LIMIT 0")

    def branch(self) -> "Database":
        """The same tables, for use from another thread."""
        return Database(self.connection.cursor())

    def define(self, **constants: object) -> None:
        """Each constant becomes a macro without arguments, such as `until()`."""
        macros = (f"CREATE OR REPLACE MACRO {name}() AS {literal(value)}" for name, value in constants.items())
        self.execute(";".join(macros))

    def define_table(self, name: str, columns: dict[str, str], rows: list[tuple[object, ...]]) -> None:
        self.execute(f"CREATE OR REPLACE TABLE {name} ({', '.join(map(' '.join, columns.items()))})")
        if rows:
            values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
            self.execute(f"INSERT INTO {name} VALUES {values}")

    def execute(self, sql: str) -> None:
        self.connection.execute(sql)

    def arrow(self, sql: str, **parameters: object) -> pa.Table:
        return self.connection.sql(sql, params=parameters or None).to_arrow_table()

    def run(self, name: str) -> None:
        self.execute(stage(name))

    def rows(self, name: str, /, **parameters: object) -> list[Row]:
        return self.query(stage(name), **parameters)

    def query(self, sql: str, **parameters: object) -> list[Row]:
        return self.arrow(sql, **parameters).to_pylist()

    def column(self, sql: str) -> list[Any]:
        return self.arrow(sql).column(0).to_pylist()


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
    if not root.exists():
        raise UsageError(f"there is no store in {settings.data_dir} yet. Run `session-audit run` first.")
    with reading(root):
        manifest = read_manifest(root)
        verify(root, manifest)
        database = Database.connect(settings)
        with database.connection:
            database.attach(root, manifest)
            yield database, manifest
