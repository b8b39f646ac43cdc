"""Reads sweeps, ledger and records files. Every line ends up as a row of its table or of `rejects`."""

import io
from typing import Any

import msgspec
import polars as pl
import pyarrow as pa
from xxhash import xxh3_64_intdigest as digest_of
from zlib_ng.zlib_ng import crc32

from ...config.rows import LedgerRow, Record, Sweep
from ...config.settings import Settings, SweepMapping
from ..store.manifest import Part
from ..store.parts import PartWriter
from ..store.schemas import PIECES_IN_A_LINE
from ..store.store import conform
from . import ledger, records, sweeps
from .fields import ACCEPTED, UNFINISHED, UNREADABLE, Columns
from .mapping import MappedDecoder
from .places import Places
from .reader import CUT_OFF, EDGE_BYTES, Block, FileState, Reader
from .salvage import AN_ARRAY, BOM, finished_length, salvage
from .side_files import REF_SUFFIX

# Decoded rows become columns while they are still in the core's own cache. Polars then takes many at once.
DECODED_ROWS, BATCH_ROWS = 400, 32_768
MAX_UNREADABLE_IN_A_ROW = 100_000
# Checking every byte of a larger log each hour would cost more than the rest of the run.
FULLY_CHECKED_BYTES = 32 << 20

_ROW_TYPES = {"sweeps": Sweep, "ledger": LedgerRow, "records": Record}
_FORMATS = {"sweeps": sweeps, "ledger": ledger, "records": records}
# What saving a file in another encoding or layout may add or take away.
_FORM = b"\0 \t\r\n[]," + bytes(range(128, 256))
_MARK_LENGTH = 255
_NOT_A_ROW = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class LogIngest:
    """Rows of many small files share a batch, since each batch has a fixed cost in Polars."""

    def __init__(self, kind: str, settings: Settings, generation: int) -> None:
        self.kind, self.settings, self.generation = kind, settings, generation
        self._ours = msgspec.json.Decoder(_ROW_TYPES[kind], float_hook=str).decode
        is_mapped = kind == "sweeps" and settings.sweep_mapping != SweepMapping()
        self._theirs = MappedDecoder(settings.sweep_mapping).decode if is_mapped else self._ours
        self._own_sweeps = str(settings.layout.sweeps)
        self._events = PartWriter(settings.layout.store, kind)
        self._rejects = PartWriter(settings.layout.store, "rejects")
        self._states: dict[int, FileState] = {}
        self._unreadable_in_a_row = 0
        self._start_batch()

    def read(self, reader: Reader, previous: FileState | None) -> None:
        state, is_ref = reader.state, reader.state.path.endswith(REF_SUFFIX)
        if previous and not is_ref:
            _take_up(reader, previous)
        self._states[state.file_id] = state
        self._decode = self._ours if state.path == self._own_sweeps else self._theirs
        self._unreadable_in_a_row = 0
        if is_ref:
            self._read_ref(reader)
        else:
            self._read_lines(reader)
        reader.note_if_unchanged(previous)
        if state.offset == 0 and (reader.fault or reader.tail):
            state.last_digest = _mark_of(reader.opening, _MARK_LENGTH)
        if reader.fault:
            # A file that is still being compressed looks cut off too.
            disposition = UNFINISHED if reader.fault == CUT_OFF else UNREADABLE
            # It stands for all the unread rest, so more of that, or another file's, is new damage.
            unread = b"%d %b" % (state.size_bytes, reader.opening[:EDGE_BYTES])
            self._add_provisional(state, unread, reader.fault, disposition)
        elif reader.is_tail_an_array:
            self._add_provisional(state, reader.tail, AN_ARRAY, UNREADABLE)
        elif reader.tail:
            self._add_provisional(state, reader.tail, "the last line was never finished", UNFINISHED)

    def finish(self) -> dict[str, list[Part]]:
        self._flush()
        return {self.kind: self._events.finish(), "rejects": self._rejects.finish()}

    def _read_ref(self, reader: Reader) -> None:
        """A ref is one document, and its writer replaces it whole."""
        content = reader.document().strip()
        if finished_length(content):
            self._add_line(reader.state, 1, content)
        else:
            reader.tail = content
        self._move_on()

    def _read_lines(self, reader: Reader) -> None:
        state = reader.state
        for block in reader.blocks():
            state.crc = crc32(block.content, state.crc)
            self._add_block(state, block)
            self._move_on()
            if self._unreadable_in_a_row >= MAX_UNREADABLE_IN_A_ROW:
                reader.fault = f"over {MAX_UNREADABLE_IN_A_ROW:,} unreadable lines in a row; the rest was not read"
                return

    def _add_block(self, state: FileState, block: Block) -> None:
        if block.damage:
            self._add(state, block.first_line, 0, block.content, None, block.damage)
            return
        if block.content.isspace():
            return
        lines = io.BytesIO(block.content).readlines()
        try:
            rows = list(map(self._decode, lines))
        except _NOT_A_ROW:
            for number, line in enumerate(lines, block.first_line):
                if line := line.removeprefix(BOM).strip():
                    self._add_line(state, number, line)
            return
        self._rows += rows
        self._places.add(state, block.first_line, 0, map(bytes.strip, lines))

    def _add_line(self, state: FileState, number: int, line: bytes) -> None:
        try:
            self._add(state, number, 0, line, self._decode(line), None)
        except _NOT_A_ROW:
            for index, piece in enumerate(salvage(line)):
                try:
                    self._add(state, number, index, piece.raw, piece.clean and self._decode(piece.clean), piece.cause)
                except _NOT_A_ROW:
                    self._add(state, number, index, piece.raw, None, "a row that is nested too deeply")

    def _add(self, state: FileState, line: int, piece: int, raw: bytes, row: object, damage: str | None) -> None:
        if damage:
            self._damage[len(self._places)] = damage
        self._rows.append(row or _ROW_TYPES[self.kind]())
        self._places.add(state, line, piece, [raw])

    def _add_provisional(self, state: FileState, raw: bytes, reason: str, disposition: str) -> None:
        """Damage that is judged again when the file changes. It follows every other piece of its line."""
        row = {
            "file_id": state.file_id, "line": state.lines + 1, "piece": PIECES_IN_A_LINE - 1,
            "digest": digest_of(raw), "generation": self.generation, "kind": self.kind, "disposition": disposition,
            "reason": reason, "context": state.last_digest, "is_provisional": True, "origin": state.path,
        }  # fmt: skip
        self._rejects.add(pa.Table.from_pylist([row], self._rejects.schema))

    def _start_batch(self) -> None:
        self._rows: list[Any] = []
        self._columns: list[Columns] = []
        self._damage: dict[int, str] = {}
        self._places = Places()

    def _move_on(self) -> None:
        if len(self._rows) >= DECODED_ROWS:
            self._columns.append(_FORMATS[self.kind].to_columns(self._rows))
            self._rows = []
        if len(self._places) >= BATCH_ROWS:
            self._flush()

    def _flush(self) -> None:
        if not self._places:
            return
        pieces = [*self._columns, _FORMATS[self.kind].to_columns(self._rows)]
        columns = {name: pl.concat([piece[name] for piece in pieces], rechunk=True) for name in pieces[0]}
        frame = _FORMATS[self.kind].normalise(columns, self.settings.zone)
        frame = frame.with_columns(*self._places.frame(), generation=pl.lit(self.generation, pl.Int64))
        if self._damage:
            frame = self._with_damage(frame)
        if self.kind == "records":
            refs = [file_id for file_id, state in self._states.items() if state.path.endswith(REF_SUFFIX)]
            frame = frame.with_columns(is_ref=pl.col("file_id").is_in(refs))
        is_hopeless = False
        if not (is_accepted := frame["disposition"] == ACCEPTED).all():
            self._add_rejects(frame.filter(~is_accepted))
            is_hopeless = (frame["disposition"] == UNREADABLE).all()
        self._unreadable_in_a_row = self._unreadable_in_a_row + frame.height if is_hopeless else 0
        self._events.add(conform(self.kind, frame if is_accepted.all() else frame.filter(is_accepted)))
        self._start_batch()

    def _with_damage(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A damaged line counts once, even where a fragment of the cut-off row is itself a whole object."""
        cause = pl.int_range(pl.len()).replace_strict(self._damage, default=None, return_dtype=pl.String)
        frame = frame.with_columns(damage=cause)
        is_damage = pl.col("damage").is_not_null()
        is_fragment = (pl.col("disposition") == UNREADABLE) & ~is_damage & is_damage.any().over("file_id", "line")
        for file_id in frame.filter(is_fragment)["file_id"]:
            self._states[file_id].rows -= 1
        return frame.filter(~is_fragment).with_columns(reason=pl.coalesce("damage", "reason"))

    def _add_rejects(self, frame: pl.DataFrame) -> None:
        paths = {file_id: self._states[file_id].path for file_id in frame["file_id"].unique()}
        origin = pl.col("file_id").replace_strict(paths, return_dtype=pl.String)
        self._rejects.add(
            conform("rejects", frame.with_columns(kind=pl.lit(self.kind), is_provisional=False, origin=origin))
        )


def _take_up(reader: Reader, previous: FileState) -> None:
    """Damage at a file's end is judged again only if its bytes are still there. Otherwise this is a new version."""
    mark = previous.last_digest
    if previous.offset == 0:
        if mark and mark == _mark_of(reader.opening, mark & _MARK_LENGTH):
            reader.state.file_id = previous.file_id
    # The rows of one line are numbered within one reading.
    elif reader.state.size_bytes >= previous.size_bytes and not reader.has_more_on_line(previous.offset):
        is_large_append = previous.offset > FULLY_CHECKED_BYTES and reader.has_grown_from(previous)
        reader.resume(previous, check_every_byte=not is_large_append)


def _mark_of(opening: bytes, length: int) -> int:
    """For a file that gave no row: a digest that survives its being finished or converted, and the length digested."""
    text = opening[:EDGE_BYTES].translate(None, _FORM)[:length]
    return digest_of(text) & ~_MARK_LENGTH | len(text)
