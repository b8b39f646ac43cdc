"""Questions that a person asks of the store between runs. Nothing here writes."""

from collections.abc import Iterator, Sequence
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
        window, binder = Window(None, until), Binder(database, settings, manifest)
        database.open_window(window, times.now())
        database.gather_logs()
        binder.choose(binder.cached_at(window) if names else None, names)
        binder.bind()
        yield database
