"""Made-up evidence in a scratch folder, and ways to audit it."""

import io
import json
import os
import random
import subprocess
import sys
import time
import uuid
from contextlib import redirect_stderr, redirect_stdout
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
from session_audit.config.load import load
from session_audit.config.times import iso
from session_audit.flows import pipeline
from session_audit.flows.cli import dispatch

ROOT = Path(__file__).resolve().parent.parent
COMMAND = [str(Path(sys.executable).with_name("session-audit"))]
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
T0 = datetime(2026, 3, 2, 10, tzinfo=UTC)
IS_SOAK = bool(os.environ.get("SOAK"))
# Root ignores file permissions unless it gives up these capabilities.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
# These change nothing about their process, so they need none of their own. Starting one takes longer than most tests.
_IN_PROCESS = ("ack", "explain", "findings", "gate", "recover", "review", "sql")
_REDIRECTS = (
    "XDG_", "CLAUDE", "CODEX_", "GPTME_", "PI_", "GROK_", "COPILOT_", "GEMINI_", "PREFECT_", "AGENT_", "SESSION_AUDIT",
    "GIT_",
)  # fmt: skip


def scratch_environment(home):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_REDIRECTS)}
    return kept | {
        "HOME": str(home),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "DO_NOT_TRACK": "1",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "GIT_CONFIG_NOSYSTEM": "1",
    }


def _dispatched(words):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            code = dispatch(words)
        except SystemExit as stop:
            code = stop.code
    return subprocess.CompletedProcess(words, code, out.detach().getvalue().decode(), err.getvalue())


def cli(*words, exits=0, prefix=(), **options):
    words = list(map(str, words))
    if words[0] in _IN_PROCESS and not (prefix or options):
        done = _dispatched(words)
    else:
        done = subprocess.run([*prefix, *COMMAND, *words], capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == exits, f"exit {done.returncode}: {done.stdout[-500:]}{done.stderr[-1500:]}"
    assert "Traceback" not in done.stderr
    return done


def marker(sentinel, label):
    return f"<!-- FLEET_SESSION_SENTINEL={sentinel} session_id={label} -->"


def jsonl(*rows):
    return "".join(json.dumps(row, separators=(",", ":"), default=iso) + "\n" for row in rows).encode()


def touch(path, at):
    os.utime(path, (at.timestamp(), at.timestamp()))


def cohort(report, name="v2"):
    (found,) = (each for each in report["cohorts"] if each["name"] == name)
    return found


def findings(report, kind=None, state="open"):
    return [each for each in report["findings"] if each["state"] == state and kind in (None, each["kind"])]


def nonzero(counts):
    return {name: count for name, count in counts.items() if count}


def figures(report):
    """What must not depend on how or when the evidence was read."""
    placeless = ("damage", "checks", "refused_paths", "collisions")
    cohorts = [
        {name: value for name, value in each.items() if name not in placeless}
        | {"paths": [(path["path"], path["sweeps"], path["written_by"]) for path in each["refused_paths"]]}
        for each in report["cohorts"]
    ]
    same = {name: report[name] for name in ("status", "lines", "lanes", "bindings", "reused_labels")}
    # Damage keeps the finding of the file in which it was first seen, so only its line count is comparable.
    raised = [(each["kind"], each["labels"]) for each in findings(report) if each["kind"] != "unreadable_lines"]
    return same | {"cohorts": cohorts, "findings": sorted(raised)}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def processes_with_home(home):
    """Every process that a test started, however far it has strayed from its parent."""
    found = []
    for process in psutil.process_iter():
        try:
            if process.pid != os.getpid() and process.environ().get("HOME") == str(home):
                found.append(process)
        except psutil.Error:
            continue
    return found


class Site:
    def __init__(self, root, seed=0):
        self.root, self.chance = root.resolve(), random.Random(seed)
        self.config, self.data = self.root / "audit.toml", self.root / "audit"
        self.sweeps, self.records = self.root / "sweeps/sweeps.jsonl", self.root / "records/session-records.jsonl"
        for folder in ("provenance", "sweeps", "records", "transcripts", "grok"):
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        self.configure()

    def configure(self, extra="", *, dedicated=True, transcripts="", zone="UTC", data_dir="audit"):
        self.config.write_text(
            f'data_dir = "{data_dir}"\ntimezone = "{zone}"\n'
            '[sources]\nledger = ["provenance"]\nsweeps = ["sweeps"]\nrecords = ["records"]\n'
            f'[[sources.transcripts]]\npath = "transcripts"\n{transcripts}\n'
            '[[sources.transcripts]]\npath = "grok"\n' + 'dedicated = "grok-build"\n' * dedicated + extra + "\n"
        )

    def run(self, until=T0 + DAY, since=None):
        return json.loads(pipeline.execute(load(str(self.config)), since, until).json)

    def run_cold(self, until=T0 + DAY, since=None):
        settings = load(str(self.config))
        settings.data_dir = str(self.root / f"cold-{self.uuid()}")
        return json.loads(pipeline.execute(settings, since, until).json)

    def call(self, command, *words, **options):
        return cli(command, "--config", self.config, *words, **options)

    def ask(self, command, *words, **options):
        return json.loads(self.call(command, "--json", *words, **options).stdout)

    def uuid(self):
        return str(uuid.UUID(int=self.chance.getrandbits(128), version=4))

    def append(self, name, content, at=None):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(content)
        if at:
            touch(path, at)
        return path

    def start(self, label, at, **fields):
        row = {"event": "session:start", "session_id": label, "started_at": at, **fields}
        self.append(f"provenance/{label}.jsonl", jsonl(row), at)

    def sweep_row(self, label="ab12", at=T0 + HOUR, start=T0, verdict="allow", path="notes/a.md", mtime=None, **fields):
        mtime = mtime or (start - HOUR if start and verdict == "refuse" else at)
        return {
            "event": "guard:sweep", "sweep_id": self.uuid(), "ts": at, "session_id": label, "producer": "v2",
            "backend": "codex", "mode": "shadow", "session_start": start, "start_source": "launcher",
            "start_owner": label, "verdict": verdict, "paths": [{"path": path, "mtime": mtime, "adopted": False}],
        } | fields  # fmt: skip

    def sweep(self, *arguments, **fields):
        self.append(self.sweeps, jsonl(self.sweep_row(*arguments, **fields)))

    def healthy_cohort(self, sessions=300, refusals=0, **fields):
        """One sweep a session, 20 minutes apart. Returns a moment soon after the last."""
        rows = []
        for index in range(sessions):
            born, verdict = T0 + index * 20 * MINUTE, "refuse" if index < refusals else "allow"
            rows.append(self.sweep_row(f"{index:04x}", born + MINUTE, born, verdict, run_id=self.uuid(), **fields))
        self.append(self.sweeps, jsonl(*rows))
        return T0 + sessions * 20 * MINUTE + HOUR

    def record(self, label, path, at=T0, harness="claude-code", **fields):
        row = {
            "session_id": self.uuid(), "session_label": label, "harness": harness, "start_time": at,
            "timestamp": at + 30 * MINUTE, "trajectory_path": path and str(path),
        } | fields  # fmt: skip
        self.append(self.records, jsonl(row), at)
        return row

    def wrapper_run(self, label="ab12", at=T0, *later, **fields):
        """A sound session. Returns its record and its transcript."""
        sentinel = self.uuid()
        path = self.claude(marker(sentinel, label) + "\nWork.", *later, at=at)
        return self.record(label, path, at, sentinel_uuid=sentinel, **fields), path

    def turn(self, role, content, at=T0, **fields):
        return {
            "parentUuid": None, "isSidechain": False, "type": role, "message": {"role": role, "content": content},
            "uuid": self.uuid(), "timestamp": at, "entrypoint": "cli", "cwd": "/repo",
        } | fields  # fmt: skip

    def tool_result(self, content, at=T0, call="t1", **fields):
        return self.turn("user", [{"type": "tool_result", "tool_use_id": call, "content": content, **fields}], at)

    def write_call(self, path, at, call=None):
        block = {"type": "tool_use", "id": call or self.uuid(), "name": "Write", "input": {"file_path": path}}
        return self.turn("assistant", [block], at)

    def claude(self, prompt, *later, at=T0, native_id=None, name=None, **fields):
        native_id = native_id or self.uuid()
        turns = (turn | {"sessionId": native_id} | fields for turn in (self.turn("user", prompt, at), *later))
        return self.append(f"transcripts/claude/-repo/{name or native_id}.jsonl", jsonl(*turns), at)

    def grok(self, stem, at=T0, folder="grok"):
        rows = jsonl({"type": "available_commands", "tools": ["read_file"]}, {"type": "thought", "data": self.uuid()})
        return self.append(f"{folder}/{stem}.jsonl", rows, at)
