"""Which names in a source folder are evidence, and which are a program's own backups, locks and indexes."""

import os
import re
from collections.abc import Callable, Collection
from functools import partial

from ...config.marker import UUID

TRANSCRIPT = "transcript"
PACKINGS = (".zst", ".gz")
REF_SUFFIX = ".trajectory_ref.json"
JSON_LINES = tuple(name + packing for name in (".jsonl", ".ndjson") for packing in ("", *PACKINGS))
# The log inside a session's folder: gptme's, Grok's and Copilot's. gptme's folder has an events.jsonl too.
_FOLDER_LOG_STEMS = ("conversation", "updates", "events")
FOLDER_LOGS = tuple(f"{stem}.jsonl{packing}" for stem in _FOLDER_LOG_STEMS for packing in ("", *PACKINGS))
# Cutting this off a transcript's path leaves its stem as the last name. For Python and DuckDB alike.
STEM_ENDING = rf"(/({'|'.join(_FOLDER_LOG_STEMS)})\.jsonl|\.(jsonl|ndjson|json|log|txt))?(\.gz|\.zst)?$"

_DRAFT = re.compile(r"^[.#]|[~#]$|\.(lock|swp|tmp|part)$|\.tmp\.")
_BACKUP = re.compile(r"\.(bak|backup|orig)\b")
_NOTES = re.compile(r"^readme|\.md$|^thumbs\.db$|^desktop\.ini$", re.IGNORECASE)
_RECORDS = re.compile(r"session-records.*\.jsonl(\.gz|\.zst)?$")
_INDEXES = {"history.jsonl", "session_index.jsonl", "chat_history.jsonl", "prompt_history.jsonl", "journal.jsonl"}
_GPTME_FOLDERS = {"attachments", "branches", "files", "views", "workspace"}
# A label recurs, so a packed file of that name may be an earlier run's.
_NEVER_A_TWIN = re.compile(r"[^.]*|[0-9a-fA-F]{4}\..*")
_SIDE_FOLDERS = {"tool-results", "tool-outputs", "memory", "checkpoints", "file-history", "node_modules", ".git"}


def is_log(kind: str, name: str) -> bool:
    """Any other name is read, so that a CSV in the sweeps folder is reported rather than passed over."""
    if kind != "records" and name.endswith(JSON_LINES) and name[0] not in ".#":
        return True
    return not (_DRAFT.search(name) or _NOTES.search(name) or (kind == "records" and _BACKUP.search(name)))


def evidence_in(kind: str, folder: str, names: list[str]) -> tuple[list[str], Callable[[str], bool]]:
    """The names to read if they are files, and which to enter if they are folders."""
    if kind == "records":
        own = [name for name in names if name.endswith(REF_SUFFIX) or _RECORDS.match(name)]
        return [name for name in own if is_log(kind, name)], lambda _: False
    if kind != TRANSCRIPT:
        return [name for name in names if is_log(kind, name)], lambda name: name[0] != "."
    siblings = set(names)
    if log := _log_of_session_folder(folder, siblings):
        # With nothing but its name to go by, this may be a stray log above other sessions' folders.
        is_doubtful = log.startswith("conversation") and "config.toml" not in siblings
        return [log], lambda name: is_doubtful and name not in _GPTME_FOLDERS and _may_enter(folder, name)
    return [name for name in names if is_transcript(name, siblings)], partial(_may_enter, folder)


def _may_enter(folder: str, name: str) -> bool:
    """A gptme session's folder is named by its user."""
    return name not in _SIDE_FOLDERS or os.path.exists(f"{folder}/{name}/conversation.jsonl")


def is_transcript(name: str, siblings: Collection[str]) -> bool:
    if name.endswith(".jsonl"):
        return name not in _INDEXES and name[0] != "."
    if name.endswith(PACKINGS):  # Codex keeps a plain twin of a file that it is packing
        plain = name.rpartition(".")[0]
        is_twin = plain in siblings and not _NEVER_A_TWIN.fullmatch(plain)
        return bool(plain) and not is_twin and is_transcript(plain, siblings)
    if _DRAFT.search(name) or _BACKUP.search(name) or _NOTES.search(name) or name.endswith((".meta.json", REF_SUFFIX)):
        return False
    return not name.endswith(".json") or name + "l" not in siblings  # Gemini resumes a .json as a .jsonl


def _log_of_session_folder(folder: str, files: Collection[str]) -> str | None:
    log = next(filter(files.__contains__, FOLDER_LOGS), None)
    if log is None:
        return None
    if log.startswith("conversation"):
        # A folder of unrelated transcripts may happen to hold a file of this name.
        is_alone = len(files) == 1 or not any(name.endswith(".jsonl") and name not in FOLDER_LOGS for name in files)
        return log if is_alone or "config.toml" in files else None
    if log.startswith("updates"):
        # Grok names the folder by the session's id, and may write the summary last.
        is_groks = "summary.json" in files or "chat_history.jsonl" in files or re.search(f"/{UUID}/*$", folder)
        return log if is_groks else None
    return log if "workspace.yaml" in files or "/session-state/" in folder else None
