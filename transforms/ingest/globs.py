"""Sources that are given as globs."""

import glob
import os
from collections.abc import Callable
from math import inf

from .reach import nearest_above, obstacle
from .side_files import TRANSCRIPT, evidence_in, is_log


def expand(pattern: str) -> list[str]:
    """A path that exists is taken as written, whatever characters it holds."""
    if os.path.lexists(pattern):
        return [pattern]
    fixed = nearest_above(pattern, os.path.isdir)
    return sorted(glob.glob(glob.escape(fixed) + pattern[len(fixed) :], recursive=True))


class Glob:
    def __init__(self, kind: str, pattern: str, root: str) -> None:
        self.kind, self.pattern, self.root = kind, pattern, root
        # Down to its `**` a pattern names the folders to enter. Below that, side folders are left out.
        self._named_depth = pattern.partition("/**")[0].count("/") if "/**" in pattern else inf
        self._folders: dict[str, tuple[set[str], Callable[[str], bool]]] = {}

    def obstacles(self) -> dict[str, str]:
        """The folders that matching passes over in silence, since it cannot enter them, each with the cause."""
        parent, found = self.pattern, {}
        while parent != self.root:
            parent, name = os.path.split(parent)
            access = os.R_OK | os.X_OK if glob.has_magic(name) else os.X_OK
            # Among transcripts only folders are tried: a dangling link is more often to a file that was cleaned up.
            paths = map(os.path.normpath, expand(os.path.join(parent, "") if self.kind == TRANSCRIPT else parent))
            found |= {path: cause for path in paths if (cause := obstacle(path, access))}
        return {path: cause for path, cause in found.items() if os.path.dirname(path) not in found}

    def wants(self, path: str, *, is_folder: bool) -> bool:
        """Whether a match is evidence, as it would be if its folder were the source."""
        folder, name = os.path.split(path)
        if self.kind != TRANSCRIPT:
            asks_for_hidden = os.path.basename(self.pattern).startswith(".")
            return is_folder or is_log(self.kind, name[asks_for_hidden:])
        above = os.path.normpath(path) if is_folder else folder
        while above.count("/") > self._named_depth:
            above, entered = os.path.split(above)
            if not self._evidence_in(above)[1](entered):
                return False
        return is_folder or name in self._evidence_in(folder)[0]

    def _evidence_in(self, folder: str) -> tuple[set[str], Callable[[str], bool]]:
        if folder not in self._folders:
            names, may_enter = evidence_in(self.kind, folder, os.listdir(folder))
            self._folders[folder] = set(names), may_enter
        return self._folders[folder]
