"""The one result of an audit. Encoded as it stands, it is report.json."""

from datetime import date, datetime
from typing import Any, Literal

from msgspec import Struct, field

from ..config.settings import CohortPolicy

type Decision = Literal["accept", "reject", "inconclusive"]
type Mode = Literal["run", "historical", "backfill"]
type Status = Literal["ok", "alert", "no_data"]

LANES = ("wrapper", "interactive", "child", "unknown")
BINDINGS = ("bound", "found", "unproven", "mismatch", "missing", "unlinked", "pending")
PROOFS = ("sentinel", "native_id", "dedicated_path", "label")
KINDS = (
    "shared_source", "sentinel_mismatch", "missing_transcript", "unlinked_session", "orphan_run", "journal_collision",
    "unreadable_lines", "source_unavailable",
)  # fmt: skip
SOURCE_KINDS = ("unreadable_lines", "source_unavailable")  # findings about a source, not a run
UNMARKED = "unmarked"


class Window(Struct, frozen=True):
    since: datetime | None
    until: datetime


class Lines(Struct):
    read: int
    accepted: int
    duplicate: int
    other: int
    unreadable: int


class Figures(Struct, kw_only=True):
    producer_rows: int = 0
    verdict_rows: int = 0
    missing_verdict_rows: int = 0
    would_refuse_rows: int = 0
    carried_over_rows: int = 0
    coverage: float | None = None
    rate: float | None = None
    bounds: tuple[float, float] | None = None


class Day(Figures, kw_only=True):
    day: date


class Check(Struct):
    name: str
    passed: bool
    observed: str
    required: str
    remedy: str | None


class RefusedPath(Struct, gc=False):
    path: str
    sweeps: int
    written_by: dict[str, int]
    other_runs: list[str]
    file: str  # the first sweep that refused it
    line: int
    review: Literal["correct", "false-alarm"] | None = None
    review_note: str | None = None


class Refusal(Struct, gc=False):
    """How many refusing sweeps named exactly these paths."""

    paths: list[str]
    sweeps: int


class Callers(Struct):
    backend: str
    runs: int
    runs_with_sweep: int


class Damage(Struct):
    """Unreadable lines of one finding that could be a cohort's."""

    finding: str
    path: str
    line: int
    lines: int
    generation: int
    is_provisional: bool


class Collision(Struct, gc=False):
    ts: datetime
    label: str
    run_id: str | None
    path: str
    written_by: str
    written_at: datetime
    file: str
    line: int
    transcript: str | None
    transcript_line: int


class Cohort(Figures, kw_only=True):
    name: str
    decision: Decision = "inconclusive"
    failed_checks: list[str] = []
    checks: list[Check] = []
    interval: tuple[float, float] | None = None
    sessions: int = 0
    effective_size: float = 0
    first_sweep: datetime | None = None
    last_sweep: datetime | None = None
    is_retired: bool = False
    missing_by_reason: dict[str, int] = {}
    missing_by_backend: dict[str, int] = {}
    unknown_verdicts: dict[str, int] = {}
    false_alarm_rows: int = 0
    missed_collisions: int = 0
    policy: CohortPolicy
    callers: list[Callers] = []
    damage: list[Damage] = []
    days: list[Day] = []
    refused_paths: list[RefusedPath] = []
    refusals: list[Refusal] = []
    collisions: list[Collision] = []


class Acknowledged(Struct):
    at: datetime
    note: str
    expires: datetime | None


class Finding(Struct, kw_only=True, gc=False):
    id: str = ""
    kind: str
    cause: str | None
    severity: Literal["alert", "info"]
    state: Literal["open", "acknowledged", "resolved"] = "open"
    labels: list[str]
    path: str | None
    line: int | None
    detail: str
    subject: str
    sessions: list[str]
    owner: str | None
    harness: str | None
    dedicated_folder: str | None  # where naming this folder `dedicated` would prove the binding
    count: int
    evidence_generation: int
    fingerprint: str | None = None  # of the damaged lines, the shared bytes, or an orphan's file that holds no time
    occurred_at: datetime | None
    first_seen: datetime
    opened_at: datetime
    revision: int = 1  # rises when the finding reopens or grows, which ends any acknowledgement
    config_digest: str = ""
    resolved_at: datetime | None = None
    resolved_by: Literal["evidence", "config"] | None = None
    acknowledgement: Acknowledged | None = None

    def has_bytes(self, fingerprint: str | None) -> bool:
        """An earlier version may have noted only the first part of a fingerprint, or none."""
        return (self.fingerprint or "").startswith(fingerprint or "")


class FindingGroup(Struct):
    kind: str
    cause: str | None
    harness: str | None
    severity: str
    total: int
    fix: str
    ids: list[str]


class HarnessBindings(Struct):
    harness: str
    sessions: int
    proofs: dict[str, int]
    states: dict[str, int]
    writes_unreadable: int


class LabelUse(Struct):
    starts: int = 0
    labels: int = 0
    runs_per_day: float = 0
    expected_reused: float = 0
    daily_clash_chance: float = 0


class Unavailable(Struct, frozen=True, order=True):
    kind: str
    path: str
    cause: str


class Change(Struct):
    kind: str  # decision, paths, status, opened or resolved
    text: str


class Report(Struct, kw_only=True):
    schema: int = 1
    since: datetime | None
    until: datetime
    status: Status = "no_data"
    mode: Mode
    generated_at: datetime
    version: str
    snapshot: dict[str, Any]
    policy: dict[str, Any]
    changes: list[Change] | None = None  # null where there is no earlier run to compare with
    lines: dict[str, Lines]
    other_events: dict[str, int] = {}
    unavailable_sources: list[Unavailable] = []
    cohorts: list[Cohort]
    lanes: dict[str, int]
    unknown_by_reason: dict[str, int] = {}
    interactive_quoting_marker: int = 0
    damaged_transcript_lines: int = 0
    transcript_damage: dict[str, int] = {}  # those lines, by cause
    bindings: dict[str, int]
    share_proven: float | None = None
    cleaned_up_sessions: int = 0  # of those missing, the ones whose harness deleted the transcript on schedule
    sessions_with_unreadable_writes: int = 0
    harnesses: list[HarnessBindings] = []
    reused_labels: int
    label_use: LabelUse = field(default_factory=LabelUse)
    finding_groups: list[FindingGroup] = []
    findings: list[Finding]
