"""Writes Parquet files. They count for nothing until a manifest names them."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .frames import widen
from .manifest import Part, digest_of
from .schemas import SCHEMAS

# Small enough that re-judging one day of sweeps skips nearly all of the others.
ROW_GROUP_ROWS = 32_768
FULL_PART_ROWS = 1 << 20
# A reader holds a page of each column, and fresh memory for large ones costs more than reading them.
_PAGE_BYTES = 32 << 10
# Ids and paths hardly repeat, so a dictionary for them is built only to be thrown away.
_REPETITIVE = {
    "kind", "producer", "backend", "mode", "repo", "start_source", "verdict", "event", "harness", "lane", "reason",
    "disposition", "origin", "folder", "cwd", "generation", "day", "piece", "reading", "cohort", "standing",
    "state", "proof",
}  # fmt: skip
_PER_SESSION = {"file_id", "label", "run_id", "start_owner", "session_start"}
# Ids and hashes do not compress, and the other tables are small and read every hour.
_COMPRESSED = {
    "sweeps": ("line", "ts", "paths.list.element.path", "paths.list.element.mtime"),
    "writes": ("file_id", "line", "path", "ts"),
    "rejects": ("file_id", "line"),
}
_PRUNED_BY = ["file_id", "generation", "day", "ts", "kind", "is_settled", "consults_label", "is_ref"]


class PartWriter:
    """Streams tables into as many files as they need."""

    def __init__(self, root: Path, table: str) -> None:
        self.root, self.table, self.schema = root, table, SCHEMAS[table]
        self.parts: list[Part] = []
        self._waiting: list[pa.Table] = []
        self._waiting_rows = 0
        self._writer: pq.ParquetWriter | None = None

    def add(self, rows: pa.Table) -> None:
        if rows.num_rows:
            self._waiting.append(rows)
            self._waiting_rows += rows.num_rows
        if self._waiting_rows >= ROW_GROUP_ROWS:
            self._flush()

    def finish(self, *, even_if_empty: bool = False) -> list[Part]:
        if self._waiting or (even_if_empty and not self.parts):
            self._flush()
        self._close()
        return self.parts

    def _flush(self) -> None:
        writer = self._writer or self._open()
        if self._waiting:
            writer.write_table(pa.concat_tables(self._waiting), row_group_size=2 * ROW_GROUP_ROWS)
        self._rows += self._waiting_rows
        self._waiting, self._waiting_rows = [], 0
        if self._rows >= FULL_PART_ROWS:
            self._close()

    def _open(self) -> pq.ParquetWriter:
        self._name, self._rows = new_part_name(self.table), 0
        (self.root / self._name).touch(mode=0o600, exist_ok=False)
        self._file = pa.output_stream(self.root / self._name, buffer_size=2 * _PAGE_BYTES)
        by_column: dict[str, Any] = {
            "use_dictionary": sorted(_REPETITIVE | _PER_SESSION if self.table == "sweeps" else _REPETITIVE),
            "compression": dict.fromkeys(_COMPRESSED.get(self.table, ()), "snappy") or "none",
            "write_statistics": _PRUNED_BY,
        }
        self._writer = pq.ParquetWriter(
            self._file,
            self.schema,
            **by_column,
            store_schema=False,
            data_page_size=_PAGE_BYTES,
            write_page_checksum=True,  # lets a repair tell which row groups of a damaged file are sound
        )
        return self._writer

    def _close(self) -> None:
        if self._writer:
            self._writer.close()
            self._file.close()
            self._writer = None
            self.parts.append(Part(self._name, self._rows, digest_of(self.root / self._name)))


def new_part_name(table: str) -> str:
    return f"{table}-{os.urandom(8).hex()}.parquet"


def write_parts(root: Path, table: str, pieces: Iterable[pa.Table]) -> list[Part]:
    """Always yields at least one file, so that every table shows its schema to any reader."""
    writer = PartWriter(root, table)
    for piece in pieces:
        writer.add(piece)
    return writer.finish(even_if_empty=True)


def row_groups(root: Path, table: str, parts: Iterable[Part]) -> Iterable[pa.Table]:
    for part in parts:
        with pq.ParquetFile(root / part.file) as file:
            for index in range(file.num_row_groups):
                yield widen(file.read_row_group(index), SCHEMAS[table])
