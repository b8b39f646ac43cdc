"""A copy of a transcript is not mended when either file grows or is cut back, though their bytes then differ."""

from collections import defaultdict
from contextlib import suppress

from ...config.text import on_disk
from ..ingest.probe import probe
from ..ingest.reader import FileState, Reader
from ..ingest.side_files import TRANSCRIPT
from ..result import Finding
from ..store.database import Database, Row


def drifted_copies(database: Database, stored: list[Finding], groups: list[Row]) -> list[Finding]:
    """The open findings whose sessions still hold copies that no one of the `groups` found now would show."""
    group_of = {session: number for number, group in enumerate(groups) for session in group["sessions"]}

    def are_apart(sessions: list[str]) -> bool:
        return len({group_of.get(session, session) for session in sessions}) > 1

    copies = (each for each in stored if each.kind == "shared_source" and each.state != "resolved" and each.fingerprint)
    split = {each.id: each for each in copies if are_apart(each.sessions)}
    files = defaultdict(list)
    for row in database.rows("identity/former_sharers") if split else ():
        files[row["id"]].append(row)
    return [each for each in split.values() if are_apart(_holders(files[each.id], each.fingerprint or ""))]


def _holders(files: list[Row], shared: str) -> list[str]:
    """The sessions whose file still begins with the shared bytes, or is the beginning of them."""
    length, edges = map(int, shared.split())
    whole = [each for each in files if _may_begin_with(each["path"], length, edges)]
    shorter = (each for each in files if whole and each["read_bytes"] < length)
    cut_back = [each for each in shorter if _may_begin_with(whole[0]["path"], each["read_bytes"], each["edges"])]
    return [each["session"] for each in whole + cut_back]


def _may_begin_with(path: str, length: int, edges: int) -> bool:
    """The store knows only how a file ends now, so this asks the file. One that cannot be read has shown nothing."""
    if isinstance(found := probe(on_disk(path)), tuple):
        with suppress(OSError), Reader(found[0], FileState(0, TRANSCRIPT, path, 0, 0)) as reader:
            return reader.edges_up_to(length) == edges or bool(reader.fault)
    return True
