"""Questions that a person asks of the store between runs. Nothing here writes."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime

from ...config import times
from ...config.settings import Settings
from ..identity.bind import Binder
from ..result import Window
from ..store.database import Database, read_snapshot


@contextmanager
def bound_snapshot(settings: Settings, until: datetime, names: Sequence[str] = ()) -> Iterator[Database]:
    """Binds the sessions that bear on these ids or paths, or with none of them every session."""
    with read_snapshot(settings) as (database, manifest):
        window, binder = Window(None, until), Binder(database.branch(), settings, manifest)
        database.open_window(window, times.now())
        if (cached_at := binder.cached_at(window) if names else None) is not None:
            database.plan_lightly()
        with ThreadPoolExecutor(1) as background:
            chosen = background.submit(binder.choose, cached_at, names)
            database.gather_logs()
        chosen.result()
        binder.bind()
        yield database
