"""Session records, reconstructed for the runs that lack one."""

from contextlib import suppress

import msgspec

from ...config.rows import Record
from ...config.settings import Settings
from ..ingest.listing import list_sources
from ..ingest.reader import FileState, Reader
from ..store.database import Database


def reconstruct(database: Database, settings: Settings) -> list[Record]:
    database.run("identity/orphans")
    database.run("identity/namesakes")
    rows = msgspec.to_builtins(database.rows("lookup/recoverable"))
    added = _added_since_the_last_run(database, settings) if rows else set()
    return [
        Record(**row, reconstructed=True) for row in rows if (row["session_id"], row["trajectory_path"]) not in added
    ]


def _added_since_the_last_run(database: Database, settings: Settings) -> set[tuple[object, object]]:
    """So that a second call prints nothing, even before a run has read the first call's rows."""
    known = set(database.column("SELECT signature FROM stored_files WHERE kind = 'records'"))
    files = list_sources(settings, ("records",)).files["records"]
    added = set()
    for path in (file.path for file in files if file.signature not in known):
        with suppress(OSError), Reader(path, FileState(0, "records", path, 0, 0)) as reader:
            for line in (line for block in reader.blocks() for line in block.content.split(b"\n")):
                if b'"reconstructed"' in line:
                    with suppress(ValueError, TypeError):
                        record = msgspec.json.decode(line, type=Record)
                        added.add((record.session_id, record.trajectory_path))
    return added
