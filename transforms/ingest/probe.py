"""What a record's path leads to: a file to read, a problem, or nothing. No pipe or device is opened."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterator

from ...config.text import on_disk
from .listing import IRREGULAR
from .reach import describe
from .side_files import FOLDER_LOGS, PACKINGS

type Found = tuple[str, os.stat_result] | str

# With this many paths to look for in one folder, listing it is quicker than asking for each.
_MANY = 200


def probe(path: str) -> Found | None:
    for candidate in (path + packing for packing in ("", *PACKINGS)):
        try:
            status = os.stat(candidate)
        except FileNotFoundError, NotADirectoryError, ValueError:
            continue
        except OSError as error:
            return describe(error)
        if stat.S_ISREG(status.st_mode):
            return candidate, status
        if not stat.S_ISDIR(status.st_mode):
            return IRREGULAR
        logs = (os.path.join(candidate, name) for name in FOLDER_LOGS)
        return next((probe(log) for log in logs if os.path.isfile(log)), "is a folder with no transcript in it")
    return None


def probe_all(paths: list[str]) -> Iterator[tuple[str, Found]]:
    """Leaves out the paths that lead to nothing, as most do where a harness deletes its old transcripts."""
    wanted = defaultdict(list)
    for path in paths:
        folder, _, name = path.rpartition("/")
        wanted[folder].append(name)
    for folder, names in wanted.items():
        if len(names) >= _MANY and (there := _unpacked_names(on_disk(folder))) is not None:
            names = [name for name in names if not name.isascii() or "\\" in name or _plain(name) in there]
        for path in (f"{folder}/{name}" for name in names):
            if found := probe(on_disk(path)):
                yield path, found


def _unpacked_names(folder: str) -> set[str] | None:
    try:
        return set(map(_plain, os.listdir(folder or "/")))
    except FileNotFoundError:
        return set()
    except OSError, ValueError:
        return None


def _plain(name: str) -> str:
    """Some file systems ignore case."""
    return name.lower().removesuffix(".zst").removesuffix(".gz")
