"""`run`, `backfill` and `demo`."""

import logging
import os
import signal
import sys
from argparse import Namespace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ...config import times
from ...config.errors import AuditError, UsageError
from ...config.load import NO_FILE, load
from ...config.settings import Settings
from .. import pipeline
from ..window import parse_window
from . import emit, say, skip_unused_modules

if TYPE_CHECKING:
    from ..stages import Published


def run(options: Namespace) -> None:
    _audit(options, load(options.config), None, options.until)


def backfill(options: Namespace) -> None:
    _audit(options, load(options.config), options.since, options.until)


def demo(options: Namespace) -> None:
    from ..demo import write_demo

    config = write_demo(Path(options.folder))
    _audit(options, load(str(config)), None, None, f"Made-up evidence is in {config.parent}. Try other commands there.")


def prepare_process() -> None:
    os.umask(0o077)
    # Arrow's own allocator asks for huge pages, which the kernel must clear again and again.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    os.environ.setdefault("POLARS_MAX_THREADS", "1")  # its tasks here are small, and the workers have the other cores
    sys.setdlopenflags(os.RTLD_LAZY)  # the data libraries link to thousands of functions that a run never calls
    sys.setswitchinterval(0.0002)  # the threads that feed the workers and DuckDB need the interpreter only briefly
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("session-audit: %(message)s"))
    pipeline.log.handlers, pipeline.log.propagate = [handler], False


def _audit(options: Namespace, settings: Settings, since: str | None, until: str | None, *opening: str) -> None:
    window = parse_window(settings, since, until)
    prepare_process()
    if options.direct:
        if not settings.ingest.dask_scheduler:
            skip_unused_modules()
        published = pipeline.execute(settings, *window, start_method="fork")
    else:
        published = _through_prefect(settings, *window)
    if options.json:
        emit(published.json)
    else:
        from ...reports.terminal import summary

        say(*opening, *summary(published.report), f"Report: {published.page}")


def _through_prefect(settings: Settings, since: datetime | None, until: datetime | None) -> Published:
    from ..prefect_server import prefect_api

    started_at, has_begun, results = times.now(), False, []
    config = settings.config_file or NO_FILE
    if sys.stderr.isatty() and not settings.prefect.api_url:
        print("Starting a private Prefect server (--direct skips it)", file=sys.stderr)
    try:
        with prefect_api(settings, standing=False) as (wait_until_ready, _):
            from .. import prefect_flows

            wait_until_ready()
            prefect_flows.results.set(results)
            has_begun = True
            try:
                if since and until:
                    prefect_flows.backfill(times.iso(since), times.iso(until), config)
                else:
                    prefect_flows.run(config, until and times.iso(until))
            finally:
                prefect_flows.flush_to_server()
    except Exception as error:
        if results:  # the report is published, so the run has not failed
            pipeline.log.warning("could not tell Prefect how the run ended: %s", error)
        elif isinstance(error, UsageError) or (has_begun and isinstance(error, AuditError)):
            raise
        else:
            raise pipeline.fail_to_start(settings, started_at, since, error) from error
    return results[0]
