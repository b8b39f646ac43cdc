"""Questions that a person asks of the store between runs. Nothing here writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from ...config import times
from ...config.settings import Settings
from ..identity.bind import bind
from ..result import Window
from ..store.database import Database, read_snapshot


@contextmanager
def bound_snapshot(settings: Settings, until: datetime) -> Iterator[Database]:
    with read_snapshot(settings) as (database, manifest):
        database.open_window(Window(None, until), times.now(), is_current=True)
        bind(database, settings, manifest)
        yield database
