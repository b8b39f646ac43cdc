"""`launch`: gives a run its identity, and records its birth and its end."""

import os
import re
import sys
import uuid
from pathlib import Path

from ..config import marker, times
from ..config.disk import make_private_folder, private
from ..config.errors import UsageError
from ..config.rows import END, LAUNCHER, LedgerRow, Record
from ..config.settings import Settings
from . import session as sessions
from .birth import take_start
from .epoch import open_epoch
from .process import Child
from .session import Session, append_row

PLACEHOLDER = "{prompt}"
NOT_FOUND, NOT_EXECUTABLE = 127, 126
_BACKENDS = {"claude": "claude-code", "grok": "grok-build"}
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL


def launch(
    settings: Settings, command: list[str], *, backend: str | None, prompt: str | None, tee: bool, new: bool
) -> int:
    layout, prefix = settings.layout, settings.producers.prefix
    if backend and not re.fullmatch(r"[\w.:/+-]+", backend):
        raise UsageError("--backend takes one word, such as claude-code")
    if not _is_runnable(command[0]):
        print(f"session-audit: {command[0]}: command not found", file=sys.stderr)
        return NOT_FOUND
    child = Child()
    outer = sessions.current_session(prefix, layout)
    if outer and (outer.start_source != LAUNCHER or outer.own_start is None):
        outer = None
    if outer and not new:
        return _run(child, command, dict(os.environ), None, prompt, None)

    layout.create()
    program = re.sub(r"[^\w.+-]", "-", os.path.basename(command[0]), flags=re.ASCII)
    backend = backend or _BACKENDS.get(program, program)
    label, run_id, sentinel = sessions.new_label(), str(uuid.uuid4()), str(uuid.uuid4())
    journal = _reserve_journal(Path(settings.producers.journal_dir or layout.journal), label, run_id)
    tee_path = make_private_folder(layout.tee) / f"{run_id}.jsonl" if tee else None
    tee_file = private(tee_path, _CREATE) if tee_path else None
    session = Session(label, run_id, take_start(journal), label, LAUNCHER, settings.producers.cohort, backend)
    session.record_birth(layout, sentinel)
    open_epoch(layout, session)

    environment = os.environ | session.variables(settings) | {f"{prefix}_JOURNAL_PATH": str(journal)}
    line = marker.stamp(prefix, sentinel, session_id=label, run_id=run_id, backend=backend)
    code = _run(child, command, environment, line, prompt, tee_file)

    ended = times.iso(times.now())
    record = Record(
        session_id=run_id,
        session_label=label,
        sentinel_uuid=sentinel,
        harness=backend,
        start_time=sessions.iso_of(session.start_micros),
        end_time=ended,
        timestamp=ended,
        trajectory_path=tee_path and str(tee_path),
        journal_path=str(journal),
        parent_session_id=outer and outer.run_id,
        exit_code=code,
    )
    try:
        # The record goes first: a run with no end is reported, but one with no record might not be.
        append_row(layout.records, record)
        append_row(layout.ledger, LedgerRow(END, label, run_id, ended_at=ended, exit_code=code))
        if child.tee_error:
            raise child.tee_error
    except OSError as error:
        print(f"session-audit: run {run_id} was not fully recorded: {error}", file=sys.stderr)
    return code


def _run(
    child: Child, command: list[str], environment: dict[str, str], line: str | None, prompt: str | None, tee: int | None
) -> int:
    text = "\n".join(part for part in (line, prompt) if part is not None)
    feed = None
    if PLACEHOLDER in command:
        command = [text if word == PLACEHOLDER else word for word in command]
    elif prompt is not None or (line and not os.isatty(0)):  # with no prompt, a terminal stays the command's own
        feed = os.fsencode(text if text.endswith("\n") else text + "\n")
    try:
        return child.run(command, environment, feed, prompt is None, tee)
    except (OSError, ValueError) as error:
        print(f"session-audit: {command[0]}: {error}", file=sys.stderr)
        return NOT_EXECUTABLE


def _is_runnable(program: str) -> bool:
    folders = [""] if "/" in program else os.get_exec_path()
    return any(os.path.isfile(os.path.join(folder, program)) for folder in folders)


def _reserve_journal(root: Path, label: str, run_id: str) -> Path:
    path = make_private_folder(root / f"{times.now():%Y-%m-%d}") / f"{label}.md"
    try:
        os.close(private(path, _CREATE))
    except FileExistsError:
        path = path.with_stem(f"{label}-{run_id}")
        os.close(private(path, _CREATE))
    return path
