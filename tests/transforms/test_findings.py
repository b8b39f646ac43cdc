"""How findings open, keep their ids, are acknowledged and resolve."""

import gzip
import json
import shutil
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DAY, HOUR, MINUTE, T0, Site, findings, iso, jsonl, marker, nonzero


def test_relatives_may_not_share_a_journal(site):
    parent, _ = site.wrapper_run("a000", journal_path="a.md")
    site.wrapper_run("a001", journal_path="a.md", parent_session_id=parent["session_id"])
    assert [each["kind"] for each in findings(site.run())] == ["journal_collision"]


@pytest.mark.parametrize("older", [0, 1])
def test_when_two_groups_merge_the_older_finding_lives_on(site, older):
    ids = sorted(site.uuid() for _ in range(4))
    groups = [ids[:2], ids[2:]]
    seen = []
    for day, group in enumerate([groups[older], groups[1 - older]], 1):
        for session_id in group:
            site.wrapper_run(session_id=session_id, journal_path=f"{day}.md")
        seen.append({each["id"] for each in findings(site.run(T0 + day * DAY))})
    site.records.write_text(site.records.read_text().replace("1.md", "3.md").replace("2.md", "3.md"))
    (merged,) = findings(site.run(T0 + 3 * DAY))
    assert (len(seen[1]), {merged["id"]}, merged["sessions"]) == (2, seen[0], ids)


def test_journal_collisions_and_scratch(site):
    site.configure('[identity]\nscratch = ["scratch"]')
    for label in ("a000", "a001"):
        site.wrapper_run(label, journal_path="journal/ab12.md")
    site.record("a002", site.grok("a002", folder="scratch"))
    site.record("a003", site.grok("a003", folder="scratchy"))
    assert sorted((each["labels"], each["kind"], each["severity"]) for each in findings(site.run())) == [
        (["a000", "a001"], "journal_collision", "alert"),
        (["a002"], "sentinel_mismatch", "info"),
        (["a003"], "sentinel_mismatch", "alert"),
    ]


def test_recover_closes_orphans_once(site):
    path = site.claude(marker(site.uuid(), "a000"))
    shutil.copy(path, path.with_name("copy.jsonl"))
    site.grok("a001")
    sentinel = site.uuid()
    site.claude(marker(sentinel, "a002"))
    site.record(None, None, session_id="a002", sentinel_uuid=sentinel)
    site.claude(marker(site.uuid(), "a002"))  # another run, though its label and time fit that session
    assert len(findings(site.run(), "orphan_run")) == 3
    rows = site.call("recover").stdout
    assert [json.loads(row)["reconstructed"] for row in rows.splitlines()] == [True] * 4
    site.append(site.records, rows.encode())
    assert site.call("recover").stdout == ""
    report = site.run()
    assert (findings(report), nonzero(report["bindings"]), site.call("recover").stdout) == ([], {"bound": 4}, "")


@pytest.mark.parametrize("timestamp", [None, T0 + 40 * MINUTE])
def test_a_recovered_record_replaces_its_short_id_original(site, timestamp):
    sentinel = site.uuid()
    site.claude(marker(sentinel, "a002"))
    times = {"start_time": None, "end_time": T0 + 30 * MINUTE, "timestamp": timestamp}
    site.record(None, None, session_id="a002", sentinel_uuid=sentinel, **times)
    site.run()
    site.append(site.records, site.call("recover").stdout.encode())
    report = site.run()
    assert (findings(report), nonzero(report["bindings"])) == ([], {"bound": 1})


def test_deleting_evidence_or_losing_a_mount_resolves_nothing(site):
    site.configure(transcripts="retention_days = 30")
    site.wrapper_run("a000")
    wrong, orphan = site.claude("Hello"), site.claude(marker(site.uuid(), "a002"))
    site.record("a001", wrong)
    ids = {each["id"] for each in findings(site.run())}
    (site.root / "transcripts").rename(site.root / "away")
    site.record("a003", site.root / "transcripts/new.jsonl")
    assert [each["kind"] for each in findings(site.run()) if each["id"] not in ids] == ["source_unavailable"]
    (site.root / "away").rename(site.root / "transcripts")
    for path in (wrong, orphan, site.records):
        path.unlink()
    site.run()
    report = site.run(T0 + 90 * DAY)
    assert len(ids) == 2
    assert ids < {each["id"] for each in findings(report)}
    assert [each["severity"] for each in findings(report, "missing_transcript")] == ["alert"] * 2


def test_acknowledgements_expire_and_cover_only_what_was_seen(site):
    site.wrapper_run()
    site.record("a000", None)
    site.record("a001", None, T0 + 5 * HOUR)
    site.run()
    site.call("ack", "--note", "n", exits=2)
    site.call("ack", "feedfacecafe", "--note", "n", exits=2)
    site.call("ack", "--before", iso(T0 + HOUR), "--note", "old")
    assert [each["labels"] for each in site.ask("findings", exits=1)["findings"]] == [["a001"]]
    expires = datetime.now(UTC) + HOUR
    site.call("ack", "--kind", "unlinked_session", "--note", "for now", "--expires", iso(expires))
    site.call("findings")
    assert site.run(T0 + 6 * HOUR, since=T0)["status"] == "ok"
    site.record("a002", None, T0 - DAY)
    assert [each["labels"] for each in findings(site.run())] == [["a002"]]
    report = site.run(expires)
    assert sorted(each["labels"] for each in findings(report)) == [["a001"], ["a002"]]
    assert {each["first_seen"] for each in report["findings"]} == {iso(T0 + DAY)}


FAULTS = [
    lambda site, at: site.record("a000", None, at),
    lambda site, at: site.record("a001", site.root / f"transcripts/{site.uuid()}.jsonl", at),
    lambda site, at: site.record("a002", site.claude("Hello", at=at), at),
    lambda site, at: site.claude(marker(site.uuid(), "a000"), at=at),
    lambda site, at: site.grok("a000", at),
]


@settings(max_examples=5)
@given(st.sampled_from(FAULTS), st.lists(st.integers(1, 24 * 60), min_size=3, max_size=3), st.booleans())
def test_no_later_until_turns_an_alert_into_ok(tmp_path_factory, fault, hours, has_later_session):
    site = Site(tmp_path_factory.mktemp("site"))
    site.configure(transcripts="retention_days = 30")
    site.wrapper_run("0000")
    fault(site, T0 + HOUR)
    if has_later_session:
        site.wrapper_run("0001", T0 + 20 * DAY)
    statuses = [site.run(T0 + each * HOUR)["status"] for each in sorted([5, *hours])]
    assert "ok" not in statuses[statuses.index("alert") if "alert" in statuses else len(statuses) :]
    assert "alert" in statuses or (fault is FAULTS[1] and has_later_session)


def test_deleting_the_wrong_file_does_not_put_the_record_right(site):
    sentinel, wrong = site.uuid(), site.claude("Hello")
    site.claude(marker(sentinel, "ab12"))
    site.record("ab12", wrong, sentinel_uuid=sentinel)
    site.run()
    wrong.unlink()
    assert [each["kind"] for each in findings(site.run())] == ["sentinel_mismatch"]


def test_an_unavailable_source_hides_no_unlinked_session(site):
    site.wrapper_run()
    (site.root / "grok").rmdir()
    site.run()
    site.call("ack", "--kind", "source_unavailable", "--note", "retired")
    site.record("a000", None)
    assert [each["kind"] for each in findings(site.run())] == ["unlinked_session"]


def test_an_orphan_outlasts_the_compression_and_the_overwriting_of_its_file(site):
    path = site.grok("ab12")
    site.run(T0 + HOUR)
    site.append(path, jsonl({"type": "text", "data": "more"}), T0)
    (orphan,) = findings(site.run())
    packed = site.append(f"{path}.gz", gzip.compress(path.read_bytes()), T0)
    path.unlink()
    report = site.run()
    assert ([each["id"] for each in findings(report)], report["lanes"]["wrapper"]) == ([orphan["id"]], 1)
    packed.unlink()
    site.record("ab12", site.grok("ab12", T0 + 2 * DAY), T0 + 2 * DAY, "grok-build")
    assert [each["id"] for each in findings(site.run(T0 + 3 * DAY))] == [orphan["id"]]


def test_time_alone_makes_an_orphan_of_a_run_that_the_launcher_never_ended(site):
    site.start("ab12", T0, run_id=site.uuid(), minted_by="launcher")
    causes = [[each["cause"] for each in findings(site.run(T0 + hours * HOUR))] for hours in (3, 23, 24)]
    assert causes == [[], [], ["never_ended"]]


def test_two_unended_starts_with_one_sentinel_are_one_orphan(site):
    sentinel = site.uuid()
    for label in ("a000", "a001"):
        site.start(label, T0, run_id=site.uuid(), sentinel_uuid=sentinel, minted_by="launcher")
    assert [each["cause"] for each in findings(site.run(T0 + 2 * DAY))] == ["never_ended"]


def test_a_session_claims_by_label_no_run_of_another_harness_or_sentinel(site):
    orphans = [site.grok("ab12"), site.claude(marker(site.uuid(), "ab12"))]
    site.record("ab12", site.claude(marker(site.uuid(), "ab12")))
    report = site.run()
    assert nonzero(report["bindings"]) == {"bound": 1}
    assert {each["path"] for each in findings(report, "orphan_run")} == set(map(str, orphans))


def copies(site, count):
    """Sessions whose dedicated logs hold the same bytes, as the records and the files."""
    content = site.grok("a000").read_bytes()
    paths = [site.root / "grok/a000.jsonl", *(site.append(f"grok/a00{n}.jsonl", content, T0) for n in range(1, count))]
    records = [site.record(path.stem, path, harness="grok-build") for path in paths]
    assert [each["cause"] for each in findings(site.run())] == ["same_content"]
    return records, paths


def grow(site, path):
    site.append(path, jsonl({"type": "text", "data": site.uuid()}), T0)


def restore(site, path):
    path.write_bytes(b"")
    site.grok(path.stem)


def sharing(site):
    return [each["state"] for each in site.run()["findings"] if each["kind"] == "shared_source"]


@pytest.mark.parametrize("change", ["grows", "both grow", "grows and is packed", "is cut back", "is blanked"])
def test_a_copy_is_not_mended_by_drifting_from_its_original(site, change):
    _, (own, copy) = copies(site, 2)
    if "grow" in change:
        for path in [own, copy] if "both" in change else [own]:
            grow(site, path)
    else:
        copy.write_bytes(b"\n" if "blanked" in change else copy.read_bytes()[:-1])
    if "packed" in change:
        site.append(f"{own}.gz", gzip.compress(own.read_bytes()), T0)
        own.unlink()
    assert sharing(site) == sharing(site) == ["open"]
    restore(site, copy)
    assert sharing(site) == ["resolved"]


def test_copies_that_are_both_cut_back_are_not_mended(site):
    _, paths = copies(site, 2)
    for _ in range(3):
        grow(site, paths[0])
    lines = paths[0].read_bytes().splitlines(keepends=True)
    for lengths in ((5, 5), (3, 4)):
        for path, length in zip(paths, lengths, strict=True):
            path.write_bytes(b"".join(lines[:length]))
        assert sharing(site) == ["open"]


def test_a_drifted_copy_pages_once_its_folder_is_no_longer_scratch(site):
    _, (own, _) = copies(site, 2)
    grow(site, own)
    site.configure('[identity]\nscratch = ["grok"]')
    assert site.run()["status"] == "ok"
    site.call("ack", "--kind", "shared_source", "--note", "only scratch")
    site.configure()
    assert site.run()["status"] == "alert"


def test_a_copy_is_mended_by_declaring_its_parent(site):
    (parent, child), _ = copies(site, 2)
    site.append(site.records, jsonl(child | {"parent_session_id": parent["session_id"]}))
    assert sharing(site) == ["resolved"]


def test_a_third_copy_that_grows_is_not_forgotten(site):
    _, (_, second, third) = copies(site, 3)
    for change, path, state in ((grow, third, "open"), (restore, second, "open"), (restore, third, "resolved")):
        change(site, path)
        assert sharing(site) == [state]


@pytest.mark.parametrize("is_another_session", [False, True])
def test_a_passing_mistake_in_the_records_mends_no_copy(site, is_another_session):
    (_, record), (own, copy) = copies(site, 2)
    grow(site, copy)
    if is_another_session:
        record = site.record("a009", site.grok("a009"), harness="grok-build")
    site.append(site.records, jsonl(record | {"trajectory_path": str(own)}))
    assert sharing(site) == ["open"] * (1 + is_another_session)
    site.append(site.records, jsonl(record))
    assert sharing(site) == ["open"] + ["resolved"] * is_another_session


def test_a_look_at_the_future_does_not_turn_a_loss_into_a_clean_up(site):
    site.configure(transcripts="retention_days = 30")
    now = datetime.now(UTC)
    site.wrapper_run("a000", now - DAY)[1].unlink()
    assert [each["cause"] for each in findings(site.run(now + 400 * DAY))] == ["cleaned_up"]
    assert [(each["cause"], each["severity"]) for each in findings(site.run(None))] == [("not_found", "alert")]


@pytest.mark.parametrize("change", [{"extra": '[[sources.transcripts]]\npath = "other"'}, {"zone": "Asia/Tokyo"}])
def test_an_ok_does_not_cover_settings_that_changed_since(site, monkeypatch, change):
    site.wrapper_run()
    site.configure(projects := '[[sources.transcripts]]\npath = "claude/projects"\n')
    (site.root / "claude/projects").mkdir(parents=True)
    site.run()
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(site.root / "claude"))
    site.call("findings")
    site.configure(projects + change.get("extra", ""), zone=change.get("zone", "UTC"))
    assert "have changed" in site.call("findings", exits=3).stdout
