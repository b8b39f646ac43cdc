"""Where each harness keeps its transcripts when nobody says otherwise."""

import os

from .settings import TranscriptSource

CLAUDE_RETENTION_DAYS = 30


def _home(variable: str, default: str) -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get(variable) or default))


def claude_projects() -> str:
    return os.path.join(_home("CLAUDE_CONFIG_DIR", "~/.claude"), "projects")


def existing_folders() -> list[TranscriptSource]:
    codex = _home("CODEX_HOME", "~/.codex")
    folders = [
        claude_projects(),
        f"{codex}/sessions",
        f"{codex}/archived_sessions",
        _home("GPTME_LOGS_HOME", _home("XDG_DATA_HOME", "~/.local/share") + "/gptme/logs"),
        os.path.expanduser("~/Library/Application Support/gptme/logs"),
        _home("PI_CODING_AGENT_DIR", "~/.pi/agent") + "/sessions",
        _home("GROK_HOME", "~/.grok") + "/sessions",
        _home("COPILOT_HOME", "~/.copilot") + "/session-state",
        _home("GEMINI_CLI_HOME", "~") + "/.gemini/tmp",
    ]
    return [TranscriptSource(path=folder) for folder in folders if os.path.isdir(folder)]
