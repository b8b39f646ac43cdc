"""Keeps the disk busy with the next files while this one is being read."""

import os
import resource
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

_FILES = 64
# Past this the kernel's own read-ahead has taken over.
_BYTES = 2 << 20


def read_ahead[Item](items: Sequence[Item], path_of: Callable[[Item], str]) -> Iterator[Item]:
    """Yields the items in order. It asks for nothing while their files come from the page cache."""
    blocks_before = _blocks_read()
    for start in range(0, len(items), _FILES):
        if (blocks := _blocks_read()) > blocks_before and hasattr(os, "posix_fadvise"):
            for item in items[start + _FILES : start + 2 * _FILES]:
                _ask_for(path_of(item))
        blocks_before = blocks
        yield from items[start : start + _FILES]


def _blocks_read() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_inblock


def _ask_for(path: str) -> None:
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            os.posix_fadvise(descriptor, 0, _BYTES, os.POSIX_FADV_WILLNEED)
        finally:
            os.close(descriptor)
