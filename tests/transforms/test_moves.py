"""Transcripts that are moved, emptied or overwritten between two runs."""

import gzip
import shutil

import pytest
from harness_records import gptme
from session_audit.config import times
from session_audit.transforms.store import database
from support import DAY, HOUR, MINUTE, T0, cohort, figures, findings, jsonl, marker, nonzero, touch


def pack(path):
    packed = path.with_name(path.name + ".gz")
    packed.write_bytes(gzip.compress(path.read_bytes()))
    touch(packed, T0 + HOUR)
    path.unlink()
    return packed


def rename(path):
    return path.rename(path.with_name("cd34.jsonl"))


@pytest.mark.parametrize("move", [pack, rename])
def test_a_log_with_no_first_turn_that_grows_and_moves_is_one_transcript(site, move):
    log = site.grok("ab12")
    site.run(T0 + MINUTE)
    moved = move(site.append(log, jsonl({"type": "text", "data": "Done."}), T0 + HOUR))
    site.record(moved.name[:4], moved, harness="grok-build")
    report = site.run()
    assert (report["status"], nonzero(report["lanes"])) == ("ok", {"wrapper": 1})
    assert figures(report) == figures(site.run_cold())


@pytest.mark.parametrize("is_overwritten", [False, True])
def test_an_old_name_does_not_come_back_when_the_moved_file_changes(site, is_overwritten):
    log = site.grok("ab12")
    site.run(T0 + MINUTE)
    moved = rename(log)
    site.run(T0 + 2 * MINUTE)
    if is_overwritten:
        moved.write_bytes(b"")
    site.grok("cd34")
    site.record("cd34", moved, harness="grok-build")
    report = site.run()
    assert (report["status"], nonzero(report["lanes"])) == ("ok", {"wrapper": 1})
    assert figures(report) == figures(site.run()) == figures(site.run_cold())


def test_another_run_with_the_inode_of_a_vanished_log_does_not_stand_for_it(site):
    log = site.grok("ab12")
    site.run(T0 + MINUTE)
    log.write_bytes(b"")
    rename(site.append(site.grok("ab12"), jsonl({"type": "text", "data": "Done."}), T0))
    assert sorted(each["labels"] for each in findings(site.run(), "orphan_run")) == [["ab12"], ["cd34"]]


def test_a_renamed_gptme_folder_is_one_transcript(site):
    log = site.append("transcripts/x/conversation.jsonl", jsonl(gptme("user", "Hi")), T0)
    site.run()
    log.parent.rename(log.parent.with_name("y"))
    assert nonzero(site.run()["lanes"]) == {"interactive": 1}


def test_a_failure_and_damage_follow_a_transcript_to_its_new_name(site):
    path = site.claude("Hello", site.write_call("/repo/notes/a.md", T0, "call"))
    site.append(path, b"\0\0\n", T0)
    site.sweep(mtime=T0, repo="/repo")
    assert cohort(site.run())["missed_collisions"] == 1
    rename(site.append(path, jsonl(site.tool_result("no", call="call", is_error=True)), T0))
    report = site.run()
    assert (cohort(report)["missed_collisions"], report["damaged_transcript_lines"]) == (0, 1)
    assert site.ask("sql", "SELECT has_failed FROM writes") == [{"has_failed": True}]


@pytest.mark.parametrize("names_its_file", [True, False])
def test_each_orphan_under_one_file_name_is_a_finding_of_its_own(site, names_its_file):
    def orphan_at(at):
        site.start("ab12", at)
        (site.root / "grok/ab12.jsonl").write_bytes(b"")
        return site.grok("ab12", at + MINUTE)

    orphan_at(T0)
    (first,) = findings(site.run())
    site.call("ack", first["id"], "--note", "seen")
    orphan_at(T0 + 2 * DAY)
    (second,) = findings(site.run(T0 + 3 * DAY))
    log = orphan_at(T0 + 4 * DAY)
    assert len(findings(site.run(T0 + 5 * DAY))) == 2
    site.record("ab12", log if names_its_file else None, T0 + 4 * DAY, harness="grok-build")
    report = site.run(T0 + 5 * DAY)
    states = [findings(report, "orphan_run", state) for state in ("acknowledged", "open")]
    assert [[each["id"] for each in found] for found in states] == [[first["id"]], [second["id"]]]


def test_emptying_a_file_mends_neither_a_shared_source_nor_a_wrong_marker(site):
    original = site.grok("ab12")
    copy = site.append("grok/cd34.jsonl", original.read_bytes(), T0)
    wrong = site.claude(marker(site.uuid(), "ffff")).rename(site.root / "grok/ef56.jsonl")
    for path in (original, copy, wrong):
        site.record(path.stem, path, harness="grok-build", sentinel_uuid=site.uuid())
    raised = findings(site.run())
    assert [each["cause"] for each in raised] == ["wrong_marker", "same_content"]
    for path in (copy, wrong):
        path.write_bytes(b"")
    assert findings(site.run()) == raised


def test_an_acknowledged_mismatch_opens_again_on_another_file(site):
    path = site.claude("Hello")
    record = site.record("ab12", path, sentinel_uuid=site.uuid())
    site.run()
    site.call("ack", "--kind", "sentinel_mismatch", "--note", "seen")
    site.records.write_bytes(jsonl(record | {"trajectory_path": str(pack(path))}))
    assert findings(site.run()) == []
    site.records.write_bytes(jsonl(record | {"trajectory_path": str(site.claude("Hello again"))}))
    assert [each["cause"] for each in findings(site.run())] == ["no_marker"]


@pytest.mark.parametrize("has_start_time", [True, False])
def test_a_ledger_start_that_comes_last_still_shows_the_later_run(site, has_start_time):
    log = site.grok("ab12")
    (first,) = findings(site.run(T0 + 3 * HOUR))
    log.write_bytes(b"")
    site.grok("ab12", T0 + 5 * HOUR)
    assert [each["id"] for each in findings(site.run(T0 + 8 * HOUR))] == [first["id"]]
    site.record("ab12", log, T0 + 5 * HOUR, harness="grok-build", **({} if has_start_time else {"start_time": None}))
    assert [each["id"] for each in findings(site.run(T0 + 9 * HOUR))] == [first["id"]]
    site.start("ab12", T0 + 5 * HOUR)
    assert [each["id"] for each in findings(site.run())] == [first["id"]]


@pytest.mark.parametrize("hours", [-1, 5])
@pytest.mark.parametrize("is_overwritten", [True, False])
def test_an_acknowledged_orphan_opens_again_only_if_its_file_gets_other_bytes(site, is_overwritten, hours):
    log = site.grok("ab12")
    site.run()
    site.call("ack", "--kind", "orphan_run", "--note", "seen")
    if is_overwritten:
        log.write_bytes(b"")
        site.grok("ab12")
    touch(log, T0 + hours * HOUR)
    assert len(findings(site.run())) == is_overwritten
    site.call("ack", "--kind", "orphan_run", "--note", "seen")
    touch(pack(log), T0 + 9 * HOUR)
    assert [each["state"] for each in site.run()["findings"]] == ["acknowledged"]


@pytest.mark.parametrize(
    "body", [b'{"type":"thought","data":"%b', b"\n" * 9000 + b"%b" + b"\n" * 9000], ids=["end", "middle"]
)
def test_an_acknowledged_orphan_covers_no_run_that_differs_only_in_its_middle_or_cut_off_end(site, body):
    for words in (b"first", b"other", b"the third"):
        (site.root / "grok/ab12.jsonl").write_bytes(jsonl({"type": "available_commands", "tools": []}) + body % words)
        touch(site.root / "grok/ab12.jsonl", T0)
        assert len(findings(site.run())) == 1
        site.call("ack", "--kind", "orphan_run", "--note", "seen")


def test_a_later_run_that_writes_the_same_bytes_has_still_taken_the_label(site):
    log = site.grok("ab12")
    site.record("ab12", log, harness="grok-build")
    assert findings(site.run()) == []
    site.start("ab12", T0 + 5 * HOUR)
    touch(log, T0 + 5 * HOUR)
    assert [each["cause"] for each in findings(site.run())] == ["label_reused"]


def test_transcripts_that_are_copied_afresh_each_hour_still_come_to_look_idle(site, monkeypatch):
    logs = [site.grok("ab12"), site.claude(marker(site.uuid(), "cd34"))]
    site.append(logs[1], b'{"type":"assis')
    seen = []
    for now in (T0 + hours * HOUR for hours in range(3)):
        monkeypatch.setattr(times, "now", lambda now=now: now)
        for log in logs:
            touch(shutil.copy(log, site.root / "copy"), now)
            (site.root / "copy").replace(log)
        report = site.run(None)
        seen.append((len(findings(report, "orphan_run")), report["damaged_transcript_lines"]))
    assert seen == [(0, 0), (0, 0), (2, 1)]


@pytest.mark.parametrize("has_ledger", [True, False])
def test_a_packed_orphan_and_a_later_one_of_its_name_are_each_recovered(site, has_ledger):
    def orphan_at(at):
        if has_ledger:
            site.start("ab12", at)
        return site.grok("ab12", at)

    log = orphan_at(T0)
    (first,) = findings(site.run())
    packed = pack(log)
    site.run()
    orphan_at(T0 + DAY)
    later, earlier = findings(site.run(T0 + 2 * DAY))
    assert (later["path"], earlier["path"], earlier["id"]) == (str(log), str(packed), first["id"])
    rows = site.call("recover").stdout.encode().splitlines(keepends=True)
    for row, left in zip(rows, ([later], []), strict=True):
        site.append(site.records, row)
        assert findings(site.run(T0 + 2 * DAY)) == left


def test_recover_closes_an_orphan_whose_file_was_renamed(site):
    log = site.grok("ab12")
    site.run()
    rename(log)
    site.run()
    site.append(site.records, site.call("recover").stdout.encode())
    assert findings(site.run()) == []


def test_an_empty_file_does_not_bring_back_a_missing_transcript(site):
    site.record("ab12", site.root / "grok/ab12.jsonl", harness="grok-build")
    raised = findings(site.run(), "missing_transcript")
    site.append("grok/ab12.jsonl", b"", T0)
    assert findings(site.run()) == raised != []
    site.append("grok/ab12.jsonl", b"Plain text.\n", T0)
    assert findings(site.run()) == []


@pytest.mark.parametrize("move", [pack, lambda log: shutil.copy(log, log.with_name("copy.jsonl"))])
def test_a_later_runs_file_mends_no_orphan_under_any_name(site, move):
    log = site.grok("ab12", T0 - 2 * DAY)
    raised = findings(site.run())
    log.write_bytes(b"")
    site.record("ab12", site.grok("ab12"), harness="grok-build")
    site.run()
    move(log)
    assert findings(site.run()) == raised != []


@pytest.mark.parametrize(("is_uuid", "hours"), [(False, -1), (True, -1), (True, 3)])
def test_an_orphan_whose_time_changes_keeps_its_finding_until_its_record_comes(site, is_uuid, hours):
    name = site.uuid() if is_uuid else "ab12"
    log = site.grok(name)
    raised = findings(site.run())
    touch(log, T0 + hours * HOUR)
    assert findings(site.run()) == raised != []
    site.record(None, log, harness="grok-build", session_id=name, start_time=None)
    assert findings(site.run()) == []


def test_a_deleted_empty_log_has_not_moved_to_a_namesake_elsewhere(site):
    log = site.append("grok/ab12.jsonl", b"", T0)
    site.run()
    log.unlink()
    site.grok("ab12", folder="transcripts")
    assert nonzero(site.run()["lanes"]) == {"wrapper": 1, "unknown": 1}


def test_thousands_of_copies_are_not_paired_with_each_other(site, monkeypatch):
    monkeypatch.setattr(database, "MEMORY_LIMIT", "100MB")
    for index in range(6000):
        log = site.append(f"grok/{index:04x}.jsonl", jsonl({"type": "text", "data": "Not logged in."}), T0)
        if index % 2:
            site.record(log.stem, log, harness="grok-build")
    assert nonzero(site.run()["bindings"]) == {"bound": 3000}
    for log in (site.root / "grok").iterdir():
        log.unlink()
    assert nonzero(site.run()["bindings"]) == {"missing": 3000}
