"""What people have said: reviews of would-refuse paths, and acknowledgements of findings.

They live beside the store under their own lock, so that neither waits for a run, and no repair can lose one.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

import msgspec

from ..config.disk import is_there, locked, write_atomically
from ..config.errors import AuditError
from ..config.layout import Layout
from .result import Finding


class Review(msgspec.Struct, tag="review"):
    at: datetime
    cohort: str
    glob: str
    verdict: Literal["correct", "false-alarm"]
    note: str
    paths: list[str]


class Seen(msgspec.Struct):
    """A finding as it stood when it was acknowledged."""

    id: str
    revision: int
    evidence_generation: int
    count: int | None = None
    opened_at: datetime | None = None
    fingerprint: str | None = None

    @classmethod
    def of(cls, finding: Finding) -> Seen:
        return msgspec.convert(finding, cls, from_attributes=True)

    def covers(self, finding: Finding, seen_at: datetime) -> bool:
        """A store from a backup or a repair reuses revisions, so what it finds anew must be what was seen."""
        if self.opened_at is None:  # from a version that noted neither this nor the bytes
            if finding.opened_at > seen_at and finding.fingerprint:
                return False
        elif finding.opened_at != self.opened_at and not finding.has_bytes(self.fingerprint):
            return False
        return finding.revision <= self.revision and finding.count <= (self.count or finding.count)


class Ack(msgspec.Struct, tag="ack"):
    at: datetime
    note: str
    expires: datetime | None
    findings: list[Seen]

    def holds(self, until: datetime, now: datetime) -> bool:
        """An expiry that had already passed when it was given can only mean the audit's time, not the clock's."""
        if self.expires is None:
            return True
        return until < self.expires and (now < self.expires or self.expires <= self.at)


DECODER = msgspec.json.Decoder(Review | Ack)


class Judgements:
    def __init__(self, entries: Iterable[Review | Ack]) -> None:
        self.reviews: dict[tuple[str, str], Review] = {}
        self.acks: list[Ack] = []
        for entry in entries:
            if isinstance(entry, Review):
                self.reviews |= {(entry.cohort, path): entry for path in entry.paths}
            else:
                self.acks.append(entry)

    @classmethod
    def read(cls, layout: Layout) -> Judgements:
        try:
            return cls(DECODER.decode_lines(layout.judgements.read_bytes()))
        except FileNotFoundError:
            return cls([])
        except ValueError as error:
            raise AuditError(
                f"{layout.judgements} is damaged ({error}). Run `session-audit doctor --repair`."
            ) from None

    def acks_in_force(self, until: datetime, now: datetime) -> dict[str, tuple[Ack, Seen]]:
        """The last word on each finding counts, so a new acknowledgement can shorten an old one."""
        latest = {seen.id: (ack, seen) for ack in self.acks for seen in ack.findings}
        return {finding: (ack, seen) for finding, (ack, seen) in latest.items() if ack.holds(until, now)}


def record(layout: Layout, entry: Review | Ack) -> None:
    with locked(layout.judgements.with_suffix(".lock")):
        earlier = layout.judgements.read_bytes().rstrip() + b"\n" if is_there(layout.judgements) else b""
        write_atomically(layout.judgements, earlier + msgspec.json.encode(entry) + b"\n")
