"""An ownership epoch: what a run adopted, and what was deleted before it. A later run of its label inherits none."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..config.disk import append_line, is_there
from ..config.errors import UsageError
from ..config.layout import Layout
from ..config.settings import Settings
from .checkout import Checkout
from .session import Session, current_session, file_name


class Epoch(NamedTuple):
    adopted: set[str]
    deleted_before: set[str]


def open_epoch(layout: Layout, session: Session) -> None:
    """Only its folder dates a deletion, and the run's first change to that folder would make it look like its own."""
    with suppress(UsageError, OSError):  # a run need not begin in a checkout
        checkout = Checkout()
        if deleted := checkout.deleted():
            row = {"repo": checkout.root, "paths": [], "deleted": deleted}
            append_line(_epoch_file(layout, session), json.dumps(row).encode())


def adopt(settings: Settings, names: list[str]) -> list[str]:
    session = current_session(settings.producers.prefix, settings.layout)
    if not session or session.own_start is None:
        raise UsageError("only a run with a known start can adopt paths. Start it with `session-audit launch`.")
    checkout = Checkout()
    staged, changes = set(checkout.staged()), checkout.named(names)
    for change in changes:
        if change not in staged and not change.is_deleted and not os.path.lexists(f"{checkout.root}/{change.path}"):
            raise UsageError(f"{change.path} is not in the checkout")
    paths = [change.path for change in changes]
    settings.layout.create()
    append_line(_epoch_file(settings.layout, session), json.dumps({"repo": checkout.root, "paths": paths}).encode())
    return paths


def read_epoch(layout: Layout, session: Session, repo: str) -> Epoch:
    file = _epoch_file(layout, session)
    lines = file.read_bytes().splitlines() if is_there(file) else []
    rows = [row for row in map(json.loads, lines) if row["repo"] == repo]
    return Epoch(*({path for row in rows for path in row.get(name, ())} for name in ("paths", "deleted")))


def _epoch_file(layout: Layout, session: Session) -> Path:
    return layout.adoptions / f"{file_name(f'{session.run_id or session.label}-{session.start_micros}')}.jsonl"
