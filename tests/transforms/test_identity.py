"""Proofs and binding states: which transcript is each session's."""

import gzip
import json
import os
import shutil
import time

import pytest
from support import DAY, HOUR, MINUTE, T0, UNPRIVILEGED, findings, iso, jsonl, marker, nonzero, touch


def stream(site, native_id):
    return site.append(f"transcripts/{site.uuid()}.jsonl", jsonl({"type": "system", "session_id": native_id}), T0)


def test_each_proof_and_each_cause(site):
    own, other, native = site.uuid(), site.uuid(), site.uuid()
    site.wrapper_run("a000")
    site.record("a001", stream(site, native), cc_session_uuid=native.upper())
    site.record("a002", site.grok("a002"), harness="grok-build")
    site.record("a003", site.claude(marker(site.uuid(), "a003"), at=T0 - 14 * MINUTE))
    site.record("b000", site.claude("Hello"), sentinel_uuid=site.uuid())
    vetoed = site.claude(marker(site.uuid(), "b001"))
    site.record("b001", vetoed, sentinel_uuid=site.uuid(), session_id=vetoed.stem)
    site.record("b002", site.claude(marker(other, "ffff"), site.tool_result(marker(own, "b002"))), sentinel_uuid=own)
    site.record("b003", stream(site, site.uuid()))
    site.record("b004", site.grok("eeee"), harness="grok-build")
    site.record("b005", site.grok("b005", T0 + DAY), harness="grok-build")
    site.start("b005", T0 + 20 * HOUR)
    site.record("b006", site.grok("b006", folder="grok/below"), harness="grok-build")
    site.record("b007", site.grok("b007"), harness="codex")
    site.record("b008", site.claude(marker(site.uuid(), "b008"), at=T0 - 16 * MINUTE))
    child_sentinel = site.uuid()
    site.record(
        "b009",
        site.claude(marker(child_sentinel, "b009"), forkedFrom={"sessionId": other}),
        sentinel_uuid=child_sentinel,
    )
    site.run(T0 + 2 * DAY)
    rows = site.ask("sql", "SELECT coalesce(proof, cause) AS why FROM sessions ORDER BY label")
    assert [row["why"] for row in rows] == [
        "sentinel", "native_id", "dedicated_path", "label", "no_marker", "wrong_marker", "not_first_marker", "wrong_id",
        "wrong_stem", "label_reused", "no_proof", "no_proof", "label_reused", "no_proof",
    ]  # fmt: skip
    (run,) = site.ask("explain", "b002")["candidates"]
    assert run["tried"][0] == {"proof": "sentinel", "held": False, "wanted": own, "found": other}
    assert [(each["source"], each["line"]) for each in run["evidence"]] == [("record", 7), ("transcript", 1)]


def test_each_state(site):
    site.wrapper_run("a000")
    sentinel = site.uuid()
    copy = site.claude(marker(sentinel, "a001"), at=T0 + HOUR)
    first = site.claude(marker(sentinel, "a001"))
    site.record("a001", None, sentinel_uuid=sentinel)
    site.record(None, site.claude("Hello"), session_id="0badc0de")
    site.record("a003", site.claude("Hello"))
    site.record("a004", site.root / "gone.jsonl")
    site.record("a005", None)
    site.record("a006", None, T0 + 22 * HOUR)
    report = site.run()
    assert set(report["bindings"].values()) == {1}
    assert sorted(each["kind"] for each in findings(report)) == [
        "missing_transcript",
        "sentinel_mismatch",
        "unlinked_session",
    ]
    assert report["share_proven"] == 2 / 7
    assert [row["trajectory_path"] for row in site.ask("recover")] == [str(first)] != [str(copy)]


def test_a_healthy_fleet_is_quiet(site):
    site.configure(transcripts="retention_days = 30")
    record, path = site.wrapper_run("a000", T0 + 39 * DAY)
    prompt = marker(record["sentinel_uuid"], "a000")
    subagent = site.claude(prompt, native_id=path.stem, name=f"{path.stem}/subagents/agent-1", isSidechain=True)
    site.claude(prompt, at=T0 + 39 * DAY)  # resumed, with its history copied
    site.record(None, path, T0 + 39 * DAY, parent_session_id=record["session_id"])
    site.record(None, subagent, T0 + 39 * DAY, trajectory_owner_session_id=record["session_id"])
    site.claude(marker(site.uuid(), "a001"), at=T0 + 40 * DAY - HOUR)  # live
    site.record(None, site.claude("Imported"), session_id="0badc0de")
    _, old = site.wrapper_run("a002")
    before = site.run(T0 + 40 * DAY)
    old.unlink()
    report = site.run(T0 + 40 * DAY)
    assert (before["findings"], report["status"], report["lanes"]) == ([], "ok", before["lanes"])
    assert [(each["cause"], each["severity"]) for each in findings(report)] == [("cleaned_up", "info")]
    assert "deleted the transcripts of 1 on schedule" in (site.data / "reports/latest/index.html").read_text()


def test_records_and_refs_merge_and_rewrites_replace(site):
    sentinel = site.uuid()
    path = site.claude(marker(sentinel, "ab12"))
    by_uuid = site.record("cd34", None)
    site.record(None, None, session_id="ab12")
    site.record(None, None, T0 - 9 * DAY, session_id="ab12")
    refs = {
        "ab12": {"sentinel_uuid": sentinel, "trajectory_path": str(path)},
        by_uuid["session_id"]: {
            "workspace_session_id": "cd34",
            "trajectory_path": str(site.grok("cd34")),
            "backend": "grok-build",
        },
    }
    for name, ref in refs.items():
        ref |= {"session_id": name, "written_at": iso(T0 + 31 * MINUTE)}
        site.append(f"records/{name}.trajectory_ref.json", json.dumps(ref, indent=2).encode())
    assert nonzero(site.run()["bindings"]) == {"bound": 1, "mismatch": 1, "unlinked": 1}

    kept, *rotated = site.records.read_bytes().splitlines(keepends=True)
    site.append("records/session-records-archive-2026-02.jsonl", b"".join(rotated))
    site.append("records/draft", kept.replace(b"claude-code", b"grok-build")).replace(site.records)
    report = site.run()
    assert nonzero(report["bindings"]) == {"bound": 2, "unlinked": 1}
    assert nonzero(report["lines"]["records"]) == {"read": 5, "accepted": 5}
    assert [each["resolved_by"] for each in findings(report, state="resolved")] == ["evidence"]


@pytest.mark.parametrize("second_name", [None, os.symlink, os.link, shutil.copy2])
def test_one_file_under_any_name_is_a_shared_source(site, second_name):
    owner, path = site.wrapper_run("ab12")
    alias = site.root / "elsewhere.jsonl" if second_name else path
    if second_name:
        second_name(path, alias)
    site.record("ab12", alias, T0 + 5 * MINUTE)
    report = site.run()
    (finding,) = findings(report, "shared_source")
    assert (finding["owner"], finding["count"]) == (owner["session_id"], 2)
    assert report["lanes"]["wrapper"] == (2 if second_name is shutil.copy2 else 1)

    site.call("ack", finding["id"], "--note", "known")
    site.record("ef56", path, T0 - HOUR)
    assert [each["id"] for each in findings(site.run(), "shared_source")] == [finding["id"]]


def test_lookalikes_and_stubs_are_not_shared(site):
    for label in ("a000", "a001"):
        stub = site.append(f"grok/{label}.jsonl", jsonl({"type": "available_commands"}), T0)
        site.record(label, stub, harness="grok-build")
    for label in ("a002", "a003"):
        padding = jsonl({"type": "text", "data": "x" * 50_000})
        path = site.append(f"grok/{label}.jsonl", padding + jsonl({"type": "text", "data": label}) + padding, T0)
        site.record(label, path, harness="grok-build")
    report = site.run()
    assert (report["bindings"]["bound"], report["findings"]) == (4, [])


def test_a_moved_compressed_or_teed_file_takes_a_gone_ones_place(site):
    (_, moved), (_, packed) = site.wrapper_run("a000"), site.wrapper_run("a001")
    imported = site.claude("Hello")
    site.record(None, imported, session_id="0badc0de")
    site.grok("a002")
    site.record("a002", "/nowhere/out.jsonl", harness="grok-build")
    site.append(
        "transcripts/gptme/run/conversation.jsonl",
        jsonl({"role": "user", "content": marker(site.uuid(), "a003"), "timestamp": T0}),
        T0,
    )
    site.record("a003", site.root / "transcripts/gptme/run", harness="gptme")
    before = site.run()
    moved.rename(site.root / "transcripts/renamed.jsonl")
    imported.rename(site.root / "transcripts/other.jsonl")
    site.append(f"{packed}.gz", gzip.compress(packed.read_bytes()))
    packed.unlink()
    report = site.run()
    assert (nonzero(report["bindings"]), report["findings"]) == ({"bound": 4, "unproven": 1}, [])
    assert nonzero(report["lanes"]) == nonzero(before["lanes"]) == {"wrapper": 4, "interactive": 1}


def test_odd_targets_are_findings_and_never_hang(site):
    os.mkfifo(pipe := site.root / "transcripts/pipe.jsonl")
    (loop := site.root / "transcripts/loop.jsonl").symlink_to(loop)
    (site.root / "transcripts/again").symlink_to(site.root / "transcripts")
    (closed := site.append("closed.jsonl", b"{}\n")).chmod(0)
    targets = [pipe, loop, closed, "/dev/zero", site.root / "provenance", "nul\0byte", "x" * 5000]
    for index, target in enumerate(targets):
        site.record(f"a{index:03}", target, cc_session_uuid="elsewhere" if os.path.lexists(target) else None)
    site.append(os.fsdecode(b"transcripts/\xff.jsonl"), jsonl(site.turn("user", "Hi", sessionId="elsewhere")))
    for _ in range(2):
        report = site.ask("run", "--direct", prefix=UNPRIVILEGED)
        assert len(findings(report, "missing_transcript")) == len(findings(report)) == len(targets)
        assert nonzero(report["lanes"]) == {"interactive": 1}


@pytest.mark.parametrize("folder", ["transcripts", "elsewhere"])
@pytest.mark.parametrize("spelling", [rb"\udce9", b"\xe9"])
def test_a_name_that_is_not_utf8_is_bound_and_counted_once(site, folder, spelling):
    turn = site.turn("user", "Hi", sessionId="native")
    path = site.append(os.fsdecode(folder.encode() + b"/caf\xe9/\xe9.jsonl"), jsonl(turn), T0)
    site.record("ab12", path, cc_session_uuid="native")
    site.records.write_bytes(site.records.read_bytes().replace(rb"\udce9", spelling))
    time.sleep(0.05)  # a file that has only just changed is read again anyway
    assert nonzero(site.run()["bindings"]) == {"bound": 1}
    (site.root / "transcripts/link.jsonl").symlink_to(path)
    report = site.run()
    assert (nonzero(report["bindings"]), nonzero(report["lanes"])) == ({"bound": 1}, {"interactive": 1})


def test_short_ids_with_unreadable_times_stay_apart(site):
    for day, path in (("03/04/2026", site.root / "gone.jsonl"), ("09/08/2026", site.claude("Hello"))):
        site.record(None, path, session_id="0badc0de", start_time=None, timestamp=day)
    assert nonzero(site.run()["bindings"]) == {"missing": 1, "unproven": 1}


def test_an_end_in_the_future_does_not_keep_a_session_pending(site):
    site.record("a000", site.root / "gone.jsonl", timestamp="2262-01-01")
    site.record("a001", site.root / "going.jsonl", timestamp=T0 + 2 * DAY)
    assert nonzero(site.run()["bindings"]) == {"missing": 1, "pending": 1}


def test_a_rewrite_with_the_same_size_and_mtime_is_read_again(site):
    record, path = site.wrapper_run("ab12", T0, site.tool_result("x" * 100_000))
    assert site.run()["status"] == "ok"
    path.write_bytes(path.read_bytes().replace(record["sentinel_uuid"].encode(), site.uuid().encode()))
    touch(path, T0)
    assert [each["cause"] for each in findings(site.run())] == ["wrong_marker"]


def test_explain_says_ambiguous_instead_of_choosing(site):
    for at in (T0, T0 + 10 * MINUTE, T0 + 3 * DAY):
        record, path = site.wrapper_run("20c2", at)
        site.start("20c2", at, run_id=record["session_id"])
    site.start("20c2", T0 - 40 * DAY)
    site.run(T0 + 4 * DAY)
    assert "ambiguous: 4 runs" in site.call("explain", "20c2").stdout
    assert site.ask("explain", "20c2", "--at", iso(T0 + 20 * MINUTE))["verdict"] == "ambiguous"
    for words in (["20c2", "--at", iso(T0 + 3 * DAY)], [record["session_id"]], [record["sentinel_uuid"]], [path]):
        (run,) = site.ask("explain", *words)["candidates"]
        assert (run["run_id"], run["proof"]) == (record["session_id"], "sentinel")
    assert site.ask("explain", "ffff")["verdict"] == "none"


@pytest.mark.parametrize("names_its_file", [True, False])
def test_a_file_named_by_a_uuid_in_capitals_is_its_sessions(site, names_its_file):
    run_id = site.uuid().upper()
    log = site.grok(run_id)
    site.record("ab12", log if names_its_file else None, harness="grok-build", session_id=run_id)
    report = site.run()
    assert (nonzero(report["bindings"]), findings(report)) == ({"bound" if names_its_file else "found": 1}, [])


@pytest.mark.parametrize("is_on_its_parent", [True, False])
def test_a_parent_that_is_named_by_label_is_the_nearest_run_with_it(site, is_on_its_parent):
    (_, earlier), (_, parent) = (site.wrapper_run("ab12", T0 + hours * HOUR) for hours in (0, 6))
    site.record("cd34", parent if is_on_its_parent else earlier, T0 + 6 * HOUR + MINUTE, parent_session_id="ab12")
    kinds = {each["kind"] for each in findings(site.run())}
    assert kinds == (set() if is_on_its_parent else {"shared_source", "sentinel_mismatch"})


@pytest.mark.parametrize("has_own_id", [False, True])
def test_a_session_that_owns_its_transcript_is_no_child_of_a_namesake(site, has_own_id):
    path = site.claude(marker(site.uuid(), "ab12"))
    for hours in (0, 6):
        label, session_id = ("ab12", site.uuid()) if has_own_id else (None, "ab12")
        site.record(label, path, T0 + hours * HOUR, session_id=session_id, trajectory_owner_session_id="ab12")
    assert {each["kind"] for each in findings(site.run())} == {"shared_source", "sentinel_mismatch"}


def test_a_run_that_began_after_a_session_ended_does_not_stand_in_for_its_transcript(site):
    site.record("ab12", site.root / "transcripts/gone.jsonl", start_time=None, end_time=T0 + 30 * MINUTE)
    site.claude(marker(site.uuid(), "ab12"), at=T0 + 20 * HOUR)
    assert {each["kind"] for each in findings(site.run(T0 + 2 * DAY))} == {"missing_transcript", "orphan_run"}


def test_a_late_ref_joins_the_record_with_its_id_and_path(site):
    record, path = site.wrapper_run(session_id="0badc0de")
    ref = {"session_id": "0badc0de", "written_at": T0 + 5 * HOUR, "trajectory_path": str(path)}
    site.append(f"records/{record['session_id']}.trajectory_ref.json", jsonl(ref))
    report = site.run()
    assert (nonzero(report["bindings"]), findings(report)) == ({"bound": 1}, [])


def test_a_path_through_a_parent_folder_is_judged_by_where_it_leads(site):
    site.configure('[identity]\nscratch = ["scratch"]')
    site.wrapper_run("a000", journal_path="journal/a.md")
    site.run()
    site.wrapper_run("a001", journal_path=f"../{site.root.name}/journal/x/y/../../a.md")
    site.record("a002", "scratch/../real/gone.jsonl")
    assert sorted((each["kind"], each["severity"]) for each in findings(site.run())) == [
        ("journal_collision", "alert"),
        ("missing_transcript", "alert"),
    ]
