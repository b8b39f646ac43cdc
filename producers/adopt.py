"""`adopt`: an ownership epoch. It belongs to one run, so a later run with the same label inherits nothing."""

import json
import os
from pathlib import Path

from ..config.disk import append_line
from ..config.errors import UsageError
from ..config.layout import Layout
from ..config.settings import Settings
from .checkout import Checkout
from .session import Session, current_session, file_name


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


def adopted_paths(layout: Layout, session: Session, repo: str) -> set[str]:
    file = _epoch_file(layout, session)
    rows = map(json.loads, file.read_bytes().splitlines()) if file.exists() else ()
    return {path for row in rows if row["repo"] == repo for path in row["paths"]}


def _epoch_file(layout: Layout, session: Session) -> Path:
    return layout.adoptions / f"{file_name(f'{session.run_id or session.label}-{session.start_micros}')}.jsonl"
