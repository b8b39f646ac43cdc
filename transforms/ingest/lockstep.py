"""Takes each step for several files before the next step.

Reading and searching one file pushes the other steps' code out of the processor's caches.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import batched, zip_longest

# Work that pauses between its steps.
type Steps = Iterator[None]
# Each has its file open and in memory. With many more, their bytes no longer fit a core's own cache.
_ABREAST = 8


def run_abreast(works: Iterable[Steps]) -> None:
    _keep_freed_memory()
    for some in batched(works, _ABREAST, strict=False):
        run_through(zip_longest(*some))


def run_through(steps: Iterable[object]) -> None:
    deque(steps, maxlen=0)


@cache
def _keep_freed_memory() -> None:
    """glibc keeps twice the largest block yet freed (mallopt(3)). With less, each batch faults its pages in anew."""
    bytes(8 << 20)
