"""Tells the operator of changes, once. Addresses are secrets: they are never logged, and stored only as digests."""

import hashlib
import logging
import re
from contextlib import suppress

import msgspec

from ..config.disk import write_atomically
from ..config.errors import UsageError
from ..config.load import secret
from ..config.settings import Settings
from ..config.text import printable
from ..reports.phrases import decision_sentence
from ..reports.shelf import PAGE
from ..transforms.result import Report
from ..transforms.wording import listed, moment

log = logging.getLogger("session_audit")

MAX_WAITING_LINES = 100
_TIMEOUT_SECONDS = 15


class Outbox(msgspec.Struct):
    """What the operator has been told, or will be once a delivery works."""

    findings: dict[str, int] = {}  # id and revision
    decisions: dict[str, str] = {}
    is_failing: bool = False
    waiting: dict[str, list[str]] = {}  # undelivered lines, by address digest


def announce_report(settings: Settings, report: Report) -> None:
    if not settings.alerts.urls:
        return
    outbox = _read(settings)
    lines = ["The audit has recovered, and runs again."] if outbox.is_failing else []
    lines += _decision_lines(outbox, report) + _finding_lines(outbox, report)
    outbox.is_failing = False
    _deliver(settings, outbox, lines)


def announce_failure(settings: Settings, cause: str) -> None:
    if not settings.alerts.urls:
        return
    outbox = _read(settings)
    lines = [] if outbox.is_failing else [f"The audit failed, and its last report is going stale: {cause}"]
    outbox.is_failing = True
    _deliver(settings, outbox, lines)


def ping_heartbeat(settings: Settings) -> None:
    if not settings.alerts.heartbeat_url:
        return
    import httpx

    logging.getLogger("httpx").disabled = True  # it logs each address
    try:
        httpx.get(
            secret(settings.alerts.heartbeat_url), timeout=_TIMEOUT_SECONDS, follow_redirects=True
        ).raise_for_status()
    except UsageError as error:
        log.warning("the heartbeat was not sent: %s", error)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        log.warning("the heartbeat was not sent: %s", type(error).__name__)


def fault_of(url: str) -> str | None:
    """Why this address could never be delivered to."""
    import apprise

    _silence_apprise()
    try:
        return None if apprise.Apprise().add(secret(url)) else "Apprise does not accept it"
    except UsageError as error:
        return str(error)


def _decision_lines(outbox: Outbox, report: Report) -> list[str]:
    lines = []
    for cohort in report.cohorts:
        before = outbox.decisions.get(cohort.name, "inconclusive")
        is_routine = before == "accept" and cohort.failed_checks == ["review"]
        if cohort.decision != before and not is_routine:
            outbox.decisions[cohort.name] = cohort.decision
            lines.append(f"Cohort {cohort.name}: {before} -> {decision_sentence(cohort)}")
    return lines


def _finding_lines(outbox: Outbox, report: Report) -> list[str]:
    alerts = {each.id: each for each in report.findings if (each.state, each.severity) == ("open", "alert")}
    lines = []
    for group in report.finding_groups:
        new = [
            alerts[each] for each in group.ids if each in alerts and outbox.findings.get(each) != alerts[each].revision
        ]
        if new:
            about = ", ".join(filter(None, [group.cause, group.harness]))
            where = listed([",".join(each.labels) or each.path or each.id for each in new], 3)
            lines.append(f"{len(new):,} new {group.kind}{f' ({about})' if about else ''}: {where}. {group.fix}")
    outbox.findings = {each.id: each.revision for each in alerts.values()}
    return lines and [*lines, f"Evidence until {moment(report.until)}."]


def _deliver(settings: Settings, outbox: Outbox, lines: list[str]) -> None:
    """Each address has its own queue, so that one which is down makes no other hear twice."""
    urls = {hashlib.sha256(url.encode()).hexdigest()[:16]: url for url in settings.alerts.urls}
    # A new address may be the correction of a failing one, so it hears what that missed.
    missed = max(outbox.waiting.values(), key=len, default=[])
    outbox.waiting = {key: _bounded(outbox.waiting.get(key, missed) + lines) for key in urls}
    for number, (key, url) in enumerate(urls.items(), 1):
        if not outbox.waiting[key]:
            continue
        fault = fault_of(url)
        if not fault and _send(url, [*outbox.waiting[key], f"Report: {settings.layout.latest / PAGE}"]):
            outbox.waiting[key] = []
        else:
            log.warning("alert address %d: %s. The next run tries again.", number, fault or "delivery failed")
    write_atomically(settings.layout.outbox, msgspec.json.encode(outbox))


def _bounded(lines: list[str]) -> list[str]:
    if len(lines) <= MAX_WAITING_LINES:
        return lines
    return ["Some earlier news was never delivered. The report shows how things stand.", *lines[-MAX_WAITING_LINES:]]


def _send(url: str, lines: list[str]) -> bool:
    import apprise

    # A label or path must not mention a whole chat channel. Apprise escapes text for the services that take HTML.
    body = re.sub(
        r"@(?=everyone|here|channel|all\b)|<(?=[!@#])",
        "\\g<0>\u200b",
        "\n".join(printable(line, keep="") for line in lines),
    )
    notifier = apprise.Apprise(secret(url))
    for service in notifier:
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # the service would refuse a long message for ever
            service.overflow_mode = apprise.OverflowMode.SPLIT
    return bool(notifier.notify(body, "session-audit", apprise.NotifyType.WARNING, apprise.NotifyFormat.TEXT))


def _silence_apprise() -> None:
    for name in ("apprise", "urllib3"):  # both log addresses
        logging.getLogger(name).handlers, logging.getLogger(name).propagate = [logging.NullHandler()], False


def _read(settings: Settings) -> Outbox:
    with suppress(OSError, ValueError):  # with no memory of what was told, all that is open is told again
        return msgspec.json.decode(settings.layout.outbox.read_bytes(), type=Outbox)
    return Outbox()
