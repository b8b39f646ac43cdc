"""The report's fields about lanes, bindings and labels."""

from collections import Counter, defaultdict
from math import expm1
from typing import Any

from ..result import BINDINGS, LANES, PROOFS, HarnessBindings, LabelUse
from ..store.database import Database, Row

LABEL_SPACE = 16**4


def summarise_outcomes(database: Database) -> dict[str, Any]:
    rows = database.query("SELECT * EXCLUDE (key), count(*) AS total FROM all_outcomes GROUP BY ALL ORDER BY ALL")
    by_harness = defaultdict(list)
    for row in rows:
        if row["state"]:
            by_harness[row["harness"]].append(row)
    harnesses = [
        HarnessBindings(
            name,
            sessions=sum(row["total"] for row in own),
            proofs=_totals(own, "proof", PROOFS),
            states=_totals(own, "state", BINDINGS),
            writes_unreadable=sum(row["total"] for row in own if row["are_writes_unreadable"]),
        )
        for name, own in by_harness.items()
    ]
    states, reasons = _totals(rows, "state", BINDINGS), Counter()
    for row in rows:
        if row["lane"] == "unknown":
            reasons[row["reason"]] += row["total"]
    total = sum(states.values())
    return {
        "lanes": _totals(rows, "lane", LANES),
        "unknown_by_reason": dict(reasons.most_common()),
        "interactive_quoting_marker": _totals([row for row in rows if row["has_token"]], "lane", LANES)["interactive"],
        "bindings": states,
        "share_proven": (states["bound"] + states["found"]) / total if total else None,
        "harnesses": harnesses,
        "sessions_with_unreadable_writes": sum(harness.writes_unreadable for harness in harnesses),
    }


def summarise_labels(database: Database) -> dict[str, Any]:
    (labels,) = database.rows("identity/labels")
    use = _label_use(labels["starts"], labels["labels"], labels["days"])
    return {"reused_labels": labels["reused"], "label_use": use}


def _totals(rows: list[Row], column: str, values: tuple[str, ...]) -> dict[str, int]:
    return {value: sum(row["total"] for row in rows if row[column] == value) for value in values}


def _label_use(starts: int, labels: int, days: int) -> LabelUse:
    """What chance alone would give, if labels are four random hex digits."""
    if not starts:
        return LabelUse()
    per_day, miss = starts / days, 1 - 1 / LABEL_SPACE
    expected = LABEL_SPACE * (1 - miss**starts) - starts * miss ** (starts - 1)
    return LabelUse(starts, labels, per_day, max(expected, 0), -expm1(-per_day * (per_day - 1) / (2 * LABEL_SPACE)))
