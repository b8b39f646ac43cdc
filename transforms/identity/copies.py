"""A copy of a transcript is not mended when either file grows or is cut back, though their bytes then differ."""

from collections import defaultdict
from contextlib import suppress

from msgspec.structs import replace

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

    copies = (each for each in stored if each.kind == "shared_source" and each.state != "resolved")
    split = {each.id: each for each in copies if _was_copied(each) and are_apart(each.sessions)}
    files = defaultdict(list)
    for row in database.rows("identity/former_sharers") if split else ():
        files[row["id"]].append(row)
    holders = ((each, _holders(files[each.id], each.fingerprint)) for each in split.values())
    return [_weighed(each, held) for each, held in holders if are_apart([file["session"] for file in held])]


def _was_copied(finding: Finding) -> bool:
    return finding.cause == "same_content" or finding.fingerprint is not None


def _holders(files: list[Row], shared: str | None) -> list[Row]:
    """The files that still begin with the shared bytes, or else the longest, and those that are their beginning."""
    longest_first = sorted(files, key=lambda each: (-each["read_bytes"], each["path"]))
    whole = [each for each in longest_first if shared and _may_begin_with(each["path"], *map(int, shared.split()))]
    whole = whole or longest_first[:1]
    others = (each for each in files if each not in whole)
    return whole + [each for each in others if _may_begin_with(whole[0]["path"], each["read_bytes"], each["edges"])]


def _weighed(finding: Finding, files: list[Row]) -> Finding:
    """`identity.scratch` may have changed since it was raised."""
    if all(file["is_scratch"] for file in files):
        return replace(finding, severity="info")
    return replace(finding, severity="alert", revision=finding.revision + (finding.severity == "info"))


def _may_begin_with(path: str, length: int, edges: int) -> bool:
    """The store knows only how a file ends now, so this asks the file. One that cannot be read has shown nothing."""
    if isinstance(found := probe(on_disk(path)), tuple):
        with suppress(OSError), Reader(found[0], FileState(0, TRANSCRIPT, path, 0, 0)) as reader:
            return reader.edges_up_to(length) == edges or bool(reader.fault)
    return True
