"""The moment that a run begins, on a clock that file times agree with."""

import os
import time
from pathlib import Path

# The coarsest file systems count in steps of two seconds.
_LONGEST_TICK_SECONDS = 2.1


def take_start(probe: Path) -> int:
    """Files written before this call are not later than the start, and files written after it are.

    File times lag the clock by up to a tick, so this touches `probe` until they have caught up.
    """
    start = time.time_ns() // 1000
    deadline = time.monotonic() + _LONGEST_TICK_SECONDS
    while time.monotonic() < deadline:
        os.utime(probe)
        if probe.stat().st_mtime_ns // 1000 > start:
            break
        time.sleep(0.0005)
    return start
