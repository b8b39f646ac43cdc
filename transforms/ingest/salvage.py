"""Gets the whole objects out of a line that the fast decoder refused."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from ...config.text import without_surrogates

BOM = b"\xef\xbb\xbf"
AN_ARRAY = "a JSON array or other text, where one object a line belongs"
# Each false start costs a pass over the line, so their number is bounded to keep the work linear.
MAX_FALSE_STARTS = 64

# Numbers stay as written, because an id such as 1e23 is text.
_DECODER = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None, strict=False)
_GAP = re.compile(r"(?:[ \t\r]|\xef\xbb\xbf)*+")
_OPENING = re.compile(r'\{[ \t]*"')


class Piece(NamedTuple):
    """A whole object as clean JSON, or else a stretch of damage and its cause."""

    raw: bytes
    end: int
    clean: bytes | None = None
    cause: str | None = None


def salvage(line: bytes) -> list[Piece]:
    """The whole objects in order, and one piece for all the rest, where the first of it stood."""
    text = line.decode("latin-1")  # one character for each byte, so that positions carry over
    pieces: list[Piece] = []
    damage: list[bytes] = []
    damage_index, position = 0, 0
    for start, end, clean in (*_whole_objects(line, text), (len(line), len(line), None)):
        if _skip_gap(text, position) < start:
            damage_index = damage_index if damage else len(pieces)
            damage.append(line[position:start].strip())
        if end > start:
            pieces.append(Piece(line[start:end], end, clean))
        position = end
    if damage:
        raw = b"".join(damage)
        pieces.insert(damage_index, Piece(raw, 0, cause=_cause(raw, is_alone=not pieces)))
    return pieces


def finished_length(tail: bytes) -> int:
    """How much of a last line that has no newline can be read now. The rest waits for its writer."""
    length, is_after_damage = 0, False
    for piece in salvage(tail):
        if piece.cause:
            is_after_damage = True
            continue
        before = tail[: piece.end - len(piece.raw)].rstrip() if is_after_damage else b""
        # This may be a part of the row still being written, unless it names a session as only a row does.
        if before.endswith((b":", b"[", b",")) and "session_id" not in _DECODER.decode(piece.raw.decode("latin-1")):
            break
        length = piece.end
    return length


def _skip_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _whole_objects(line: bytes, text: str) -> Iterator[tuple[int, int, bytes]]:
    position, is_in_step, false_starts = _skip_gap(text, 0), True, 0
    while position < len(text) and false_starts < MAX_FALSE_STARTS:
        if not (is_in_step and text[position] == "{"):
            if not (opening := _OPENING.search(text, position)):
                return
            position, is_in_step = opening.start(), text[opening.start() - 1] == "\0"
        try:
            _, end = _DECODER.raw_decode(text, position)
            clean = _cleaned(line[position:end])
        except RecursionError:
            return
        except ValueError:
            position, is_in_step, false_starts = position + 1, False, false_starts + 1
            continue
        following = _skip_gap(text, end)
        # An object inside a cut-off row is followed by more of that row.
        is_in_step = is_in_step or text[following : following + 1] not in (",", "]", "}")
        if is_in_step:
            yield position, end, clean
        position = following


def _cleaned(raw: bytes) -> bytes:
    """Bytes that are not UTF-8, and lone surrogates, become text that the fast decoder and Parquet accept."""
    clean = json.dumps(_DECODER.decode(raw.decode("utf-8", "surrogateescape")), ensure_ascii=False)
    return without_surrogates(clean, backslash=r"\\").encode()


def _cause(raw: bytes, *, is_alone: bool) -> str:
    raw = raw.removeprefix(BOM)
    if b"\0" in raw:
        return "a run of NUL bytes"
    if raw.startswith(b"{"):
        return "a row that is cut off, is not valid JSON, or is nested too deeply"
    if raw.startswith(b"["):
        return AN_ARRAY
    if is_alone and re.match(rb"[^{}]*?[,;\t]", raw[:1000]):
        return "not JSON: it looks like CSV, where JSON Lines belongs"
    return "not a JSON object" if is_alone else "junk beside a whole row"
