"""gptme: `conversation.jsonl`, whose folder is its id."""

import html
import json
import os
import re
import tomllib
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import tzinfo
from itertools import chain

from xxhash import xxh3_64_hexdigest

from .base import MAX_PATH_LENGTH, Adapter, Facts, Record, Write, dig, short_text, texts

_WRITE_TOOLS = ("save", "append", "patch")
_TOOL = f"(?:{'|'.join(_WRITE_TOOLS)})"
# Its three tool formats: Markdown, XML, and the model's native calls.
_BLOCK_EDGE = re.compile(
    r"(?m)^(?P<fence>`{3,})(?P<tool>\w*)[ \t]*(?P<argument>.*?)\r?$"
    r"|<(?P<ends>/?)(?P<tag>think(ing)?|tool-use|function_calls)>"
)
_XML_CALL = re.compile(rf"""<(?:{_TOOL}|invoke name=["']{_TOOL}["'])\s+\w+=(?:"([^"]*)"|'([^']*)')""")
_NATIVE_CALL = re.compile(rf"^@{_TOOL}\([\w:.-]+\):\s*(?=\{{)", re.MULTILINE)
_WROTE = re.compile(r"(?m)(?:Saved to |Appended to |Patch successfully applied to `)(.{1,4096}?)`?(?: \([a-z ]+\))*$")
_FAILED = re.compile(
    r"\w+ aborted|Error(:| during execution| executing tool)|(Declined|Execution declined|Interrupted) by user"
    r"|Cannot \w+ to|Patch failed|No (content|path) provided|Edit.*execution aborted|Tool '\w+' (is|was) not"
    r"|Blocked by|Skipped by user|Confirmation timed out"
)


class Gptme(Adapter):
    name = "gptme"
    needles = (b"```", b"\\n@", b'"@', b"<tool-use>", b"<function_calls>")
    failure_needles = (b'"role"',)
    opening = b'{"role"'

    def __init__(self, facts: Facts, path: str, zone: tzinfo | None) -> None:
        super().__init__(facts, path, zone)
        self._calls: dict[int, tuple[str, list[str]]] = {}  # each assistant message's line, id and written paths
        self._results: list[tuple[int, str | None]] = []  # a line, and the path that it confirms; None for a failure

    @staticmethod
    def recognises(record: Record, kind: str | None) -> bool:
        return kind is None and "timestamp" in record and "content" in record and isinstance(record.get("role"), str)

    def read_head(self, record: Record, line: int) -> bool:
        if self.facts.native_id is None:
            self._read_folder()
        self.note(began=record.get("timestamp"))
        text = "\n".join(texts(record.get("content")))
        if record.get("role") == "assistant":  # so the first turn is gone, and the next is no sign of a person
            self.facts.has_conversation = self.is_handoff = True
        if record.get("role") != "user" or text.lstrip().startswith("<system>"):
            return False
        return self.take_prompt(text, line)

    def take_over(self, earlier: Facts) -> bool:
        """A compaction keeps the opening system messages, and puts the assistant's summary in place of the turns."""
        facts = self.facts
        is_same_run = facts.began_at is not None and facts.began_at == earlier.began_at
        if not is_same_run or (facts.first_user_line and not self.is_handoff):
            return False
        if earlier.first_user_line:
            for name in ("lane", "reason", "sentinel", "marker_label", "marker_run_id", "first_user_line"):
                setattr(facts, name, getattr(earlier, name))
        facts.has_writes |= earlier.has_writes
        facts.are_writes_readable &= earlier.are_writes_readable
        return True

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
            # A message has no id, and after a compaction another takes its line.
            moment, paths = record.get("timestamp"), _written_paths(text)
            name = xxh3_64_hexdigest(f"{short_text(moment)} {text}".encode())
            self._calls[line] = name, paths
            for number, path in enumerate(paths):
                yield from self.write(line, f"{name}.{number}", path, moment)

    def finish_body(self) -> Iterator[Write]:
        """A failure names no call, and hooks put messages in between. So it voids all that no result confirms."""
        turns = sorted(self._calls)
        answers: dict[int, list[tuple[int, str | None]]] = {}
        for line, path in self._results:
            if before := bisect_right(turns, line):
                answers.setdefault(turns[before - 1], []).append((line, path))
        for turn, results in answers.items():
            if failures := [line for line, path in results if path is None]:
                name, paths = self._calls[turn]
                for number in _unconfirmed(paths, [path for _, path in results if path]):
                    yield from self.failure(min(failures), f"{name}.{number}")


def _written_paths(text: str) -> list[str]:
    """Only an outermost block that is closed is a call. What it holds is content."""
    paths, prose, opener, depth, end = [], [], None, 0, 0
    for edge in _BLOCK_EDGE.finditer(text):
        if not opener:
            opener, depth = None if edge["ends"] else edge, 1
        elif opener["fence"]:
            if (edge["fence"] or "").startswith(opener["fence"]):
                depth += 1 if edge["tool"] else -1
        elif edge["ends"] and edge["tag"] == opener["tag"]:
            depth = 0
        if opener and not depth:
            if opener["tool"] in _WRITE_TOOLS:
                paths.append(opener["argument"].strip())
            elif opener["tag"] in ("tool-use", "function_calls"):
                quoted = _XML_CALL.findall(text, opener.end(), edge.start())
                paths += [html.unescape(double or single) for double, single in quoted]
            prose.append(range(end, opener.start()))
            opener, end = None, edge.end()
    # A native call is JSON, whose strings may open a block that never closes.
    for stretch in (*prose, range(end, opener.start() if opener and opener["fence"] else len(text))):
        for call in _NATIVE_CALL.finditer(text, stretch.start, stretch.stop):
            with suppress(ValueError, RecursionError):
                paths += texts(dig(json.JSONDecoder().raw_decode(text, call.end())[0], "path"))
    return paths


def _unconfirmed(calls: list[str], results: list[str]) -> Iterator[int]:
    """Each result confirms one call: the one that names most of its path."""
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for number, path in enumerate(calls):
        waiting[_tails(path)[0]].append(number)
    for path in results:
        if named := next(filter(None, map(waiting.get, _tails(path))), None):
            named.popleft()
    return chain.from_iterable(waiting.values())


def _tails(path: str) -> list[str]:
    """Longest first. A result may give in full the path that its call gave from some folder."""
    names = [name for name in path[:MAX_PATH_LENGTH].split("/") if name not in ("", ".", "..", "~")]
    return ["/".join(names[start:]) for start in range(len(names))] or [""]
