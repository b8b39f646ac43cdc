"""Rebuilds a damaged store from what is still readable. The next ingest reads the rest again from the sources."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ..config import times
from ..config.disk import locked, make_private_folder, write_atomically
from ..config.layout import Layout
from .ingest.listing import LOG_KINDS
from .ingest.reader import FileState, Reader
from .ingest.side_files import TRANSCRIPT
from .ingest.signatures import Files
from .judgements import DECODER, Ack, Review
from .result import Finding
from .store import manifest as manifests
from .store.frames import among, structs_of, widen
from .store.manifest import Manifest, Part, StoreDamagedError
from .store.parts import write_parts
from .store.schemas import CACHE_TABLES, SCHEMAS, table_of
from .store.store import Store
from .store.upgrade import upgrade

_LINE_TABLES = (*LOG_KINDS, "rejects")


class Repair(msgspec.Struct):
    set_aside: str
    loss: str | None


def repair_store(layout: Layout, latest_findings: list[Finding] | None, latest_generation: int) -> Repair:
    """The caller holds the run lock. Like any other change, the repair takes effect in one commit."""
    root = make_private_folder(layout.store)
    old = _surviving_manifest(root)
    aside = make_private_folder(root.with_name(f"store.damaged-{times.now():%Y%m%dT%H%M%S%fZ}"))
    for path in root.iterdir():
        os.link(path, aside / path.name)

    tables, unread = {}, Counter()
    for table in SCHEMAS:
        parts = [] if table in CACHE_TABLES else old.tables[table] if old else _parts_by_name(root, table)
        sound = [part for part in parts if not manifests.fault_of(root, part)]
        broken = [part for part in parts if part not in sound]
        tables[table] = sound + write_parts(root, table, _readable_row_groups(root, broken, table))
        unread[table] = sum(part.rows for part in parts) - sum(part.rows for part in tables[table])
    generation = max(old.generation if old else 0, latest_generation + 1)
    devices, superseded = (old.devices, old.superseded) if old else ({}, [])
    store = Store(root, Manifest(generation=generation, tables=tables, devices=devices, superseded=superseded))
    upgrade(store)
    _keep_last_versions(store)

    lost = _lost_lines(store, unread) + _lost_transcripts(store)
    if unread["findings"] or not old:
        store.replace("findings", table_of("findings", [_without_ack(each) for each in latest_findings or []]))
        lost += unread["findings"] if latest_findings is None else 0
    _add_unknown_files(store)
    _forget_read_positions(store)
    loss = f"{lost:,} stored rows are lost for good" if lost else None
    if not old:
        loss = "The store's manifest was lost, so nothing shows whether rows were"
    if loss:
        row = {"kind": "store", "disposition": "lost", "reason": loss, "origin": str(aside), "is_provisional": False}
        row |= {"file_id": 0, "line": 0, "piece": 0, "generation": store.generation}
        store.add("rejects", pa.Table.from_pylist([row], SCHEMAS["rejects"]))
    store.commit()
    return Repair(str(aside), loss)


def repair_judgements(layout: Layout) -> int:
    """Returns how many lines are dropped: the unreadable, and the earlier ones that those may have overturned."""
    with locked(layout.judgements.with_suffix(".lock")):
        content = layout.judgements.read_bytes()
        lines = [line for line in content.split(b"\n") if line.strip()]
        kept: list[Review | Ack] = []
        for line in lines:
            try:
                kept.append(DECODER.decode(line))
            except ValueError:  # it may have swallowed lines of any type; a false alarm makes nothing green
                kept = [entry for entry in kept if isinstance(entry, Review) and entry.verdict != "correct"]
        write_atomically(layout.judgements.with_suffix(f".damaged-{times.now():%Y%m%dT%H%M%S%fZ}"), content)
        write_atomically(layout.judgements, msgspec.json.Encoder().encode_lines(kept))
    return len(lines) - len(kept)


def _surviving_manifest(root: Path) -> Manifest | None:
    for name in (manifests.NAME, manifests.TWIN):
        with suppress(StoreDamagedError):
            return manifests.read_manifest(root, name)
    return None


def _parts_by_name(root: Path, table: str) -> list[Part]:
    """With no manifest, replaced files cannot be told from current ones. Their rows come back as duplicates."""
    paths = sorted(root.glob(f"{table}-*.parquet"), key=lambda path: path.stat().st_mtime_ns)
    return [Part(path.name, 0, "") for path in (paths[-1:] if table in ("files", "transcripts") else paths)]


def _readable_row_groups(root: Path, parts: list[Part], table: str) -> Iterator[pa.Table]:
    for part in parts:
        with (
            suppress(OSError, pa.ArrowException, ValueError),
            pq.ParquetFile(root / part.file, page_checksum_verification=True) as file,
        ):
            for index in range(file.num_row_groups):
                with suppress(OSError, pa.ArrowException, ValueError):
                    yield widen(file.read_row_group(index), SCHEMAS[table])


def _keep_last_versions(store: Store) -> None:
    """Without the manifest, only their generation tells which rows of `files` were superseded."""
    name = pl.when(pl.col("kind") == TRANSCRIPT).then("path").otherwise(pl.col("file_id").cast(pl.String))
    files = store.scan("files").sort("generation").filter(name.is_last_distinct()).collect()
    store.manifest.superseded = []
    store.replace("files", files)


def _lost_lines(store: Store, unread: Counter[str]) -> int:
    """A missing row comes back only if its file still holds every byte that was read of it."""
    missing = sum(unread[table] for table in _LINE_TABLES)
    if missing <= 0:
        return 0
    rejects = store.scan("rejects").filter(~pl.col("is_provisional"))
    ids = pl.concat([each.select("file_id") for each in (*map(store.scan, LOG_KINDS), rejects)]).collect()
    kept = dict(ids["file_id"].value_counts().iter_rows())
    recoverable = doubtful = 0
    for state in structs_of(store.scan("files").filter(pl.col("kind") != TRANSCRIPT), FileState):
        if short := max(state.rows - kept.get(state.file_id, 0), 0):
            is_intact = _is_intact(state)
            recoverable, doubtful = recoverable + short * is_intact, doubtful + short * (not is_intact)
    return max(0, missing - recoverable if unread["files"] else min(missing - recoverable, doubtful))


def _is_intact(state: FileState) -> bool:
    now = Files(state.kind, state.reading)
    with suppress(OSError), Reader(state.path, FileState(0, state.kind, state.path, state.reading, 0)) as reader:
        now.add_one(state.path, os.stat(state.path))
        return state.is_present and (state.signature in now.signatures or reader.resume(state, check_every_byte=True))
    return False


def _lost_transcripts(store: Store) -> int:
    """Transcripts that are gone, and whose facts or writes went with the damage."""
    with_writes = store.scan("writes").select("file_id").unique().collect()["file_id"]
    whole = store.scan("transcripts").filter(~pl.col("has_writes") | among("file_id", with_writes))
    lacking = store.scan("files").filter(pl.col("offset") > 0, kind=TRANSCRIPT).join(whole, on="file_id", how="anti")
    return sum(not os.path.exists(path) for path in lacking.collect()["path"])


def _add_unknown_files(store: Store) -> None:
    """Rows whose entry in `files` was lost get a new one, so that they are matched when read again."""
    name = pl.format("(unknown file {})", "file_id")
    named = [store.scan(kind).select("file_id", kind=pl.lit(kind), path=name) for kind in LOG_KINDS]
    named.append(store.scan("rejects").filter(pl.col("kind").is_in(LOG_KINDS)).select("file_id", "kind", path="origin"))
    guess = pl.format("{}/{}.jsonl", "folder", "stem")
    named.append(store.scan("transcripts").select("file_id", kind=pl.lit(TRANSCRIPT), path=guess))
    unknown = pl.concat(named).unique("file_id").join(store.scan("files"), on="file_id", how="anti").collect()
    rows = unknown.iter_rows()
    states = [FileState(file_id, kind, path, 0, 0, is_present=kind != TRANSCRIPT) for file_id, kind, path in rows]
    store.add("files", table_of("files", states))


def _forget_read_positions(store: Store) -> None:
    """The next run reads each file again, and matches the rows with those of the path's last version."""
    is_present = pl.col("is_present") & pl.struct("kind", "path").is_last_distinct()
    files = (
        store.scan("files").sort("is_present", "file_id").with_columns(is_present=is_present, reading=0, signature=0)
    )
    store.replace("files", files.collect())


def _without_ack(finding: Finding) -> Finding:
    return msgspec.structs.replace(finding, state="resolved" if finding.state == "resolved" else "open")
