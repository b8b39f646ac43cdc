"""`init`, `serve` and `doctor`."""

import os
import sys
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from ...config.disk import locked
from ...config.errors import AuditError, UsageError
from ...config.load import FILE_NAME, NO_FILE, load
from ...config.settings import Settings
from .. import doctor as checks
from .. import pipeline
from ..children import child
from ..prefect_server import SECRET_FILE, cron_fault, home_of, is_serving, prefect_api
from . import say, show
from .auditing import prepare_process


def init(options: Namespace) -> None:
    from ...config.starter import starter_config

    path = Path(options.config or FILE_NAME).absolute()
    text, found = starter_config(path.parent)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}. Name another file with --config.") from None
    sources = [f"  found {each}" for each in found] or ["  found no sources yet"]
    show(
        options,
        {"config": str(path), "found": found},
        lambda: [f"Wrote {path}", *sources, "Next: `session-audit run`."],
    )


def serve(options: Namespace) -> None:
    settings = load(options.config)
    if fault := cron_fault(settings):
        raise UsageError(fault)
    if is_serving(settings):
        raise UsageError(f"`serve` is already running for {settings.data_dir}")
    prepare_process()
    with suppress(KeyboardInterrupt, SystemExit), prefect_api(settings, standing=True) as (wait_until_ready, server):
        wait_until_ready()
        if server:
            secret_file = home_of(settings, standing=True) / SECRET_FILE
            say(
                f"Prefect is at {os.environ['PREFECT_API_URL'].removesuffix('/api')} and its secret is in {secret_file}"
            )
        say(f"Reports appear in {settings.layout.latest}")
        sys.stdout.flush()
        with child("runner_process", settings.config_file or NO_FILE) as runner:
            while runner.poll() is None and (not server or server.poll() is None):
                time.sleep(0.5)
        raise AuditError("Prefect's server or runner stopped by itself. Start `serve` again.")


def doctor(options: Namespace) -> int:
    settings = load(options.config)
    prepare_process()
    diagnoses = (_repair(settings) if options.repair else []) + checks.examine(settings)

    def lines() -> list[str]:
        shown = []
        for each in diagnoses:
            shown.append(f"{each.result.replace('fault', 'FAULT'):<6}{each.check:<13}{each.detail}")
            shown += [f"{'':19}{each.fix}"] if each.fix else []
        return shown

    is_sound = all(each.result != "fault" for each in diagnoses)
    show(options, {"ok": is_sound, "checks": diagnoses}, lines)
    return 0 if is_sound else 1


def _repair(settings: Settings) -> list[checks.Diagnosis]:
    from ...reports import shelf
    from ...transforms.repair import repair_judgements, repair_store

    layout, done = settings.layout, []
    if any(checks.check_judgements(settings)):
        detail = f"set aside {repair_judgements(layout)} reviews or acknowledgements: damaged, or perhaps overturned"
        done.append(checks.Diagnosis("repair", "note", detail, "What they covered is open again."))
    if any(each.result == "fault" for each in checks.check_store(settings)):
        latest = None
        with suppress(AuditError):
            latest = shelf.read_latest(layout)
        with locked(layout.run_lock):
            repair = repair_store(layout, latest and latest.findings, latest.snapshot["generation"] if latest else 0)
        done.append(checks.Diagnosis("repair", "ok", f"rebuilt the store; the old one is in {repair.set_aside}"))
        if repair.loss:
            done.append(
                checks.Diagnosis(
                    "repair", "note", repair.loss, "This raises an alert, and fails `readable` until acknowledged."
                )
            )
    if done:
        pipeline.execute(settings, None, None, start_method="spawn")
    return done
