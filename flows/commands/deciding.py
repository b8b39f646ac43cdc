"""`gate`, `findings`, `review` and `ack`. They read the latest report, not the store, and so answer at once."""

from argparse import Namespace
from contextlib import suppress
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from ...config import times
from ...config.errors import AuditError, UsageError
from ...config.load import load
from ...config.settings import CohortPolicy, Settings
from ...config.text import storable
from ...config.usual_folders import CLAUDE_RETENTION_DAYS
from ...reports import history, shelf, terminal
from ...transforms import judgements
from ...transforms.changes import Outline
from ...transforms.judgements import Ack, Judgements, Review, Seen
from ...transforms.result import KINDS, Report
from ...transforms.verdicts import apply_judgements
from ...transforms.wording import counted, listed, moment
from ..window import parse_moment
from . import show

UNDECIDED = 3
_EXITS = {"accept": 0, "ok": 0, "reject": 1, "alert": 1}
_NO_RUN = "No run has published a report yet. Run `session-audit run`."


def gate(options: Namespace) -> int:
    settings = load(options.config)
    if not (report := _latest(settings)):
        show(
            options,
            {"name": options.cohort, "decision": "inconclusive", "until": None, "warnings": [_NO_RUN]},
            lambda: [_NO_RUN],
        )
        return UNDECIDED
    cohort = next((each for each in report.cohorts if each.name == options.cohort), None)
    if not cohort:
        known = listed([each.name for each in report.cohorts], 20) or "none"
        raise UsageError(f"the latest report in {settings.data_dir} has no cohort {options.cohort!r}. It has: {known}.")
    doubts = _doubts(report, settings)
    then, now = (
        _basis(report.policy, cohort.policy),
        _basis(msgspec.to_builtins(settings), settings.policy_for(cohort.name)),
    )
    if then != now:
        doubts.append("The cohort's sources or settings have changed since this decision. Run the audit again.")
    freshness = _freshness(report, settings, doubts)
    document = msgspec.structs.asdict(cohort) | freshness
    show(options, document, lambda: [*freshness["warnings"], *terminal.gate(cohort, report)])
    return _exit_code(cohort.decision, doubts)


def findings(options: Namespace) -> int:
    settings = load(options.config)
    if not (report := _latest(settings)):
        show(options, {"status": "no_data", "findings": [], "groups": [], "warnings": [_NO_RUN]}, lambda: [_NO_RUN])
        return UNDECIDED
    doubts = _doubts(report, settings)
    if _identity_basis(msgspec.to_builtins(settings)) != _identity_basis(report.policy):
        doubts.append("The sources or identity settings have changed since this report. Run the audit again.")
    freshness = _freshness(report, settings, doubts)
    document = {
        "status": report.status,
        "share_proven": report.share_proven,
        "groups": report.finding_groups,
        "findings": [finding for finding in report.findings if finding.state == "open"],
    }
    show(
        options,
        document | freshness,
        lambda: [*freshness["warnings"], *terminal.findings(report, show_all=options.all)],
    )
    return _exit_code(report.status, doubts)


def review(options: Namespace) -> None:
    settings, pattern = load(options.config), storable(options.glob)
    seen = _paths_seen(settings, options.cohort)
    if not (paths := _matching(pattern, seen)):
        there = f"It has {listed(sorted(seen))}." if seen else "No report shows any."
        raise UsageError(f"{pattern!r} matches no would-refuse path of cohort {options.cohort!r}. {there}")
    kept = (
        _narrower_false_alarms(settings, options.cohort, pattern, paths, seen) if options.verdict == "correct" else []
    )
    entry = Review(times.now(), options.cohort, pattern, options.verdict, _note(options), sorted(paths - set(kept)))
    judgements.record(settings.layout, entry)
    lines = [f"Reviewed {counted(len(entry.paths), 'path')} as {options.verdict}: {listed(entry.paths) or 'none'}"]
    if kept:
        lines.append(f"Kept {counted(len(kept), 'false alarm')}: {listed(kept)}. To change one, review it by name.")
    show(options, msgspec.to_builtins(entry) | {"kept_false_alarms": kept}, lambda: lines)


def ack(options: Namespace) -> None:
    settings = load(options.config)
    if not (options.ids or options.kind or options.before):
        raise UsageError("say which findings: ID..., --kind K or --before T")
    if options.kind and options.kind not in KINDS:
        raise UsageError(f"--kind {options.kind!r} is none of: {', '.join(KINDS)}")
    before = options.before and parse_moment(settings, "--before", options.before)
    expires = parse_moment(settings, "--expires", options.expires) if options.expires else None
    if not (report := _latest(settings)):
        raise UsageError(_NO_RUN)
    ids = set(options.ids)
    if unknown := ids - {finding.id for finding in report.findings}:
        raise UsageError(
            f"the latest report has no finding {listed(sorted(unknown))}. `session-audit findings` lists them."
        )
    chosen = [
        Seen.of(finding)
        for finding in report.findings
        if (finding.id in ids and finding.state != "resolved" if ids else finding.state == "open")
        and options.kind in (None, finding.kind)
        and (not before or (finding.occurred_at or finding.opened_at) < before)
    ]
    entry = Ack(times.now(), _note(options), expires, chosen)
    if chosen:
        judgements.record(settings.layout, entry)
    show(
        options,
        entry,
        lambda: [
            f"Acknowledged {counted(len(chosen), 'finding')}" + (f" until {moment(expires)}." if expires else ".")
        ],
    )


def _latest(settings: Settings) -> Report | None:
    report = shelf.read_latest(settings.layout)
    return report and apply_judgements(report, Judgements.read(settings.layout), times.now())


def _doubts(report: Report, settings: Settings) -> list[str]:
    """Reasons not to exit 0, whatever the report says."""
    stale = shelf.staleness(report, settings, times.now())
    return [stale] if stale else []


def _basis(config: dict[str, Any], policy: CohortPolicy) -> object:
    """The settings that a decision rests on."""
    sources = [config["sources"][kind] for kind in ("sweeps", "ledger")]
    reading = [config["timezone"], config["sweep_mapping"], config["identity"]["max_session_hours"]]
    return _as_reported([sources, reading, policy])


def _identity_basis(config: dict[str, Any]) -> object:
    """Which source gets Claude Code's retention by default depends on the caller's environment."""
    sources = config["sources"]
    kept = [
        each | {"retention_days": each["retention_days"] or CLAUDE_RETENTION_DAYS} for each in sources["transcripts"]
    ]
    return _as_reported([sources | {"transcripts": kept}, config["timezone"], config["remap"], config["identity"]])


def _as_reported(settings: object) -> object:
    return msgspec.json.decode(msgspec.json.encode(settings))


def _freshness(report: Report, settings: Settings, doubts: list[str]) -> dict[str, Any]:
    runs = [run for run in history.recent(settings.layout) if run.mode == "run"]
    warnings = doubts + [f"The last run failed: {run.error}" for run in runs[-1:] if run.error]
    if report.generated_at - report.until > timedelta(hours=settings.schedule.stale_after_hours):
        warnings.append(f"This answers for {moment(report.until)}. For the present, run the audit with no --until.")
    return {"until": report.until, "generated_at": report.generated_at, "stale": bool(doubts), "warnings": warnings}


def _exit_code(outcome: str, doubts: list[str]) -> int:
    code = _EXITS.get(outcome, UNDECIDED)
    return UNDECIDED if doubts and code == 0 else code


def _note(options: Namespace) -> str:
    if not options.note.strip():
        raise UsageError("--note is empty. Say what you saw.")
    return storable(options.note)


def _matching(pattern: str, paths: set[str]) -> set[str]:
    return {pattern} if pattern in paths else {path for path in paths if fnmatchcase(path, pattern)}


def _narrower_false_alarms(settings: Settings, cohort: str, pattern: str, paths: set[str], seen: set[str]) -> list[str]:
    """Clearing the rest of a queue with a wide pattern must not undo what was found by a closer look."""
    reviews = Judgements.read(settings.layout).reviews
    earlier = {path: reviews.get((cohort, path)) for path in paths}
    globs = {path: each.glob for path, each in earlier.items() if each and each.verdict == "false-alarm"}
    narrower = {glob for glob in set(globs.values()) if not paths <= _matching(glob, seen)}
    is_wild = "*" in pattern.replace("[*]", "") and pattern not in seen
    return sorted(path for path, glob in globs.items() if glob in narrower or (is_wild and glob == path))


def _paths_seen(settings: Settings, name: str) -> set[str]:
    """What the latest report and the kept looks back have shown."""
    layout, paths = settings.layout, set()
    for folder in (layout.latest, *(folder for folder in shelf.kept_folders(layout) if "-run-" not in folder.name)):
        with suppress(AuditError):
            outline = shelf.read(folder, Outline)
            cohorts = [cohort for cohort in outline.cohorts if cohort.name == name] if outline else []
            paths |= {path.path for cohort in cohorts for path in cohort.refused_paths}
    return paths
