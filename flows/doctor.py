"""Checks an installation, and names the fix for each fault. It changes nothing."""

import os
import shutil
from collections.abc import Iterator
from typing import Literal

import msgspec

from ..config import times
from ..config.disk import is_there
from ..config.errors import AuditError, UsageError
from ..config.load import secret
from ..config.settings import Settings
from ..reports import history, shelf
from ..transforms.ingest.listing import list_sources
from ..transforms.ingest.reach import nearest_above
from ..transforms.judgements import Judgements
from ..transforms.store import manifest as manifests
from ..transforms.wording import counted, listed, moment
from . import alerts
from .prefect_server import ADDRESS_FILE, cron_fault, home_of, is_answering, is_serving

# A run writes a report and may rewrite much of the store before it frees the old files.
MIN_FREE_BYTES = 500 << 20
_REPAIR = "Run `session-audit doctor --repair`."


class Diagnosis(msgspec.Struct):
    check: str
    result: Literal["ok", "note", "fault"]
    detail: str
    fix: str | None = None


def examine(settings: Settings) -> list[Diagnosis]:
    diagnoses = []
    for check in (_config, _sources, _permissions, _clock, _disk, check_store, check_judgements, _scheduler):
        try:
            diagnoses += check(settings)
        except (OSError, AuditError, UsageError) as error:
            name = check.__name__.removeprefix("check").strip("_")
            diagnoses.append(Diagnosis(name, "fault", str(error), "Remove that cause, and run `doctor` again."))
    return diagnoses


def _config(settings: Settings) -> Iterator[Diagnosis]:
    yield Diagnosis("config", "ok", settings.config_file or "no file: the defaults apply")
    if fault := cron_fault(settings):
        yield Diagnosis("config", "fault", fault, "Write five fields, such as `0 * * * *`.")
    for number, url in enumerate(settings.alerts.urls, 1):
        if fault := alerts.fault_of(url):
            yield Diagnosis(
                "config", "fault", f"alert address {number}: {fault}", "Correct `alerts.urls`, or set the variable."
            )
    if settings.alerts.heartbeat_url:
        secret(settings.alerts.heartbeat_url)
    if not settings.alerts.urls and not settings.alerts.heartbeat_url:
        yield Diagnosis(
            "config", "note", "nobody is told of a change or a stop", "Set `alerts.urls` or `alerts.heartbeat_url`."
        )


def _sources(settings: Settings) -> Iterator[Diagnosis]:
    listing = list_sources(settings)
    for source in listing.unavailable:
        detail = f"the {source.kind} source {source.path} {source.cause}"
        yield Diagnosis("sources", "fault", detail, "Mount or restore it, or correct the config.")
    for kind, files in listing.files.items():
        paths = [file.path for file in files]
        if closed := [path for path in paths if not os.access(path, os.R_OK)]:
            yield Diagnosis("sources", "fault", f"cannot read {listed(closed, 3)}", "Let the audit's user read them.")
        elif paths:
            yield Diagnosis("sources", "ok", f"{kind}: {counted(len(paths), 'file')}")
        else:
            yield Diagnosis(
                "sources",
                "note",
                f"{kind}: no files",
                "Name them under `[sources]`, or use `launch` and `hook install`.",
            )


def _permissions(settings: Settings) -> Iterator[Diagnosis]:
    layout = settings.layout
    folders = [folder for folder in (layout.store, layout.reports, layout.state, layout.prefect) if is_there(folder)]
    nearest = nearest_above(settings.data_dir, os.path.exists)
    closed = [str(folder) for folder in (nearest, *folders) if not os.access(folder, os.W_OK | os.X_OK)]
    exposed = [
        str(folder) for folder in folders if folder.stat().st_mode & 0o077 and layout.root.stat().st_mode & 0o077
    ]
    if closed:
        yield Diagnosis(
            "permissions",
            "fault",
            f"cannot write to {listed(closed)}",
            "Give it to the audit's user, or move `data_dir`.",
        )
    elif exposed:
        yield Diagnosis(
            "permissions", "fault", f"other users can reach {listed(exposed)}", "Run `chmod 700` on `data_dir`."
        )
    else:
        yield Diagnosis("permissions", "ok", f"{layout.root} is writable, and what it holds is private")


def _clock(settings: Settings) -> Iterator[Diagnosis]:
    now = times.now()
    latest = max((run.finished_at for run in history.recent(settings.layout)[-1:]), default=now)
    if latest > now + shelf.CLOCK_SKEW:
        detail = f"it is {moment(now)}, before the last run at {moment(latest)}"
        yield Diagnosis("clock", "fault", detail, "Set the clock right, turn NTP on, and run the audit again.")
    else:
        yield Diagnosis("clock", "ok", moment(now))


def _disk(settings: Settings) -> Iterator[Diagnosis]:
    layout = settings.layout
    free = shutil.disk_usage(nearest_above(settings.data_dir, os.path.exists)).free
    needed = max(MIN_FREE_BYTES, sum(path.stat().st_size for path in layout.store.glob("*.parquet")))
    if free < needed:
        yield Diagnosis(
            "disk",
            "fault",
            f"{free >> 20:,} MiB free, of {needed >> 20:,} needed",
            "Free some space, or lower `reports.keep_runs`.",
        )
    else:
        yield Diagnosis("disk", "ok", f"{free >> 20:,} MiB free")


def check_store(settings: Settings) -> Iterator[Diagnosis]:
    layout = settings.layout
    if layout.is_store_lost:
        yield Diagnosis("store", "fault", f"{layout.store} is missing", _REPAIR)
        return
    if not is_there(layout.store):
        yield Diagnosis("store", "ok", "none yet")
        return
    with manifests.reading(layout.store):
        try:
            manifest = manifests.read_manifest(layout.store)
        except manifests.StoreDamagedError as error:
            yield Diagnosis("store", "fault", error.fault, _REPAIR)
            return
        faults = [
            f"{part.file} {fault}" for part in manifest.parts if (fault := manifests.fault_of(layout.store, part))
        ]
    if faults:
        yield Diagnosis("store", "fault", listed(faults), _REPAIR)
    else:
        yield Diagnosis(
            "store", "ok", f"format {manifest.format}; all {len(manifest.parts)} files match their checksums"
        )


def check_judgements(settings: Settings) -> Iterator[Diagnosis]:
    try:
        Judgements.read(settings.layout)
    except AuditError:
        yield Diagnosis("store", "fault", f"{settings.layout.judgements} is damaged", _REPAIR)


def _scheduler(settings: Settings) -> Iterator[Diagnosis]:
    start = "Start `session-audit serve`, or call `session-audit run --direct` from cron."
    runs = [run for run in history.recent(settings.layout) if run.mode == "run"]
    report = shelf.read_latest(settings.layout)
    if runs and runs[-1].status == "failed":
        yield Diagnosis(
            "scheduler",
            "fault",
            f"the last run failed: {runs[-1].error}",
            "Remove that cause, and run the audit again.",
        )
    elif not report:
        yield Diagnosis("scheduler", "note", "no run yet", start)
    elif stale := shelf.staleness(report, settings, times.now()):
        yield Diagnosis("scheduler", "fault", stale, start)
    else:
        yield Diagnosis("scheduler", "ok", f"last successful run {moment(report.generated_at)}")
    home = home_of(settings, standing=True)
    if settings.prefect.api_url and not is_answering(secret(settings.prefect.api_url), 10, is_private=False):
        yield Diagnosis(
            "scheduler", "fault", "the Prefect server does not answer", "Start it, or correct `prefect.api_url`."
        )
    elif not settings.prefect.api_url and is_serving(settings):
        origin = (home / ADDRESS_FILE).read_text()
        is_up = is_answering(f"{origin}/api", 10)
        yield Diagnosis(
            "scheduler", "ok" if is_up else "fault", f"`serve` at {origin}", None if is_up else "Restart `serve`."
        )
