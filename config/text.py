"""Other people's text, made safe to store and to print."""

import os
import re

CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def as_text(value: object) -> str | None:
    """An id may be written as a number."""
    return value if isinstance(value, str) else str(value) if type(value) is int else None


def storable(path: str) -> str:
    """A file name need not be UTF-8, but text in JSON and Parquet must."""
    return path if path.isascii() else os.fsencode(path).decode("utf-8", "backslashreplace")


def without_surrogates(text: str, backslash: str = "\\") -> str:
    """Spells them out. Python writes a file name's odd byte as one, and that is spelled as `storable` does."""

    def spelled(lone: re.Match[str]) -> str:
        code = ord(lone[0])
        return f"{backslash}x{code & 0xFF:02x}" if 0xDC80 <= code <= 0xDCFF else f"{backslash}u{code:04x}"

    return re.sub("[\ud800-\udfff]", spelled, text)


def on_disk(path: str) -> str:
    """The file that a stored path names."""
    if "\\x" not in path or os.path.lexists(path):
        return path
    return re.sub(r"\\x([89a-f][0-9a-f])", lambda found: chr(0xDC00 + int(found[1], 16)), path)


def printable(text: str, keep: str = "\n") -> str:
    """Spells out the characters that a terminal would obey."""
    if text.isprintable():
        return text
    return CONTROL.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)
