"""Claude Code's SessionStart hook: a birth and an identity for sessions that the launcher did not start.

Claude Code passes `session_id` and `source` as JSON on stdin, and runs the file named by CLAUDE_ENV_FILE before each
Bash command. What a hook prints becomes the model's context, so this one prints nothing.
"""

import os
import shlex
from typing import Any

import msgspec

from ..config.disk import locked, make_private_folder, write_atomically
from ..config.errors import UsageError
from ..config.rows import HOOK, LAUNCHER
from ..config.settings import Settings
from .birth import take_start
from .epoch import open_epoch
from .git_hook import own_command
from .session import Session, current_session, file_name, hooked_session, new_label

_CONTINUATIONS = ("resume", "compact")


class _Input(msgspec.Struct):
    session_id: str
    source: str = "startup"


def settings_lines(settings: Settings) -> dict[str, Any]:
    handler = {"type": "command", "command": own_command(settings, "hook", "session-start")}
    return {"hooks": {"SessionStart": [{"hooks": [handler]}]}}


def session_start(settings: Settings, payload: bytes) -> None:
    try:
        event = msgspec.json.decode(payload, type=_Input)
    except ValueError as error:
        raise UsageError(f"stdin is not a SessionStart event: {error}") from None
    layout = settings.layout
    outer = current_session(settings.producers.prefix, layout)
    if outer and outer.start_source == LAUNCHER:  # identity is minted once
        return
    layout.create()
    lock = make_private_folder(layout.births) / ".lock"
    with locked(lock):
        session = hooked_session(layout, event.session_id)
        if not session:
            session = Session(new_label(), event.session_id, None, None, HOOK, None, "claude-code")
            # A session that began before the hook was set up has a birth that nobody saw, and stays out of the cohort.
            if event.source not in _CONTINUATIONS:
                session.start_micros, session.start_owner = take_start(lock), session.label
                session.producer = settings.producers.cohort
                session.record_birth(layout)
                open_epoch(layout, session)
            write_atomically(layout.births / file_name(event.session_id), msgspec.json.encode(session))
    if environment_file := os.environ.get("CLAUDE_ENV_FILE"):
        with open(environment_file, "a", encoding="utf-8") as file:
            file.writelines(
                f"\nexport {name}={shlex.quote(value)}" for name, value in session.variables(settings).items()
            )
            file.write("\n")
