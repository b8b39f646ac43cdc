"""Whole-process time and memory."""

import os
import shutil
import statistics
import subprocess
import time
from contextlib import suppress

import psutil
from support import COMMAND, DAY, T0, iso

UNTIL = ["--until", iso(T0 + DAY)]


def command(site, *words):
    return [*COMMAND, *words, "--config", str(site.config)]


def audit(site):
    return command(site, "run", "--direct", *UNTIL)


def seconds(words, repeats=1, before=lambda: None, **options):
    """The median. `before` prepares each repeat, outside the clock."""
    taken = []
    for _ in range(repeats):
        before()
        began = time.perf_counter()
        done = subprocess.run(words, stdout=subprocess.DEVNULL, stdin=subprocess.DEVNULL, **options)
        taken.append(time.perf_counter() - began)
        assert done.returncode in (0, 1, 3), words
    return statistics.median(taken)


def peak_mib(words):
    """The largest sum of proportional set sizes over all processes. Sampling is slow, so this run is not timed."""
    process, peak = psutil.Popen(words, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_full_info().pss for each in (process, *process.children(recursive=True))))
        time.sleep(0.02)
    assert process.returncode == 0, words
    return peak >> 20


def start_over(site, *, is_cached=True):
    """Removes the store, and puts every source file into the page cache or takes it out."""
    shutil.rmtree(site.data, ignore_errors=True)
    os.sync()
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(site.root) for name in names]
    # A machine that reclaims idle pages may take several passes to keep them all.
    for _ in range(8 if is_cached else 1):
        from_disk = psutil.Process().io_counters().read_bytes
        for path in paths:
            with open(path, "rb", buffering=0) as file:
                while is_cached and file.read(1 << 16):
                    pass
                if not is_cached:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        if psutil.Process().io_counters().read_bytes - from_disk < 50 << 20:
            return
