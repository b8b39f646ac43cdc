"""After each fault, the next run gives the figures of one clean run, or the failure is loud and nothing is lost."""

import json
import random
import resource
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import count

import pytest
from session_audit.config.disk import locked
from session_audit.config.errors import AuditError
from session_audit.config.load import load
from session_audit.flows import pipeline
from session_audit.transforms.repair import repair_judgements
from support import (
    COMMAND,
    DAY,
    HOUR,
    IS_SOAK,
    T0,
    UNPRIVILEGED,
    cli,
    cohort,
    figures,
    findings,
    iso,
    processes_with_home,
    wait_for,
)  # fmt: skip

UNTIL = T0 + 5 * DAY
RUN = ["run", "--direct", "--until", iso(UNTIL)]
# Dies just before its n-th change to a name on disk.
DIES_AT_STEP = """
import os, signal, sys
left = int(sys.argv.pop(1))
def counted(call):
    def step(*arguments, **options):
        global left
        left -= 1
        if not left:
            os.kill(os.getpid(), signal.SIGKILL)
        return call(*arguments, **options)
    return step
for name in ("replace", "rename", "symlink", "unlink"):
    setattr(os, name, counted(getattr(os, name)))
from session_audit.flows.cli import main
main()
"""


@pytest.fixture
def busy(site):
    """A store that is one run behind: its sweeps were rotated, and new rows, damage and a finding await."""
    site.healthy_cohort(refusals=2)
    site.wrapper_run("a000")
    site.run(UNTIL)
    site.sweeps.rename(site.sweeps.with_suffix(".1"))
    site.sweep(verdict="refuse")
    site.append(site.sweeps, b"junk\n")
    site.wrapper_run("a001", T0, site.write_call("/repo/a.md", T0))
    site.record("a002", None)
    site.clean = figures(site.run_cold(UNTIL))
    shutil.copytree(site.data, site.root / "behind", symlinks=True)
    return site


def put_back(site, *, is_first_run=False):
    shutil.rmtree(site.data, ignore_errors=True)
    if not is_first_run:
        shutil.copytree(site.root / "behind", site.data, symlinks=True)


def largest(site, table):
    manifest = json.loads((site.data / "store/manifest.json").read_text())
    return site.data / "store" / max(manifest["tables"][table], key=lambda part: part["rows"])["file"]


@pytest.mark.parametrize("is_first_run", [False, True])
def test_sigkill_at_every_commit_step(busy, is_first_run):
    for step in count(1, 1 if IS_SOAK else 3):
        put_back(busy, is_first_run=is_first_run)
        done = subprocess.run(
            [sys.executable, "-c", DIES_AT_STEP, str(step), *RUN, "--config", busy.config], capture_output=True
        )
        if done.returncode == 0:
            break
        assert done.returncode == -9, done.stderr
        if not is_first_run:
            assert json.loads((busy.data / "reports/latest/report.json").read_text())["cohorts"]
        assert figures(busy.run(UNTIL)) == busy.clean, step
    assert step > 10


@pytest.mark.parametrize("batch", range(10 if IS_SOAK else 1))
def test_sigkill_at_random_moments(busy, batch, scratch_home):
    chance, began, kills = random.Random(batch), time.monotonic(), 0
    busy.call(*RUN)
    length = time.monotonic() - began
    while kills < (20 if IS_SOAK else 4):
        put_back(busy, is_first_run=chance.random() < 0.3)
        run = subprocess.Popen([*COMMAND, *RUN, "--config", busy.config], stdout=subprocess.DEVNULL)
        time.sleep(chance.uniform(0.2, 1) * length)
        run.kill()
        kills += run.wait() == -9
        assert figures(busy.run(UNTIL)) == busy.clean
    wait_for(lambda: not processes_with_home(scratch_home), 10)


@pytest.mark.parametrize("room", [0, 3000, 20_000])
def test_a_full_disk(busy, room):
    latest = (busy.data / "reports/latest/report.json").read_bytes()
    done = busy.call(*RUN, exits=4, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert f"cannot write in {busy.data}: File too large" in done.stderr
    assert (busy.data / "reports/latest/report.json").read_bytes() == latest
    assert figures(busy.run(UNTIL)) == busy.clean


@pytest.mark.parametrize("folder", ["store", "."])
def test_a_read_only_store(busy, folder):
    (busy.data / folder).chmod(0o500)
    assert "Permission denied" in busy.call(*RUN, exits=4, prefix=UNPRIVILEGED).stderr
    assert "cannot write" in busy.call("doctor", exits=1, prefix=UNPRIVILEGED).stdout
    (busy.data / folder).chmod(0o700)
    assert figures(busy.run(UNTIL)) == busy.clean


def test_a_store_from_a_newer_version_is_left_alone(busy):
    manifest = busy.data / "store/manifest.json"
    manifest.write_text('{"format": 99, "tables": "of a new kind"}')
    before = {path: path.read_bytes() for path in manifest.parent.iterdir()}
    assert "newer version" in busy.call(*RUN, exits=4).stderr
    busy.call("doctor", "--repair", exits=4)
    assert {path: path.read_bytes() for path in manifest.parent.iterdir()} == before


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[60] ^= 0xFF
    path.write_bytes(content)


@pytest.mark.parametrize(
    "table", ["sweeps", "files", "transcripts", "records", "rejects", "tallies", "findings", "manifest"]
)
def test_repair_reads_again_what_the_sources_still_hold(busy, table):
    busy.append("sweeps/other-host.jsonl", b"ImportError\n")
    busy.run(UNTIL)
    busy.call("review", "v2", "*", "--as", "correct", "--note", "n")
    busy.call("ack", "--kind", "unlinked_session", "--note", "n")
    clean = figures(busy.run(UNTIL))
    if table in ("files", "manifest"):
        (largest(busy, table) if table == "files" else busy.data / "store/manifest.json").unlink()
    else:
        flip_a_byte(largest(busy, table))
    with pytest.raises(AuditError, match="doctor --repair"):
        busy.run(UNTIL)
    if table in ("sweeps", "files", "manifest"):  # one of each kind of fault
        assert "doctor --repair" in busy.call("doctor", exits=1).stdout
    busy.call("doctor", "--repair")
    assert figures(busy.run(UNTIL)) == clean
    assert len(list(busy.data.glob("store.damaged-*"))) == 1


def test_repair_misses_no_transcript_that_only_moved(site):
    site.sweep()
    log = site.grok("ab12")
    site.run()
    site.append(log, b'{"type":"text","data":"Done."}\n').rename(log.with_name("cd34.jsonl"))
    site.run()
    flip_a_byte(largest(site, "sweeps"))
    site.call("doctor", "--repair")
    assert findings(site.run(), "unreadable_lines") == []


@pytest.mark.parametrize("is_whole_store", [False, True])
def test_rows_lost_for_good_hold_the_gate_until_acknowledged(site, is_whole_store):
    site.sweep(verdict=None)
    site.run()
    doomed = largest(site, "sweeps")
    site.sweeps.unlink()
    until = site.healthy_cohort()
    site.run(until)
    shutil.rmtree(doomed.parent) if is_whole_store else doomed.unlink()
    site.call("run", "--direct", exits=4)
    assert "lost" in site.call("doctor", "--repair").stdout
    report = site.run(until)
    assert (cohort(report)["failed_checks"], [each["cause"] for each in findings(report)]) == (
        ["readable"],
        ["lost_rows"],
    )
    site.call("ack", "--kind", "unreadable_lines", "--note", "n")
    site.call("gate", "v2")


def test_a_repair_that_loses_the_ledger_does_not_mend_a_reused_label(site):
    site.record("ab12", site.grok("ab12", T0 + 5 * HOUR), harness="grok-build")
    site.start("ab12", T0 + 5 * HOUR)
    (reused,) = findings(site.run())
    (site.root / "provenance/ab12.jsonl").unlink()
    for part in (site.data / "store").glob("ledger-*"):
        part.write_bytes(b"")
    site.call("doctor", "--repair")
    assert reused["id"] in [each["id"] for each in findings(site.run(None))]


def test_damaged_judgements_are_loud_and_repairable(busy):
    busy.call("review", "v2", "*", "--as", "correct", "--note", "n")
    busy.append(busy.data / "judgements.jsonl", b'{"type":"ack","at')
    busy.call("gate", "v2", exits=4)
    busy.call("doctor", "--repair")
    assert "review" in cohort(busy.run(UNTIL))["failed_checks"]
    busy.call("review", "v2", "*", "--as", "correct", "--note", "n")
    assert "review" not in cohort(busy.run(UNTIL))["failed_checks"]


@pytest.mark.parametrize("damaged", [b'{"type":"review","at', b'"at":"2026"}', b'{"type":"ack","at' + bytes(300)])
def test_a_repair_revives_no_review_that_was_overturned(site, damaged):
    until = site.healthy_cohort(refusals=1)
    site.run(until)
    for verdict in ("correct", "false-alarm"):
        site.call("review", "v2", "notes/a.md", "--as", verdict, "--note", "n")
    first, _ = (site.data / "judgements.jsonl").read_bytes().strip().splitlines()
    (site.data / "judgements.jsonl").write_bytes(first + b"\n" + damaged)
    assert repair_judgements(load(str(site.config)).layout) == 2
    assert cohort(site.run(until))["failed_checks"] == ["review"]


def test_three_runs_at_once_with_a_review_meanwhile(busy):
    with locked(busy.data / "run.lock"):
        runs = [
            subprocess.Popen([*COMMAND, *RUN, "--json", "--config", busy.config], stdout=subprocess.PIPE)
            for _ in range(3)
        ]
        busy.call("review", "v2", "*", "--as", "correct", "--note", "does not wait for a run")
        busy.call("ack", "--kind", "unlinked_session", "--note", "covers nothing that no run has shown yet")
    reports = [json.loads(run.communicate()[0]) for run in runs]
    assert len(findings(reports[0], "unlinked_session")) == 1
    assert [figures(report) for report in reports] == [figures(busy.run(UNTIL))] * 3
    assert (reports[0]["lines"], cohort(reports[0])["refused_paths"][0]["review"]) == (busy.clean["lines"], "correct")


def test_all_that_is_written_is_private_and_ignored_by_git(site):
    site.sweep()
    site.call(*RUN, umask=0)
    site.call("launch", "--tee", "--prompt", "x", "--", "true", umask=0)
    paths = [site.data, *site.data.rglob("*")]
    assert [path for path in paths if not path.is_symlink() and path.stat().st_mode & 0o077] == []
    assert (site.data / ".gitignore").read_text() == "*\n"


def test_a_failure_to_start_waits_its_turn_to_be_recorded(site):
    settings = load(str(site.config))
    settings.layout.create()
    with ThreadPoolExecutor(1) as other_run:
        with locked(settings.layout.run_lock):
            failing = other_run.submit(pipeline.fail_to_start, settings, T0, None, OSError("no server"))
            assert wait([failing], timeout=1).not_done
            assert not settings.layout.history.exists()
        failing.result()
    assert "no server" in settings.layout.history.read_text()


def put_out_of_reach(site, path):
    """Leaves a link into a folder that cannot be searched."""
    (closed := site.root / "closed").mkdir()
    path.symlink_to(path.rename(closed / path.name))
    closed.chmod(0)


def test_a_store_out_of_reach_is_not_taken_for_a_lost_one(busy):
    put_out_of_reach(busy, busy.data / "store")
    for words in (RUN, ("sql", "SELECT 1"), ("doctor", "--repair")):
        assert "Permission denied" in busy.call(*words, exits=4, prefix=UNPRIVILEGED).stderr
    (busy.root / "closed").chmod(0o700)
    assert (busy.data / "store").is_symlink()
    assert figures(busy.run(UNTIL)) == busy.clean


def test_a_config_out_of_reach_does_not_give_way_to_the_defaults(site):
    put_out_of_reach(site, site.config.rename(site.root / "session-audit.toml"))
    assert "Permission denied" in cli("findings", exits=4, prefix=UNPRIVILEGED, cwd=site.root).stderr
