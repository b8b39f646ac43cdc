"""Signatures of files: a file whose signature the store knows needs no reading."""

import os
import time
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from stat import S_ISREG

import msgspec
from xxhash import xxh3_64_intdigest as digest_of

from ...config import VERSION
from ...config.settings import Settings
from ...config.text import storable
from .side_files import FOLDER_LOGS, TRANSCRIPT

# ctime moves even when a rewrite keeps the size and puts the mtime back.
_marks_of = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")

# Names are packed this many at a time, so that finding one does not unpack a whole large folder.
_RUN_OF_NAMES = 256

Odd = dict[str, os.stat_result | OSError]


class Listed(msgspec.Struct, gc=False):
    kind: str
    path: str
    signature: int
    size: int


def reading_of(kind: str, settings: Settings) -> int:
    """A digest of the version and settings that rows depend on. When it changes, the files are read again."""
    zone = settings.timezone or (time.tzname, time.timezone)
    own = settings.sweep_mapping if kind == "sweeps" else None
    if kind == TRANSCRIPT:  # a folder that is moved, with a link left behind, keeps its files' times
        dedicated = (source.path for source in settings.transcript_sources if source.dedicated)
        own = [storable(real) for path in dedicated if (real := os.path.realpath(path)) != path] or None
    return digest_of(msgspec.json.encode([VERSION, zone, own]))


class Files:
    """Files of one kind, packed: of most, only the signature is ever looked at."""

    def __init__(self, kind: str, reading: int) -> None:
        self.kind, self._reading = kind, reading
        self.signatures, self._sizes = array("q"), array("q")
        self._runs: list[tuple[str, str]] = []  # the prefix, and the names with a slash between them
        self._firsts: list[int] = []

    def add(self, prefix: str, names: list[str], descriptor: int) -> Odd:
        """Adds the regular files among these names in an open folder, and returns what the others are."""
        odd: Odd = {}
        for start in range(0, len(names), _RUN_OF_NAMES):
            self._add_run(prefix, names[start : start + _RUN_OF_NAMES], descriptor, odd)
        return odd

    def _add_run(self, prefix: str, names: list[str], descriptor: int, odd: Odd) -> None:
        """This loop is a fifth of an hourly run."""
        signatures, sizes, first, joined = self.signatures, self._sizes, len(self.signatures), "/".join(names)
        salt = self._salt(prefix) ^ _surroundings(prefix, joined)
        for name in os.fsencode(joined).split(b"/"):
            try:
                status = os.stat(name, dir_fd=descriptor)
            except OSError as error:
                odd[os.fsdecode(name)] = error
                continue
            if S_ISREG(status.st_mode):
                signatures.append(_signature(name, salt, status))
                sizes.append(status.st_size)
            else:
                odd[os.fsdecode(name)] = status
        if len(signatures) - first < len(names):
            joined = "/".join(name for name in names if name not in odd)
        if joined:
            self._runs.append((prefix, joined))
            self._firsts.append(first)

    def add_one(self, path: str, status: os.stat_result, source: str = "") -> None:
        """`source` is the file that the path leads to, if that has another name."""
        folder, slash, name = path.rpartition("/")
        self._runs.append((folder + slash, name))
        self._firsts.append(len(self.signatures))
        salt = self._salt(folder + slash) ^ _surroundings(*os.path.split(source or path))
        self.signatures.append(_signature(os.fsencode(name), salt, status))
        self._sizes.append(status.st_size)

    def _salt(self, prefix: str) -> int:
        return digest_of(os.fsencode(self.kind + prefix), self._reading)

    def __iter__(self) -> Iterator[Listed]:
        return self.pick(range(len(self.signatures)))

    def pick(self, positions: Iterable[int]) -> Iterator[Listed]:
        """The positions are in rising order."""
        for number, group in groupby(positions, lambda position: bisect_right(self._firsts, position) - 1):
            (prefix, joined), first = self._runs[number], self._firsts[number]
            names = joined.split("/")
            for at in group:
                yield Listed(self.kind, prefix + names[at - first], self.signatures[at], self._sizes[at])


def _surroundings(folder: str, name: str) -> int:
    """A session's log is read together with the files beside it, so it is read again when one comes or goes."""
    if name in FOLDER_LOGS:
        with suppress(OSError):
            return abs(os.stat(folder).st_mtime_ns)
    return 0


def _signature(name: bytes, salt: int, status: os.stat_result) -> int:
    return hash((digest_of(name, salt), _marks_of(status)))
