"""`guard`: judges what a commit would take, and leaves one sweep row whatever happens."""

import os
import shlex
import sys
import uuid

from ..config import times
from ..config.layout import Layout
from ..config.load import default_data_dir, load
from ..config.rows import NO_SESSION, SWEEP, Sweep, SweepPath
from ..config.settings import Producers
from ..config.text import printable, storable
from .checkout import Checkout
from .epoch import read_epoch
from .session import DATA_DIR_VARIABLE, PREFIX_VARIABLE, Session, append_row, current_session, iso_of

SHOWN_PATHS = 50


def guard(config: str | None, names: list[str], *, enforce: bool) -> int:
    row = Sweep(
        NO_SESSION, str(uuid.uuid4()), times.iso(times.now()), mode="enforce" if enforce else "shadow", paths=[]
    )
    layout, prefix, fault = _whereabouts(config)
    refused: list[str] = []
    try:
        if session := current_session(prefix, layout):
            _identify(row, session)
        if not fault:
            checkout = Checkout()
            row.repo = storable(checkout.root)
            refused = _judge(row, session, checkout, layout, names) if session else []
    except Exception as error:  # in shadow mode nothing may block a commit, a bug included
        fault = error
    try:
        layout.create()
        append_row(layout.sweeps, row)
    except Exception as error:
        _say(f"this commit attempt could not be recorded: {error}")

    if fault:
        _say(f"the guard could not judge this commit: {fault}")
    if not enforce or row.event == NO_SESSION or row.verdict == "allow":
        return 0
    if refused:
        _say(_refusal(refused, row.repo))
    elif not fault:
        _say(
            "refused, because this session's start is unknown and no path can be shown to be its own.\n"
            "Start the agent with `session-audit launch`, or set up `session-audit hook settings` for Claude Code."
        )
    else:
        _say("refused. `session-audit doctor` names the fix; `session-audit hook install` returns to shadow mode.")
    return 1


def _whereabouts(config: str | None) -> tuple[Layout, str, Exception | None]:
    try:
        settings = load(config)
    except Exception as error:
        data_dir = os.environ.get(DATA_DIR_VARIABLE) or default_data_dir()
        return Layout(data_dir), os.environ.get(PREFIX_VARIABLE) or Producers().prefix, error
    return settings.layout, settings.producers.prefix, None


def _identify(row: Sweep, session: Session) -> None:
    row.event, row.session_start, row.start_source = SWEEP, iso_of(session.start_micros), session.start_source
    names = (session.label, session.run_id, session.producer, session.backend, session.start_owner)
    row.session_id, row.run_id, row.producer, row.backend, row.start_owner = (name and storable(name) for name in names)


def _judge(row: Sweep, session: Session, checkout: Checkout, layout: Layout, names: list[str]) -> list[str]:
    start, epoch, refused = session.own_start, read_epoch(layout, session, checkout.root), []
    row.paths = paths = []
    for change in checkout.named(names) if names else checkout.staged():
        changed_at, dated_by = checkout.changed_at(change)
        if change.is_deleted and change.path in epoch.deleted_before and (changed_at or 0) > (start or 0):
            changed_at = dated_by = None
        is_adopted = change.path in epoch.adopted
        paths.append(
            SweepPath(storable(change.path), iso_of(changed_at), is_adopted, change.is_deleted or None, dated_by)
        )
        if start is not None and not is_adopted and (changed_at is None or changed_at <= start):
            refused.append(change.path)
    if start is not None:
        row.verdict = "refuse" if refused else "allow"
    return refused


def _refusal(paths: list[str], repo: str) -> str:
    shown = paths[:SHOWN_PATHS]
    words = shlex.join(f"./{path}" if path[0] in "-:" else path for path in shown)
    lines = [
        "refused. These paths did not change after this session began, so they may be another's work:",
        *(f"  {printable(path, keep='')}" for path in shown),
        *([f"  and {len(paths) - len(shown):,} more"] if len(paths) > len(shown) else []),
        f"From {repo}, either unstage them:",
        f"  git --literal-pathspecs reset -q -- {words}",
        "or, if they are yours to commit, adopt them:",
        f"  session-audit adopt {words}",
    ]
    return "\n".join(lines)


def _say(message: str) -> None:
    try:
        os.write(sys.stderr.fileno(), f"session-audit: {printable(message)}\n".encode())
    except OSError, AttributeError:  # a full disk or a closed pipe must not block the commit either
        return
