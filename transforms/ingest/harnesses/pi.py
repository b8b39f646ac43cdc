"""Pi: its session files, and its JSON mode on stdout."""

import re
from collections.abc import Iterator

from ....config.marker import UUID
from .base import Adapter, Record, Write, dig, objects, texts

_EVENTS = ("agent_start", "turn_start", "message_start", "message_end")


class Pi(Adapter):
    name = "pi"
    needles = (b'"write"', b'"edit"')
    opening = b'{"type":"message"'

    @staticmethod
    def recognises(record: Record, kind: str | None) -> bool:
        if kind == "session":
            return "id" in record
        return kind in _EVENTS or (kind == "message" and dig(record, "message", "role") is not None)

    def read_head(self, record: Record, line: int) -> bool:
        kind, message = record.get("type"), record.get("message")
        self.note(began=record.get("timestamp") or dig(message, "timestamp"))
        if kind == "session":
            self.note(native_id=record.get("id"), cwd=record.get("cwd"))
            if parent_file := record.get("parentSession") or record.get("branchedFrom"):
                self.declare_child(next(reversed(re.findall(UUID, str(parent_file))), None))
        self.is_headless |= kind in _EVENTS
        if kind in ("message", "message_start", "message_end") and dig(message, "role") == "user":
            return self.take_prompt("\n".join(texts(dig(message, "content"))), line)
        return False

    def read_body(self, record: Record, line: int) -> Iterator[Write]:
        if record.get("type") not in ("message", "message_end"):
            return
        message = record.get("message")
        if dig(message, "isError"):
            yield from self.failure(line, dig(message, "toolCallId"))
        moment = record.get("timestamp") or dig(message, "timestamp")
        failed = dig(message, "stopReason") in ("aborted", "error")  # its calls were never run
        for block in objects(dig(message, "content")):
            if block.get("type") == "toolCall" and block.get("name") in ("write", "edit"):
                yield from self.write(line, block.get("id"), dig(block, "arguments", "path"), moment, failed=failed)
