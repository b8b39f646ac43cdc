"""Lists the sources without opening a file. Light to import, so that it can run while the heavy libraries load."""

import errno
import glob
import os
import stat
from contextlib import suppress
from typing import TypeGuard

import msgspec

from ...config.settings import Settings
from ...config.text import storable
from ..result import Unavailable
from .globs import Glob, expand
from .reach import describe, nearest_above
from .side_files import TRANSCRIPT, evidence_in
from .signatures import Files, reading_of

LOG_KINDS = ("sweeps", "ledger", "records")
IRREGULAR = "is not a regular file"


class Listing(msgspec.Struct):
    files: dict[str, Files] = {}
    unavailable: list[Unavailable] = []
    devices: dict[str, int] = {}  # of each source's folder, and each mount below it


def configured_sources(settings: Settings) -> dict[str, list[str]]:
    sources = settings.sources
    logs = {kind: getattr(sources, kind) for kind in LOG_KINDS}
    return logs | {TRANSCRIPT: [source.path for source in sources.transcripts]}


def dedicated_folders(settings: Settings) -> dict[str, str]:
    """Each dedicated folder's real path, and its harness."""
    return {
        storable(os.path.realpath(os.path.dirname(path) if os.path.isfile(path) else path)): source.dedicated
        for source in settings.transcript_sources
        if source.dedicated
        for path in expand(source.path) or [source.path]
    }


def list_sources(settings: Settings, kinds: tuple[str, ...] = (*LOG_KINDS, TRANSCRIPT)) -> Listing:
    listing, layout = Listing(), settings.layout
    own = {"sweeps": layout.sweeps, "ledger": layout.ledger, "records": layout.records, TRANSCRIPT: layout.tee}
    for kind in kinds:
        walker = _Walker(kind, listing, settings)
        for pattern in configured_sources(settings)[kind]:
            walker.add_source(pattern)
        if os.path.lexists(own[kind]):
            walker.add_source(str(own[kind]))
    return listing


class _Walker:
    def __init__(self, kind: str, listing: Listing, settings: Settings) -> None:
        self.kind, self.listing, self.data_dir = kind, listing, settings.data_dir
        self.files = listing.files[kind] = Files(kind, reading_of(kind, settings))
        self.entered: set[tuple[int, int]] = set()

    def add_source(self, pattern: str) -> None:
        matches, root = expand(pattern), nearest_above(pattern, os.path.isdir)
        wild = Glob(self.kind, pattern, root) if glob.has_magic(pattern) and matches != [pattern] else None
        device = os.stat(root).st_dev
        blocked = wild.obstacles() if wild and matches else {}
        for path, cause in blocked.items():
            self._refuse(path, cause)
        if matches:
            self.listing.devices[storable(root)] = device
        else:
            self._refuse(pattern, "matches no file" if wild else "does not exist")
        passed_over = 0
        for path in matches:
            try:
                status = os.stat(path)
                if wild and not wild.wants(path, is_folder=stat.S_ISDIR(status.st_mode)):
                    passed_over += 1
                elif stat.S_ISDIR(status.st_mode):
                    self._add_folder(path, status, device)
                elif stat.S_ISREG(status.st_mode):
                    self._note_device(os.path.dirname(path), status, device)
                    self.files.add_one(path, status)
                else:
                    self._refuse(path, IRREGULAR)
            except OSError as error:
                if wild and error.errno != errno.EACCES:
                    self._note_odd(path, error)
                elif os.path.dirname(path) not in blocked:
                    self._refuse(path, describe(error))
        if matches and passed_over == len(matches):
            self._refuse(pattern, "matches only backups, locks and other side files")

    def _note_device(self, folder: str, status: os.stat_result, above: int) -> None:
        if status.st_dev != above:
            self.listing.devices[storable(folder)] = status.st_dev

    def _add_folder(self, root: str, status: os.stat_result, device: int) -> None:
        waiting = [(root, status, device)]
        while waiting:
            folder, status, device = waiting.pop()
            if (status.st_dev, status.st_ino) in self.entered:
                continue
            self._note_device(folder, status, device)
            try:
                waiting += [(*below, status.st_dev) for below in self._read_folder(folder, status)]
                self.entered.add((status.st_dev, status.st_ino))
            except FileNotFoundError:
                continue
            except OSError as error:
                self._refuse(folder, describe(error))

    def _read_folder(self, folder: str, status: os.stat_result) -> list[tuple[str, os.stat_result]]:
        """Adds its files, and returns the folders to enter."""
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            names = os.listdir(descriptor)
            wanted, may_enter = evidence_in(self.kind, folder, names)
            odd = self.files.add(folder + "/", wanted, descriptor, status)
        finally:
            os.close(descriptor)
        for name, found in odd.items():
            self._note_odd(f"{folder}/{name}", found)
        for name in filter(may_enter, set(names).difference(wanted)) if len(wanted) < len(names) else ():
            with suppress(OSError):
                odd[name] = os.stat(f"{folder}/{name}")
        return [
            (path, found)
            for name, found in sorted(odd.items())
            if _is_folder(found) and may_enter(name) and (path := f"{folder}/{name}") != self.data_dir
        ]

    def _note_odd(self, path: str, found: os.stat_result | OSError) -> None:
        """A file that is simply gone was rotated. A log that is a dangling link may be a lost mount."""
        if isinstance(found, OSError) and not os.path.islink(path):
            if found.errno == errno.EACCES:
                raise found  # the folder cannot be searched, and is named once
            if found.errno != errno.ENOENT:
                self._refuse(path, describe(found))
        elif self.kind != TRANSCRIPT and not _is_folder(found):
            self._refuse(path, describe(found) if isinstance(found, OSError) else IRREGULAR)

    def _refuse(self, path: str, cause: str) -> None:
        self.listing.unavailable.append(Unavailable(self.kind, storable(path), cause))


def _is_folder(found: os.stat_result | OSError) -> TypeGuard[os.stat_result]:
    return not isinstance(found, OSError) and stat.S_ISDIR(found.st_mode)
