"""The reports folder: each report in a folder of its own, and `latest`, a link that swaps atomically."""

import os
import re
import shutil
from datetime import datetime, timedelta
from pathlib import Path
from stat import S_ISDIR

import msgspec

from ..config.disk import is_there, make_private_folder, sync
from ..config.errors import AuditError
from ..config.layout import Layout
from ..config.settings import Settings
from ..transforms.result import Report
from ..transforms.wording import duration, moment

JSON, PAGE = "report.json", "index.html"
CLOCK_SKEW = timedelta(minutes=5)
# Anything else in the folder is the operator's own.
_KEPT_NAME = re.compile(r"[0-9]{6,}-(run|historical|backfill)-[0-9]{8}T[0-9]{6}Z")
_DRAFT = ".draft"


def read_latest(layout: Layout) -> Report | None:
    return read(layout.latest, Report)


def read[Shape](folder: Path, shape: type[Shape]) -> Shape | None:
    path = folder / JSON
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise AuditError(f"{path} cannot be read ({error}). `session-audit run` writes it again.") from None


def kept_folders(layout: Layout) -> list[Path]:
    """Oldest first. They are numbered, not dated, so that a clock that steps back cannot reorder them."""
    names = filter(_KEPT_NAME.fullmatch, os.listdir(layout.reports)) if is_there(layout.reports, S_ISDIR) else ()
    return [layout.reports / name for name in sorted(names, key=lambda name: int(name.partition("-")[0]))]


def staleness(report: Report, settings: Settings, now: datetime) -> str | None:
    """Why the latest report cannot be taken for the present, if it cannot."""
    age, limit = now - report.generated_at, settings.schedule.stale_after_hours
    if age < -CLOCK_SKEW:
        return f"The last successful run is dated {moment(report.generated_at)}, in the future, so its age is unknown."
    if age > timedelta(hours=limit):
        ago = duration(age.total_seconds() / 3600)
        return f"Stale: the last successful run finished {ago} ago (limit: {limit:g} hours). Has the audit stopped?"
    return None


def new_draft(layout: Layout) -> Path:
    discard_draft(layout)
    return make_private_folder(layout.reports / _DRAFT)


def discard_draft(layout: Layout) -> None:
    shutil.rmtree(layout.reports / _DRAFT, ignore_errors=True)


def shelve(layout: Layout, draft: Path, report: Report) -> Path:
    number = max((int(folder.name.partition("-")[0]) for folder in kept_folders(layout)), default=0) + 1
    folder = draft.rename(layout.reports / f"{number:06d}-{report.mode}-{report.generated_at:%Y%m%dT%H%M%SZ}")
    if report.mode == "run":
        link = layout.reports / ".latest"
        link.unlink(missing_ok=True)
        link.symlink_to(folder.name)
        if layout.latest.is_dir() and not layout.latest.is_symlink():  # a copy that followed links made it a folder
            shutil.rmtree(layout.latest)
        link.replace(layout.latest)
    sync(layout.reports)
    return folder


def prune(settings: Settings) -> None:
    folders = kept_folders(settings.layout)
    runs = [folder for folder in folders if "-run-" in folder.name]
    others = [folder for folder in folders if "-run-" not in folder.name]
    for folder in runs[: -settings.reports.keep_runs] + others[: -settings.reports.keep_backfills]:
        shutil.rmtree(folder)
