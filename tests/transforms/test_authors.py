"""Who wrote each swept path."""

import shutil
from pathlib import Path

import pytest
from harness_records import ID, codex, codex_turn
from support import DAY, HOUR, MINUTE, T0, cohort, figures, jsonl, marker

BEFORE, DURING = T0 - HOUR, T0 + 10 * MINUTE


def written_by(report):
    return {
        each["path"]: max(each["written_by"], key=each["written_by"].get) for each in cohort(report)["refused_paths"]
    }


def test_a_refusal_is_backed_doubted_or_unexplained(site):
    failing = [site.write_call("/repo/failed.md", BEFORE, "call"), site.tool_result("no", call="call", is_error=True)]
    calls = [
        site.write_call("/repo/other.md", BEFORE - 2 * MINUTE),
        site.write_call("/repo/late.md", BEFORE + 3 * MINUTE),
    ]
    other, _ = site.wrapper_run("ab12", BEFORE - HOUR, *calls, *failing, site.write_call("/else/far.md", BEFORE))
    own, path = site.wrapper_run("ab12", T0, site.write_call("/repo/own.md", T0))
    site.claude("Help", site.write_call("/repo/child.md", T0), native_id=path.stem, name="agent-1", isSidechain=True)
    for name, mtime in {
        "other": BEFORE,
        "late": BEFORE,
        "failed": BEFORE,
        "far": BEFORE,
        "own": T0,
        "child": T0,
    }.items():
        site.sweep(verdict="refuse", path=f"{name}.md", mtime=mtime, repo="/repo/", run_id=own["session_id"])
    report = site.run()
    assert written_by(report) == {
        "other.md": "other",
        "own.md": "self",
        "child.md": "self",
        "late.md": "unknown",
        "failed.md": "unknown",
        "far.md": "unknown",
    }
    assert [run for each in cohort(report)["refused_paths"] for run in each["other_runs"]] == [
        f"ab12 {other['session_id']}"
    ]


def test_missed_collisions_count_sweeps_and_change_no_decision(site):
    until = site.healthy_cohort()
    calls = [site.write_call(f"/repo/{name}", DURING) for name in ("a", "b", "both", "adopted")]
    _, path = site.wrapper_run("cd34", T0, *calls, *calls)
    shutil.copy(path, path.with_name("resumed.jsonl"))
    site.wrapper_run("ab12", T0, site.write_call("/repo/both", DURING))
    for names in (["a", "b"], ["both"], ["adopted"]):
        site.sweep(
            repo="/repo", paths=[{"path": name, "mtime": DURING, "adopted": name == "adopted"} for name in names]
        )
    result = cohort(site.run(until))
    assert (result["missed_collisions"], result["decision"]) == (1, "accept")
    assert [(each["path"], each["written_by"][:4], each["line"]) for each in result["collisions"]] == [
        ("a", "cd34", 301),
        ("b", "cd34", 301),
    ]
    for name in ("a", "/repo/a"):
        assert [each["event"] for each in site.ask("explain", name)["history"]] == ["write", "sweep"]
    assert "write by cd34" in site.call("explain", "a").stdout


@pytest.mark.parametrize("is_parent_late", [False, True])
def test_a_fork_does_not_write_again_what_it_replays(site, is_parent_late):
    def patch(name, at):
        patch = f"*** Begin Patch\n*** Update File: {name}\n*** End Patch"
        call = codex("response_item", type="custom_tool_call", name="apply_patch", call_id=name, input=patch)
        return call | {"timestamp": at}

    parent_id = site.uuid()
    parent = [codex("session_meta", id=parent_id, cwd="/repo") | {"timestamp": BEFORE}, *codex_turn("Hi")]
    fork = codex("session_meta", id=ID, cwd="/repo", forked_from_id=parent_id.upper())
    site.append("transcripts/fork.jsonl", jsonl(fork, *parent, patch("replayed", T0), patch("own", T0)), T0)
    for name in ("replayed", "own"):
        site.sweep(verdict="refuse", path=name, mtime=T0, repo="/repo")
    path = site.append("transcripts/parent.jsonl", jsonl(*parent), T0)
    if is_parent_late:
        assert written_by(site.run()) == {"replayed": "other", "own": "other"}
    site.append(path, jsonl(patch("replayed", BEFORE)), T0)
    assert written_by(site.run()) == {"replayed": "unknown", "own": "other"}
    calls = site.ask("sql", "SELECT path FROM writes ORDER BY ts")
    assert [call["path"] for call in calls] == ["/repo/replayed", "/repo/own"]


def test_later_evidence_changes_the_author_of_a_cached_day(site):
    site.configure('[remap]\n"/container" = "/repo"')
    until, run_id = site.healthy_cohort(), site.uuid()
    site.sweep(verdict="refuse", mtime=T0, repo="/repo", run_id=run_id)
    path = site.claude("Hello")
    steps = [
        ("unknown", lambda: None),
        ("other", lambda: site.append(path, jsonl(site.write_call("/container/notes/a.md", T0, "call")))),
        ("self", lambda: site.record(None, path, session_id=run_id, cc_session_uuid=path.stem)),
        ("unknown", lambda: site.append(path, jsonl(site.tool_result("no", call="call", is_error=True)))),
    ]
    for author, step in steps:
        step()
        report = site.run(until)
        assert written_by(report) == {"notes/a.md": author}
    assert figures(report) == figures(site.run_cold(until))


def test_sessions_whose_writes_cannot_be_read_are_counted(site):
    site.wrapper_run()
    site.record("a000", None)
    copilot = site.append("transcripts/c.jsonl", jsonl({"type": "session.start", "data": {"sessionId": "0badc0de"}}))
    site.record(None, copilot, session_id="0badc0de")
    assert site.run(T0 + DAY)["sessions_with_unreadable_writes"] == 2


@pytest.mark.parametrize("session_id", ["0badc0de", ID.upper()])
def test_a_sweep_may_name_its_session_by_its_id(site, session_id):
    path = site.claude("Work", site.write_call("/repo/notes/a.md", T0))
    site.record(None, path, session_id=session_id, cc_session_uuid=path.stem)
    site.sweep(session_id, verdict="refuse", mtime=T0, repo="/repo")
    assert written_by(site.run()) == {"notes/a.md": "self"}


def test_a_session_that_resumes_an_old_transcript_keeps_its_own_writes(site):
    path = site.claude("Work", site.write_call("/repo/notes/a.md", T0), at=T0 - 5 * HOUR)
    site.record("ab12", path, cc_session_uuid=path.stem)
    site.sweep(verdict="refuse", mtime=T0, repo="/repo")
    assert written_by(site.run()) == {"notes/a.md": "self"}


@pytest.mark.parametrize(("later", "collisions"), [(10 * MINUTE, 0), (30 * MINUTE, 1)])
def test_a_later_session_with_the_same_label_is_another(site, later, collisions):
    site.wrapper_run("ab12", T0 + later, site.write_call("/repo/notes/a.md", T0 + HOUR))
    site.sweep(repo="/repo")
    assert cohort(site.run())["missed_collisions"] == collisions


def test_a_write_under_the_home_folder_is_remapped_like_its_sweep(site):
    site.configure(f'[remap]\n"{Path.home()}/repo" = "/repo"')
    site.wrapper_run("cd34", BEFORE, site.write_call("~/repo/notes/a.md", BEFORE))
    site.sweep(verdict="refuse", repo=f"{Path.home()}/repo")
    assert written_by(site.run()) == {"notes/a.md": "other"}
    assert [each["event"] for each in site.ask("explain", "/repo/notes/a.md")["history"]] == ["write", "sweep"]


def test_codex_writes_in_the_folder_of_its_turn(site):
    def call(name):
        patch = f"*** Begin Patch\n*** Update File: {name}\n*** End Patch"
        return codex("response_item", type="custom_tool_call", name="apply_patch", call_id=name, input=patch)

    opening = [codex("session_meta", id=ID, cwd="/repo"), *codex_turn("Hi")]
    for records in ([*opening, call("a"), codex("turn_context", cwd="/else"), call("b")], [call("c")]):
        site.append("transcripts/rollout.jsonl", jsonl(*records), T0)
        site.run()
    calls = site.ask("sql", "SELECT path FROM writes ORDER BY line")
    assert [each["path"] for each in calls] == ["/repo/a", "/else/b", "/else/c"]


@pytest.mark.parametrize(("whose", "author"), [("own", "self"), ("parent's", "self"), ("another's", "other")])
def test_deleting_a_transcript_changes_no_author(site, whose, author):
    record, path = site.wrapper_run("cd34", T0, site.write_call("/repo/notes/a.md", T0))
    if whose != "own":
        record = site.record("ab12", path, parent_session_id=record["session_id"] if whose == "parent's" else None)
    site.sweep(record["session_label"], verdict="refuse", mtime=T0, repo="/repo", run_id=record["session_id"])
    before = written_by(site.run())
    path.unlink()
    assert written_by(site.run()) == before == {"notes/a.md": author}


def test_a_grandchild_writes_for_a_run_that_has_not_ended(site):
    site.start("ab12", T0, run_id=(run_id := site.uuid()))
    site.sweep(mtime=DURING, repo="/repo", run_id=run_id)
    child = site.uuid()
    site.wrapper_run("ef56", T0, site.write_call("/repo/notes/a.md", DURING), parent_session_id=child)
    assert cohort(site.run())["missed_collisions"] == 1
    site.wrapper_run("cd34", T0, session_id=child, parent_session_id=run_id)
    assert cohort(site.run())["missed_collisions"] == 0


def test_the_ledger_tells_a_later_namesake_that_has_no_record(site):
    site.claude(marker(site.uuid(), "ab12"), site.write_call("/repo/notes/a.md", T0 + HOUR), at=T0 + 30 * MINUTE)
    site.sweep(repo="/repo")
    assert cohort(site.run())["missed_collisions"] == 0
    site.start("ab12", T0 + 29 * MINUTE)
    assert cohort(site.run())["missed_collisions"] == 1
