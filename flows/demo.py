"""Made-up evidence: three ways in which such an audit has gone wrong, beside a cohort that passes."""

import json
import os
import random
import shutil
import uuid
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from ..config import marker, rows, times
from ..config.errors import UsageError
from ..config.layout import Layout
from ..config.load import FILE_NAME
from ..transforms import judgements

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
REPO = "/srv/checkout"
_SIGN = "# Written by `session-audit demo`, which replaces this folder each time.\n"
_CONFIG = """data_dir = "audit"
timezone = "UTC"

[sources]
ledger = ["ledger.jsonl"]
sweeps = ["sweeps.jsonl"]
records = ["records"]

[[sources.transcripts]]
path = "claude"

[[sources.transcripts]]
path = "grok-trajectories"
# dedicated = "grok-build"    # uncomment this and run again: seven findings resolve

[producers]
version = "launcher-v2"
"""
_DRAFTS = ("notes/plan.md", "notes/standup.md", "src/scheduler.py", "docs/release.md")


def write_demo(folder: Path) -> Path:
    folder = folder.absolute()
    config = folder / FILE_NAME
    if config.is_file() and config.read_text(encoding="utf-8").startswith(_SIGN):
        for name in ("audit", "records", "claude", "grok-trajectories"):
            shutil.rmtree(folder / name, ignore_errors=True)
    elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not empty, and is not an earlier demo. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    config.write_text(_SIGN + _CONFIG, encoding="utf-8")

    fleet = _Fleet(folder, times.now().replace(microsecond=0))
    fleet.guard_that_trusted_labels()
    fleet.cohort_that_passes()
    fleet.logs_moved_without_a_binding()
    fleet.markers_worn_and_read()
    fleet.write()
    layout = Layout(str(folder / "audit"))
    layout.create()
    judgements.record(
        layout, judgements.Review(fleet.now, "launcher-v2", "*", "correct", "another run's draft", list(_DRAFTS))
    )
    return config


class _Fleet:
    def __init__(self, folder: Path, now: datetime) -> None:
        self.folder, self.now, self.chance = folder, now, random.Random(1)
        self.labels = (f"{number:04x}" for number in self.chance.sample(range(1 << 16), 2000))
        self.files: dict[str, list[dict[str, Any]]] = {}
        self.last_written: dict[str, datetime] = {}

    def guard_that_trusted_labels(self) -> None:
        """163 of 849 sweeps took the start of an older run with their label, and could never refuse."""
        reused = [next(self.labels) for _ in range(45)]
        long_ago, first = self.now - 55 * DAY, self.now - 14 * DAY
        for index, label in enumerate(reused):
            born = first + index * 2 * HOUR
            self._start(label, long_ago)
            self._start(label, born)
            for step in range(4 if index < 28 else 3):
                self._sweep(label, born + (step + 1) * 5 * MINUTE, long_ago, "src/app.py", start_source="ledger")
        for index in range(686):
            label, born = next(self.labels), first + index * 8 * MINUTE
            self._start(label, born)
            mtime = born - HOUR if index % 35 == 0 else None
            self._sweep(label, born + 5 * MINUTE, born, f"journal/{index % 3}.md", mtime, start_source="ledger")

    def cohort_that_passes(self) -> None:
        """Each run writes a file. Four later sweep up the previous run's draft, and two take a live run's."""
        last_write = self.now
        for index in range(400):
            label, run_id, born = next(self.labels), self._uuid(), self.now - 3 * HOUR - (400 - index) * 30 * MINUTE
            own = {"run_id": run_id, "producer": "launcher-v2", "backend": "claude-code"}
            self._start(label, born, **own)
            path = _DRAFTS[index // 100] if index % 100 == 49 else f"src/task_{index}.py"
            written = born + (33 if index % 200 == 79 else 4) * MINUTE
            self._wrapper_run(label, run_id, born, (path, written))
            own |= {"start_source": rows.LAUNCHER, "start_owner": label}
            if index % 100 == 50:
                self._sweep(label, born + 6 * MINUTE, born, _DRAFTS[index // 100], last_write, **own)
            elif index % 200 == 80:
                self._sweep(label, born + 6 * MINUTE, born, f"src/task_{index - 1}.py", last_write, **own)
            else:
                self._sweep(label, written + 2 * MINUTE, born, path, written, **own)
            last_write = written

    def logs_moved_without_a_binding(self) -> None:
        """These logs hold no prompt, so only their folder can bind them. Six quiet days have cured nothing."""
        for index in range(7):
            label, born = next(self.labels), self.now - 6 * DAY + index * HOUR
            name = f"grok-trajectories/{label}.jsonl"
            self._add(
                name, born, {"type": "available_commands", "tools": []}, {"type": "thought", "data": f"Task {index}"}
            )
            self._record(label, self._uuid(), born, name, harness="grok-build")

    def markers_worn_and_read(self) -> None:
        """Three launched runs lost their record. Six people only read a marker in a log."""
        for index in range(3):
            born = self.now - 2 * DAY + index * HOUR
            self._wrapper_run(next(self.labels), None, born, ("src/app.py", born + MINUTE))
        for index in range(6):
            quoted = marker.stamp("AGENT", self._uuid(), session_id=next(self.labels))
            result = {"type": "tool_result", "tool_use_id": "t1", "content": quoted}
            at = self.now - DAY + index * HOUR
            self._transcript([("user", at, "What did last night's runs do?"), ("user", at, [result])])

    def write(self) -> None:
        for name, content in self.files.items():
            path = self.folder / name
            path.parent.mkdir(exist_ok=True)
            path.write_text("".join(json.dumps(row, default=times.iso) + "\n" for row in content), encoding="utf-8")
            written = self.last_written[name].timestamp()
            os.utime(path, (written, written))

    def _wrapper_run(self, label: str, run_id: str | None, born: datetime, write: tuple[str, datetime]) -> None:
        sentinel = self._uuid()
        prompt = marker.stamp("AGENT", sentinel, session_id=label, backend="claude-code") + "\nTake the next task."
        call = {"type": "tool_use", "id": self._uuid(), "name": "Write", "input": {"file_path": f"{REPO}/{write[0]}"}}
        name = self._transcript([("user", born, prompt), ("assistant", write[1], [call])])
        if run_id:
            self._record(label, run_id, born, name, harness="claude-code", sentinel_uuid=sentinel)

    def _transcript(self, turns: list[tuple[str, datetime, object]]) -> str:
        native_id = self._uuid()
        for role, at, content in turns:
            turn = {
                "type": role,
                "sessionId": native_id,
                "timestamp": at,
                "message": {"role": role, "content": content},
            }
            self._add(f"claude/{native_id}.jsonl", at, turn)
        return f"claude/{native_id}.jsonl"

    def _start(self, label: str, at: datetime, **fields: str) -> None:
        self._add("ledger.jsonl", at, {"event": rows.START, "session_id": label, "started_at": at, **fields})

    def _sweep(
        self, label: str, at: datetime, start: datetime, path: str, mtime: datetime | None = None, **fields: str
    ) -> None:
        mtime = mtime or at - MINUTE
        row = {"event": rows.SWEEP, "sweep_id": self._uuid(), "ts": at, "session_id": label, "repo": REPO, **fields}
        row |= {
            "session_start": start,
            "verdict": "allow" if mtime > start else "refuse",
            "paths": [{"path": path, "mtime": mtime}],
        }
        self._add("sweeps.jsonl", at, row)

    def _record(self, label: str, run_id: str, born: datetime, transcript: str, **fields: str) -> None:
        row = {"session_id": run_id, "session_label": label, "start_time": born, "timestamp": born + 40 * MINUTE}
        self._add("records/session-records.jsonl", born, row | {"trajectory_path": transcript, **fields})

    def _add(self, name: str, at: datetime, *added: dict[str, Any]) -> None:
        self.files.setdefault(name, []).extend(added)
        self.last_written[name] = at

    def _uuid(self) -> str:
        return str(uuid.UUID(int=self.chance.getrandbits(128), version=4))
