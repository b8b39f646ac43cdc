"""The stages of a run, from ingest to publication."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from ..config import times
from ..config.disk import write_atomically
from ..config.errors import AuditError
from ..config.settings import Settings
from ..reports import history, shelf
from ..reports.page import Pages
from ..transforms.audit import Audit
from ..transforms.changes import Outline, changes_since
from ..transforms.evidence import EvidenceExport
from ..transforms.ingest.ingest import Ingest
from ..transforms.ingest.listing import Listing
from ..transforms.ingest.workers import Workers
from ..transforms.result import Report, Window
from ..transforms.spreadsheets import export_lists
from ..transforms.store.database import Database
from ..transforms.store.manifest import FORMAT, StoreDamagedError
from ..transforms.store.store import Store
from ..transforms.store.upgrade import upgrade
from . import aftermath
from .aftermath import Attempt
from .progress import progress_bar


class Published(msgspec.Struct):
    report: Report
    json: bytes
    page: Path


class Stages:
    published: Published

    def __init__(self, settings: Settings, attempt: Attempt, workers: Workers, read_on_dask: object) -> None:
        self.settings, self.layout, self.attempt, self.workers = settings, settings.layout, attempt, workers
        self._fan_out = workers.fan_out
        if address := settings.ingest.dask_scheduler:
            from .cluster import fan_out_on_dask

            self._fan_out = partial(fan_out_on_dask, address, read_on_dask)
        self.pages, self.background = Pages(settings), ThreadPoolExecutor(1)
        self._connecting: Future[Database] | None = None

    @property
    def database(self) -> Database:
        return self._connect().result()

    def _connect(self) -> Future[Database]:
        self._connecting = self._connecting or self.background.submit(Database.connect, self.settings)
        return self._connecting

    def in_order(self) -> list[tuple[str, Callable[[], None]]]:
        stages = (
            self.ingest,
            self.measure_cohorts,
            self.export_evidence,
            self.audit_identity,
            self.conclude,
            self.publish,
            self.notify,
        )
        return [(stage.__name__, stage) for stage in stages]

    def close(self) -> None:
        self.background.shutdown(cancel_futures=True)  # after a failure, queued stages are of no use
        if self._connecting and not self._connecting.cancelled() and not self._connecting.exception():
            self.database.connection.close()
        shelf.discard_draft(self.layout)  # after a failure; a full disk needs the room

    def ingest(self) -> None:
        if self.layout.is_store_lost:
            raise StoreDamagedError(self.layout.store, "is missing")
        self.store = store = Store.open(self.layout.store)
        self.workers.verify_store()
        if store.manifest.format < FORMAT:
            upgrade(store)
            store.commit()
        store.collect_garbage()
        with progress_bar() as progress:
            Ingest(store, lambda: self.database, self.settings, self._fan_out, progress).run(self._listings())
        self.workers.release()

    def _listings(self) -> Iterator[Listing]:
        for listing in self.workers.listings():
            yield listing
            self._connect()  # no sooner: until the logs are read, no core is free

    def measure_cohorts(self) -> None:
        now = times.now()
        window = Window(self.attempt.since, self.attempt.until or now)
        self.audit = Audit(self.database, self.settings, self.store, window, now, self.background)
        self.audit.start_identity()
        self._compiling = self.background.submit(self.pages.compile)  # identity is done before the sweeps are
        self.audit.measure_cohorts()

    def export_evidence(self) -> None:
        self.draft = shelf.new_draft(self.layout)
        self.evidence = EvidenceExport(self.database, self.draft, self.layout.latest)

    def audit_identity(self) -> None:
        self.audit.save_identity()

    def conclude(self) -> None:
        self.report = report = self.audit.conclude()
        if report.mode == "run":
            with suppress(AuditError):  # a damaged earlier report is about to be replaced
                earlier = shelf.read(self.layout.latest, Outline)
                report.changes = earlier and changes_since(earlier, report)

    def publish(self) -> None:
        report, layout, draft, evidence = self.report, self.layout, self.draft, self.evidence
        exported = self.background.submit(evidence.finish)
        export_lists(report, draft)
        self.background.submit(self.database.connection.close)  # its memory is free for the report
        report.generated_at = times.now()
        decisions = {cohort.name: cohort.decision for cohort in report.cohorts}
        changes = [change.text for change in report.changes or []]
        run = history.Run(
            self.attempt.started_at,
            report.generated_at,
            report.mode,
            report.status,
            report.since,
            report.until,
            decisions,
            changes,
        )
        self._history = [*history.recent(layout), run]
        content = msgspec.json.encode(report)
        write_atomically(draft / shelf.JSON, content)
        self._compiling.result()
        write_atomically(draft / shelf.PAGE, self.pages.report(report, evidence.shown, self._history))
        exported.result()
        folder = shelf.shelve(layout, draft, report)
        run.report = folder.name
        self.published = Published(report, content, (layout.latest if report.mode == "run" else folder) / shelf.PAGE)

    def notify(self) -> None:
        aftermath.note_success(self.settings, self._history, self.report, self.pages)
