"""The stages after ingest, in the order that they run, over one snapshot of the store."""

from concurrent.futures import Executor
from datetime import datetime
from typing import Any, Literal

import msgspec
from xxhash import xxh3_64_hexdigest

from ..config import VERSION
from ..config.settings import Settings
from .cohorts.judge import Judge
from .cohorts.measure import measure_cohorts
from .identity import bind, lifecycle
from .judgements import Judgements
from .result import Cohort, Finding, Lines, Report, Source, Window
from .store.database import Database
from .store.manifest import Manifest
from .store.schemas import CACHE_TABLES, table_of
from .store.store import Store
from .verdicts import apply_judgements

Mode = Literal["run", "historical", "backfill"]


class Audit:
    def __init__(
        self, database: Database, settings: Settings, manifest: Manifest, window: Window, now: datetime
    ) -> None:
        self.database, self.settings, self.manifest, self.window, self.now = database, settings, manifest, window, now
        self.mode: Mode = "backfill" if window.since else "historical" if self._leaves_out_the_past() else "run"
        database.open_window(window, now, is_current=self.mode == "run")
        self._judge = Judge(database, settings, manifest)
        self._stored = lifecycle.stored_findings(database)
        self._findings: list[Finding] = []
        self._identity: dict[str, Any] = {}
        self._cohorts: list[Cohort] = []

    def start_identity(self, threads: Executor) -> None:
        """Each stage mostly keeps one core busy, so this one runs beside the cohorts."""
        database = self.database.branch()
        self._bound = threads.submit(bind.bind, database, self.settings, self.manifest)
        self._examined = threads.submit(self._examine, database)

    def _examine(self, database: Database) -> None:
        self._bound.result()
        until = self.window.until
        # A look back finds a file missing today, not at the end of its window.
        at = until if self.mode == "run" else max(until, self.now)
        self._findings = lifecycle.advance(database, self.settings, self._stored, at)
        if self.mode != "run":
            self._findings = [each for each in self._findings if not each.occurred_at or each.occurred_at < until]

    def measure_cohorts(self) -> None:
        if self.manifest.has_rows("writes"):  # whose they are comes from the bindings
            self._bound.result()
        self._judge.judge_store()
        self._judge.narrow_to(self.window)
        self._cohorts = measure_cohorts(self.database, self.settings, self.window)
        self._lines = {row.pop("kind"): Lines(**row) for row in self.database.rows("store/lines")}

    def finish_identity(self) -> None:
        self._bound.result()
        self._identity = bind.summarise(self.database)
        self._examined.result()

    def save(self, store: Store) -> None:
        """Only a run of the present moves finding state. This comes before acknowledgements are laid over it."""
        is_changed = self._judge.stage_cache(store)
        if self.mode == "run" and self._findings != self._stored:
            store.replace("findings", table_of("findings", self._findings))
            is_changed = True
        if is_changed:
            store.commit()

    def conclude(self) -> Report:
        database, settings = self.database, self.settings
        rejects = database.rows("store/other_lines") if self.manifest.has_rows("rejects") else []
        report = Report(
            since=self.window.since,
            until=self.window.until,
            mode=self.mode,
            generated_at=self.now,
            version=VERSION,
            snapshot=self._snapshot(),
            policy=msgspec.to_builtins({name: getattr(settings, name) for name in _POLICY}),
            lines=self._lines,
            other_events={row["reason"]: row["lines"] for row in rejects if row["kind"] == "sweeps"},
            damaged_transcript_lines=sum(row["lines"] for row in rejects if row["kind"] == "transcript"),
            unavailable_sources=[Source(each.kind, each.path, each.cause) for each in self.manifest.unavailable],
            cohorts=self._cohorts,
            findings=self._findings,
            **self._identity,
        )
        return apply_judgements(report, Judgements.read(settings.layout), self.now)

    def _leaves_out_the_past(self) -> bool:
        if self.window.until >= self.now:
            return False
        return bool(self.database.rows("store/left_out", until=self.window.until, now=self.now))

    def _snapshot(self) -> dict[str, Any]:
        tables = {name: parts for name, parts in self.manifest.tables.items() if name not in CACHE_TABLES}
        return {
            "format": self.manifest.format,
            "generation": self.manifest.generation,
            "digest": xxh3_64_hexdigest(msgspec.json.encode(tables)),
            "files": {name: [part.file for part in parts] for name, parts in tables.items()},
        }


_POLICY = ("timezone", "sources", "sweep_mapping", "remap", "identity", "gate", "cohorts")
