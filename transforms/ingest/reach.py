"""Tells a source that is out of reach from one whose files were deleted."""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress


def describe(error: OSError) -> str:
    return "is a symlink loop" if error.errno == errno.ELOOP else f"cannot be read: {error.strerror}"


def obstacle(path: str, access: int = os.X_OK) -> str | None:
    """Why nothing below this path can be reached, though it is not simply gone."""
    try:
        is_folder = stat.S_ISDIR(os.stat(path).st_mode)
    except FileNotFoundError, NotADirectoryError:
        return "is a link to nothing: a lost mount?" if os.path.islink(path) else None
    except OSError as error:
        return describe(error)
    is_closed = is_folder and not os.access(path, access)
    return f"cannot be read: {os.strerror(errno.EACCES)}" if is_closed else None


def why_unreachable(folder: str, devices: dict[str, int]) -> tuple[str, str] | None:
    """For a folder whose files have vanished: the path at fault, and the cause. `devices` are from earlier runs."""
    nearest = nearest_above(folder, os.path.lexists)
    if cause := obstacle(nearest):
        return nearest, cause
    # A mount that is lost leaves an empty folder of another file system, at or above the folder that was noted.
    noted = nearest_above(folder, devices.__contains__)
    with suppress(OSError):
        if len(nearest) <= len(noted) and os.stat(nearest).st_dev != devices[noted] and not os.listdir(nearest):
            return nearest, "is empty and on another file system: a lost mount?"
    return None


def nearest_above(path: str, fits: Callable[[str], bool]) -> str:
    """The path itself, or else the first folder above it that fits. Empty if none does."""
    while not fits(path):
        if path == (path := os.path.dirname(path)):
            return ""
    return path
