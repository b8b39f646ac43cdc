"""What an adapter is given, and what it must find."""

import posixpath
from collections.abc import Iterable, Sequence
from datetime import tzinfo
from typing import Any, ClassVar

import msgspec

from ....config.text import as_text, without_surrogates
from ....config.times import parse_micros

type Record = dict[str, Any]

# Longer values are not ids or paths, and might be text that must not be stored.
MAX_ID_LENGTH, MAX_PATH_LENGTH = 128, 4096


class Facts(msgspec.Struct, gc=False):
    """A row of `transcripts`. Times are microseconds since the epoch."""

    folder: str
    stem: str
    is_transcript: bool
    file_id: int = 0
    harness: str | None = None
    native_id: str | None = None
    parent_id: str | None = None
    cwd: str | None = None
    lane: str = "unknown"
    reason: str | None = None
    began_at: int | None = None
    last_event_at: int | None = None
    first_user_line: int | None = None
    sentinel: str | None = None
    marker_label: str | None = None
    marker_run_id: str | None = None
    quoted: list[str] = []
    quoted_lines: list[int] = []
    has_conversation: bool = False
    is_head_settled: bool = False
    has_writes: bool = False
    are_writes_readable: bool = False
    opening: int = 0
    content: str | None = None


class Write(msgspec.Struct, gc=False):
    """A row of `writes`: a call that writes `path`, or, with no path, word that the call failed."""

    line: int
    call_id: str
    path: str | None = None
    ts: int | None = None
    has_failed: bool = False
    file_id: int = 0


class Adapter:
    name: ClassVar[str]
    # `read_body` is given the lines that hold one of these.
    needles: ClassVar[tuple[bytes, ...]] = ()
    # And, once it has found a write, those that hold one of these.
    failure_needles: ClassVar[tuple[bytes, ...]] = ()
    # How most records begin. A line that holds this further on may be a cut-off record, and is decoded to see.
    opening: ClassVar[bytes] = b'{"type"'
    reads_writes: ClassVar[bool] = True

    prompt: str | None = None
    prompt_as_sent: Sequence[str] = ()  # with whatever the harness put before it
    is_child = is_headless = is_handoff = False
    is_awaiting_side_file = False

    def __init__(self, facts: Facts, path: str, zone: tzinfo | None) -> None:
        self.facts, self.path, self.zone = facts, path, zone

    @staticmethod
    def recognises(record: Record, kind: str | None) -> bool:
        """`kind` is the record's `type`."""
        raise NotImplementedError

    def read_head(self, record: Record, line: int) -> bool:
        """Takes the records in order. True once no later record can change the first turn or the lane."""
        raise NotImplementedError

    def finish_head(self) -> None:
        """Called once, whether the head was settled or the file ended first."""

    def read_body(self, record: Record, line: int) -> Iterable[Write]:
        """Lines with a needle come in order, but not those with only a failure's.

        A grown file is taken up in the middle if `may_resume` agrees, with the facts as they were left.
        """
        return ()

    def finish_body(self) -> Iterable[Write]:
        """Failures that no single record shows."""
        return ()

    @staticmethod
    def may_resume(facts: Facts) -> bool:
        return True

    def take_over(self, earlier: Facts) -> bool:
        """Called once a known file has been read again. True if it has dropped history whose stored writes hold."""
        return False

    def note(self, *, native_id: object = None, began: object = None, cwd: object = None) -> None:
        """The first value given for each is the transcript's own."""
        facts = self.facts
        if native_id and facts.native_id is None:
            facts.native_id = short_text(native_id)
        if began and facts.began_at is None:
            facts.began_at = parse_micros(began, self.zone)
        if cwd and facts.cwd is None:
            facts.cwd = short_text(cwd, MAX_PATH_LENGTH)

    def take_prompt(self, text: str, line: int) -> bool:
        self.prompt, self.facts.first_user_line = text, line
        return True

    def declare_child(self, parent: object) -> None:
        self.is_child, self.facts.parent_id = True, short_text(parent)

    def write(self, line: int, call_id: object, path: object, moment: object, *, failed: bool = False) -> list[Write]:
        if not (name := short_text(path, MAX_PATH_LENGTH)):
            return []
        name = posixpath.normpath(name if name.startswith("~/") else posixpath.join(self.facts.cwd or "", name))
        return [Write(line, short_text(call_id) or f"line {line}", name, parse_micros(moment, self.zone), failed)]

    def failure(self, line: int, call_id: object) -> list[Write]:
        return [Write(line, name, has_failed=True)] if (name := short_text(call_id)) else []


def short_text(value: object, limit: int = MAX_ID_LENGTH) -> str | None:
    text = as_text(value)
    if not text or len(text) > limit or "\n" in text:
        return None
    return text if text.isascii() else without_surrogates(text)


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value


def objects(value: object) -> list[Record]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def texts(content: object) -> list[str]:
    """The text of a message whose content is a string, one block, or a list of either."""
    if isinstance(content, str):
        return [content]
    found = []
    for each in content if isinstance(content, list) else [content]:
        if isinstance(text := each.get("text") if isinstance(each, dict) else each, str):
            found.append(text)
    return found
