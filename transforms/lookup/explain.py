"""Every run that a label, a UUID or a path could mean. It never picks among them."""

import os
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from ...config.settings import Settings
from ...config.text import storable
from ..store.database import Database, Row
from ..wording import moment

# A ledger start and a record with no id in common are one run if they agree this closely.
_SAME_START = timedelta(minutes=15)


class Attempt(Struct):
    proof: str
    held: bool
    wanted: str | None
    found: str | None


class Evidence(Struct):
    source: Literal["record", "ledger", "transcript", "sweeps"]
    file: str | None
    line: int | None
    says: str


class Candidate(Struct):
    label: str | None
    run_id: str | None
    sentinel: str | None
    started_at: datetime | None
    ended_at: datetime | None
    state: str | None = None
    proof: str | None = None
    cause: str | None = None
    tried: list[Attempt] = []
    evidence: list[Evidence] = []


class Explanation(Struct):
    query: str
    at: datetime | None
    verdict: Literal["one", "ambiguous", "none", "file"]
    rule: str
    candidates: list[Candidate]
    ruled_out: list[Candidate]
    history: list[Row]


def meanings(query: str) -> tuple[str, str]:
    """The query as a name, and as a path."""
    return storable(query.strip()), storable(os.path.abspath(os.path.expanduser(query)))


def explain(database: Database, settings: Settings, query: str, at: datetime | None) -> Explanation:
    name, path = meanings(query)
    runs = _runs(database, name, path)
    longest = timedelta(hours=settings.identity.max_session_hours)
    candidates = [run for run in runs if not at or _could_be_alive(run, at, longest)]
    ruled_out = [run for run in runs if run not in candidates]
    history = [] if runs else database.rows("lookup/file_history", name=os.path.normpath(name), path=path)
    if history:
        return Explanation(query, at, "file", "Write calls and sweeps that name this file, in order.", [], [], history)
    rule = "A label is not an identity, so every run that used this name is listed."
    if at:
        rule = f"Runs that could have been alive at {moment(at)}. One with no known end lasts up to max_session_hours."
    verdict = "ambiguous" if len(candidates) > 1 else "one" if candidates else "none"
    return Explanation(query, at, verdict, rule, candidates, ruled_out, [])


def _could_be_alive(run: Candidate, at: datetime, longest: timedelta) -> bool:
    earliest = run.started_at or (run.ended_at and run.ended_at - longest)
    latest = run.ended_at or (run.started_at and run.started_at + longest)
    return not earliest or not latest or earliest <= at <= latest


def _runs(database: Database, name: str, path: str) -> list[Candidate]:
    sessions = database.rows("lookup/sessions_named", name=name, path=path)
    runs = [_of_session(row) for row in sessions]
    for row in database.rows("lookup/starts_named", name=name, run_ids=[run.run_id for run in runs]):
        run = _join(
            runs, "ledger", Candidate(row["label"], row["run_id"], row["sentinel"], row["started_at"], row["ended_at"])
        )
        says = f"started {moment(row['started_at'])}, producer {row['producer'] or 'unmarked'}"
        run.evidence.append(Evidence("ledger", row["file"], row["line"], says))
    shown = {row["file_id"] for row in sessions}
    for row in database.rows("lookup/transcripts_named", name=name, path=path):
        if row["file_id"] not in shown:
            run_id = row["run_id"] or (None if row["lane"] == "wrapper" else row["native_id"])
            seen = Candidate(row["label"], run_id, row["sentinel"], row["began_at"], None)
            teed = next((run for run in runs if run.run_id == row["stem"].lower()), None)
            run = teed or _join(runs, "transcript", seen)
            says = (
                f"lane {row['lane']}"
                + (f" ({row['reason']})" if row["reason"] else "")
                + ", now gone" * (not row["is_present"])
            )
            run.evidence.append(Evidence("transcript", row["path"], row["first_user_line"], says))
    for row in database.rows("lookup/sweeps_named", name=name):
        run = _join(runs, "sweeps", Candidate(row["label"], row["run_id"], None, row["first_ts"], None))
        says = f"{row['sweeps']:,} from {moment(row['first_ts'])} to {moment(row['last_ts'])}"
        run.evidence.append(Evidence("sweeps", row["file"], row["line"], says))
    return sorted(runs, key=lambda run: (run.started_at or run.ended_at or datetime.max).replace(tzinfo=None))


def _join(runs: list[Candidate], source: str, seen: Candidate) -> Candidate:
    """The run that this evidence belongs to: by a UUID, or else by label and start. Otherwise it is a new one."""
    for run in runs:
        if (seen.run_id and seen.run_id == run.run_id) or (seen.sentinel and seen.sentinel == run.sentinel):
            return run
    for run in runs:
        is_other = (seen.sentinel and run.sentinel) or any(each.source == source for each in run.evidence)
        is_close = run.started_at and seen.started_at and abs(run.started_at - seen.started_at) <= _SAME_START
        if seen.label and seen.label == run.label and is_close and not is_other:
            return run
    runs.append(seen)
    return seen


def _of_session(row: Row) -> Candidate:
    run = Candidate(row["label"], row["session_id"], row["sentinel"], row["started_at"], row["ended_at"])
    run.state, run.proof, run.cause = row["state"], row["proof"], row["cause"]
    run.evidence = [
        Evidence("record", row["record_file"], row["record_line"], f"harness {row['harness'] or 'unknown'}")
    ]
    if row["transcript"]:
        says = (
            "proven through its parent"
            if row["is_via_parent"] and run.proof
            else "examined"
            if row["is_present"]
            else "not there"
        )
        run.evidence.append(Evidence("transcript", row["transcript"], row["first_user_line"], says))
    if row["is_present"]:
        dedicated = f"{row['stem']} in a folder dedicated to {row['dedicated']}" if row["dedicated"] else None
        worn_label = row["marker_label"] and f"{row['marker_label']} at {moment(row['began_at'])}"
        span = row["label"] and f"{row['label']} between {moment(row['earliest'])} and {moment(row['latest'])}"
        attempts = {
            "sentinel": (row["sentinel"], row["worn"]),
            "native_id": (row["cc_uuid"] or row["session_id"], row["native_id"]),
            "dedicated_path": (" or ".join(filter(None, dict.fromkeys([row["label"], row["session_id"]]))), dedicated),
            "label": (span, worn_label),
        }
        for proof, (wanted, found) in attempts.items():
            run.tried.append(Attempt(proof, proof == run.proof, wanted, found))
            if proof == run.proof:
                break
    return run
