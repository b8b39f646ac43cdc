"""A copy of a transcript is not mended when either file goes on, though their bytes then differ."""

from collections import Counter
from contextlib import suppress

from ...config.text import on_disk
from ..ingest.probe import probe
from ..ingest.reader import FileState, Reader
from ..ingest.side_files import TRANSCRIPT
from ..result import Finding
from ..store.database import Database


def still_copies(database: Database, findings: list[Finding]) -> set[str]:
    """The ids of those in which two sessions' files still begin with the bytes that they shared."""
    shared = {each.id: each.fingerprint for each in findings if each.kind == "shared_source" and each.fingerprint}
    holders = Counter(
        row["id"]
        for row in (database.rows("identity/former_sharers") if shared else ())
        if row["id"] in shared and _may_begin_with(row["path"], *map(int, shared[row["id"]].split()))
    )
    return {identifier for identifier, count in holders.items() if count > 1}


def _may_begin_with(path: str, length: int, edges: int) -> bool:
    """The store knows only how a file ends now, so this asks the file. One that cannot be read has shown nothing."""
    if isinstance(found := probe(on_disk(path)), tuple):
        with suppress(OSError), Reader(found[0], FileState(0, TRANSCRIPT, path, 0, 0)) as reader:
            return reader.edges_up_to(length) == edges or bool(reader.fault)
    return True
