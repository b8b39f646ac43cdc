"""The identity stage: from transcripts and records to lanes, bindings, and what is wrong with them."""

import os
from collections import Counter, defaultdict
from math import expm1
from typing import Any

from ...config.settings import Settings
from ..ingest.listing import TRANSCRIPT, dedicated_folders
from ..ingest.patterns import covering_pattern
from ..result import BINDINGS, LANES, PROOFS, HarnessBindings, LabelUse
from ..store.database import Database
from ..store.manifest import Manifest

LABEL_SPACE = 16**4
_NOTHING = "^$"


def bind(database: Database, settings: Settings, manifest: Manifest) -> None:
    """Leaves `transcripts`, `sessions`, `tried`, `bindings` and, if there are writes, `writers`."""
    sources = settings.transcript_sources
    database.define_table(
        "dedicated_folders", {"folder": "TEXT", "harness": "TEXT"}, list(dedicated_folders(settings).items())
    )
    retention = [(_pattern([source.path]), source.retention_days) for source in sources if source.retention_days]
    database.define_table("retention", {"pattern": "TEXT", "days": "DOUBLE"}, list(retention))
    unavailable = [(source.kind, source.path, source.cause) for source in manifest.unavailable]
    database.define_table("unavailable", {"kind": "TEXT", "path": "TEXT", "cause": "TEXT"}, list(unavailable))
    unseen = [source.path for source in manifest.unavailable if source.kind == TRANSCRIPT]
    database.define(
        scratch_pattern=_pattern(settings.identity.scratch),
        unavailable_pattern=_pattern(unseen),
        is_any_source_unavailable=bool(unseen),
    )
    for stage in ("transcripts", "versions"):
        database.run(f"identity/{stage}")
    if database.column("SELECT 1 FROM stored_records WHERE is_ref LIMIT 1"):
        database.run("identity/refs")
    else:
        database.execute(
            "CREATE OR REPLACE TABLE refs AS SELECT *, session AS merged_session FROM stored_records LIMIT 0"
        )
    for stage in ("sessions", "kin", "candidates", "proofs", "bindings"):
        database.run(f"identity/{stage}")
    if manifest.has_rows("writes"):
        database.run("identity/writers")


def summarise(database: Database) -> dict[str, Any]:
    """The report's fields about lanes, bindings and labels."""
    lanes, states = dict.fromkeys(LANES, 0), dict.fromkeys(BINDINGS, 0)
    by_lane = database.rows("identity/lanes")
    for row in by_lane:
        lanes[row["lane"]] += row["transcripts"]
    harnesses: dict[str, HarnessBindings] = defaultdict(lambda: HarnessBindings("", 0, Counter(), Counter(), 0))
    for row in database.rows("identity/harnesses"):
        harness, sessions = harnesses[row["harness"]], row["sessions"]
        harness.sessions += sessions
        harness.writes_unreadable += row["writes_unreadable"]
        harness.states[row["state"]] += sessions
        harness.proofs[row["proof"]] += sessions
        states[row["state"]] += sessions
    for name, harness in harnesses.items():
        harness.harness = name
        harness.proofs = {proof: harness.proofs[proof] for proof in PROOFS}
        harness.states = {state: harness.states[state] for state in BINDINGS}
    total = sum(states.values())
    (labels,) = database.rows("identity/labels")
    return {
        "lanes": lanes,
        "unknown_by_reason": {row["reason"]: row["transcripts"] for row in by_lane if row["lane"] == "unknown"},
        "interactive_quoting_marker": sum(row["quoting"] for row in by_lane if row["lane"] == "interactive"),
        "bindings": states,
        "share_proven": (states["bound"] + states["found"]) / total if total else None,
        "harnesses": list(harnesses.values()),
        "sessions_with_unreadable_writes": sum(harness.writes_unreadable for harness in harnesses.values()),
        "reused_labels": labels["reused"],
        "label_use": _label_use(labels["starts"], labels["labels"], labels["days"]),
    }


def _label_use(starts: int, labels: int, days: int) -> LabelUse:
    """What chance alone would give, if labels are four random hex digits."""
    if not starts:
        return LabelUse()
    per_day, miss = starts / days, 1 - 1 / LABEL_SPACE
    expected = LABEL_SPACE * (1 - miss**starts) - starts * miss ** (starts - 1)
    return LabelUse(starts, labels, per_day, max(expected, 0), -expm1(-per_day * (per_day - 1) / (2 * LABEL_SPACE)))


def _pattern(sources: list[str]) -> str:
    """A record may name a source's files by way of a symlink, or by where it leads."""
    spellings = sorted({*sources, *map(os.path.realpath, sources)})
    return "|".join(covering_pattern(path.rstrip("/")) for path in spellings) or _NOTHING
