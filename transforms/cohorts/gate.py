"""The nine checks, what would clear each, and the decision."""

import shlex
from datetime import datetime
from math import ceil

from ...config.settings import CohortPolicy
from ..result import UNMARKED, Check, Cohort, Damage
from ..wording import counted, duration, listed, moment, percent, percent_beside
from .interval import size_needed

# With fewer runs than this, a backend that never called the guard may just have had nothing to commit.
MIN_CALLER_RUNS = 10

CAUSES = {
    "no_start": "the guard found no session start, or wrote it in an unreadable form such as 03/04/2026",
    "owner_mismatch": "the start belonged to another session",
    "implausible_start": "the start lay in the future, or too long ago, as when a label is reused",
    "guessed_start": "the start came from neither the launcher nor the hook",
    "no_verdict": "the guard wrote no verdict, or an unknown word",
    "contradicted": "the verdict disagrees with the row's own paths",
}
_NEW_VERSION = "start a new producer version"


def decide(
    cohort: Cohort, until: datetime, damage: list[Damage], unavailable: list[str], ledgers: dict[str, float]
) -> None:
    """`damage` is what nobody has acknowledged, `unavailable` are sweeps sources, and `ledgers` have lines unread."""
    false_alarms = {path.path for path in cohort.refused_paths if path.review == "false-alarm"}
    cohort.false_alarm_rows = sum(each.sweeps for each in cohort.refusals if false_alarms.issuperset(each.paths))
    cohort.checks = [
        _marker(cohort),
        _coverage(cohort),
        _readable(damage, unavailable),
        _sample(cohort),
        _fresh(cohort, until),
        _callers(cohort, ledgers),
        _rate(cohort),
        _review(cohort),
        _false_alarms(cohort),
    ]
    failed = cohort.failed_checks = [check.name for check in cohort.checks if not check.passed]
    if not failed:
        cohort.decision = "accept"
    elif "marker" not in failed and "sample" not in failed and (_is_too_high(cohort) or "false_alarms" in failed):
        cohort.decision = "reject"
    else:
        cohort.decision = "inconclusive"


def _check(name: str, passed: bool, observed: str, required: str, remedy: str) -> Check:
    return Check(name, passed, observed, required, None if passed else remedy)


def _is_too_high(cohort: Cohort) -> bool:
    return cohort.interval is not None and cohort.interval[0] > cohort.policy.max_refuse_rate


def _marker(cohort: Cohort) -> Check:
    is_marked = cohort.name != UNMARKED
    remedy = "These rows name no producer version and can never be accepted. Start runs with `session-audit launch`."
    return _check("marker", is_marked, "marked" if is_marked else "no producer", "a producer version", remedy)


def _coverage(cohort: Cohort) -> Check:
    total, missing = cohort.producer_rows, cohort.missing_verdict_rows
    causes = "; ".join(f"{count:,} {reason} ({CAUSES[reason]})" for reason, count in cohort.missing_by_reason.items())
    if cohort.unknown_verdicts:
        causes += f"; unknown words: {listed(list(cohort.unknown_verdicts))}"
    remedy = f"A missing verdict cannot be waived: fix its cause and {_NEW_VERSION}. Missing: {causes}."
    return _check(
        "coverage",
        total > 0 and missing == 0,
        f"{percent(cohort.coverage)}: {cohort.verdict_rows:,} of {counted(total, 'row')}" if total else "no sweeps",
        "a verdict on every row",
        remedy if total else "No sweep carries this version yet. Install the guard with `session-audit hook install`.",
    )


def _readable(damage: list[Damage], unavailable: list[str]) -> Check:
    observed, remedies = [], []
    if unavailable:
        observed.append(f"{counted(len(unavailable), 'source')} unavailable")
        remedies.append(f"Restore {listed(unavailable)}, or correct `sources.sweeps`.")
    if damage:
        observed.append(counted(sum(each.lines for each in damage), "unreadable line"))
        places = listed([f"{each.path}:{each.line}" for each in damage], 3)
        findings = " ".join(dict.fromkeys(each.finding for each in damage))
        remedies.append(f"Look at {places}, then run `session-audit ack {findings} --note TEXT`.")
    required = "every source, and no unacknowledged damage"
    return _check("readable", not observed, ", ".join(observed) or "nothing unread", required, " ".join(remedies))


def _sample(cohort: Cohort) -> Check:
    policy, total = cohort.policy, cohort.producer_rows
    days = sum(day.producer_rows > 0 for day in cohort.days)
    rows_short, days_short = policy.min_sweeps - total, policy.min_days - days
    short = [counted(rows_short, "more sweep")] * (rows_short > 0)
    short += [f"sweeps on {counted(days_short, 'more day')}"] * (days_short > 0)
    return _check(
        "sample",
        not short,
        f"{counted(total, 'sweep')} on {counted(days, 'day')}",
        f"{counted(policy.min_sweeps, 'sweep')} on {counted(policy.min_days, 'day')}",
        f"Keep the guard in shadow mode for {', and '.join(short)}.",
    )


def _fresh(cohort: Cohort, until: datetime) -> Check:
    last, limit = cohort.last_sweep, cohort.policy.max_silence_hours
    hours = (until - last).total_seconds() / 3600 if last else None
    return _check(
        "fresh",
        hours is not None and hours <= limit,
        "no sweeps" if hours is None else f"last sweep {duration(hours)} before the window's end",
        f"within {limit:g} hours",
        f"One new sweep clears this. Check that the guard still runs (last sweep: {moment(last)}).",
    )


def _callers(cohort: Cohort, unread_ledgers: dict[str, float]) -> Check:
    policy = cohort.policy
    required = f"{percent(policy.min_caller_share)} of each backend's runs call the guard"
    exempt = {backend.strip().lower() for backend in policy.non_committing}
    committing = [each for each in cohort.callers if each.backend not in exempt]
    # Each unread line may be the start of a silent run, of a backend that we know or of one that we do not.
    unread = sum(unread_ledgers.values())
    counts = [(0, 0), *((each.runs, each.runs_with_sweep) for each in committing)]
    if any(_is_silent(runs + unread, calls, policy) and not _is_silent(runs, calls, policy) for runs, calls in counts):
        remedy = f"The runs in {listed(list(unread_ledgers), 3)} cannot be counted. `session-audit findings` says why."
        return _check("callers", False, "the ledger cannot be read", required, remedy)
    tested = [each for each in committing if each.runs >= MIN_CALLER_RUNS]
    silent = [each for each in tested if _is_silent(each.runs, each.runs_with_sweep, policy)]
    shares = [f"{each.backend} {each.runs_with_sweep:,} of {each.runs:,}" for each in silent or tested]
    needed = {
        each.backend: ceil(round(policy.min_caller_share * each.runs, 6)) - each.runs_with_sweep for each in silent
    }
    short = [f"{backend} ({counted(runs, 'run')} short)" for backend, runs in needed.items()]
    return _check(
        "callers",
        not silent,
        listed(shares) or f"no backend to test (it takes {MIN_CALLER_RUNS} ledger starts)",
        required,
        f"Make {listed(short)} call the guard. List a backend that never commits in `gate.non_committing`.",
    )


def _is_silent(runs: float, calls: int, policy: CohortPolicy) -> bool:
    return runs >= MIN_CALLER_RUNS and calls / runs < policy.min_caller_share


def _rate(cohort: Cohort) -> Check:
    policy, limit = cohort.policy, cohort.policy.max_refuse_rate
    required = f"upper limit at most {percent(limit)} at {100 * policy.confidence:g}% confidence"
    if cohort.interval is None or cohort.bounds is None:
        return _check("rate", False, "no sweeps", required, _more_sessions(0, cohort))
    low, high = cohort.interval
    observed = f"{percent_beside(low, limit)} to {percent_beside(high, limit)}, at {percent(cohort.coverage)} coverage"
    if high <= limit:
        remedy = ""
    elif _is_too_high(cohort) and cohort.producer_rows >= policy.min_sweeps:
        remedy = f"Too many commits would be refused. Fix the cause, and {_NEW_VERSION}."
    elif cohort.bounds[0] >= limit:
        remedy = "The rate so far is over the limit, on too few sessions to settle it. See what is being refused."
    elif cohort.bounds[1] >= limit:
        remedy = (
            f"The missing verdicts alone allow a rate of {percent(cohort.bounds[1])}. Fix them, and {_NEW_VERSION}."
        )
    else:
        remedy = _more_sessions(cohort.bounds[1], cohort)
    return _check("rate", high <= limit, observed, required, remedy)


def _more_sessions(share: float, cohort: Cohort) -> str:
    size = size_needed(share, cohort.policy.max_refuse_rate, cohort.policy.confidence)
    if size is None:
        return "The rate is too near the limit for any number of sessions to settle it."
    if not cohort.sessions:
        return f"It takes at least {counted(ceil(size), 'session')} with no refusal."
    more = ceil((size / cohort.effective_size - 1) * cohort.sessions)
    return f"Wait for about {counted(max(more, 1), 'more session')} at this rate."


def _review(cohort: Cohort) -> Check:
    total = len(cohort.refused_paths)
    waiting = sum(path.review is None for path in cohort.refused_paths)
    command = f"session-audit review {shlex.quote(cohort.name)} GLOB --as correct|false-alarm --note TEXT"
    return _check(
        "review",
        waiting == 0,
        f"{total - waiting:,} of {counted(total, 'path')} reviewed",
        "every would-refuse path",
        f"Inspect {counted(waiting, 'path')}, and record each with `{command}`.",
    )


def _false_alarms(cohort: Cohort) -> Check:
    limit = cohort.policy.max_false_alarm_rate
    share = cohort.false_alarm_rows / cohort.producer_rows if cohort.producer_rows else 0
    return _check(
        "false_alarms",
        share <= limit,
        f"{percent_beside(share, limit)}: {counted(cohort.false_alarm_rows, 'sweep')}",
        f"at most {percent(limit)} of rows",
        f"The guard would block sessions' own work. Fix how it dates those paths, and {_NEW_VERSION}.",
    )
