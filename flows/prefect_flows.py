"""The Prefect flows. Import this only once `prefect_server` has set the environment, which Prefect reads on import."""

import errno
from collections.abc import Callable
from contextvars import ContextVar
from datetime import datetime
from typing import TYPE_CHECKING, Any

from prefect import flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.runtime import deployment, flow_run

from ..config import times
from ..config.load import load
from ..config.settings import Settings
from ..reports import history, terminal
from ..transforms.ingest.jobs import run_job
from . import pipeline
from .aftermath import warning_only
from .window import parse_window

if TYPE_CHECKING:
    from .stages import Published

# Hands the whole result to the command line, past Prefect's handling of return values.
results: ContextVar[list[Published]] = ContextVar("results")

# prefect-dask pickles the running task, so a stage, which holds locks and connections, must not be part of it.
_stage: ContextVar[Callable[[], None]] = ContextVar("stage")

_PASSING_FAULTS = (errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.EAGAIN, errno.EMFILE)

read_files = task(name="read_files", cache_policy=NO_CACHE, persist_result=False)(run_job)


@flow(name="session-audit-run", persist_result=False)
def run(config: str | None = None, until: str | None = None) -> str:
    """Ingests what is new, audits all evidence before `until`, and publishes the report as latest."""
    settings = load(config)
    if deployment.id and until is None and _has_run_since(settings, flow_run.scheduled_start_time):
        get_run_logger().info("Skipped: a run has already begun since this one was due.")
        return "skipped"
    return _audit(settings, *parse_window(settings, None, until))


@flow(name="session-audit-backfill", persist_result=False)
def backfill(since: str, until: str, config: str | None = None) -> str:
    """Ingests once, and reports the window whole and day by day."""
    settings = load(config)
    return _audit(settings, *parse_window(settings, since, until))


def _has_run_since(settings: Settings, due: datetime) -> bool:
    """Ticks missed while the machine slept all fall due at once, and one run serves them all."""
    runs = (each for each in history.recent(settings.layout) if each.mode == "run" and each.status != "failed")
    return any(due <= each.started_at <= times.now() for each in runs)


def _audit(settings: Settings, since: datetime | None, until: datetime | None) -> str:
    # Workers on other machines can report their tasks only to a server that they can reach.
    on_dask = read_files if settings.prefect.api_url else None
    published = pipeline.execute(settings, since, until, call=_call_as_task, start_method="spawn", read_on_dask=on_dask)
    results.get([]).append(published)
    with warning_only("Prefect's artifact"):
        key = f"session-audit-{published.report.mode}"
        create_markdown_artifact(terminal.markdown(published.report), key, "Decisions and identity status")
    return published.report.status


def _run_stage() -> None:
    _stage.get()()


def _call_as_task(name: str, stage: Callable[[], None]) -> None:
    _stage.set(stage)
    # Only ingest touches other machines' disks, and it commits all or nothing, so only it is worth trying again.
    retries = {"retries": 2, "retry_delay_seconds": 5, "retry_condition_fn": _may_pass} if name == "ingest" else {}
    task(name=name, cache_policy=NO_CACHE, persist_result=False, **retries)(_run_stage)()


def _may_pass(_task: Any, _run: Any, state: Any) -> bool:
    error = state.result(raise_on_failure=False)
    return isinstance(error, OSError) and error.errno in _PASSING_FAULTS


def flush_to_server() -> None:
    """Prefect sends events and logs from background threads, which must finish before a private server stops."""
    EventsWorker.drain_all(timeout=10)
    APILogWorker.drain_all(timeout=10)
