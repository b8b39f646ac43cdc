"""Cuts the files to be read into jobs. A cost is the transcript bytes that could be searched in the same time."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate

from .side_files import TRANSCRIPT

# Of each file, of each byte, and of the least that is worth a job of its own.
_TRANSCRIPT_COSTS, _LOG_COSTS = (250_000, 1, 100_000_000), (25_000, 12, 400_000_000)
LARGEST_JOB = 1_500_000_000
# Below this a worker would spend longer loading its libraries than reading.
FAN_OUT_COST = 500_000_000
_SHARES_OF_THE_REST = 6


def shares_of(kind: str, sizes: list[int]) -> Iterator[tuple[slice, int]]:
    """Each job's files and cost. Jobs shrink as the work runs out, so they are few and yet finish together."""
    per_file, per_byte, smallest = _TRANSCRIPT_COSTS if kind == TRANSCRIPT else _LOG_COSTS
    totals, start = [0, *accumulate([per_file + size * per_byte for size in sizes])], 0
    while start < len(sizes):
        wanted = min(max((totals[-1] - totals[start]) // _SHARES_OF_THE_REST, smallest), LARGEST_JOB)
        end = bisect_left(totals, totals[start] + wanted, start + 1, len(sizes))
        yield slice(start, end), totals[end] - totals[start]
        start = end
