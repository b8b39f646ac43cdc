"""Open findings with one cause read as one problem, with its likely fix."""

import json
from collections import defaultdict

from ..result import Finding, FindingGroup

_RELINK = (
    "Find the run's own transcript with `session-audit explain LABEL`, and correct `trajectory_path` in its record."
)
_FIXES = {
    "shared_source": f"Two sessions are being judged on one transcript. {_RELINK}",
    "sentinel_mismatch": _RELINK,
    "no_marker": "Have the launcher put its marker on the prompt's first line, or correct `trajectory_path`.",
    "not_first_marker": f"The recorder matched a transcript that only quotes the marker. {_RELINK}",
    "wrong_stem": f"The file is named for another run. {_RELINK}",
    "label_reused": "Another run with the same label wrote this file. Name such files by UUID; acknowledge the loss.",
    "no_proof": "Record each session's sentinel or its harness's own id, or keep the logs in a `dedicated` folder.",
    "missing_transcript": "Restore the file, `[remap]` it if it moved, or set `retention_days` for its harness.",
    "cleaned_up": "The harness deleted these on schedule. Nothing needs doing.",
    "unreadable": "Point the record at a regular file that the audit can read.",
    "unlinked_session": "Record `trajectory_path`, or add the harness's folder to `sources.transcripts`.",
    "orphan_run": "Run `session-audit recover`, and add the rows that it prints to the records.",
    "journal_collision": "Reserve a journal path for each run, as `launch` does. Look in git for what was lost.",
    "unreadable_lines": "Look at the lines and fix what wrote them. Then acknowledge them.",
    "lost_rows": "A repair could not get these rows back. Acknowledge the loss, or start a new producer version.",
    "source_unavailable": "Mount or restore the source, or correct its path in the config.",
}


def group_findings(findings: list[Finding]) -> list[FindingGroup]:
    groups = defaultdict(list)
    for finding in findings:
        if finding.state == "open":
            groups[finding.kind, finding.cause, finding.harness, finding.severity, finding.dedicated_folder].append(
                finding.id
            )
    grouped = [
        FindingGroup(kind, cause, harness, severity, len(ids), _fix(kind, cause, harness, folder), ids)
        for (kind, cause, harness, severity, folder), ids in groups.items()
    ]
    return sorted(grouped, key=lambda group: (group.severity, -group.total, group.kind, group.ids[0]))


def _fix(kind: str, cause: str | None, harness: str | None, folder: str | None) -> str:
    if folder and harness:
        return (
            "Each file is named for its session. If only the launcher writes there, give the "
            f"`[[sources.transcripts]]` entry with `path = {json.dumps(folder, ensure_ascii=False)}` "
            f"the line `dedicated = {json.dumps(harness, ensure_ascii=False)}`."
        )
    return _FIXES.get(cause or kind, _FIXES[kind])
