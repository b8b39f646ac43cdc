"""Grok Build: `updates.jsonl` in a session's folder, and streaming-json on stdout."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress

from .base import Adapter, Facts, Record, Write, dig, texts

# Each stream event, and a key that tells it from another program's event of the same name.
_STREAM = {
    "available_commands": "type", "thought": "data", "text": "data", "tool_call": "toolCallId",
    "tool_call_update": "toolCallId", "end": "stopReason",
}  # fmt: skip


class GrokBuild(Adapter):
    name = "grok-build"
    needles = (b'"file_path"', b'"end"')
    failure_needles = (b'"failed"',)

    @staticmethod
    def recognises(record: Record, kind: str | None) -> bool:
        if kind is None:
            return "method" in record and dig(record, "params", "sessionId") is not None
        return kind in _STREAM and _STREAM[kind] in record

    def read_head(self, record: Record, line: int) -> bool:
        if "method" not in record:  # stdout never holds the prompt
            self.facts.has_conversation = record.get("type") in ("thought", "text", "tool_call")
            return self.facts.has_conversation
        if self.facts.native_id is None:
            self.note(native_id=dig(record, "params", "sessionId"), began=_moment(record))
            self._read_summary()
        update = dig(record, "params", "update")
        if dig(update, "sessionUpdate") != "user_message_chunk":
            return self.prompt is not None
        flags = (dig(update, "_meta"), dig(update, "content", "_meta"), dig(record, "params", "_meta"), update)
        if not any(dig(each, "hostTurn") or dig(each, "hideFromScrollback") for each in flags):
            text = "".join(texts(dig(update, "content")))
            self.take_prompt((self.prompt or "") + text, self.facts.first_user_line or line)
        return False

    @staticmethod
    def may_resume(facts: Facts) -> bool:
        """Only stdout, which has no prompt. A session's `summary.json` may have come or changed since."""
        return facts.first_user_line is None

    def _read_summary(self) -> None:
        path = os.path.join(os.path.dirname(self.path), "summary.json")
        if not os.path.isfile(path):
            return
        self.is_awaiting_side_file = True  # it may be half written
        with suppress(OSError, ValueError, RecursionError), open(path, "rb") as file:
            summary, self.is_awaiting_side_file = json.load(file), False
            self.note(cwd=dig(summary, "info", "cwd"))
            parent = dig(summary, "parent_session_id")
            if parent or str(dig(summary, "session_kind")).startswith(("subagent", "fork")):
                self.declare_child(parent)

    def read_body(self, record: Record, line: int) -> Iterator[Write]:
        if record.get("type") == "end":
            self.note(native_id=record.get("sessionId"))
        update = dig(record, "params", "update") or record
        call_id = dig(update, "toolCallId")
        if dig(update, "status") == "failed":
            yield from self.failure(line, call_id)
        elif (dig(update, "toolName") or dig(update, "_meta", "x.ai/tool", "name")) in ("search_replace", "write"):
            yield from self.write(line, call_id, dig(update, "rawInput", "file_path"), _moment(record))


def _moment(record: Record) -> object:
    return dig(record, "params", "_meta", "agentTimestampMs") or record.get("timestamp")
