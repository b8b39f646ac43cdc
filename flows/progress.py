"""The progress bar of a long ingest."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..transforms.ingest.ingest import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Shown on a terminal, and only once the work proves long."""
    bar = None

    def advance(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and done < total and total > 1e8 and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress as Bar

            bar = Bar(console=Console(stderr=True), transient=True)
            bar.add_task("Reading evidence")
            bar.start()
        if bar:
            bar.update(bar.task_ids[0], completed=done, total=total)

    try:
        yield advance
    finally:
        if bar:
            bar.stop()
