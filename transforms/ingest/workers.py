"""Local worker processes. Light to import: with `--direct` they are forked before any library starts a thread."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from importlib import import_module
from multiprocessing.connection import wait
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ...config.settings import Settings
from ..store.manifest import read_manifest, verify
from .handover import Handover
from .listing import LOG_KINDS, Listing, list_sources
from .side_files import TRANSCRIPT

if TYPE_CHECKING:
    from .jobs import Job, Outcome

# Each worker takes about 100 MB, and the whole run must fit in 1 GiB.
DEFAULT_READERS = 4
_LISTINGS = (LOG_KINDS, (TRANSCRIPT,))

type StartMethod = Literal["fork", "spawn"]


class Workers:
    """This process is one of those that read. With no start method, it is the only one."""

    def __init__(self, settings: Settings, start_method: StartMethod | None) -> None:
        self._settings = settings
        self._pool: ProcessPoolExecutor | None = None
        self._listings: dict[tuple[str, ...], Callable[[], Listing]] = {}
        self._check: Future[None] | None = None
        self._count = (settings.ingest.workers or min(DEFAULT_READERS, os.process_cpu_count() or 1)) - 1
        if start_method and self._count:
            # A first run has much to read. In a later one, the two listings are most of the work.
            is_first = not settings.layout.store.exists()
            processes = self._count if is_first else max(self._count, 2)
            self._pool = pool = ProcessPoolExecutor(processes, multiprocessing.get_context(start_method), _start_worker)
            self._handover = Handover(pool, settings.layout.handover)
            # A lone worker is better spent on reading the logs, while this process lists the transcripts.
            if processes > 1:
                self._begin_listing((TRANSCRIPT,))
            if not is_first:
                self._check = pool.submit(_verify, settings.layout.store)
            self._begin_listing(LOG_KINDS)
            for _ in range(processes if is_first else 0):
                pool.submit(_load_libraries)
            self._closing = threading.Thread(target=pool.shutdown)

    def _begin_listing(self, kinds: tuple[str, ...]) -> None:
        self._listings[kinds] = self._handover.begin(partial(list_sources, self._settings, kinds))

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._pool:
            for process in multiprocessing.active_children() if failure else ():
                process.kill()
            self.release()
            self._closing.join()
            self._handover.clear()

    def release(self) -> None:
        """Lets the workers go, and their memory with them, without waiting."""
        if self._pool and not self._closing.ident:
            self._closing.start()

    def verify_store(self) -> None:
        begun, self._check = self._check, None
        return begun.result() if begun else _verify(self._settings.layout.store)

    def listings(self) -> Iterable[Listing]:
        """Those begun at the start serve once. An ingest that is tried again lists again."""
        begun, self._listings = self._listings, {}
        return (begun[each]() if each in begun else list_sources(self._settings, each) for each in _LISTINGS)

    def fan_out(self, jobs: Iterable[Job]) -> Iterator[Outcome]:
        """The workers take jobs in order as they come, and this process joins them once all have come."""
        if self._pool is None:
            yield from map(_run, list(jobs))  # planned first, so that progress knows the total
            return
        # The pool would commit to jobs ahead of time, so a thread hands it each one only as a worker comes free.
        feeders = ThreadPoolExecutor(self._count)
        try:
            unfinished = {feeders.submit(self._run_in_a_worker, job): job for job in jobs}
            while unfinished:
                if taken := next((each for each in unfinished if each.cancel()), None):
                    yield _run(unfinished.pop(taken))
                else:
                    futures.wait(unfinished, return_when=futures.FIRST_COMPLETED)
                for future in [each for each in unfinished if each.done()]:
                    del unfinished[future]
                    yield future.result()
        finally:
            feeders.shutdown(wait=False, cancel_futures=True)

    def _run_in_a_worker(self, job: Job) -> Outcome:
        return self._handover.begin(partial(_run, job))()


def _verify(root: Path) -> None:
    verify(root, read_manifest(root))


def _load_libraries() -> None:
    import_module(".jobs", __package__)


def _run(job: Job) -> Outcome:
    from .jobs import run_job

    return run_job(job)


def _start_worker() -> None:
    os.environ["POLARS_MAX_THREADS"] = "1"
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.disable()  # ingest makes millions of objects and no cycles
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)
