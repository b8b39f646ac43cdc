"""A finding opens on evidence, and closes only when its subject is examined again and is sound."""

from collections import defaultdict
from collections.abc import Container, Iterator
from datetime import datetime
from itertools import chain

import msgspec
import polars as pl
from xxhash import xxh3_64_hexdigest

from ...config.settings import Settings
from ..result import KINDS, SOURCE_KINDS, Finding
from ..store.database import Database, Row, stage
from ..store.schemas import table_of
from ..store.store import Store
from .bind import config_digest
from .copies import drifted_copies

# A query is not even planned when the table that it starts from is empty.
_RAISED_FROM = {
    "shared_source": "sharing", "journal_collision": "sharing", "orphan_run": "orphans", "unreadable_lines": "damage",
    "source_unavailable": "unavailable",
}  # fmt: skip
_SHARED_KINDS = ("shared_source", "journal_collision")
_BATCH = 8192
_DECODER = msgspec.json.Decoder(Finding)


def finding_id(kind: str, subject: str) -> str:
    return xxh3_64_hexdigest(f"{kind} {subject}".encode())[:12]


def stored_findings(store: Store) -> list[Finding]:
    """A harness that deletes old transcripts leaves a finding for each, so there can be very many."""
    findings = []
    for rows in store.scan("findings").collect_batches(chunk_size=_BATCH):
        findings += _DECODER.decode_lines(rows.write_ndjson())
    return findings


def store_changes(store: Store, stored: list[Finding], findings: list[Finding]) -> bool:
    """Returns whether there were any."""
    earlier = {finding.id: finding for finding in stored}
    changed = [finding for finding in findings if earlier.get(finding.id) != finding]
    replaced = [finding.id for finding in changed if finding.id in earlier]
    store.delete("findings", pl.DataFrame({"id": replaced}))
    if changed:
        pieces = (table_of("findings", changed[start : start + _BATCH]) for start in range(0, len(changed), _BATCH))
        store.add_pieces("findings", pieces)
    return bool(changed)


def advance(
    database: Database, settings: Settings, stored: list[Finding], at: datetime, now: datetime
) -> list[Finding]:
    """Every finding as it stands after this examination, which takes place `at` this time."""
    stored = [_seen_by(finding, max(at, now)) for finding in stored]
    for name in ("orphans", "namesakes", "sharing", "troubled"):
        database.run(f"identity/{name}")
    digest = config_digest(settings)
    earlier = {finding.id: finding for finding in stored}
    by_member = defaultdict(list)
    for finding in stored:
        for session in finding.sessions if finding.kind in _SHARED_KINDS else ():
            by_member[finding.kind, session].append(finding)
    groups = list(_raised_rows(database, "shared_source"))
    findings = {finding.id: finding for finding in drifted_copies(database, stored, groups)}
    # What is left of a group from which a copy has drifted is no finding of its own.
    drifted = {session: finding.id for finding in findings.values() for session in finding.sessions}
    groups = [row for row in groups if len({drifted.get(session, session) for session in row["sessions"]}) > 1]
    for row in chain(groups, *(_raised_rows(database, kind) for kind in KINDS if kind != "shared_source")):
        identifier = _identifier(row, earlier, by_member, findings)
        findings[identifier] = _raised(identifier, row, earlier.get(identifier), at, digest)

    lapsed = [finding for finding in stored if finding.id not in findings]
    is_any_open = not findings.keys() >= set(
        database.column("SELECT id FROM chosen_findings WHERE state <> 'resolved'")
    )
    sound = {row["id"] for row in database.rows("identity/sound")} if is_any_open else set()
    for finding in lapsed:
        if finding.id in sound:
            cause = "evidence" if finding.config_digest == digest else "config"
            finding = msgspec.structs.replace(finding, state="resolved", resolved_at=at, resolved_by=cause)
        findings[finding.id] = finding
    return sorted(findings.values(), key=_rank)


def _seen_by(finding: Finding, latest: datetime) -> Finding:
    """A run with an `until` in the future must not date a loss after the time when it would be a clean-up."""
    if finding.opened_at <= latest:
        return finding
    return msgspec.structs.replace(finding, opened_at=latest, first_seen=min(finding.first_seen, latest))


def _raised_rows(database: Database, kind: str) -> Iterator[Row]:
    """Each kind has its own query, which leaves out the columns that say nothing of that kind."""
    if database.has_rows(_RAISED_FROM.get(kind, "troubled")):
        for row in database.stream(stage(f"identity/raised/{kind}")):
            yield defaultdict(lambda: None, row, kind=kind)


def _identifier(
    row: Row, earlier: dict[str, Finding], by_member: dict[tuple[str, str], list[Finding]], taken: Container[str]
) -> str:
    """A group keeps its id when a session joins or leaves it, or its file moves. Runs of one file name get one each."""
    kind, subject = row["kind"], row["subject"]
    plain = finding_id(kind, subject)
    if row["namesakes"] is not None:
        fresh = finding_id(kind, f"{row['path']} {row['occurred_at']}") if plain in earlier or plain in taken else plain
        return next((each for each in row["namesakes"] if each not in taken), fresh)
    groups = (each for session in row["sessions"] or () for each in by_member.get((kind, session), ()))
    if before := min((each for each in groups if each.id not in taken), key=_seniority, default=None):
        return before.id
    return finding_id(kind, " ".join(row["sessions"])) if plain in taken else plain


def _raised(identifier: str, row: Row, before: Finding | None, at: datetime, digest: str) -> Finding:
    opened_at = before.opened_at if before and before.state != "resolved" else at
    # Judged by when it was first found missing, so that waiting never turns a loss into a clean-up.
    is_cleaned_up = row["due_at"] is not None and opened_at >= row["due_at"]
    finding = Finding(
        id=identifier,
        kind=row["kind"],
        cause="cleaned_up" if is_cleaned_up else row["cause"],
        severity="info" if is_cleaned_up or row["is_scratch"] else "alert",
        labels=row["labels"] or [],
        path=row["path"],
        line=row["line"],
        detail=row["detail"],
        subject=row["subject"],
        sessions=row["sessions"] or [],
        owner=row["owner"],
        harness=row["harness"],
        dedicated_folder=row["dedicated_folder"],
        count=row["count"] or 1,
        evidence_generation=row["evidence_generation"] or 0,
        fingerprint=row["fingerprint"],
        occurred_at=row["occurred_at"],
        first_seen=before.first_seen if before else at,
        opened_at=opened_at,
        config_digest=digest,
    )
    if before:
        if finding.kind == "shared_source" and before.state != "resolved":  # a record may yet go back to its copy
            finding.fingerprint = finding.fingerprint or before.fingerprint
        finding.revision = before.revision + _has_grown(before, finding)
        if finding.revision > before.revision and (finding.kind in SOURCE_KINDS or finding.fingerprint):
            finding.opened_at = at  # `ack --before` goes by this, and so does `Seen`
        if row["namesakes"] and before.state != "resolved":
            finding.occurred_at = before.occurred_at  # by this a later run is told from it, once the ledger shows one
    return finding


def _has_grown(before: Finding, now: Finding) -> bool:
    return (
        before.state == "resolved"
        or now.count > before.count
        or now.evidence_generation > before.evidence_generation
        or (before.severity, now.severity) == ("info", "alert")
        or (now.sessions != before.sessions and not set(now.sessions) <= set(before.sessions))
        or (now.kind == "orphan_run" and not now.has_bytes(before.fingerprint))
        or (now.kind == "sentinel_mismatch" and _is_another_mismatch(before, now))
    )


def _is_another_mismatch(before: Finding, now: Finding) -> bool:
    is_same_file = (now.path or "").startswith(before.path or "")  # if perhaps packed
    return now.config_digest == before.config_digest and not (is_same_file and now.cause == before.cause)


def _seniority(finding: Finding) -> tuple[object, ...]:
    """Which of a session's earlier groups lives on must not depend on the order in which they were stored."""
    return (finding.state == "resolved", finding.first_seen, finding.id)


def _rank(finding: Finding) -> tuple[object, ...]:
    occurred = finding.occurred_at.timestamp() if finding.occurred_at else 0
    return (finding.state == "resolved", finding.severity, finding.kind, -occurred, finding.id)
