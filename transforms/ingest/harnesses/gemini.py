"""Gemini CLI: its operation log, the older single document, and stream-json."""

import os
from collections.abc import Iterator

from .base import Adapter, Record, Write, dig, objects, texts

_NOT_TYPED = ("<session_context>", "<hook_context>", "<state_snapshot>", "/", "?", "I ran the following shell")


class Gemini(Adapter):
    name = "gemini"
    needles = (b'"toolCalls"',)
    opening = b'{"id"'

    @staticmethod
    def recognises(record: Record, kind: str | None) -> bool:
        if kind is None:
            return "projectHash" in record or "$set" in record
        return kind == "init" and "session_id" in record

    def read_head(self, record: Record, line: int) -> bool:
        if record.get("type") == "init":
            self.is_headless, self.facts.are_writes_readable = True, False
            self.note(native_id=record.get("session_id"))
        self.note(native_id=record.get("sessionId"), began=record.get("startTime") or record.get("timestamp"))
        if record.get("kind") == "subagent":
            self.declare_child(os.path.basename(self.facts.folder))
        # Turns inside a `$set` are context or what a compaction kept. None is the first, but one may once have been.
        if kept := objects(dig(record, "$set", "messages")):
            self.prompt_as_sent = [text for each in kept if _is_users(each) for text in texts(each.get("content"))]
        for message in objects(record.get("messages")) or [record]:
            text = "\n".join(texts(message.get("content")))
            if _is_users(message) and text.strip() and not text.lstrip().startswith(_NOT_TYPED):
                return self.take_prompt(text, line)
        return False

    def read_body(self, record: Record, line: int) -> Iterator[Write]:
        for message in objects(record.get("messages") or dig(record, "$set", "messages")) or [record]:
            for call in objects(message.get("toolCalls")):
                if call.get("name") in ("write_file", "replace"):
                    # The log names no working folder, so only an absolute path can be placed.
                    path = dig(call, "resultDisplay", "filePath") or dig(call, "args", "file_path")
                    moment = call.get("timestamp") or message.get("timestamp")
                    failed = call.get("status") in ("error", "cancelled")
                    yield from self.write(line, call.get("id"), path, moment, failed=failed)


def _is_users(message: Record) -> bool:
    return "user" in (message.get("type"), message.get("role"))
