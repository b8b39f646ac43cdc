"""A log that was seen unfinished, rewritten or under other settings gives what a first reading would."""

import gzip
import json
import random
import shutil
from itertools import pairwise

import pytest
from session_audit.config import times
from support import DAY, HOUR, T0, cohort, figures, findings, jsonl, nonzero, touch

HEARTBEAT = jsonl({"event": "guard:heartbeat"})


def acknowledge_damage(site, until=T0 + DAY):
    site.run(until)
    site.call("ack", "--kind", "unreadable_lines", "--note", "seen")


@pytest.mark.parametrize("seed", range(2))
def test_rows_glued_to_a_line_that_a_run_has_read_keep_places_of_their_own(site, seed):
    chance = random.Random(seed)
    rows = [jsonl(site.sweep_row(verdict="refuse", path=name))[:-1] for name in "abcd"]
    rows += [rows[0], jsonl(site.sweep_row(verdict=None))[:-1]]
    content = b"".join(rows)
    ends = [len(b"".join(rows[:count])) for count in (1, 2, 5, 6)]
    for start, end in pairwise([0, *sorted([*ends, *chance.sample(range(ends[1], ends[2]), 2)])]):
        site.append(site.sweeps, content[start:end], T0)
        report = site.run()
    assert nonzero(report["lines"]["sweeps"]) == {"read": 6, "accepted": 5, "duplicate": 1}
    assert [each["path"] for each in cohort(report)["refused_paths"]] == list("abcd")
    assert figures(report) == figures(site.run_cold())


def test_rows_follow_a_change_of_mapping_in_either_direction(site):
    site.sweep(kind="guard:sweep")
    site.sweep(kind="dry-run")
    for mapping, counts in [
        ("", {"accepted": 2}),
        ('event = "kind"', {"accepted": 1, "other": 1}),
        ('ts = "kind"', {"unreadable": 2}),
        ('event = "kind"', {"accepted": 1, "other": 1}),
        ("", {"accepted": 2}),
    ]:
        site.configure(f"[sweep_mapping.fields]\n{mapping}")
        assert nonzero(site.run()["lines"]["sweeps"]) == {"read": 2} | counts


@pytest.mark.parametrize("sweeps", [0, 1])
def test_another_log_with_the_same_heartbeat_mends_nothing(site, sweeps):
    site.append(site.sweeps, jsonl(site.sweep_row()) * sweeps + HEARTBEAT + b'{"ts":"20', T0)
    site.run()
    site.sweeps.unlink()
    site.append("sweeps/new.jsonl", HEARTBEAT + jsonl(site.sweep_row()))
    assert site.run()["lines"]["sweeps"]["unreadable"] == 1


def test_another_programs_row_that_only_moved_is_no_duplicate(site):
    first, last = jsonl(site.sweep_row()), jsonl(site.sweep_row())
    site.append(site.sweeps, first + HEARTBEAT + last)
    site.run()
    site.append("sweeps/sweeps.jsonl.1", first)
    site.sweeps.write_bytes(HEARTBEAT + last)
    assert nonzero(site.run()["lines"]["sweeps"]) == {"read": 3, "accepted": 2, "other": 1}


def test_a_bad_record_that_its_writer_keeps_last_stays_one_acknowledged_line(site):
    records = jsonl({"session_id": site.uuid()})
    site.append(site.records, records + b"{bad\n")
    acknowledge_damage(site)
    site.records.write_bytes(records + jsonl({"session_id": site.uuid()}) + b"{bad\n")
    report = site.run(T0 + 2 * DAY)
    assert (report["lines"]["records"]["unreadable"], findings(report, "unreadable_lines")) == (1, [])


def test_a_packed_log_that_lacked_only_its_trailer_is_sound_once_closed(site):
    packed = gzip.compress(jsonl(site.sweep_row()))
    path = site.append("sweeps/old.jsonl.gz", packed[:-8], T0)
    assert nonzero(site.run()["lines"]["sweeps"]) == {"read": 2, "accepted": 1, "unreadable": 1}
    site.append(path, packed[-8:], T0)
    report = site.run()
    assert (nonzero(report["lines"]["sweeps"]), findings(report)) == ({"read": 1, "accepted": 1}, [])


def test_an_acknowledgement_does_not_cover_a_line_that_was_still_waiting(site):
    until = site.healthy_cohort()
    site.append(site.sweeps, b'junk\n{"ts":"20')
    acknowledge_damage(site, until)
    assert cohort(site.run(until))["decision"] == "accept"
    site.sweep()
    assert cohort(site.run(until))["failed_checks"] == ["readable"]


def test_a_corrected_mapping_reaches_every_stored_copy_of_a_row(site):
    row = jsonl(site.sweep_row(verdict="refuse") | {"verdict": "blocked"})
    site.configure('[sweep_mapping.values.verdict]\nblocked = "allow"')
    site.append(site.sweeps, row)
    site.append("sweeps/sweeps.jsonl.1.gz", gzip.compress(row))
    site.run()
    site.sweeps.write_bytes(b"")
    site.run()
    site.configure('[sweep_mapping.values.verdict]\nblocked = "refuse"')
    assert cohort(site.run())["would_refuse_rows"] == 1
    assert site.ask("sql", "SELECT count(*) AS copies FROM stored_sweeps") == [{"copies": 1}]


def test_a_cached_day_loses_the_rows_that_a_mapping_takes_away_after_an_outage(site):
    site.sweep(kind="dry-run")
    site.run()
    away = site.sweeps.parent.rename(site.root / "away")
    site.configure('[sweep_mapping.fields]\nevent = "kind"')
    assert cohort(site.run())["producer_rows"] == 1
    away.rename(site.sweeps.parent)
    assert nonzero(site.run()["lines"]["sweeps"]) == {"read": 1, "other": 1}


@pytest.mark.parametrize("around", [b"", HEARTBEAT])
def test_a_cut_off_line_that_was_deleted_stays_damage_through_later_rotations(site, around):
    whole = around + jsonl(site.sweep_row()) + around
    site.append(site.sweeps, whole + b'{"ts":"20', T0)
    site.run()

    def rotate():
        site.sweeps.rename(site.sweeps.with_name("old.jsonl"))
        site.sweep()

    for step in (lambda: site.sweeps.write_bytes(whole), site.sweep, rotate):
        step()
        assert site.run()["lines"]["sweeps"]["unreadable"] == 1


@pytest.mark.parametrize(
    ("kind", "name", "damage"),
    [("records", "{}.trajectory_ref.json", b"\0" * 99), ("sweeps", "{}.jsonl", HEARTBEAT + b'{"ts":"20\n')],
)
def test_like_damage_in_another_file_inherits_no_acknowledgement(site, kind, name, damage):
    first = site.append(f"{kind}/{name.format('a')}", damage, T0)
    acknowledge_damage(site)
    first.unlink()
    site.run()
    site.append(f"{kind}/{name.format('b')}", damage, T0)
    report = site.run()
    assert (report["lines"][kind]["unreadable"], len(findings(report, "unreadable_lines"))) == (2, 1)


def test_packing_an_archive_does_not_bring_back_a_replaced_record(site):
    record, _ = site.wrapper_run()
    old = site.records.read_bytes()
    site.records.write_bytes(jsonl(record | {"sentinel_uuid": site.uuid()}))
    touch(site.records, T0)
    site.append("records/session-records-archive-2026-02.jsonl.gz", gzip.compress(old))
    assert nonzero(site.run()["bindings"]) == {"mismatch": 1}


@pytest.mark.parametrize("is_idle", [False, True])
def test_a_copy_neither_starts_nor_ends_a_last_lines_wait(site, is_idle):
    content = jsonl(site.sweep_row()) + b'{"ts":"20'
    site.append(site.sweeps, content, T0 if is_idle else None)
    copy = site.sweeps.with_name("sweeps.jsonl.1")
    for step in (lambda: None, lambda: (site.append(copy, content), site.sweeps.write_bytes(b"")), copy.touch):
        step()
        assert site.run()["lines"]["sweeps"]["unreadable"] == is_idle


def test_a_log_that_was_seen_while_being_packed_counts_once_in_the_end(site):
    content = jsonl(site.sweep_row()) + b"junk\n" + jsonl(site.sweep_row())
    site.append(site.sweeps, content)
    acknowledge_damage(site)
    packed = site.append("sweeps/sweeps.jsonl.gz", gzip.compress(content)[:-8])
    site.run()
    packed.write_bytes(gzip.compress(content))
    site.sweeps.unlink()
    report = site.run()
    assert (nonzero(report["lines"]["sweeps"]), findings(report)) == ({"read": 3, "accepted": 2, "unreadable": 1}, [])


def test_a_log_that_vanishes_unfinished_and_comes_back_whole_is_sound(site):
    content = jsonl(site.sweep_row(), site.sweep_row())
    site.append(site.sweeps, content[:-9])
    site.run()
    site.sweeps.unlink()
    assert site.run()["lines"]["sweeps"]["unreadable"] == 1
    site.append("sweeps/sweeps.jsonl.gz", gzip.compress(content))
    assert nonzero(site.run()["lines"]["sweeps"]) == {"read": 2, "accepted": 2}


@pytest.mark.parametrize("rotated", ["a.jsonl", "z.jsonl"])
def test_like_damage_in_the_log_after_a_rotation_is_the_new(site, rotated):
    site.config.write_text(site.config.read_text().replace('["sweeps"]', '["sweeps/*"]'))
    site.append(site.sweeps, b"junk\n" + jsonl(site.sweep_row(at=T0 - DAY, producer="v1")))
    acknowledge_damage(site)
    site.sweeps.rename(site.sweeps.with_name(rotated))
    site.append(site.sweeps, b"junk\n")
    assert cohort(site.run(site.healthy_cohort()))["failed_checks"] == ["readable"]


def test_a_guard_that_fails_again_in_an_emptied_log_is_new_damage(site):
    site.append(site.sweeps, b"ImportError\n")
    acknowledge_damage(site)
    site.sweeps.write_bytes(b"")
    site.run()
    site.append(site.sweeps, b"ImportError\n")
    assert [each["count"] for each in findings(site.run())] == [2]


@pytest.mark.parametrize("edit", ["stash", "BOM"])
def test_a_log_that_is_put_back_or_saved_again_counts_as_before(site, edit):
    head = b"junk\n" + jsonl(site.sweep_row())
    content = head + b"more junk\n" + jsonl(site.sweep_row())
    site.append(site.sweeps, content)
    acknowledge_damage(site)
    for version in (head if edit == "stash" else b"\xef\xbb\xbf" + content, content):
        site.sweeps.write_bytes(version)
        report = site.run()
        assert (nonzero(report["lines"]["sweeps"]), findings(report)) == (
            {"read": 4, "accepted": 2, "unreadable": 2},
            [],
        )


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_log_that_is_copied_afresh_does_not_keep_its_last_line_waiting(site, monkeypatch, is_packed):
    rows = jsonl(site.sweep_row())
    site.append(site.sweeps, gzip.compress(rows)[:-4] if is_packed else rows + b'{"ts":"20')
    unreadable = []
    for now in (T0 + hours * HOUR for hours in range(3)):
        monkeypatch.setattr(times, "now", lambda now=now: now)
        touch(site.sweeps, now)
        unreadable.append(site.run(None)["lines"]["sweeps"]["unreadable"])
    assert unreadable == [0, 0, 1]


@pytest.mark.parametrize(
    ("damage", "open_counts"), [(b"junk\n", []), (b"junk\nmore junk\n", [2]), (b"other junk\n", [1])]
)
def test_an_acknowledgement_covers_only_the_same_damage_in_a_store_from_a_backup(site, damage, open_counts):
    site.run()
    shutil.copytree(site.data / "store", site.root / "backup")
    site.append(site.sweeps, b"junk\n")
    acknowledge_damage(site)
    shutil.rmtree(site.data / "store")
    (site.root / "backup").rename(site.data / "store")
    site.sweeps.write_bytes(damage)
    assert [each["count"] for each in findings(site.run(T0 + DAY + HOUR))] == open_counts


def test_an_acknowledgement_with_no_fingerprint_covers_nothing_that_is_found_after_it(site):
    site.run()
    shutil.copytree(site.data / "store", site.root / "backup")
    site.append(site.sweeps, b"junk\n")
    acknowledge_damage(site)
    ack = json.loads((site.data / "judgements.jsonl").read_text())
    for seen in ack["findings"]:
        del seen["opened_at"], seen["fingerprint"]
    (site.data / "judgements.jsonl").write_bytes(jsonl(ack))
    assert findings(site.run(None)) == []
    shutil.rmtree(site.data / "store")
    (site.root / "backup").rename(site.data / "store")
    site.sweeps.write_bytes(b"other junk\n")
    assert len(findings(site.run(None))) == 1


def test_a_ledgers_damage_adds_up_across_its_names(site):
    until = site.healthy_cohort()
    site.start("ab12", T0)
    ledger = site.append("provenance/ab12.jsonl", b"junk\n" * 6)
    site.run(until)
    ledger = ledger.rename(ledger.with_name("old.jsonl"))
    assert cohort(site.run(until))["failed_checks"] == []
    site.append(ledger, b"more junk\n" * 6)
    assert cohort(site.run(until))["failed_checks"] == ["callers"]


def test_later_heartbeats_leave_those_of_a_deleted_log_counted(site):
    old = site.append("sweeps/old.jsonl", jsonl(site.sweep_row()) + HEARTBEAT)
    site.sweep()
    site.run()
    old.unlink()
    site.run()
    for name in ("sweeps.jsonl", "new.jsonl"):
        site.append(f"sweeps/{name}", HEARTBEAT)
        report = site.run()
    assert nonzero(report["lines"]["sweeps"]) == {"read": 5, "accepted": 2, "duplicate": 2, "other": 1}
