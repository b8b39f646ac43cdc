"""Lays reviews and acknowledgements over what was measured. Light, so that `gate` and `findings` can redo it."""

from datetime import datetime
from math import inf

from .cohorts.gate import decide
from .identity.groups import group_findings
from .judgements import Judgements
from .result import Acknowledged, Report


def apply_judgements(report: Report, judgements: Judgements, now: datetime) -> Report:
    acks = judgements.acks_in_force(report.until, now)
    for finding in report.findings:
        if finding.state != "resolved":
            ack, seen = acks.get(finding.id, (None, None))
            is_covered = ack and seen and seen.covers(finding, ack.at)
            finding.acknowledgement = Acknowledged(ack.at, ack.note, ack.expires) if ack and is_covered else None
            finding.state = "acknowledged" if is_covered else "open"
    report.finding_groups = group_findings(report.findings)
    if any(group.severity == "alert" for group in report.finding_groups):
        report.status = "alert"
    else:
        report.status = "ok" if report.bindings["bound"] + report.bindings["found"] else "no_data"

    acknowledged = {finding.id for finding in report.findings if finding.acknowledgement}
    # Later damage reopens a file's finding, but the lines that were acknowledged stay so. Where it reopened with no
    # later damage, a line that was still waiting at the time has joined them.
    acknowledged_up_to = {
        each.id: seen_up_to
        for each in report.findings
        if each.id in acks and (seen_up_to := acks[each.id][1].evidence_generation) < each.evidence_generation
    }
    unavailable = [source.path for source in report.unavailable_sources if source.kind == "sweeps"]
    unread_ledgers = {source.path: inf for source in report.unavailable_sources if source.kind == "ledger"}
    for each in report.findings:
        if (each.kind, each.state) == ("unreadable_lines", "open") and each.cause in ("ledger", "unread_ledger"):
            path = each.path or each.id
            unread_ledgers[path] = unread_ledgers.get(path, 0) + (each.count if each.cause == "ledger" else inf)
    for cohort in report.cohorts:
        for path in cohort.refused_paths:
            review = judgements.reviews.get((cohort.name, path.path))
            path.review, path.review_note = (review.verdict, review.note) if review else (None, None)
        damage = [
            each
            for each in cohort.damage
            if each.finding not in acknowledged
            and (each.is_provisional or each.generation > acknowledged_up_to.get(each.finding, -1))
        ]
        decide(cohort, report.until, damage, unavailable, unread_ledgers)
    return report
