"""The store as its one writer sees it: stage changes, then commit them all or none."""

import fcntl
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import polars as pl
import pyarrow as pa

from ...config.disk import is_there, make_private_folder, sync
from .frames import cast
from .manifest import Manifest, Part, read_manifest, reading, write_manifest
from .parts import FULL_PART_ROWS, ROW_GROUP_ROWS, row_groups, write_parts
from .schemas import SCHEMAS

MAX_SMALL_PARTS = 6
# Other programs read without our lock, so a replaced file stays for this many commits: two hourly runs or more.
KEPT_GENERATIONS = 4
MAX_SUPERSEDED = 2000
_VERSION_NUMBER = pl.col("file_id") * 2**32 + pl.col("generation")  # as one number it needs no join


class Store:
    """The caller holds the run lock."""

    def __init__(self, root: Path, unsaved: Manifest | None = None) -> None:
        self.root = root
        self.manifest = unsaved or read_manifest(root)
        self._committed = set() if unsaved else {part.file for part in self.manifest.parts}

    @classmethod
    def open(cls, root: Path) -> Store:
        if not is_there(root):
            draft = root.with_name(f".{root.name}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            make_private_folder(draft)
            cls(draft, Manifest(tables={table: write_parts(draft, table, []) for table in SCHEMAS})).commit()
            draft.rename(root)
        return cls(root)

    @property
    def generation(self) -> int:
        """The number that the next commit will have."""
        return self.manifest.generation + 1

    def scan(self, table: str, parts: list[Part] | None = None) -> pl.LazyFrame:
        parts = self.manifest.tables[table] if parts is None else parts
        if not parts:
            return pl.DataFrame(SCHEMAS[table].empty_table()).lazy()
        rows = pl.scan_parquet([self.root / part.file for part in parts], glob=False, hive_partitioning=False)
        if table == "files" and self.manifest.superseded:
            versions = self._superseded().select(_VERSION_NUMBER).to_series()
            return rows.filter(~_VERSION_NUMBER.is_in(versions.implode()))
        return rows

    def append(self, table: str, parts: list[Part]) -> None:
        if parts:
            self.manifest.tables[table] = [part for part in self.manifest.tables[table] if part.rows] + parts

    def add(self, table: str, rows: pl.DataFrame | pa.Table) -> None:
        if len(rows):
            self.add_pieces(table, [conform(table, rows)])

    def add_pieces(self, table: str, pieces: Iterable[pa.Table]) -> None:
        self.append(table, write_parts(self.root, table, pieces))

    def replace(self, table: str, rows: pl.DataFrame | pa.Table) -> None:
        self.manifest.tables[table] = write_parts(self.root, table, [conform(table, rows)])

    def delete(self, table: str, places: pl.DataFrame) -> None:
        """Drops the rows that agree with `places` in all of its columns, rewriting only the files that hold some."""
        if places.is_empty():
            return
        kept, parts = [], self.manifest.tables[table]
        keys = (self.scan(table, [part]).select(places.columns) for part in parts)
        hits = pl.collect_all([each.join(places.lazy(), on=places.columns, how="semi") for each in keys])
        for part, doomed in zip(parts, hits, strict=True):
            if doomed.is_empty():
                kept.append(part)
            elif doomed.height < part.rows:
                rest = self.scan(table, [part]).join(
                    doomed.lazy(), on=places.columns, how="anti", maintain_order="left"
                )
                pieces = rest.collect_batches(chunk_size=2 * ROW_GROUP_ROWS)
                kept += write_parts(self.root, table, (conform(table, each) for each in pieces))
        self.manifest.tables[table] = kept or write_parts(self.root, table, [])

    def supersede(self, files: list[tuple[int, int]]) -> None:
        """A few old rows of `files` change every hour, so they are struck out in the manifest and deleted in bulk."""
        self.manifest.superseded = self.manifest.superseded + files
        if len(self.manifest.superseded) > MAX_SUPERSEDED:
            doomed, self.manifest.superseded = self._superseded(), []
            self.delete("files", doomed)

    def commit(self) -> None:
        manifest = self.manifest
        for table in manifest.tables:
            self._compact(table)
        manifest.generation += 1
        live = {part.file for part in manifest.parts}
        retired = manifest.retired | dict.fromkeys(self._committed - live, manifest.generation)
        oldest_kept = manifest.generation - KEPT_GENERATIONS
        manifest.retired = {file: left for file, left in retired.items() if left > oldest_kept}
        for file in live - self._committed:
            sync(self.root / file)
        sync(self.root)
        write_manifest(self.root, manifest)
        self._committed = live
        self.collect_garbage()

    def collect_garbage(self) -> None:
        """Deletes what crashed runs left and what commits replaced, unless one of our own commands is reading."""
        wanted = self._committed | set(self.manifest.retired)
        with suppress(BlockingIOError), reading(self.root, fcntl.LOCK_EX | fcntl.LOCK_NB):
            for name in os.listdir(self.root):
                if name.endswith(".parquet") and name not in wanted:
                    os.unlink(self.root / name)

    def _superseded(self) -> pl.DataFrame:
        return pl.DataFrame(self.manifest.superseded, {"file_id": pl.Int64, "generation": pl.Int64}, orient="row")

    def _compact(self, table: str) -> None:
        """Merges files of like size, so that a row is rewritten only a logarithmic number of times."""
        parts = self.manifest.tables[table]
        small = sorted((part for part in parts if part.rows < FULL_PART_ROWS), key=lambda part: part.rows)
        if len(small) <= MAX_SMALL_PARTS:
            return
        count = len(small) - MAX_SMALL_PARTS + 1
        while count < len(small) and small[count].rows <= 2 * sum(part.rows for part in small[:count]):
            count += 1
        chosen = set(small[:count])
        merged = write_parts(self.root, table, row_groups(self.root, table, (part for part in parts if part in chosen)))
        self.manifest.tables[table] = [part for part in parts if part not in chosen] + merged


def conform(table: str, rows: pl.DataFrame | pa.Table) -> pa.Table:
    schema = SCHEMAS[table]
    if isinstance(rows, pl.DataFrame):
        rows = rows.select(schema.names).to_arrow(compat_level=pl.CompatLevel.newest())
    return cast(rows, schema)
