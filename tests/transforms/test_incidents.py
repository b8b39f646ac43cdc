"""The faults that the product exists to catch. Each test shows the naive rule getting it wrong."""

import json

from session_audit.config.times import parse_time
from support import DAY, HOUR, MINUTE, T0, cohort, findings, marker

GUESSED = {"producer": None, "start_source": "ledger", "start_owner": None}


def ledger_starts(site, label):
    rows = (site.root / f"provenance/{label}.jsonl").read_text().splitlines()
    return [parse_time(json.loads(row)["started_at"], None) for row in rows]


def test_the_first_ledger_row_is_an_older_runs(site):
    for index in range(849):
        label, is_reused = f"{index % 45:04x}" if index < 163 else f"f{index:03x}", index < 163
        if index < 45:
            site.start(label, T0 - 41 * DAY)
        if not 45 <= index < 163:
            site.start(label, T0)
        start, mtime = ledger_starts(site, label)[0], T0 - HOUR if index < 183 else T0 + MINUTE
        site.sweep(label, start=start, verdict="allow" if mtime > start else "refuse", mtime=mtime, **GUESSED)
        assert (start != T0) == is_reused
    assert round(100 * site.sweeps.read_text().count('"refuse"') / 849, 1) == 2.4  # the dashboard's figure
    report = site.run()
    result = cohort(report, "unmarked")
    assert [round(100 * each, 1) for each in (result["coverage"], result["rate"], *result["bounds"])] == [
        80.8,
        2.9,
        2.4,
        21.6,
    ]
    assert (result["missing_by_reason"], report["reused_labels"]) == ({"implausible_start": 163}, 45)


def test_the_last_ledger_row_is_plausible_and_wrong(site):
    site.start("20c2", T0 - 10 * HOUR)
    guess, draft_mtime = ledger_starts(site, "20c2")[-1], T0 - HOUR
    assert draft_mtime > guess  # so the guard takes another's draft for this run's own
    site.sweep("20c2", start=guess, mtime=draft_mtime, **GUESSED)
    site.start("20c2", T0)  # written only after the run has exited
    assert cohort(site.run(), "unmarked")["missing_by_reason"] == {"guessed_start": 1}


def test_a_substring_scan_takes_readers_for_robots(site):
    readers = [site.claude("What ran?", site.tool_result(marker(site.uuid(), "41c2"))) for _ in range(6)]
    wearers = [site.claude(marker(site.uuid(), f"{index:04x}")) for index in range(73)]
    assert sum("_SESSION_SENTINEL=" in path.read_text() for path in readers + wearers) == 79
    report = site.run()
    assert (
        report["lanes"]["interactive"],
        report["interactive_quoting_marker"],
        len(findings(report, "orphan_run")),
    ) == (6, 6, 73)


def test_a_48_hour_window_goes_green_by_waiting(site):
    site.configure(dedicated=False)
    records = [site.record(f"{index:04x}", site.grok(f"{index:04x}"), harness="grok-build") for index in range(95)]
    until = T0 + 3 * DAY
    assert not [record for record in records if record["timestamp"] > until - 48 * HOUR]
    first, later, backfill = site.run(), site.run(until), site.run(until, since=until - 48 * HOUR)
    assert [each["status"] for each in (first, later, backfill)] == ["alert"] * 3
    assert [each["id"] for each in first["findings"]] == [each["id"] for each in later["findings"]]
    printed = site.call("findings", exits=1).stdout
    assert printed.count("Fix:") == 1
    assert all(part in printed for part in ("95 sentinel_mismatch", 'dedicated = "grok-build"', "and 90 more"))

    site.configure(dedicated=True)
    assert site.run(until, since=T0)["status"] == "ok"
    site.call("findings", exits=1)  # a backfill resolves nothing
    assert [each["resolved_by"] for each in site.run(until)["findings"]] == ["config"] * 95


def test_a_location_is_no_proof(site):
    path = site.grok("c002")
    site.record("c001", path, harness="grok-build")
    assert path.parent == site.root / "grok"  # durable, and in the right folder
    assert [each["cause"] for each in findings(site.run())] == ["wrong_stem"]
