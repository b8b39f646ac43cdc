"""A run's identity, and how it travels in the environment to the commands that the run starts."""

import os
import re
import uuid
from contextlib import suppress
from pathlib import Path

import msgspec

from ..config.disk import append_line
from ..config.layout import Layout
from ..config.load import CONFIG_VARIABLE
from ..config.rows import HOOK, LAUNCHER, START, LedgerRow
from ..config.settings import Settings
from ..config.times import from_micros, iso, parse_micros

# With these the guard can still leave its row when the config is broken.
DATA_DIR_VARIABLE, PREFIX_VARIABLE = "SESSION_AUDIT_DATA_DIR", "SESSION_AUDIT_PREFIX"
_CLAUDE_SESSION_VARIABLE = "CLAUDE_CODE_SESSION_ID"


class Session(msgspec.Struct):
    label: str
    run_id: str | None
    start_micros: int | None
    start_owner: str | None
    start_source: str | None
    producer: str | None
    backend: str | None

    @property
    def own_start(self) -> int | None:
        """A child that took a new label must not inherit its parent's birth."""
        return self.start_micros if self.start_owner == self.label else None

    def variables(self, settings: Settings) -> dict[str, str]:
        """What is unknown is empty, so that no outer session's value shows through."""
        prefix, start = settings.producers.prefix, self.start_micros
        named = {
            "SESSION_ID": self.label,
            "SESSION_START_EPOCH": start and f"{start // 10**6}.{start % 10**6:06d}",
            "SESSION_START_ID": self.start_owner,
            "SESSION_START_SOURCE": self.start_source,
            "RUN_ID": self.run_id,
            "SESSION_PRODUCER": self.producer,
            "SESSION_BACKEND": self.backend,
        }
        variables = {f"{prefix}_{name}": value for name, value in named.items()}
        variables |= {
            CONFIG_VARIABLE: settings.config_file,
            DATA_DIR_VARIABLE: settings.data_dir,
            PREFIX_VARIABLE: prefix,
        }
        return {name: value or "" for name, value in variables.items()}

    def record_birth(self, layout: Layout, sentinel: str | None = None) -> None:
        row = LedgerRow(START, self.label, self.run_id, iso_of(self.start_micros), None, self.producer, self.backend)
        row.sentinel_uuid, row.minted_by = sentinel, self.start_source
        append_row(layout.ledger, row)


def current_session(prefix: str, layout: Layout) -> Session | None:
    """Never consults the ledger: it is keyed by a label, and may be written only after the run."""

    def variable(name: str) -> str | None:
        return os.environ.get(f"{prefix}_{name}", "").strip() or None

    if label := variable("SESSION_ID"):
        owner = variable("SESSION_START_ID")
        return Session(
            label=label,
            run_id=variable("RUN_ID") if owner in (label, None) else None,
            start_micros=parse_micros(variable("SESSION_START_EPOCH"), None),
            start_owner=owner,
            start_source=HOOK if variable("SESSION_START_SOURCE") == HOOK else LAUNCHER,
            producer=variable("SESSION_PRODUCER"),
            backend=variable("SESSION_BACKEND"),
        )
    if claude_id := os.environ.get(_CLAUDE_SESSION_VARIABLE):
        return hooked_session(layout, claude_id)
    return None


def hooked_session(layout: Layout, claude_id: str) -> Session | None:
    with suppress(FileNotFoundError):
        return msgspec.json.decode((layout.births / file_name(claude_id)).read_bytes(), type=Session)
    return None


def file_name(identity: str) -> str:
    """Ids come from the environment, so one that is not plainly safe is hashed."""
    return (
        identity
        if re.fullmatch(r"[\w-]{1,64}", identity, re.ASCII)
        else uuid.uuid5(uuid.NAMESPACE_OID, ascii(identity)).hex
    )


def new_label() -> str:
    return os.urandom(2).hex()


def iso_of(micros: int | None) -> str | None:
    return None if micros is None else iso(from_micros(micros))


def append_row(path: Path, row: msgspec.Struct) -> None:
    append_line(path, msgspec.json.encode(row))
