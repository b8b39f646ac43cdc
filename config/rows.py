"""The rows that producers write and the audit reads.

Fields are typed `Any` because other people's programs write these rows too: an odd value must cost its own field
when the audit normalises it, not the whole row when it is decoded.
"""

from typing import Any

from msgspec import UNSET, Struct

SWEEP = "guard:sweep"
NO_SESSION = "guard:no_session"
START = "session:start"
END = "session:end"
LAUNCHER = "launcher"
HOOK = "hook"

type _Scalar = str | int | float | bool | None


class SweepPath(Struct, omit_defaults=True, gc=False):
    path: Any = None
    mtime: Any = UNSET  # an explicit null says that the guard tried to date the path and could not
    adopted: Any = None
    deleted: Any = None
    dated_by: Any = None


class Sweep(Struct, gc=False):
    event: Any = None
    sweep_id: Any = None
    ts: Any = None
    session_id: Any = None
    run_id: Any = None
    producer: Any = None
    backend: Any = None
    mode: Any = None
    repo: Any = None
    session_start: Any = None
    start_source: Any = None
    start_owner: Any = None
    verdict: Any = None
    paths: list[SweepPath | list[Any] | _Scalar] | SweepPath | _Scalar = None


class LedgerRow(Struct, omit_defaults=True, gc=False):
    event: Any = None
    session_id: Any = None
    run_id: Any = None
    started_at: Any = None
    ended_at: Any = None
    producer: Any = None
    backend: Any = None
    sentinel_uuid: Any = None
    minted_by: Any = None
    step_id: Any = None
    step_type: Any = None
    exit_code: Any = None


class Record(Struct, omit_defaults=True, gc=False):
    """A session record or a trajectory ref. Either file may use either one's spellings."""

    session_id: Any = None
    session_label: Any = None
    workspace_session_id: Any = None
    cc_session_uuid: Any = None
    sentinel_uuid: Any = None
    timestamp: Any = None
    written_at: Any = None
    start_time: Any = None
    end_time: Any = None
    harness: Any = None
    backend: Any = None
    trajectory_path: Any = None
    journal_path: Any = None
    parent_session_id: Any = None
    child_session_ids: Any = None
    trajectory_owner_session_id: Any = None
    exit_code: Any = None
    reconstructed: Any = None
