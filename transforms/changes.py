"""What differs between two runs' reports."""

from msgspec import Struct

from .result import Change, Cohort, Report
from .wording import counted


class _State(Struct, gc=False):
    id: str
    state: str


class Outline(Struct):
    """The part of a report.json that is worth comparing."""

    status: str
    cohorts: list[Cohort]
    findings: list[_State]


def changes_since(before: Outline, after: Report) -> list[Change]:
    changes = []
    earlier = {cohort.name: cohort for cohort in before.cohorts}
    for cohort in after.cohorts:
        old = earlier.get(cohort.name)
        if not old or old.decision != cohort.decision:
            changes.append(Change("decision", f"{cohort.name}: {old.decision if old else 'new'} → {cohort.decision}"))
        known = {path.path for path in old.refused_paths} if old else set()
        if new := sum(path.path not in known and not path.review for path in cohort.refused_paths):
            changes.append(Change("paths", f"{cohort.name}: {counted(new, 'new path')} to review"))
    if before.status != after.status:
        changes.append(Change("status", f"identity: {before.status} → {after.status}"))
    states = {finding.id: finding.state for finding in before.findings}
    for state, kind in (("open", "opened"), ("resolved", "resolved")):
        if moved := sum(finding.state == state != states.get(finding.id) for finding in after.findings):
            changes.append(Change(kind, f"{counted(moved, 'finding')} {kind}"))
    return changes
