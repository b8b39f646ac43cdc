"""Signatures of files: a file whose signature the store knows needs no reading."""

import os
import time
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import groupby, repeat
from operator import attrgetter, itemgetter

import msgspec
from xxhash import xxh3_64_intdigest as digest_of

from ...config.settings import Settings

# ctime moves even when a rewrite keeps the size and puts the mtime back.
marks_of = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")
Marks = tuple[int, int, int, int]


class Listed(msgspec.Struct, gc=False):
    kind: str
    path: str
    signature: int
    size: int


def reading_of(kind: str, settings: Settings) -> int:
    """A digest of the settings that rows depend on. When it changes, the files are read again."""
    zone = settings.timezone or (time.tzname, time.timezone)
    return digest_of(msgspec.json.encode([zone, settings.sweep_mapping if kind == "sweeps" else None]))


class Files:
    """Files of one kind, packed: of most, only the signature is ever looked at."""

    def __init__(self, kind: str, reading: int) -> None:
        self.kind, self._reading = kind, reading
        self.signatures, self._sizes = array("q"), array("q")
        self._folders: list[tuple[str, str]] = []  # the prefix, and the names with a slash between them
        self._firsts: list[int] = []

    def add(self, prefix: str, files: dict[str, Marks]) -> None:
        if files:
            joined, marks = "/".join(files), files.values()
            self._folders.append((prefix, joined))
            self._firsts.append(len(self.signatures))
            salt = digest_of(os.fsencode(self.kind + prefix), self._reading)
            salted_names = map(digest_of, os.fsencode(joined).split(b"/"), repeat(salt))
            self.signatures.extend(map(hash, zip(salted_names, marks, strict=True)))
            self._sizes.extend(map(itemgetter(0), marks))

    def add_one(self, path: str, status: os.stat_result) -> None:
        folder, slash, name = path.rpartition("/")
        self.add(folder + slash, {name: marks_of(status)})

    def __iter__(self) -> Iterator[Listed]:
        return self.pick(range(len(self.signatures)))

    def pick(self, positions: Iterable[int]) -> Iterator[Listed]:
        """The positions are in rising order."""
        for number, group in groupby(positions, lambda position: bisect_right(self._firsts, position) - 1):
            (prefix, joined), first = self._folders[number], self._firsts[number]
            names = joined.split("/")
            for at in group:
                yield Listed(self.kind, prefix + names[at - first], self.signatures[at], self._sizes[at])
