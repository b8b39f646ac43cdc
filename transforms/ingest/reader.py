"""One evidence file, read in blocks of whole lines from where the last run stopped."""

import gzip
import os
import re
import stat
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from itertools import chain
from operator import attrgetter

import msgspec
import stringzilla
import xxhash
from zlib_ng.zlib_ng import crc32

from ...config import times
from .reach import describe
from .salvage import BOM, finished_length

BLOCK_BYTES = 256 << 10
MAX_LINE_BYTES = 64 << 20
MAX_UNPACKED_BYTES = 4 << 30
EDGE_BYTES = 8 << 10
CUT_OFF = "the compressed data is cut off or corrupt"
# A file changed this recently could change again without its times moving, so it is checked again next run.
_CLOCK_TICK_NS = 20_000_000
_OPEN = os.O_RDONLY | os.O_NONBLOCK  # a pipe must not hang the run
_BYTES = attrgetter("size_bytes", "offset", "edges")
_DOCUMENT = re.compile(rb"(\xef\xbb\xbf)?\s*\{\s*\n")
_MULTILINE_ARRAY = re.compile(rb"\s*\[[ \t\r]*(\n\s*\{|\{[^\n]*[,{][ \t\r]*\n)")


class FileState(msgspec.Struct, gc=False):
    """A row of `files`: one version of one path. A rewritten file is a new version."""

    file_id: int
    kind: str
    path: str
    reading: int  # a digest of the settings that the rows were read with
    generation: int  # the commit that last changed this row
    signature: int = 0  # as listed, so that a change since then is read again
    is_present: bool = True
    problem: str | None = None
    modified_at: int | None = None
    inode: int = 0
    size_bytes: int = 0
    offset: int = 0
    lines: int = 0
    rows: int = 0
    crc: int = 0
    edges: int = 0
    last_digest: int = 0
    unchanged_since: int | None = None  # an earlier mtime at which a run saw the same bytes

    @property
    def idle_since(self) -> int:
        return min(self.modified_at or 0, self.unchanged_since or times.LAST_MICROS)

    def is_idle(self, hours: float) -> bool:
        return times.to_micros(times.now()) - self.idle_since >= hours * 3600e6


class Block(msgspec.Struct, gc=False):
    first_line: int
    content: bytes
    damage: str | None = None


class Reader:
    """Advances `state` as it goes. Afterwards `tail` is an unfinished last line, and `fault` why it stopped early."""

    def __init__(self, path: str, state: FileState) -> None:
        self.path, self.state = path, state
        self.tail = self._head = self._foot = b""
        self.fault: str | None = None
        try:
            self._descriptor, self.may_be_link = os.open(path, _OPEN | os.O_NOFOLLOW), False
        except OSError:
            self._descriptor, self.may_be_link = os.open(path, _OPEN), True
        try:
            status = os.fstat(self._descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise OSError(0, "it is not a regular file")
            self.opening = os.pread(self._descriptor, _read_size(status.st_size), 0)
        except OSError:
            os.close(self._descriptor)
            raise
        self.is_packed = self.opening.startswith((b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"))
        self.is_short = len(self.opening) == status.st_size and not self.is_packed
        state.modified_at, state.inode, state.size_bytes = status.st_mtime_ns // 1000, status.st_ino, status.st_size
        if abs(time.time_ns() - status.st_ctime_ns) < _CLOCK_TICK_NS:
            state.signature = 0

    def __enter__(self) -> Reader:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    @property
    def is_tail_an_array(self) -> bool:
        """As `json.dump` leaves it, with no newline to come."""
        return self.tail.startswith(b"[") and self.tail.endswith(b"]")

    def has_grown_from(self, previous: FileState) -> bool:
        return self.state.inode == previous.inode and self.state.size_bytes > previous.size_bytes

    def note_if_unchanged(self, previous: FileState | None) -> None:
        """For use once it is read. A copy that is made afresh each hour must still come to look idle."""
        state = self.state
        if previous and _BYTES(state) == _BYTES(previous):
            state.unchanged_since = previous.idle_since

    def has_more_on_line(self, offset: int) -> bool:
        """Whether the line that was read up to here has gone on."""
        line = os.pread(self._descriptor, EDGE_BYTES, offset - 1).partition(b"\n")[0]
        return bool(line[1:].strip()) or len(line) == EDGE_BYTES

    def resume(self, previous: FileState, *, check_every_byte: bool) -> bool:
        """Takes up the previous version, if the file still begins with what was read of it."""
        state, offset = self.state, previous.offset
        if self.is_packed or previous.reading != state.reading or not 0 < offset <= state.size_bytes:
            return False
        edge = min(offset, EDGE_BYTES)
        head, foot = os.pread(self._descriptor, edge, 0), os.pread(self._descriptor, edge, offset - edge)
        if xxhash.xxh3_64_intdigest(head + foot) != previous.edges:
            return False
        if check_every_byte and self._crc_up_to(offset) != previous.crc:
            return False
        self._head, self._foot = head, foot
        for name in ("file_id", "offset", "lines", "rows", "crc", "edges", "last_digest"):
            setattr(state, name, getattr(previous, name))
        return True

    def blocks(self, *, may_be_document: bool = False) -> Iterable[Block]:
        opening, state = self.opening, self.state
        if self.is_short and not state.offset and opening[:2] == b'{"' and opening[-1:] == b"\n":
            return [self._consume(opening)]  # most files: short, plain and finished
        return self._cut_into_blocks(may_be_document)

    def _cut_into_blocks(self, may_be_document: bool) -> Iterator[Block]:
        state, chunks, unfinished, unfinished_bytes = self.state, self._chunks(), [], 0
        for chunk in chunks:
            if may_be_document and _DOCUMENT.match(chunk):
                yield Block(1, self.document(chain([chunk], chunks)))
                return
            may_be_document = False
            if not unfinished and chunk.endswith(b"\n"):
                yield self._consume(chunk)
                continue
            if unfinished:
                end = chunk.find(b"\n")
                if unfinished_bytes + (end if end >= 0 else len(chunk)) > MAX_LINE_BYTES:
                    unfinished = [unfinished[0][:EDGE_BYTES]]
                    if end < 0:
                        unfinished_bytes += len(chunk)
                        continue
                    yield Block(state.lines + 1, unfinished[0], f"a line longer than {MAX_LINE_BYTES >> 20} MiB")
                    state.offset += unfinished_bytes + end
                    chunk, unfinished, unfinished_bytes = chunk[end:], [], 0
            end = chunk.rfind(b"\n") + 1
            if end:
                content = b"".join([*unfinished, memoryview(chunk)[:end]])
                unfinished, unfinished_bytes = [], 0
                yield self._consume(content)
            if end < len(chunk):
                unfinished.append(chunk[end:])
                unfinished_bytes += len(chunk) - end
        if unfinished:
            tail = b"".join(unfinished)
            length = finished_length(tail) if unfinished_bytes <= MAX_LINE_BYTES else 0
            if length:
                yield self._consume(tail[:length])
            self.tail = tail[length:].removeprefix(BOM).strip()

    def document(self, chunks: Iterator[bytes] | None = None) -> bytes:
        """The whole file, where it is one JSON document on many lines."""
        content = bytearray()
        for chunk in chunks or self._chunks():
            content += chunk
            if len(content) > MAX_LINE_BYTES:
                self.fault = f"a document longer than {MAX_LINE_BYTES >> 20} MiB"
                return b""
        return self._consume(bytes(content)).content.replace(b"\n", b" ")

    def content_digest(self) -> str:
        digest = xxhash.xxh3_128()
        for chunk in self._chunks():
            digest.update(chunk)
        return digest.hexdigest()

    def edges_up_to(self, offset: int) -> int:
        """What `edges` was when the file ended there."""
        for chunk in self._chunks() if offset else ():
            self._consume(chunk[: offset - self.state.offset])
            if self.state.offset == offset:
                break
        return self.state.edges

    def _consume(self, content: bytes) -> Block:
        state = self.state
        block = Block(state.lines + 1, content)
        state.offset += len(content)
        state.lines += stringzilla.count(content, b"\n")
        self._head += content[: EDGE_BYTES - len(self._head)]
        self._foot = (self._foot + content[-EDGE_BYTES:])[-EDGE_BYTES:]
        state.edges = xxhash.xxh3_64_intdigest(self._head + self._foot)
        return block

    def _chunks(self) -> Iterator[bytes]:
        chunks = self._unpacked() if self.is_packed else self._plain()
        try:
            if not self.state.offset and (first := next(chunks, b"")):
                self.fault = _wrong_format(first)
                if self.fault:
                    return
                yield first
            yield from chunks
        except OSError as error:
            self.fault, self.state.signature = f"the rest {describe(error)}", 0  # so the next run tries again

    def _plain(self) -> Iterator[bytes]:
        """Up to the size seen on opening, so that a busy writer cannot keep a run going."""
        position, size = self.state.offset, self.state.size_bytes
        if not position and self.opening:
            position = len(self.opening)
            yield self.opening
        while position < size and (chunk := os.pread(self._descriptor, _read_size(size - position), position)):
            position += len(chunk)
            yield chunk

    def _unpacked(self) -> Iterator[bytes]:
        """zlib-ng unpacks faster, but withholds the last rows before a cut."""
        unpack: Callable = gzip.open if self.opening.startswith(b"\x1f") else zstd.open
        total = 0
        with open(self._descriptor, "rb", closefd=False) as packed, unpack(packed) as stream:
            try:
                while chunk := stream.read1(BLOCK_BYTES):
                    total += len(chunk)
                    if total > MAX_UNPACKED_BYTES:
                        self.fault = f"unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB; the rest was not read"
                        return
                    yield chunk
            except EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError:
                self.fault = CUT_OFF

    def _crc_up_to(self, offset: int) -> int:
        crc = 0
        for start in range(0, offset, BLOCK_BYTES):
            crc = crc32(os.pread(self._descriptor, min(BLOCK_BYTES, offset - start), start), crc)
        return crc


def _read_size(left: int) -> int:
    """Most files are then a single block."""
    return left if left < 3 * BLOCK_BYTES else BLOCK_BYTES


def _wrong_format(opening: bytes) -> str | None:
    if opening.startswith((b"\xff\xfe", b"\xfe\xff", b'{\0"\0', b'\0{\0"')):
        return "the file is UTF-16: save it as UTF-8"
    if _MULTILINE_ARRAY.match(opening[:4096].removeprefix(BOM)):
        return "the file is a JSON array: write one object a line (JSON Lines)"
    return None
