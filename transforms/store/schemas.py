"""Every stored column, declared once. docs/store.md describes them."""

from collections.abc import Sequence
from functools import reduce
from operator import iadd
from typing import Any

import pyarrow as pa
from msgspec import Struct
from msgspec.structs import astuple

# Views are how Polars holds text, so rows pass to and from it uncopied. In Parquet they are plain strings.
TEXT, INT, HASH, BOOL, DAY = pa.string_view(), pa.int64(), pa.uint64(), pa.bool_(), pa.date32()
TIME = pa.timestamp("us", "UTC")
# PyArrow cannot write a view that is inside a list.
TEXTS = pa.large_list(pa.large_string())

# Rows glued on one line are its pieces.
PIECES_IN_A_LINE = 1 << 24
_PLACE = {"file_id": INT, "line": INT, "piece": INT}
_LINE = _PLACE | {"digest": HASH, "generation": INT}
SWEEP_PATH = pa.struct(
    {"path": pa.large_string(), "mtime": TIME, "is_undated": BOOL, "is_adopted": BOOL, "is_deleted": BOOL}
)

_COLUMNS: dict[str, dict[str, Any]] = {
    "files": {
        "file_id": INT, "kind": TEXT, "path": TEXT, "is_present": BOOL, "problem": TEXT, "modified_at": TIME,
        "inode": HASH, "size_bytes": INT, "signature": INT, "reading": HASH, "offset": INT, "lines": INT,
        "rows": INT, "crc": INT, "edges": HASH, "last_digest": HASH, "generation": INT,
        "unchanged_since": TIME,
    },
    "sweeps": _LINE | {
        "ts": TIME, "day": DAY, "sweep_id": TEXT, "label": TEXT, "run_id": TEXT, "producer": TEXT, "backend": TEXT,
        "mode": TEXT, "repo": TEXT, "session_start": TIME, "start_source": TEXT, "start_owner": TEXT,
        "verdict": TEXT, "paths": pa.large_list(SWEEP_PATH),
    },
    "ledger": _LINE | {
        "event": TEXT, "ts": TIME, "label": TEXT, "run_id": TEXT, "producer": TEXT, "backend": TEXT,
        "sentinel": TEXT, "minted_by": TEXT,
    },
    "records": _LINE | {
        "session": TEXT, "session_id": TEXT, "is_ref": BOOL, "label": TEXT, "cc_uuid": TEXT, "sentinel": TEXT,
        "recorded_at": TIME, "started_at": TIME, "ended_at": TIME, "harness": TEXT, "trajectory_path": TEXT,
        "journal_path": TEXT, "parent_id": TEXT, "owner_id": TEXT, "child_ids": TEXTS,
    },
    "rejects": _LINE | {
        "kind": TEXT, "disposition": TEXT, "reason": TEXT, "context": HASH, "is_provisional": BOOL, "origin": TEXT,
    },
    "transcripts": {
        "file_id": INT, "is_transcript": BOOL, "folder": TEXT, "stem": TEXT, "harness": TEXT, "native_id": TEXT,
        "parent_id": TEXT, "cwd": TEXT, "lane": TEXT, "reason": TEXT, "began_at": TIME, "last_event_at": TIME,
        "first_user_line": INT, "sentinel": TEXT, "marker_label": TEXT, "marker_run_id": TEXT, "quoted": TEXTS,
        "quoted_lines": pa.large_list(INT), "has_conversation": BOOL, "is_head_settled": BOOL, "has_writes": BOOL,
        "are_writes_readable": BOOL, "opening": HASH, "content": TEXT,
    },
    "writes": {"file_id": INT, "line": INT, "call_id": TEXT, "path": TEXT, "ts": TIME, "has_failed": BOOL},
    "tallies": {
        "day": DAY, "cohort": TEXT, "standing": TEXT, "backend": TEXT, "session": HASH, "label": TEXT, "run_id": TEXT,
        "reason": TEXT, "verdict": TEXT, "consults_label": BOOL, "sweeps": INT, "first_ts": TIME, "last_ts": TIME,
    },
    "flagged": _PLACE | {
        "day": DAY, "ts": TIME, "cohort": TEXT, "standing": TEXT, "label": TEXT, "run_id": TEXT, "backend": TEXT,
        "reason": TEXT, "verdict": TEXT, "refused_paths": TEXTS,
    },
    "authored": _PLACE | {
        "day": DAY, "ts": TIME, "cohort": TEXT, "label": TEXT, "run_id": TEXT, "verdict": TEXT, "path": TEXT,
        "is_own": BOOL, "writer": TEXT, "write_file_id": INT, "write_line": INT, "written_at": TIME,
    },
    "writers": {
        "key": HASH, "file_id": INT, "read_bytes": INT, "name": TEXT, "run_ids": TEXTS, "labels": TEXTS,
        "births": pa.large_list(pa.struct({"label": pa.large_string(), "born_at": TIME})), "began_at": TIME,
        "has_known_run": BOOL,
    },
    "links": {"hub": HASH, "key": HASH, "is_settled": BOOL},
    "outcomes": {
        "key": HASH, "harness": TEXT, "state": TEXT, "proof": TEXT, "are_writes_unreadable": BOOL, "lane": TEXT,
        "reason": TEXT, "has_token": BOOL,
    },
    "findings": {
        "id": TEXT, "kind": TEXT, "subject": TEXT, "cause": TEXT, "severity": TEXT, "state": TEXT, "labels": TEXTS,
        "sessions": TEXTS, "owner": TEXT, "harness": TEXT, "path": TEXT, "line": INT, "detail": TEXT,
        "dedicated_folder": TEXT, "count": INT, "evidence_generation": INT, "occurred_at": TIME, "first_seen": TIME,
        "opened_at": TIME, "revision": INT, "config_digest": TEXT, "resolved_at": TIME, "resolved_by": TEXT,
        "fingerprint": TEXT,
    },
}  # fmt: skip

# These are worked out from the others, and kept only to save work.
CACHE_TABLES = ("links", "tallies", "flagged", "authored", "outcomes", "writers")
ADDED_IN_FORMAT_2 = {"files": "NULL::TIMESTAMPTZ AS unchanged_since", "findings": "NULL::TEXT AS fingerprint"}
SCHEMAS = {table: pa.schema(columns) for table, columns in _COLUMNS.items()}


def columns_of(rows: Sequence[Any], names: Sequence[str]) -> dict[str, list[Any]]:
    """`names` are all the rows' fields. Raises TypeError if a row is no Struct."""
    cells: list[Any] = reduce(iadd, map(astuple, rows), [])
    return {name: cells[index :: len(names)] for index, name in enumerate(names)}


def table_of(name: str, rows: Sequence[Struct]) -> pa.Table:
    """Builds a table from rows that have its columns among their fields."""
    schema = SCHEMAS[name]
    values = columns_of(rows, rows[0].__struct_fields__ if rows else schema.names)
    return pa.Table.from_arrays([pa.array(values[column.name], column.type) for column in schema], schema=schema)
