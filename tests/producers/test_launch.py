import json
import os
import pty
import shutil
import signal
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from session_audit.config.marker import worn_marker
from support import COMMAND, DAY, cohort, findings, nonzero, wait_for

# Stands in for Claude Code: keeps a transcript of its prompt and its one write, then runs a script.
AGENT = """
import datetime, json, os, pathlib, subprocess, sys, uuid
prompt, name, script = sys.argv[1:]
folder, session = pathlib.Path.home() / ".claude/projects/repo", str(uuid.uuid4())
folder.mkdir(parents=True, exist_ok=True)
pathlib.Path(name).write_text(session)
call = {"type": "tool_use", "id": session, "name": "Write", "input": {"file_path": os.path.abspath(name)}}
now = datetime.datetime.now(datetime.UTC).isoformat()
turns = [{"type": role, "sessionId": session, "timestamp": now, "message": {"content": content}}
         for role, content in (("user", prompt), ("assistant", [call]))]
(folder / f"{session}.jsonl").write_text("".join(json.dumps(turn) + "\\n" for turn in turns))
sys.exit(subprocess.call(script, shell=True))
"""


def stand_in(shop, name, script, **options):
    command = [sys.executable, "-c", AGENT, "{prompt}", name, script]
    return shop.call("launch", "--backend", "claude-code", "--prompt", "Work.", "--", *command, **options)


def in_two_days():
    return datetime.now(UTC) + 2 * DAY


def test_from_shadow_to_enforcement(shop):
    shop.call("hook", "install")
    stand_in(shop, "one.md", "git add one.md && git commit -qm one")
    stand_in(shop, "draft.md", "true")
    stand_in(shop, "two.md", "git add -A && git commit -qm 'two, and a draft'")
    report = shop.audit(in_two_days())
    result = cohort(report, "v1")
    assert (result["coverage"], result["rate"], report["status"], report["findings"]) == (1, 0.5, "ok", [])
    (path,) = result["refused_paths"]
    drafter = shop.rows("session-records")[1]
    assert (path["path"], path["other_runs"]) == ("draft.md", [f"{drafter['session_label']} {drafter['session_id']}"])
    assert nonzero(report["bindings"]) == {"found": 3}

    shop.call("hook", "install", "--enforce")
    stand_in(shop, "later-draft.md", "true")
    assert "later-draft.md" in stand_in(shop, "three.md", "git add -A && git commit -qm three", exits=1).stderr
    stand_in(shop, "three.md", "session-audit adopt later-draft.md && git add -A && git commit -qm three")
    assert shop.git("show", "--name-only", "--format=").split() == ["later-draft.md", "three.md"]


def test_the_command_gets_its_identity_after_its_birth_is_recorded(shop):
    shop.config.write_text('data_dir = "audit"\n[producers]\nprefix = "BOB"\nversion = "v7"\n')
    said = shop.agent(f"cat > ../stdin; cp {shop.state}/ledger.jsonl ..; env; exit 7", exits=7).stdout
    variables = dict(line.split("=", 1) for line in said.splitlines() if line.startswith(("BOB_", "SESSION_AUDIT")))
    (start,), (record,) = [json.loads((shop.root / "ledger.jsonl").read_text())], shop.rows("session-records")
    worn = worn_marker(prompt := (shop.root / "stdin").read_text())
    assert prompt.endswith("-->\nWork.\n")
    assert variables["BOB_SESSION_ID"] == variables["BOB_SESSION_START_ID"] == start["session_id"] == worn["session_id"]
    assert (variables["BOB_RUN_ID"], worn["sentinel"]) == (record["session_id"], record["sentinel_uuid"])
    assert float(variables["BOB_SESSION_START_EPOCH"]) == datetime.fromisoformat(start["started_at"]).timestamp()
    assert (variables["BOB_SESSION_PRODUCER"], variables["SESSION_AUDIT_CONFIG"]) == ("v7", str(shop.config))
    assert os.path.isfile(variables["BOB_JOURNAL_PATH"])
    assert shop.rows("ledger")[1]["exit_code"] == 7
    shop.call("launch", "--", "no-such-agent", exits=127)
    assert len(shop.rows("ledger")) == 2


def test_identity_is_minted_once(shop):
    inner = "session-audit launch {} --prompt Inner -- printf '%s\\n' {{prompt}}"
    lines = shop.agent(f"{inner.format('')}; {inner.format('--new --tee')}", "--tee").stdout.splitlines()
    child, outer = shop.rows("session-records")
    assert (lines[0], worn_marker(lines[1])["run_id"]) == ("Inner", child["session_id"])
    assert child["parent_session_id"] == outer["session_id"]
    report = shop.audit(in_two_days())
    assert (nonzero(report["bindings"]), report["findings"]) == ({"bound": 2}, [])


def test_tee_keeps_every_byte_and_does_not_wait_for_a_background_process(shop):
    said = shop.agent("(while [ ! -e ../done ]; do sleep 0.1; done) 2>&- & seq 200000", "--tee").stdout
    (shop.root / "done").touch()
    (kept,) = (shop.state / "tee").iterdir()
    assert said == kept.read_text() == "".join(f"{number}\n" for number in range(1, 200001))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_signals(shop, number):
    script = "echo $$ > ../pid; exec sleep 60"
    launcher = subprocess.Popen([*COMMAND, "launch", "--prompt", "x", "--", "sh", "-c", script], cwd=shop.repo)
    agent = int(wait_for(lambda: (shop.root / "pid").exists() and (shop.root / "pid").read_text()))
    launcher.send_signal(number)
    if number != signal.SIGKILL:
        assert launcher.wait() == 128 + number == shop.rows("session-records")[0]["exit_code"]
        return
    launcher.wait()
    os.kill(agent, signal.SIGKILL)
    assert shop.audit()["findings"] == []
    assert [each["cause"] for each in findings(shop.audit(in_two_days()), "orphan_run")] == ["never_ended"]
    with (shop.state / "session-records.jsonl").open("a") as records:
        records.write(shop.call("recover").stdout)
    assert findings(shop.audit(in_two_days()), "orphan_run") == []


def test_a_terminal_stays_the_commands_own(shop):
    ours, theirs = pty.openpty()
    command = [*COMMAND, "launch", "--prompt", "x", "--", "sh", "-c", "test -t 0 && test -t 1", "{prompt}"]
    assert subprocess.call(command, cwd=shop.repo, stdin=theirs, stdout=theirs) == 0
    os.close(ours)


def test_fifty_at_once_with_one_label(shop):
    clashing = "from session_audit.producers import session; session.new_label = lambda: 'ab12'"
    launch = [sys.executable, "-c", f"{clashing}; from session_audit.flows.cli import main; main()", "launch"]
    script = "echo $AGENT_RUN_ID; touch $AGENT_RUN_ID; session-audit guard $(yes $AGENT_RUN_ID | head -1) $(seq 200)"
    options = {"cwd": shop.repo, "stdout": subprocess.DEVNULL}
    runs = [
        subprocess.Popen([*launch, "--tee", "--prompt", "x", "--", "sh", "-ec", script], **options) for _ in range(50)
    ]
    assert [run.wait() for run in runs] == [0] * 50
    records = shop.rows("session-records")
    assert len({record["journal_path"] for record in records}) == 50
    assert all(
        (shop.state / f"tee/{each['session_id']}.jsonl").read_text() == each["session_id"] + "\n" for each in records
    )
    report = shop.audit()
    assert [nonzero(lines) for lines in report["lines"].values()] == [{"read": n, "accepted": n} for n in (50, 50, 100)]
    assert (report["bindings"]["bound"], report["reused_labels"], report["findings"]) == (50, 1, [])


@pytest.mark.skipif(not shutil.which("gptme"), reason="gptme is not on the PATH")
def test_real_gptme_is_matched_to_its_transcript(shop):
    shop.call("launch", "--prompt", "Say hello.", "--", "gptme", "-n", "-m", "mock/static", "-t", "none", "{prompt}")
    report = shop.audit(in_two_days())
    assert (nonzero(report["bindings"]), nonzero(report["lanes"]), report["findings"]) == (
        {"found": 1},
        {"wrapper": 1},
        [],
    )
