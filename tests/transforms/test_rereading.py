"""A log that was seen unfinished, rewritten or under other settings gives what a first reading would."""

import gzip
import random
from itertools import pairwise

import pytest
from support import DAY, T0, cohort, figures, findings, jsonl, nonzero

HEARTBEAT = jsonl({"event": "guard:heartbeat"})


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
    site.run()
    site.call("ack", "--kind", "unreadable_lines", "--note", "seen")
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
