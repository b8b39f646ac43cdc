"""gptme: `conversation.jsonl`, whose folder is its id."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress

from .base import Adapter, Facts, Record, Write, dig, texts

_FENCE = re.compile(r"^(`{3,})(\w*)[ \t]*(.*?)\r?$", re.MULTILINE)
_WRITE_TOOLS = ("save", "append", "patch")
_RUN_TOOLS = (
    *_WRITE_TOOLS, "shell", "ipython", "read", "tmux", "gh", "mcp", "memory", "morph", "patch_many", "hashline_edit",
    "todo", "choice", "form", "elicit",
)  # fmt: skip
_THOUGHT = re.compile(r"\s*<(think|thinking)>.*?</\1>", re.DOTALL)
_FAILED = re.compile(
    r"(\w+ aborted|Error (during execution|executing tool)|Declined by user|Cannot \w+ to|Patch failed)"
)


class Gptme(Adapter):
    name = "gptme"
    needles = (b"```",)
    failure_needles = (b" aborted", b"Error ", b"Declined by", b"Cannot ", b"Patch failed")
    opening = b'{"role"'

    @staticmethod
    def recognises(record: Record, kind: str | None) -> bool:
        return kind is None and "timestamp" in record and "content" in record and isinstance(record.get("role"), str)

    def read_head(self, record: Record, line: int) -> bool:
        if self.facts.native_id is None:
            self._read_folder()
        self.note(began=record.get("timestamp"))
        text = "\n".join(texts(record.get("content")))
        self.facts.has_conversation |= record.get("role") == "assistant"
        if record.get("role") != "user" or text.lstrip().startswith("<system>"):
            return False
        return self.take_prompt(text, line)

    @staticmethod
    def keep_from_earlier(earlier: Facts, facts: Facts) -> None:
        """A summary compaction removes every user turn, and the run is still the one that wore the marker."""
        if earlier.sentinel and not facts.first_user_line:
            for name in ("lane", "reason", "sentinel", "marker_label", "marker_run_id", "first_user_line", "began_at"):
                setattr(facts, name, getattr(earlier, name))
            facts.is_head_settled = True

    def _read_folder(self) -> None:
        self.note(native_id=self.facts.stem)
        if self.facts.stem.startswith("subagent-"):
            self.declare_child(None)
        config = os.path.join(os.path.dirname(self.path), "config.toml")
        if os.path.isfile(config):
            with suppress(OSError, ValueError), open(config, "rb") as file:
                settings = tomllib.load(file)
                self.note(cwd=dig(settings, "chat", "workspace") or settings.get("workspace"))

    def read_body(self, record: Record, line: int) -> Iterator[Write]:
        """Calls have no ids. Each block's result is the next message, so a call is named by that message's line."""
        text = "\n".join(texts(record.get("content")))
        if record.get("role") == "system" and _FAILED.match(text):
            yield from self.failure(line, f"result {line}")
        if record.get("role") != "assistant":
            return
        open_fence, calls, thought = "", 0, _THOUGHT.match(text)
        for fence, tool, argument in _FENCE.findall(text[thought.end() :] if thought else text):
            if not open_fence:
                open_fence, calls = fence, calls + (tool in _RUN_TOOLS)
                if tool in _WRITE_TOOLS:
                    yield from self.write(line, f"result {line + calls}", argument.strip(), record.get("timestamp"))
            elif fence.startswith(open_fence) and not tool:
                open_fence = ""
