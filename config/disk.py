"""Durable, private writes, and locks that die with their process."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def is_there(path: Path, is_kind: Callable[[int], bool] = lambda _mode: True) -> bool:
    """Unlike `Path.exists`, this raises for a path that is out of reach, which must not pass for one that is absent."""
    try:
        return is_kind(path.stat().st_mode)
    except FileNotFoundError, NotADirectoryError:
        return False


def make_private_folder(folder: Path) -> Path:
    """Unlike `mkdir(parents=True)`, this makes the missing parents private too."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def private(path: str | os.PathLike[str], flags: int) -> int:
    """An `opener` that creates files which only the user can read."""
    return os.open(path, flags, 0o600)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, content: bytes, mode: int = 0o600) -> None:
    """The caller holds a lock, so the draft has a fixed name and crashes cannot pile drafts up."""
    draft = path.with_name(f".{path.name}.tmp")
    with open(draft, "wb", opener=private) as file:
        os.fchmod(file.fileno(), mode)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    os.replace(draft, path)
    sync(path.parent)


def append_line(path: Path, line: bytes) -> None:
    """Appends a whole line among concurrent writers, or nothing: a full disk leaves no half row."""
    make_private_folder(path.parent)
    with open(path, "a+b", buffering=0, opener=private) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        size = file.seek(0, os.SEEK_END)
        is_cut_off = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
        rest = b"\n" * is_cut_off + line + b"\n"
        try:
            while rest:
                rest = rest[file.write(rest) :]
        except OSError:
            file.truncate(size)
            raise


@contextmanager
def locked(path: Path, *, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    with try_lock(path) as is_held:
        if is_held:
            yield
            return
    on_wait()
    with open(path, "ab", opener=private) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def try_lock(path: Path) -> Iterator[bool]:
    with open(path, "ab", opener=private) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_held = True
        except BlockingIOError:
            is_held = False
        yield is_held
