"""Reads one transcript into facts. None of its text is kept.

Records are decoded only up to the first real user turn. After that, a byte search picks the few lines worth decoding.
"""

import os
import re
from collections.abc import Callable
from datetime import tzinfo
from typing import Any

import msgspec
import stringzilla
from xxhash import xxh3_64_intdigest as digest_of
from zlib_ng.zlib_ng import crc32

from ...config.marker import TOKEN, UUID, mentions_marker, worn_marker
from ...config.text import storable
from ...config.times import parse_micros
from . import harnesses
from .harnesses.base import Adapter, Facts, Record, Write, short_text
from .lockstep import Steps, run_through
from .reader import Block, FileState, Reader
from .salvage import salvage
from .side_files import FOLDER_LOGS, JSON_LINES, STEM_ENDING

# Lines to try before a file is taken for no harness's. One that is not named like JSON Lines gets few.
MAX_UNRECOGNISED_LINES, MAX_UNRECOGNISED_OTHER_LINES = 10_000, 20
MAX_QUOTED, MAX_DAMAGE_KEPT = 64, 1000

type Span = tuple[int, int]  # where a line starts and ends

_OBJECT = msgspec.json.Decoder(dict[str, Any])
_TOKEN = TOKEN.encode()
_SENTINEL = re.compile(rb"(?:\\?[\"'])?(" + UUID.encode() + b")")
_TIMESTAMP = re.compile(rb'"timestamp": ?"?([\w:.+-]{10,40})')
_USER_RECORD = re.compile(rb'"user(_message\w*)?"')
_LAST_EVENT_BYTES = 64 << 10
_STEM_ENDING = re.compile(STEM_ENDING)


class Transcript:
    """After `read`: `facts`, the worn `marker`, `writes`, and the `damage` met, as line and cause."""

    def __init__(self, path: str, zone: tzinfo | None, facts: Facts) -> None:
        self.path, self.zone = path, zone
        self.facts = facts
        self.marker: dict[str, str] | None = None
        self.writes: list[Write] = []
        self.damage: dict[int, str] = {}
        self.adapter = harnesses.ADAPTERS[facts.harness](facts, path, zone) if facts.harness else None
        self._is_resumed = facts.is_head_settled
        self._first_record = b""
        self._is_damage_after_prompt = False  # on the same line
        self._may_have_lost_a_turn = False
        self._silent_until = 0  # no line before this one shows a conversation
        self._lines_left = MAX_UNRECOGNISED_LINES if self.facts.is_transcript else MAX_UNRECOGNISED_OTHER_LINES

    def read(self, reader: Reader, grace_hours: float) -> Transcript:
        run_through(self.steps(reader, grace_hours))
        return self

    def steps(self, reader: Reader, grace_hours: float, previous: FileState | None = None) -> Steps:
        """An unfinished last line waits for its writer until the file has been idle for `grace_hours`."""
        facts, last = self.facts, b""
        yield
        for block in reader.blocks(may_be_document=not self._is_resumed):
            if block.damage:
                self._note_damage(block.first_line, block.damage)
                continue
            yield from self._read_block(block)
            if facts.began_at is None:  # then only its bytes tell it from another run's
                reader.state.crc = crc32(block.content, reader.state.crc)
            if self.adapter:
                last = block.content
            elif self._lines_left <= 0:
                break
        reader.note_if_unchanged(previous)
        reader.state.last_digest = digest_of(reader.tail)  # which `edges` leaves out
        if reader.tail and (self.adapter or facts.is_transcript):
            self._read_tail(reader, grace_hours)
        if reader.fault:
            self._note_damage(reader.state.lines + 1, reader.fault)
        if self.adapter and facts.has_writes:
            self.writes += self.adapter.finish_body()
        if self.adapter and self.adapter.is_awaiting_side_file:
            reader.state.signature = 0  # so the next run reads it again
        self._note_last_event(last)
        yield
        if not self._is_resumed:
            self._classify()
        if facts.first_user_line is None:  # with no first turn to know it by, it is known by its two ends
            facts.opening = reader.state.edges
        facts.file_id = reader.state.file_id

    def _read_block(self, block: Block) -> Steps:
        yield
        decoded = 0 if self.facts.is_head_settled else self._read_head(block)
        yield
        if self.adapter:
            self._read_body(block, self.adapter, decoded)
        yield

    def _read_tail(self, reader: Reader, grace_hours: float) -> None:
        state = reader.state
        if state.is_idle(grace_hours) or reader.is_tail_an_array:
            self._records(state.lines + 1, reader.tail)  # notes the damage, which a search might pass over
            run_through(self._read_block(Block(state.lines + 1, reader.tail)))
            self.facts.is_head_settled = False  # should the writer come back, the file is read from its start
        else:
            state.signature = 0  # so the next run looks again

    def _records(self, number: int, line: bytes) -> list[Record]:
        try:
            return [_OBJECT.decode(line)]
        except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
            records = []
            for piece in salvage(line.strip()):
                try:
                    records += [_OBJECT.decode(piece.clean)] if piece.clean else []
                except msgspec.DecodeError, RecursionError:
                    self._note_damage(number, "a row that is nested too deeply")
                if piece.cause:
                    self._note_damage(number, piece.cause)
                    if not self.facts.is_head_settled and _USER_RECORD.search(piece.raw):
                        self._may_have_lost_a_turn = True
            return records

    def _note_damage(self, number: int, cause: str) -> None:
        if len(self.damage) < MAX_DAMAGE_KEPT:
            self.damage[number] = cause

    def _read_head(self, block: Block) -> int:
        """Returns how much of the block it decoded."""
        content, start, number = block.content, 0, block.first_line
        while start < len(content):
            end = content.find(b"\n", start) + 1 or len(content)
            line = content[start:end]
            if not self.facts.has_conversation:
                self._silent_until = number
            for index, record in enumerate(() if line.isspace() else self._records(number, line)):
                if not self.adapter:
                    self.adapter = harnesses.by_content(record, self.facts, self.path, self.zone)
                    self._first_record = line.strip()
                if self.adapter and self.adapter.read_head(record, number):
                    self.facts.is_head_settled = True
                    if number == self.facts.first_user_line and number in self.damage:
                        up_to_prompt = salvage(line.strip())[: index + 1]
                        self._is_damage_after_prompt = not any(piece.cause for piece in up_to_prompt)
                    return end
            if not self.adapter:
                self._lines_left -= 1
                if self._lines_left <= 0:
                    break
            start, number = end, number + 1
        return start

    def _read_body(self, block: Block, adapter: Adapter, decoded: int) -> None:
        content, facts = block.content, self.facts
        position = stringzilla.find(content, _TOKEN)
        while position >= 0 and len(facts.quoted) < MAX_QUOTED:
            found = _SENTINEL.match(content, position + len(_TOKEN))
            if found and (sentinel := found[1].decode().lower()) not in facts.quoted:
                facts.quoted.append(sentinel)
                facts.quoted_lines.append(block.first_line + stringzilla.count(content, b"\n", 0, position))
            position = stringzilla.find(content, _TOKEN, position + 1)

        spans = _lines_holding(content, adapter.needles) | _suspect_lines(content, adapter.opening, decoded)
        if (spans or facts.has_writes) and (first_write := self._read_lines(block, adapter, spans)) is not None:
            self._read_lines(block, adapter, _lines_holding(content, adapter.failure_needles, first_write) - spans)

    def _read_lines(self, block: Block, adapter: Adapter, spans: set[Span]) -> int | None:
        """Returns the place in the block from which the transcript has had a write, if it has."""
        content, facts, counted, number = block.content, self.facts, 0, block.first_line
        first_write = 0 if facts.has_writes else None
        for start, end in sorted(spans):
            number, counted = number + stringzilla.count(content, b"\n", counted, start), start
            for record in self._records(number, content[start:end]):
                for write in adapter.read_body(record, number):
                    if write.path and not facts.has_writes:
                        facts.has_writes, first_write = True, start
                    facts.are_writes_readable &= write.path is None or (write.ts is not None and write.path[0] in "/~")
                    self.writes.append(write)
        return first_write

    def _note_last_event(self, content: bytes) -> None:
        start = stringzilla.rfind(content, b'"timestamp"', max(0, len(content) - _LAST_EVENT_BYTES))
        if start >= 0 and (found := _TIMESTAMP.match(content, start)):
            self.facts.last_event_at = parse_micros(found[1].decode(), self.zone) or self.facts.last_event_at

    def _classify(self) -> None:
        facts, adapter = self.facts, self.adapter
        if adapter:
            adapter.finish_head()
            facts.is_transcript = True
        prompt = adapter.prompt if adapter else None
        if prompt is not None:
            facts.opening = digest_of(self._first_record + f"{facts.native_id}{facts.began_at}{prompt[:500]}".encode())
            facts.has_conversation = True
        # A cut-off turn that was answered was the first, so a marker in this one is only quoted.
        is_later_turn = self._may_have_lost_a_turn and (facts.first_user_line or 0) > self._silent_until
        self.marker = marker = worn_marker(prompt) if prompt and not is_later_turn else None
        if marker:
            facts.sentinel = marker["sentinel"]
            facts.marker_label = short_text(marker.get("session_id"))
            facts.marker_run_id = short_text(marker["run_id"].lower()) if "run_id" in marker else None
        if adapter and adapter.is_child:
            facts.lane = "child"
        elif marker:
            facts.lane = "wrapper"
        else:
            facts.reason = self._doubt(adapter)
            facts.lane = "unknown" if facts.reason else "interactive"

    def _doubt(self, adapter: Adapter | None) -> str | None:
        if not adapter:
            return "unrecognised"
        damaged, first_turn = min(self.damage, default=None), self.facts.first_user_line
        is_turn_suspect = (damaged == first_turn or self._may_have_lost_a_turn) and not self._is_damage_after_prompt
        if damaged and (first_turn is None or damaged < first_turn or is_turn_suspect):
            return "damaged"
        if adapter.prompt is None:
            return "no_prompt"
        if any(map(mentions_marker, (adapter.prompt, *adapter.prompt_as_sent))):
            return "doubtful_marker"
        return "headless" if adapter.is_headless else "handoff" if adapter.is_handoff else None


def new_facts(reader: Reader, real_folder: Callable[[str], str] = os.path.realpath) -> Facts:
    """Where the file really is, whatever links lead to it."""
    folder, _, name = (os.path.realpath(reader.path) if reader.may_be_link else reader.path).rpartition("/")
    folder = real_folder(folder or "/")
    is_plain = name.endswith(".jsonl") and name not in FOLDER_LOGS  # the pattern is slow
    stem = name[:-6] if is_plain else os.path.basename(_STEM_ENDING.sub("", f"{folder}/{name}"))
    return Facts(folder=storable(folder), stem=storable(stem), is_transcript=name.endswith(JSON_LINES))


def _lines_holding(content: bytes, needles: tuple[bytes, ...], start: int = 0) -> set[Span]:
    spans = set()
    for needle in needles:
        end = start
        while (position := stringzilla.find(content, needle, end)) >= 0:
            end = content.find(b"\n", position) + 1 or len(content)
            spans.add((content.rfind(b"\n", 0, position) + 1, end))
    return spans


def _suspect_lines(content: bytes, opening: bytes, start: int) -> set[Span]:
    """The lines from `start` on that hold a NUL, or a record's opening after their own start."""
    spans = _lines_holding(content, (b"\0",), start) if 0 in content else set()  # `in` is the quicker search
    if (last := stringzilla.rfind(content, opening, start + 1)) >= 0:
        end = last + len(opening)
        at_line_starts = stringzilla.count(content, b"\n" + opening, start, end)
        if stringzilla.count(content, opening, start + 1, end) > at_line_starts:
            lines = _lines_holding(content, (opening,), start)
            spans |= {(first, end) for first, end in lines if content.find(opening, first + 1, end) >= 0}
    return spans
