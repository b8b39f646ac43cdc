"""gptme: `conversation.jsonl`, whose folder is its id."""

import html
import json
import os
import re
import tomllib
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import tzinfo

from .base import MAX_PATH_LENGTH, Adapter, Facts, Record, Write, dig, texts

_WRITE_TOOLS = ("save", "append", "patch")
_TOOL = f"(?:{'|'.join(_WRITE_TOOLS)})"
# Its three tool formats: Markdown, XML, and the model's native calls.
_FENCE = re.compile(r"^(`{3,})(\w*)[ \t]*(.*?)\r?$", re.MULTILINE)
_XML_CALL = re.compile(rf"""<(?:{_TOOL}|invoke name=["']{_TOOL}["'])\s+\w+=(?:"([^"]*)"|'([^']*)')""")
_NATIVE_CALL = re.compile(rf"^@{_TOOL}\([\w:.-]+\):\s*(?=\{{)", re.MULTILINE)
_THOUGHT = re.compile(r"\s*<(think|thinking)>.*?</\1>", re.DOTALL)
_WROTE = re.compile(r"(?m)(?:Saved to |Appended to |Patch successfully applied to `)(.{1,4096}?)`?(?: \([a-z ]+\))*$")
_FAILED = re.compile(
    r"\w+ aborted|Error(:| during execution| executing tool)|(Declined|Execution declined|Interrupted) by user"
    r"|Cannot \w+ to|Patch failed|No (content|path) provided|Edit.*execution aborted|Tool '\w+' (is|was) not"
)


class Gptme(Adapter):
    name = "gptme"
    needles = (b"```", b"\\n@", b'"@', b"<tool-use>", b"<function_calls>")
    failure_needles = (b'"role"',)
    opening = b'{"role"'

    def __init__(self, facts: Facts, path: str, zone: tzinfo | None) -> None:
        super().__init__(facts, path, zone)
        self._calls: dict[int, list[str]] = {}  # each assistant message's line, and the paths that it writes
        self._results: list[tuple[int, str | None]] = []  # a line, and the path that it confirms; None for a failure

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

    @staticmethod
    def may_resume(facts: Facts) -> bool:
        """Results are paired with calls within one reading, and `config.toml` may have come since the last."""
        return not facts.has_writes and facts.cwd is not None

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
        text, role = "\n".join(texts(record.get("content"))), record.get("role")
        if role == "system" and ((wrote := _WROTE.match(text)) or _FAILED.match(text)):
            self._results.append((line, wrote[1] if wrote else None))
        elif role == "assistant":
            thought = _THOUGHT.match(text)
            paths = self._calls[line] = _written_paths(text[thought.end() :] if thought else text)
            for number, path in enumerate(paths):
                yield from self.write(line, f"{line}.{number}", path, record.get("timestamp"))

    def finish_body(self) -> Iterator[Write]:
        """A failure names no call, and hooks put messages in between. So it voids all that no result confirms."""
        turns = sorted(self._calls)
        answers: dict[int, list[tuple[int, str | None]]] = {}
        for line, path in self._results:
            if before := bisect_right(turns, line):
                answers.setdefault(turns[before - 1], []).append((line, path))
        for turn, results in answers.items():
            if failures := [line for line, path in results if path is None]:
                confirmed = Counter(tail for _, path in results if path for tail in _tails(path))
                for number, path in enumerate(self._calls[turn]):
                    confirmed[tail := _tails(path)[0]] -= 1
                    if confirmed[tail] < 0:
                        yield from self.failure(min(failures), f"{turn}.{number}")


def _written_paths(text: str) -> list[str]:
    paths, prose, open_fence, end = [], [], "", 0
    for found in _FENCE.finditer(text):
        fence, tool, argument = found.groups()
        if not open_fence:
            open_fence = fence
            prose.append(text[end : found.start()])
            paths += [argument.strip()] * (tool in _WRITE_TOOLS)
        elif fence.startswith(open_fence) and not tool:
            open_fence, end = "", found.end()
    text = "".join(prose) + ("" if open_fence else text[end:])
    if "<tool-use>" in text or "<function_calls>" in text:
        paths += [html.unescape(double or single) for double, single in _XML_CALL.findall(text)]
    for call in _NATIVE_CALL.finditer(text):
        with suppress(ValueError, RecursionError):
            paths += texts(dig(json.JSONDecoder().raw_decode(text, call.end())[0], "path"))
    return paths


def _tails(path: str) -> list[str]:
    """Longest first. A result may give in full the path that its call gave from some folder."""
    names = [name for name in path[:MAX_PATH_LENGTH].split("/") if name not in ("", ".", "..", "~")]
    return ["/".join(names[start:]) for start in range(len(names))] or [""]
