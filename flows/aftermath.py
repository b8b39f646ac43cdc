"""What follows a run, however it ended: history, the index page, metrics, alerts and the heartbeat."""

import errno
import logging
import os
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from datetime import datetime

import msgspec

from ..config import times
from ..config.disk import make_private_folder, write_atomically
from ..config.errors import AuditError, UsageError
from ..config.settings import Settings
from ..reports import history, shelf
from ..reports.metrics import write_metrics
from ..reports.page import Pages
from ..transforms.result import Mode, Report
from . import alerts

log = logging.getLogger("session_audit")


class Attempt(msgspec.Struct):
    started_at: datetime
    since: datetime | None
    until: datetime | None

    @property
    def mode(self) -> Mode:
        return "backfill" if self.since else "run"


@contextmanager
def attended(settings: Settings, since: datetime | None, until: datetime | None) -> Iterator[Attempt]:
    """A file stands for the run while it lasts, so the next run can tell that this one was killed."""
    layout, attempt = settings.layout, Attempt(times.now(), since, until)
    with suppress(FileNotFoundError, ValueError):
        killed = msgspec.json.decode(layout.running.read_bytes(), type=Attempt)
        cause = "the run was killed before it finished"
        history.append(layout, history.Run(killed.started_at, killed.started_at, killed.mode, "failed", error=cause))
    write_atomically(layout.running, msgspec.json.encode(attempt))
    try:
        yield attempt
    except BaseException as error:
        # Polars reports a bug as a BaseException too, but only a stop is the operator's own doing.
        is_stop = isinstance(error, KeyboardInterrupt | SystemExit) or type(error).__name__ == "TerminationSignal"
        cause = "the run was stopped" if is_stop else describe(error, settings)
        note_failure(settings, attempt.started_at, attempt.mode, cause, is_news=not is_stop)
        if is_stop or isinstance(error, AuditError | UsageError):
            raise
        raise AuditError(cause) from error
    finally:
        with suppress(OSError):
            layout.running.unlink()


def describe(error: BaseException, settings: Settings) -> str:
    # A write that fails names no file, and Polars gives its cause only as text.
    if isinstance(error, OSError) and not error.filename:
        for cause in map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
            if cause in str(error):
                return f"cannot write in {settings.data_dir}: {cause}"
    if isinstance(error, BrokenExecutor):
        return "a worker process died. If memory ran out, lower `ingest.workers`."
    return str(error) if isinstance(error, AuditError | UsageError | OSError) else f"{type(error).__name__}: {error}"


def note_success(settings: Settings, runs: list[history.Run], report: Report, pages: Pages) -> None:
    """This run is the last of `runs`. It is published, so a fault here neither fails it nor stops the other steps."""
    with warning_only("the run history"):
        history.append(settings.layout, runs[-1])
    with warning_only("the index of reports"):
        shelf.prune(settings)
        _write_index(settings, pages, runs)
    if report.mode == "run":
        with warning_only("the metrics"):
            write_metrics(settings, report, has_failed=False)
        with warning_only("the alerts' state"):
            alerts.announce_report(settings, report)
        alerts.ping_heartbeat(settings)


def note_failure(settings: Settings, started_at: datetime, mode: Mode, cause: str, *, is_news: bool = True) -> None:
    with warning_only("the run history"):
        history.append(settings.layout, history.Run(started_at, times.now(), mode, "failed", error=cause[:1000]))
    with warning_only("the index of reports"):
        _write_index(settings, Pages(settings), history.recent(settings.layout))
    if mode == "run" and is_news:
        with warning_only("the metrics"):
            latest = None
            with suppress(AuditError):
                latest = shelf.read_latest(settings.layout)
            write_metrics(settings, latest, has_failed=True)
        with warning_only("the alerts' state"):
            alerts.announce_failure(settings, cause[:1000])


def _write_index(settings: Settings, pages: Pages, runs: list[history.Run]) -> None:
    layout = settings.layout
    kept = {folder.name for folder in shelf.kept_folders(layout)}
    write_atomically(make_private_folder(layout.reports) / shelf.PAGE, pages.index(runs, kept))


@contextmanager
def warning_only(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("could not write %s: %s", what, error)
