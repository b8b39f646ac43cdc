"""What a commit would take from a git checkout, and when each of those paths last changed."""

import os
import subprocess
from contextlib import suppress
from typing import NamedTuple

from ..config.errors import UsageError

_SUBMODULE_MODE = "160000"


class Change(NamedTuple):
    path: str
    is_deleted: bool = False
    is_submodule: bool = False
    # Set where the content is as committed, and only the name or the mode is new. Such a change keeps the old mtime.
    unchanged_from: str | None = None


def git(*words: str) -> str:
    """Leaves the environment alone: under `git commit -a`, GIT_INDEX_FILE names the index being committed."""
    done = subprocess.run(
        ["git", "--literal-pathspecs", *words], capture_output=True, stdin=subprocess.DEVNULL, check=False
    )
    if done.returncode:
        raise UsageError(f"git {words[0]} failed: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout)


class Checkout:
    def __init__(self) -> None:
        self.root = git("rev-parse", "--show-toplevel").removesuffix("\n")

    def staged(self) -> list[Change]:
        options = ("--cached", "--raw", "-z", "--no-abbrev", "--no-relative", "--ignore-submodules=none", "-C100%")
        fields = iter(git("diff", *options).split("\0")[:-1])
        changes = []
        for header in fields:
            _, mode, old_blob, new_blob, status = header.split(" ")
            path = source = next(fields)
            if status.startswith("R"):
                changes.append(Change(source, is_deleted=True))
                path = next(fields)
            elif status.startswith("C"):  # as when a file is renamed, and its old name is used again
                path = source = next(fields)
            changes.append(
                Change(path, status == "D", mode == _SUBMODULE_MODE, source if old_blob == new_blob else None)
            )
        return changes

    def deleted(self) -> list[str]:
        """What the index or HEAD has, and the folders lack. Unlike `git diff`, this takes no lock and runs no hook."""
        here = ("-C", self.root, "-c", "core.fsmonitor=")
        listing = git(*here, "ls-files", "-z", "--deleted")
        with suppress(UsageError):  # there may be no commit yet
            options = ("--name-only", "-z", "--diff-filter=D", "--ignore-submodules=dirty")
            listing += git(*here, "diff-index", *options, "HEAD", "--")
        return sorted(set(listing.split("\0")[:-1]))

    def named(self, names: list[str]) -> list[Change]:
        """A folder stands for what is staged or dirty in it."""
        staged = {change.path: change for change in self.staged()}
        paths = [self.relative(name) for name in names]
        folders = tuple(
            f"{path}/".removeprefix("./") for path in paths if path not in staged and not self._is_file(path)
        )
        inside, deleted = [], set()
        if folders:
            listing = ("-C", self.root, "ls-files", "-z", "--exclude-standard")
            dirty = git(*listing, "--modified", "--others").split("\0")[:-1]
            deleted = set(git(*listing, "--deleted").split("\0"))
            inside = [path for path in (*staged, *dirty) if path.startswith(folders)]
        parents = {folder for path in inside for folder in _folders_of(path)}
        files = [path for path in paths if path in staged or not (path in parents or self._is_folder(path))]
        return [staged.get(path) or Change(path, path in deleted) for path in dict.fromkeys(files + inside)]

    def relative(self, name: str) -> str:
        folder, base = os.path.split(os.path.abspath(name))
        path = os.path.relpath(os.path.join(os.path.realpath(folder), base), self.root)
        if path == ".." or path.startswith("../"):
            raise UsageError(f"{name} is outside the checkout {self.root}")
        return path

    def changed_at(self, change: Change) -> tuple[int | None, str | None]:
        """The time in microseconds, or None where nothing tells; and what told, if not the path's own mtime."""
        path = os.path.join(self.root, change.path)
        with suppress(OSError):
            if change.is_deleted:
                return self._deleted_at(change.path), "folder"
            if change.unchanged_from:
                return max(
                    os.lstat(os.path.join(self.root, each)).st_ctime_ns for each in _moved(change)
                ) // 1000, "ctime"
            if change.is_submodule:
                return _head_moved_at(path), "submodule"
            return _modified_at(path), None
        return None, None

    def _deleted_at(self, path: str) -> int | None:
        if self._is_file(path):  # `git rm --cached` leaves no trace in the folder
            return None
        folders = (os.path.join(self.root, folder) for folder in (*_folders_of(path), ""))
        return _modified_at(next(folder for folder in folders if os.path.isdir(folder)))

    def _is_folder(self, path: str) -> bool:
        full = os.path.join(self.root, path)
        return os.path.isdir(full) and not os.path.islink(full)

    def _is_file(self, path: str) -> bool:
        return os.path.lexists(os.path.join(self.root, path)) and not self._is_folder(path)


def _modified_at(path: str) -> int:
    """Nothing changed after its ctime, whatever future an mtime was set to."""
    status = os.lstat(path)
    return min(status.st_mtime_ns, status.st_ctime_ns) // 1000


def _folders_of(path: str) -> list[str]:
    """Innermost first."""
    parts = path.split("/")
    return ["/".join(parts[:count]) for count in range(len(parts) - 1, 0, -1)]


def _moved(change: Change) -> list[str]:
    """The path, and the folders that may have carried it: moving a folder changes only that folder's ctime."""
    new, old = change.path, change.unchanged_from or change.path
    moved = [new]
    while os.path.basename(new) == os.path.basename(old):
        new, old = os.path.dirname(new), os.path.dirname(old)
        if not new or not old or new == old:
            break
        moved.append(new)
    return moved


def _head_moved_at(submodule: str) -> int:
    git_dir = os.path.join(submodule, ".git")
    if os.path.isfile(git_dir):
        with open(git_dir, "rb") as pointer:
            git_dir = os.path.join(submodule, os.fsdecode(pointer.read().removeprefix(b"gitdir: ").rstrip(b"\r\n")))
    reflog = os.path.join(git_dir, "logs", "HEAD")
    return _modified_at(reflog if os.path.exists(reflog) else os.path.join(git_dir, "HEAD"))
