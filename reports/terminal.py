"""What the commands print for a person."""

from typing import TYPE_CHECKING

from ..transforms.result import SOURCE_KINDS, Cohort, Finding, Report
from ..transforms.wording import counted, moment, percent
from .phrases import answer, decision_sentence, identity_sentence, next_step, rate_sentence

if TYPE_CHECKING:
    from ..transforms.lookup.explain import Explanation

SHOWN_FINDINGS = 5
_MODES = {
    "historical": "Historical run: later evidence exists, so the latest report and the findings were left alone.",
    "backfill": "Backfill: the latest report and the findings were left alone.",
}


def summary(report: Report) -> list[str]:
    lines = [
        f"Evidence from {moment(report.since)} until {moment(report.until)}"
        if report.since
        else f"Evidence until {moment(report.until)}"
    ]
    lines += [_MODES[report.mode]] if report.mode in _MODES else []
    for cohort in report.cohorts:
        lines.append(f"{cohort.name}: {decision_sentence(cohort)}")
    if not report.cohorts:
        lines.append(
            "No sweeps. Install the guard with `session-audit hook install`, or name its log in `sources.sweeps`."
        )
    lines.append(f"Identity: {report.status}. {identity_sentence(report)}")
    unread = [each for each in report.findings if each.state == "open" and each.kind in SOURCE_KINDS]
    lines += [f"  {_place(each.path, each.line)}: {each.detail}" for each in unread[:SHOWN_FINDINGS]]
    lines += [f"  and {len(unread) - SHOWN_FINDINGS:,} more"] if len(unread) > SHOWN_FINDINGS else []
    lines += [
        f"  In transcripts, {counted(count, 'line')}: {cause}" for cause, count in report.transcript_damage.items()
    ]
    return lines + [f"Changed: {change.text}" for change in report.changes or []]


def gate(cohort: Cohort, report: Report) -> list[str]:
    lines = [
        f"{cohort.name}: {cohort.decision} ({answer(cohort).lower()}), on evidence until {moment(report.until)}",
        rate_sentence(cohort),
        f"{counted(cohort.producer_rows, 'producer row')}, {cohort.verdict_rows:,} with a verdict, "
        f"{cohort.missing_verdict_rows:,} missing one; {cohort.carried_over_rows:,} carried over",
        "",
    ]
    for check in cohort.checks:
        lines.append(
            f"{'pass' if check.passed else 'FAIL'}  {check.name:<13} {check.observed} (needs: {check.required})"
        )
        lines += [f"{'':20}{check.remedy}"] if check.remedy else []
    waiting = [path for path in cohort.refused_paths if not path.review]
    if waiting:
        lines += ["", f"{counted(len(waiting), 'path')} to review (sweeps; written by other / self / unknown):"]
        lines += [
            f"  {path.path} ({path.sweeps}; {' / '.join(map(str, path.written_by.values()))})" for path in waiting[:10]
        ]
        lines += [f"  and {len(waiting) - 10:,} more: see the report, or add --json"] if len(waiting) > 10 else []
    return lines + (["", next_step(cohort)] if cohort.decision == "accept" else [])


def findings(report: Report, *, show_all: bool) -> list[str]:
    lines = [f"Identity: {report.status}, on evidence until {moment(report.until)}. {identity_sentence(report)}"]
    by_id = {finding.id: finding for finding in report.findings}
    for group in report.finding_groups:
        about = ", ".join(filter(None, [group.cause, group.harness]))
        lines += [
            "",
            f"{group.severity}: {group.total:,} {group.kind}" + (f" ({about})" if about else ""),
            f"  Fix: {group.fix}",
        ]
        shown = group.ids if show_all else group.ids[:SHOWN_FINDINGS]
        lines += [_finding(by_id[each]) for each in shown]
        lines += [f"  and {group.total - len(shown):,} more: add --all"] if group.total > len(shown) else []
    closed = [sum(finding.state == state for finding in report.findings) for state in ("acknowledged", "resolved")]
    return lines + (["", "{:,} acknowledged, {:,} resolved.".format(*closed)] if any(closed) else [])


def explanation(found: Explanation) -> list[str]:
    count = len(found.candidates)
    verdicts = {
        "ambiguous": f"ambiguous: {count} runs",
        "one": "one run",
        "none": "no run, write or sweep",
        "file": "a file",
    }
    lines = [f"{found.query}: {verdicts[found.verdict]}", found.rule]
    for run in found.candidates:
        lines += ["", f"label {run.label or 'none'}, run {run.run_id or run.sentinel or 'with no id'}"]
        start, end = (moment(at) if at else "an unknown time" for at in (run.started_at, run.ended_at))
        lines.append(f"  from {start} to {end}")
        how = (
            f" by {run.proof}{' (weak)' * (run.proof == 'label')}"
            if run.proof
            else f" ({run.cause})"
            if run.cause
            else ""
        )
        lines.append(f"  {run.state or 'no session record'}{how}")
        lines += [f"  {each.source}: {_place(each.file, each.line)} ({each.says})" for each in run.evidence]
        for attempt in run.tried:
            outcome = "holds" if attempt.held else "fails" if attempt.wanted else "has nothing to test"
            lines.append(
                f"  {attempt.proof} {outcome}: wanted {attempt.wanted or 'nothing'}, found {attempt.found or 'nothing'}"
            )
    if found.ruled_out:
        lines += ["", f"Ruled out by the time: {counted(len(found.ruled_out), 'run')}"]
        lines += [f"  {run.run_id or run.label}, {moment(run.started_at or run.ended_at)}" for run in found.ruled_out]
    for event in found.history:
        what = (
            f"write{' (failed)' * bool(event['has_failed'])}"
            if event["event"] == "write"
            else f"sweep ({event['verdict'] or 'no verdict'})"
        )
        when = f"{event['ts']:%Y-%m-%d %H:%M:%S}" if event["ts"] else "undated"
        lines.append(f"{when}  {what} by {event['run'] or 'an unknown run'}  {_place(event['file'], event['line'])}")
    return lines


def markdown(report: Report) -> str:
    """For Prefect's artifact. A cohort's name goes in with every punctuation mark escaped."""
    rows = [
        f"| {_literal(each.name)} | {each.decision} | {each.producer_rows:,} | {each.verdict_rows:,} "
        f"| {each.missing_verdict_rows:,} | {percent(each.coverage)} | {percent(each.rate)} "
        f"| {', '.join(each.failed_checks)} |"
        for each in report.cohorts
    ]
    header = "| Cohort | Decision | Producer rows | With a verdict | Missing | Coverage | Would refuse | Failing |"
    identity = f"Identity: **{report.status}**. {identity_sentence(report)}"
    return "\n".join([f"Evidence until {moment(report.until)}", "", header, "|---" * 8 + "|", *rows, "", identity])


def _literal(text: str) -> str:
    return "".join(each if each.isalnum() else f"&#{ord(each)};" for each in text)


def _finding(finding: Finding) -> str:
    return "  " + "  ".join(
        filter(None, [finding.id, ",".join(finding.labels), _place(finding.path, finding.line), finding.detail])
    )


def _place(path: str | None, line: int | None) -> str:
    return f"{path}:{line}" if line else path or ""
