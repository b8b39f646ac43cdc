"""Signatures of files: a file whose signature the store knows needs no reading."""

import os
import time
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby
from stat import S_ISREG

import msgspec
from xxhash import xxh3_64_intdigest as digest_of

from ...config import VERSION
from ...config.settings import Settings
from ...config.text import storable
from .side_files import FOLDER_LOGS, TRANSCRIPT

# Names are packed this many at a time, so that finding one does not unpack a whole large folder.
_RUN_OF_NAMES = 256

type Odd = dict[str, os.stat_result | OSError]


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
        self._runs: list[tuple[str, bytes]] = []  # the prefix, and the names with a slash between them
        self._firsts: list[int] = []

    def add(self, prefix: str, names: list[str], descriptor: int, folder: os.stat_result) -> Odd:
        """Adds the regular files among these names in an open folder, and returns what the others are."""
        odd: Odd = {}
        salt = self._salt(prefix, folder if len(names) == 1 and names[0] in FOLDER_LOGS else None)
        for start in range(0, len(names), _RUN_OF_NAMES):
            run = os.fsencode("/".join(names[start : start + _RUN_OF_NAMES])).split(b"/")
            regular, statuses = [], []
            for name in run:  # this loop is a sixth of an hourly run
                try:
                    status = os.stat(name, dir_fd=descriptor)
                except OSError as error:
                    odd[os.fsdecode(name)] = error
                    continue
                if S_ISREG(status.st_mode):
                    regular.append(name)
                    statuses.append(status)
                else:
                    odd[os.fsdecode(name)] = status
            if regular:
                self._add_run(prefix, regular, statuses, salt)
        return odd

    def add_one(self, path: str, status: os.stat_result, source: str = "") -> None:
        """`source` is the file that the path leads to, if that has another name."""
        parent, slash, name = path.rpartition("/")
        beside, log = os.path.split(source or path)
        folder = None
        with suppress(OSError):
            folder = os.stat(beside) if log in FOLDER_LOGS else None
        self._add_run(parent + slash, [os.fsencode(name)], [status], self._salt(parent + slash, folder))

    def _add_run(self, prefix: str, names: list[bytes], statuses: list[os.stat_result], salt: int) -> None:
        self._runs.append((prefix, b"/".join(names)))
        self._firsts.append(len(self.signatures))
        # ctime moves even when a rewrite keeps the size and puts the mtime back.
        self.signatures.fromlist(
            [
                hash((digest_of(name, salt), each.st_size, each.st_mtime_ns, each.st_ctime_ns, each.st_ino))
                for name, each in zip(names, statuses, strict=True)
            ]
        )
        self._sizes.fromlist([each.st_size for each in statuses])

    def _salt(self, prefix: str, session_folder: os.stat_result | None) -> int:
        """A session's log is read together with the files beside it, so it is read again when one comes or goes."""
        changed_at = abs(session_folder.st_mtime_ns) if session_folder else 0
        return digest_of(os.fsencode(self.kind + prefix), self._reading ^ changed_at)

    def __iter__(self) -> Iterator[Listed]:
        return iter(self.pick(range(len(self.signatures))))

    def pick(self, positions: Iterable[int]) -> list[Listed]:
        """The positions are in rising order."""
        picked, signatures, sizes = [], self.signatures, self._sizes
        for following, group in groupby(positions, partial(bisect_right, self._firsts)):
            (prefix, joined), first = self._runs[following - 1], self._firsts[following - 1]
            names = os.fsdecode(joined).split("/")
            picked += [Listed(self.kind, prefix + names[at - first], signatures[at], sizes[at]) for at in group]
        return picked
