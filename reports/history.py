"""One line for every run, failed ones included."""

import os
from contextlib import suppress
from datetime import datetime
from typing import Literal

import msgspec

from ..config.disk import append_line
from ..config.layout import Layout
from ..transforms.result import Mode, Status

# Only this much of the end is read, so a year of history costs no more than a month.
_RECENT_BYTES = 512 << 10


class Run(msgspec.Struct, omit_defaults=True):
    started_at: datetime
    finished_at: datetime
    mode: Mode
    status: Status | Literal["failed"]
    since: datetime | None = None
    until: datetime | None = None
    decisions: dict[str, str] = {}
    changes: list[str] = []
    report: str | None = None  # its folder in reports/
    error: str | None = None


_DECODER = msgspec.json.Decoder(Run)


def append(layout: Layout, run: Run) -> None:
    append_line(layout.history, msgspec.json.encode(run))


def recent(layout: Layout) -> list[Run]:
    runs = []
    with suppress(FileNotFoundError), layout.history.open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _RECENT_BYTES))
        for line in file:
            try:
                runs.append(_DECODER.decode(line))
            except ValueError:  # the line that the seek landed in
                continue
    return runs
