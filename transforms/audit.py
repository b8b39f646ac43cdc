"""The stages after ingest, in the order that they run, over one snapshot of the store."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from datetime import datetime
from typing import Any

import msgspec

from ..config import VERSION
from ..config.settings import Settings
from .cohorts.judge import BY_DAY, Judge
from .cohorts.measure import measure_cohorts
from .identity import lifecycle
from .identity.bind import Binder
from .identity.summary import summarise_labels, summarise_outcomes
from .ingest.side_files import TRANSCRIPT
from .judgements import Judgements
from .result import Lines, Mode, Report, Window
from .store.cache import write_cache
from .store.database import PROGRAM, Database
from .store.manifest import Cache, digest_of_values
from .store.schemas import CACHE_TABLES
from .store.store import Store
from .verdicts import apply_judgements

_POLICY = ("timezone", "sources", "sweep_mapping", "remap", "identity", "gate", "cohorts")
# Judging fewer new sweeps than this takes less time than planning it with care.
_FEW_SWEEPS = 100_000
# Judging more takes far longer than identity does, so it is worth sharing out over identity's core too.
_MANY_SWEEPS = 3_000_000


class Audit:
    """Identity runs in the `background`, beside the cohorts."""

    def __init__(
        self, database: Database, settings: Settings, store: Store, window: Window, now: datetime, background: Executor
    ) -> None:
        self.database, self.settings, self.store, self.window, self.now = database, settings, store, window, now
        self.manifest, self._background = store.manifest, background
        database.attach(store.root, self.manifest)
        database.open_window(window, now)
        self._judge = Judge(database, settings, self.manifest)
        self._binder = Binder(database.branch(), settings, self.manifest)

    def start_identity(self) -> None:
        """It can choose its evidence while what both halves read is made ready."""
        database, manifest, cached_at = self.database, self.manifest, self._binder.cached_at(self.window)
        unjudged = manifest.rows_in("sweeps") - (manifest.cache.sweeps if self._judge.is_cached else 0)
        if cached_at is not None and unjudged < _FEW_SWEEPS:
            database.expect_little()
        elif unjudged < _MANY_SWEEPS:
            database.leave_a_core()
        chosen = self._background.submit(self._binder.choose, cached_at)
        database.gather_logs()
        self.mode: Mode = "backfill" if self.window.since else "historical" if self._leaves_out_the_past() else "run"
        database.define(is_current=self.mode == "run")
        database.run("store/damage")
        self._stored = lifecycle.stored_findings(self.store)
        self._bound = self._background.submit(_after, chosen, self._binder.bind)
        self._identity = self._background.submit(_after, self._bound, self._examine)

    def _examine(self) -> dict[str, Any]:
        database, until = self._binder.database, self.window.until
        # A look back finds a file missing today, not at the end of its window.
        at = until if self.mode == "run" else max(until, self.now)
        findings = lifecycle.advance(database, self.settings, self._stored, at, self.now)
        if self.mode != "run":
            findings = [each for each in findings if not each.occurred_at or each.occurred_at < until]
        cleaned_up = sum(each.cause == "cleaned_up" and each.state != "resolved" for each in findings)
        return {"findings": findings, "cleaned_up_sessions": cleaned_up} | summarise_outcomes(database)

    def measure_cohorts(self) -> None:
        if self.manifest.rows_in("writes"):  # whose they are comes from the bindings
            self._bound.result()
        self._judge.find_stale_days()
        staged = self._background.submit(self._stage_identity)
        self._judge.judge_store()
        self._staged = self._background.submit(_after, staged, self._stage_days)
        self._judge.narrow_to(self.window)
        self._measured = summarise_labels(self.database) | {
            "cohorts": measure_cohorts(self.database, self.settings, self.window),
            "lines": {row.pop("kind"): Lines(**row) for row in self.database.rows("store/lines")},
        }

    def save_identity(self) -> None:
        """This comes before acknowledgements are laid over the findings."""
        self._staged.result()
        if self._have_findings_moved or self._is_cache_due:
            self.store.commit()

    def _stage_identity(self) -> None:
        """Only a run of the present moves finding state."""
        store, is_run, database = self.store, self.mode == "run", self._binder.database
        findings, scope = self._identity.result()["findings"], self._binder.scope
        self._have_findings_moved = is_run and lifecycle.store_changes(store, self._stored, findings)
        self._is_cache_due = self._judge.is_cache_behind or (is_run and scope.is_cache_behind)
        if self._is_cache_due:
            database.attach(store.root, store.manifest, "findings")
            scope.link_what_was_examined()
            write_cache(database, store, (table for table in CACHE_TABLES if table not in BY_DAY))

    def _stage_days(self) -> None:
        if self._is_cache_due:
            manifest = self.manifest
            write_cache(self._binder.database, self.store, BY_DAY)
            # After a look back the stored findings may lag the evidence, so the next run must examine it all.
            identity_rules = self._binder.rules if self.mode == "run" else ""
            generation, sweeps, until = manifest.generation, manifest.rows_in("sweeps"), self.window.until
            manifest.cache = Cache(PROGRAM, generation, sweeps, self._judge.rules, identity_rules, until)

    def conclude(self) -> Report:
        database, settings = self.database, self.settings
        rejects = database.rows("store/other_lines") if self.manifest.rows_in("rejects") else []
        in_transcripts = {row["reason"]: row["lines"] for row in rejects if row["kind"] == TRANSCRIPT}
        report = Report(
            since=self.window.since,
            until=self.window.until,
            mode=self.mode,
            generated_at=self.now,
            version=VERSION,
            snapshot=self._snapshot(),
            policy=msgspec.to_builtins({name: getattr(settings, name) for name in _POLICY}),
            other_events={row["reason"]: row["lines"] for row in rejects if row["kind"] == "sweeps"},
            damaged_transcript_lines=sum(in_transcripts.values()),
            transcript_damage=in_transcripts,
            unavailable_sources=self.manifest.unavailable,
            **self._measured,
            **self._identity.result(),
        )
        return apply_judgements(report, Judgements.read(settings.layout), self.now)

    def _leaves_out_the_past(self) -> bool:
        if self.window.until >= self.now:
            return False
        return bool(self.database.rows("store/left_out"))

    def _snapshot(self) -> dict[str, Any]:
        tables = {name: parts for name, parts in self.manifest.tables.items() if name not in CACHE_TABLES}
        return {
            "format": self.manifest.format,
            "generation": self.manifest.generation,
            "digest": digest_of_values(tables),
            "files": {name: [part.file for part in parts] for name, parts in tables.items()},
        }


def _after[Result](earlier: Future[None], step: Callable[[], Result]) -> Result:
    earlier.result()  # raises if it failed
    return step()
