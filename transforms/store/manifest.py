"""The manifest: swapping it is the store's only commit point."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import msgspec
import xxhash

from ...config.disk import write_atomically
from ...config.errors import AuditError
from ..result import Unavailable

FORMAT = 2
NAME = "manifest.json"
TWIN = "manifest.twin.json"


class StoreDamagedError(AuditError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.fault = f"{path} {cause}"

    def __str__(self) -> str:
        return f"the store is damaged: {self.fault}. Run `session-audit doctor --repair`."


class Part(msgspec.Struct, frozen=True):
    file: str
    rows: int
    digest: str


class Cache(msgspec.Struct, frozen=True):
    """What the cache tables were worked out from. Each text is a digest, and any change in it discards them."""

    program: str = ""
    generation: int = 0
    sweeps: int = 0
    sweep_rules: str = ""
    identity_rules: str = ""
    until: datetime | None = None


class Manifest(msgspec.Struct):
    format: int = FORMAT
    generation: int = 0
    tables: dict[str, list[Part]] = {}
    unavailable: list[Unavailable] = []
    devices: dict[str, int] = {}  # each source's file system, to tell a lost mount from an emptied folder
    superseded: list[tuple[int, int]] = []  # rows of `files` that no longer count, as file id and generation
    cache: Cache = Cache()
    retired: dict[str, int] = {}  # files that left the tables, and the generation in which they did

    def rows_in(self, table: str) -> int:
        return sum(part.rows for part in self.tables.get(table, ()))

    @property
    def parts(self) -> list[Part]:
        return [part for parts in self.tables.values() for part in parts]


class _Version(msgspec.Struct):
    format: int


def read_manifest(root: Path, name: str = NAME) -> Manifest:
    path = root / name
    try:
        content = path.read_bytes()
        if (found := msgspec.json.decode(content, type=_Version).format) > FORMAT:
            raise AuditError(
                f"{root} has format {found}, from a newer version; this one reads up to {FORMAT}. "
                "Upgrade session-audit. The store was left as it is."
            )
        return msgspec.json.decode(content, type=Manifest)
    except FileNotFoundError:
        raise StoreDamagedError(path, "is missing") from None
    except ValueError:
        raise StoreDamagedError(path, "cannot be read") from None


def write_manifest(root: Path, manifest: Manifest) -> None:
    content = msgspec.json.encode(manifest)
    write_atomically(root / NAME, content)
    write_atomically(root / TWIN, content)


def digest_of_values(*values: object) -> str:
    return xxhash.xxh3_64_hexdigest(msgspec.json.encode(values))


def digest_of(path: Path) -> str:
    digest = xxhash.xxh3_64()
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 18):
            digest.update(block)
    return digest.hexdigest()


def fault_of(root: Path, part: Part) -> str | None:
    try:
        return None if digest_of(root / part.file) == part.digest else "does not match its checksum"
    except FileNotFoundError:
        return "is missing"


def verify(root: Path, manifest: Manifest) -> None:
    for part in manifest.parts:
        if fault := fault_of(root, part):
            raise StoreDamagedError(root / part.file, fault)


@contextmanager
def reading(root: Path, mode: int = fcntl.LOCK_SH) -> Iterator[None]:
    """Readers share this lock; files are deleted only by someone who holds it alone."""
    descriptor = os.open(root, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)
