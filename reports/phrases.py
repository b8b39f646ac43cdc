"""Sentences and commands that the page and the terminal share."""

import glob
import shlex

from ..config.text import CONTROL
from ..config.times import iso
from ..transforms.result import Cohort, Report
from ..transforms.wording import counted, percent

# The order in which failed checks are worth attending to: waiting is pointless while an earlier one stands.
_URGENCY = ("marker", "false_alarms", "coverage", "readable", "callers", "fresh", "sample", "rate", "review")


def answer(cohort: Cohort) -> str:
    if cohort.decision != "inconclusive":
        return "Yes, enforce" if cohort.decision == "accept" else "No, do not enforce"
    return "Not on this evidence" if cohort.missing_verdict_rows or "marker" in cohort.failed_checks else "Not yet"


def rate_sentence(cohort: Cohort) -> str:
    if cohort.bounds is None:
        return "No sweeps yet."
    if cohort.rate is None:
        return f"None of its {counted(cohort.producer_rows, 'sweep')} has a verdict, so the rate is unknown."
    if not cohort.missing_verdict_rows:
        return f"{percent(cohort.rate)} would be refused, with a verdict on 100% of sweeps."
    low, high = map(percent, cohort.bounds)
    among = f"{percent(cohort.rate)} among the {percent(cohort.coverage)} we could classify"
    return f"Would refuse {among}; between {low} and {high} overall."


def decision_sentence(cohort: Cohort) -> str:
    failing = f" Failing: {', '.join(cohort.failed_checks)}." if cohort.failed_checks else ""
    return f"{cohort.decision}. {rate_sentence(cohort)}{failing}"


def next_step(cohort: Cohort) -> str:
    if cohort.decision == "accept":
        return "Switch the guard on with `session-audit hook install --enforce`."
    remedies = {check.name: check.remedy for check in cohort.checks if check.remedy}
    order = ("false_alarms", "rate") if cohort.decision == "reject" else _URGENCY
    return next(remedies[name] for name in order if name in remedies)


def identity_sentence(report: Report) -> str:
    total, proven = sum(report.bindings.values()), report.bindings["bound"] + report.bindings["found"]
    alerts = [group.total for group in report.finding_groups if group.severity == "alert"]
    share = "No session records."
    if total:
        deleted = report.cleaned_up_sessions
        rest = f"; the harness deleted the transcripts of {deleted:,} on schedule" if deleted else ""
        share = f"{percent(report.share_proven)} of sessions proven ({proven:,} of {total:,}{rest})."
    return f"{counted(sum(alerts), 'open alert')} from {counted(len(alerts), 'cause')}. {share}" if alerts else share


def command(config: str | None, name: str, arguments: list[str], options: str) -> str:
    """Quoted for any POSIX shell. Arguments that look like options go last, after `--`."""
    words, ending = shlex.join(arguments), f" --config {shlex.quote(config)}" if config else ""
    if any(argument.startswith("-") for argument in arguments):
        return f"session-audit {name} {options}{ending} -- {words}"
    return " ".join(filter(None, ["session-audit", name, words, options])) + ending


def cohort_query(cohort: Cohort, report: Report) -> str:
    name = cohort.name.replace("'", "''")
    since = f" AND ts >= '{iso(report.since)}'" if report.since else ""
    return f"FROM sweeps WHERE cohort = '{name}'{since} AND ts < '{iso(report.until)}'"


def exact_glob(path: str) -> str:
    """`review` takes a path as written, which is the easier to read."""
    return escaped_glob(path) if CONTROL.search(path) else path


def escaped_glob(path: str) -> str:
    """Control characters do not survive a clipboard, so `?` stands for them."""
    return CONTROL.sub("?", glob.escape(path))
