"""One audit from start to finish. Prefect and `--direct` differ only in how they call each stage."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import datetime
from typing import TYPE_CHECKING

from ..config import times
from ..config.disk import locked
from ..config.errors import AuditError, UsageError
from ..config.settings import Settings
from ..transforms.ingest.workers import StartMethod, Workers

if TYPE_CHECKING:
    from .stages import Published

type CallStage = Callable[[str, Callable[[], None]], None]

log = logging.getLogger("session_audit")


def call_directly(_name: str, stage: Callable[[], None]) -> None:
    stage()


def execute(
    settings: Settings,
    since: datetime | None,
    until: datetime | None,
    *,
    call: CallStage = call_directly,
    start_method: StartMethod | None = None,
    read_on_dask: object = None,
) -> Published:
    """Runs take turns under an OS lock, which a killed run releases. With a `since` this is a backfill."""
    layout, started_at = settings.layout, times.now()
    try:
        layout.create()
        with (
            locked(layout.run_lock, on_wait=lambda: log.warning("waiting for another run to finish")),
            Workers(settings, start_method) as workers,
        ):
            # The libraries load only now, while a worker lists the sources.
            from .aftermath import attended
            from .stages import Stages

            with attended(settings, since, until) as attempt:
                stages = Stages(settings, attempt, workers, read_on_dask)
                try:
                    for name, stage in stages.in_order():
                        call(name, stage)
                finally:
                    stages.close()
                return stages.published
    except AuditError, UsageError:
        raise
    except OSError as error:  # the data folder itself is out of reach, so no stage began
        raise fail_to_start(settings, started_at, since, error) from error


def fail_to_start(settings: Settings, started_at: datetime, since: datetime | None, error: Exception) -> AuditError:
    from .aftermath import describe, note_failure

    cause = describe(error, settings)
    with ExitStack() as stack, suppress(OSError):
        with suppress(OSError):  # with the data folder out of reach, the alert must still go out
            stack.enter_context(locked(settings.layout.run_lock))
        note_failure(settings, started_at, "backfill" if since else "run", cause)
    return AuditError(cause)
