"""The settings model. `load` returns it with every path absolute and every time parsed."""

from datetime import datetime, tzinfo
from functools import cache
from typing import Annotated, Any

from msgspec import Meta, Struct, field, structs

from .layout import Layout

type Share = Annotated[float, Meta(ge=0, le=1)]
type Hours = Annotated[float, Meta(ge=0, le=1e6)]
type Count = Annotated[int, Meta(ge=0)]
type Text = Annotated[str, Meta(min_length=1)]

ANY_HARNESS = "*"


class Section(Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class TranscriptSource(Section):
    path: Text
    retention_days: Annotated[float, Meta(gt=0, le=1e5)] | None = None
    dedicated: Text | None = None


class Sources(Section):
    ledger: list[Text] = []
    sweeps: list[Text] = []
    records: list[Text] = []
    transcripts: list[TranscriptSource] = []


class SweepMapping(Section):
    fields: dict[str, Text] = {}
    path_fields: dict[str, Text] = {}
    values: dict[str, dict[str, str | bool]] = {}
    constants: dict[str, str] = {}


class Identity(Section):
    scratch: list[Text] = []
    grace_hours: Hours = 2
    max_session_hours: Hours = 24


class Gate(Section):
    max_refuse_rate: Share = 0.05
    confidence: Annotated[float, Meta(ge=0.5, lt=1)] = 0.95
    min_sweeps: Count = 200
    min_days: Count = 3
    max_silence_hours: Hours = 48
    max_false_alarm_rate: Share = 0.01
    min_caller_share: Share = 0.1
    non_committing: list[str] = []


class CohortPolicy(Gate):
    since: Any = None


class Producers(Section):
    version: Text | None = None
    prefix: Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*\Z")] = "AGENT"
    journal_dir: Text | None = None

    @property
    def cohort(self) -> str:
        return self.version or "v1"


class Schedule(Section):
    cron: Text = "0 * * * *"
    interval_seconds: Annotated[float, Meta(ge=1)] | None = None
    stale_after_hours: Hours = 3


class Prefect(Section):
    api_url: Text | None = None
    api_key: Text | None = None
    auth_string: Text | None = None
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None


class Alerts(Section):
    urls: list[Text] = []
    heartbeat_url: Text | None = None
    metrics_file: Text | None = None


class Reports(Section):
    keep_runs: Annotated[int, Meta(ge=2)] = 72
    keep_backfills: Annotated[int, Meta(ge=1)] = 30


class Ingest(Section):
    workers: Annotated[int, Meta(ge=1, le=256)] | None = None
    dask_scheduler: Text | None = None


class Settings(Section):
    data_dir: str = ""
    timezone: Text | None = None
    sources: Sources = field(default_factory=Sources)
    sweep_mapping: SweepMapping = field(default_factory=SweepMapping)
    remap: dict[str, Text] = {}
    identity: Identity = field(default_factory=Identity)
    gate: Gate = field(default_factory=Gate)
    cohorts: dict[str, CohortPolicy] = {}
    producers: Producers = field(default_factory=Producers)
    schedule: Schedule = field(default_factory=Schedule)
    prefect: Prefect = field(default_factory=Prefect)
    alerts: Alerts = field(default_factory=Alerts)
    reports: Reports = field(default_factory=Reports)
    ingest: Ingest = field(default_factory=Ingest)
    # Set by `load`, never by the file.
    config_file: str | None = None
    base_dir: str = ""

    @property
    def layout(self) -> Layout:
        return _layout_of(self.data_dir)

    @property
    def zone(self) -> tzinfo | None:
        from zoneinfo import ZoneInfo

        return ZoneInfo(self.timezone) if self.timezone else None

    @property
    def transcript_sources(self) -> list[TranscriptSource]:
        """The configured folders, and the one that `launch --tee` fills."""
        return [*self.sources.transcripts, TranscriptSource(path=str(self.layout.tee), dedicated=ANY_HARNESS)]

    @property
    def deployments(self) -> dict[str, datetime]:
        return {name: policy.since for name, policy in self.cohorts.items() if policy.since}

    def policy_for(self, cohort: str) -> CohortPolicy:
        return self.cohorts.get(cohort) or CohortPolicy(**structs.asdict(self.gate))


_layout_of = cache(Layout)
LOADER_FIELDS = ("config_file", "base_dir")
