"""Codex CLI: rollouts (enveloped, paginated and legacy), and `codex exec --json`."""

import re
from collections.abc import Iterator

from .base import MAX_PATH_LENGTH, Adapter, Record, Write, dig, objects, short_text, texts

_ENVELOPES = {"session_meta", "response_item", "event_msg", "turn_context"}
_EXEC_EVENTS = {"thread.started", "turn.started", "item.started", "item.completed"}
# Codex keeps adding user-role items of its own. Each is a tagged block, or its instructions file.
_INJECTED = re.compile(r"\s*(# AGENTS\.md instructions|<[a-z]+(_[a-z]+)+[ >]|<skill>|Warning: )")
# The legacy layout has no events to say what was typed, but it is from before most of those.
_INJECTED_IN_LEGACY = re.compile(
    r"\s*(# AGENTS\.md instructions|<(environment_context|user_instructions|user_shell_command|turn_aborted)>)"
)
_HEADLESS = re.compile("exec|sdk")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\r?$", re.MULTILINE)
_PATCH_FAILED = re.compile(
    r'apply_patch verification failed|patch rejected|execution error|aborted|Exit code: [1-9]|\{.*"exit_code":[1-9]'
)


class Codex(Adapter):
    name = "codex"
    needles = (b'_patch"', b'"changes"', b'"turn_context"')
    failure_needles = (b'"custom_tool_call_output"', b'"patch_apply_end"')
    opening = b'{"timestamp"'

    _header_seen = False
    # User-role items so far that no event has confirmed, as text and line.
    _items: tuple[tuple[str, int], ...] = ()

    @staticmethod
    def recognises(record: Record, kind: str | None) -> bool:
        if kind is None:
            return "record_type" in record or {"id", "timestamp", "instructions"} <= record.keys()
        return kind in _EXEC_EVENTS or (kind in _ENVELOPES and "payload" in record)

    def read_head(self, record: Record, line: int) -> bool:
        kind, item = record.get("type"), _item_of(record)
        if kind == "session_meta" or (kind is None and "instructions" in record):
            self._read_header(item, record)
            return False
        if kind == "thread.started":
            self.note(native_id=record.get("thread_id"))
        elif kind == "item.completed":
            self.facts.has_conversation = True
            return True
        self.note(began=record.get("timestamp"))
        if kind == "event_msg":
            if item.get("type") == "user_message":
                return self._take_event("\n".join(texts(item.get("message"))), line)
            if dig(item, "item", "type") == "UserMessage":
                return self._take_event("\n".join(texts(item["item"].get("content"))), line)
        elif item.get("role") == "user":
            self._read_user_item(texts(item.get("content")), line, _INJECTED_IN_LEGACY if item is record else _INJECTED)
        elif item.get("role") == "assistant" or item.get("type") in ("function_call", "reasoning"):
            self.facts.has_conversation = True
            return bool(self._items)
        return False

    def _read_header(self, header: Record, record: Record) -> None:
        if self._header_seen:  # a fork replays its parent's header
            if header.get("id") != self.facts.native_id and not self.is_child:
                self.declare_child(header.get("id"))
            return
        self._header_seen = True
        self.note(
            native_id=header.get("id"), began=header.get("timestamp") or record.get("timestamp"), cwd=header.get("cwd")
        )
        source, subagent = header.get("source"), dig(header, "source", "subagent")
        parent = header.get("parent_thread_id") or dig(subagent, "thread_spawn", "parent_thread_id")
        parent = parent or header.get("forked_from_id")
        if parent or subagent is not None or header.get("thread_source") == "subagent":
            self.declare_child(parent)
        self.is_headless = source in ("exec", "mcp") or bool(_HEADLESS.search(str(header.get("originator"))))

    def _read_user_item(self, parts: list[str], line: int, injected: re.Pattern[str]) -> None:
        for part in parts:
            if part.startswith("<environment_context>") and (cwd := re.search("<cwd>(.*)</cwd>", part)):
                self.note(cwd=cwd[1])
        if (typed := [part for part in parts if not injected.match(part)]) or not parts:
            self._items = (*self._items[:1], *self._items[1:][-1:], ("\n".join(typed), line))

    def _take_event(self, text: str, line: int) -> bool:
        """The event is the authority on what was typed. The item before it, which it repeats, gives the line."""
        same = (item_line for item, item_line in reversed(self._items) if text == item or text.strip() in item)
        return self.take_prompt(text, next(same, line))

    def finish_head(self) -> None:
        if self.prompt is None and self._items:
            self.take_prompt(*self._items[0])

    def read_body(self, record: Record, line: int) -> Iterator[Write]:
        item, moment = _item_of(record), record.get("timestamp")
        item = item["item"] if isinstance(item.get("item"), dict) else item
        kind, call_id = item.get("type"), item.get("call_id") or item.get("id")
        if record.get("type") == "turn_context":  # a session can be resumed in another folder
            self.facts.cwd = short_text(item.get("cwd"), MAX_PATH_LENGTH) or self.facts.cwd
        elif kind == "custom_tool_call" and item.get("name") == "apply_patch":
            for path in _PATCHED_FILE.findall(str(item.get("input"))):
                yield from self.write(line, call_id, path, moment)
        elif kind == "custom_tool_call_output" and _has_failed(item.get("output")):
            yield from self.failure(line, call_id)
        elif kind in ("patch_apply_end", "file_change", "FileChange"):
            changes = item.get("changes")
            failed = item.get("success") is False or item.get("status") in ("failed", "declined")
            if failed:
                yield from self.failure(line, call_id)
            for path in changes if isinstance(changes, dict) else [change.get("path") for change in objects(changes)]:
                yield from self.write(line, call_id, path, moment, failed=failed)


def _has_failed(output: object) -> bool:
    """The output is text, a list of text blocks, or an object that holds either."""
    text = "\n".join(texts(dig(output, "content") or output))
    return dig(output, "success") is False or bool(_PATCH_FAILED.match(text))


def _item_of(record: Record) -> Record:
    """The legacy layout has no envelope."""
    payload = record.get("payload")
    return payload if isinstance(payload, dict) else record
