"""Claude Code: its own session files, and `--output-format stream-json`."""

import os
import re
from collections.abc import Iterator

from .base import Adapter, Record, Write, dig, objects, texts

_BOOKKEEPING = {"file-history-snapshot": "snapshot", "summary": "leafUuid"}
_STREAM_KINDS = {"system", "assistant", "user", "result", "stream_event", "rate_limit_event"}
_WRITE_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_NOT_TYPED = (
    "<local-command-", "<bash-input>", "<bash-stdout>", "<bash-stderr>", "<task-notification>",
    "[Request interrupted", "<session-start-hook>", "<tick>", "<goal>",
)  # fmt: skip
_WRAPPERS = re.compile(r"(?:\s*<(ide_opened_file|ide_selection|system-reminder)>.*?</\1>)+", re.DOTALL)


class ClaudeCode(Adapter):
    name = "claude-code"
    needles = (b'_path"',)
    failure_needles = (b'"is_error"',)
    opening = b'{"parentUuid"'

    _command: tuple[str, int] | None = None
    _follows_caveat = _has_sidechain = _has_main_chain = False

    @staticmethod
    def recognises(record: Record, kind: str | None) -> bool:
        if "sessionId" in record:
            return kind not in (None, "end")  # that is the last event of Grok's stream
        if kind in _BOOKKEEPING:
            return _BOOKKEEPING[kind] in record
        return kind in _STREAM_KINDS and ("session_id" in record or "parentUuid" in record)

    def read_head(self, record: Record, line: int) -> bool:
        kind, native_id = record.get("type"), record.get("sessionId")
        self.note(native_id=native_id or record.get("session_id"), began=record.get("timestamp"), cwd=record.get("cwd"))
        if parent := dig(record, "forkedFrom", "sessionId"):
            self.declare_child(parent)
        if kind not in ("user", "assistant"):
            return False
        if not native_id and "session_id" in record:  # stdout never holds the prompt
            self.facts.has_conversation = True
            return True
        if record.get("isSidechain"):
            self._has_sidechain = self.facts.has_conversation = True
            return not self._has_main_chain and os.path.basename(self.path).startswith("agent-")
        self._has_main_chain = True
        self.is_headless |= str(record.get("entrypoint")).startswith("sdk")
        if kind == "user":
            return self._read_user(record, line)
        self.facts.has_conversation = True
        return self._command is not None and self.take_prompt(*self._command)

    def _read_user(self, record: Record, line: int) -> bool:
        content = dig(record, "message", "content")
        blocks = [block.get("type") for block in objects(content)]
        if "tool_result" in blocks or record.get("isCompactSummary"):
            return False
        text = "\n".join(filter(None, map(_without_wrappers, texts(content))))
        opening = text[:200].lstrip()
        follows_caveat = self._follows_caveat
        self._follows_caveat = opening.startswith(("<local-command-caveat>", "Caveat: The messages below"))
        if record.get("isMeta") or opening.startswith(_NOT_TYPED) or not (text.strip() or "image" in blocks):
            return False
        if opening.startswith(("<command-name>", "<command-message>")):
            # A slash command is the first turn only if the model answers it. Local ones follow a caveat.
            self._command = None if follows_caveat else (text, line)
            return False
        self.is_handoff = "planContent" in record or opening.startswith("Implement the following plan:")
        self.prompt_as_sent = texts(content)
        return self.take_prompt(text, line)

    def finish_head(self) -> None:
        if self._has_sidechain and not self._has_main_chain:
            self.declare_child(self.facts.native_id)
        elif self.prompt is None and self._command and self._command[0].lstrip().startswith("<command-message>"):
            self.take_prompt(*self._command)

    def read_body(self, record: Record, line: int) -> Iterator[Write]:
        for block in objects(dig(record, "message", "content")):
            if block.get("type") == "tool_use" and block.get("name") in _WRITE_TOOLS:
                path = dig(block, "input", "file_path") or dig(block, "input", "notebook_path")
                yield from self.write(line, block.get("id"), path, record.get("timestamp"))
            elif block.get("is_error"):
                yield from self.failure(line, block.get("tool_use_id"))


def _without_wrappers(text: str) -> str:
    wrappers = _WRAPPERS.match(text)
    return text[wrappers.end() :] if wrappers else text
