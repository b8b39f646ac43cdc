"""Cohorts, missing verdicts, the nine checks and the decision."""

import re
from itertools import combinations_with_replacement

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import betaincinv
from session_audit.transforms.cohorts.interval import lower_limit, upper_limit
from session_audit.transforms.wording import percent
from support import DAY, HOUR, MINUTE, T0, Site, cohort, figures, findings, iso, jsonl

OLD, OWN = {"path": "a", "mtime": T0 - HOUR}, {"path": "b", "mtime": T0 + MINUTE}
LEGACY = {"producer": None, "start_source": "ledger", "start_owner": None}
REASONS = [
    ({}, None),
    ({"start": None}, "no_start"),
    ({"session_start": "yesterday", "start_owner": "else"}, "no_start"),
    ({"start_owner": "else"}, "owner_mismatch"),
    ({"start_owner": None}, "owner_mismatch"),
    ({"start_owner": None, "start_source": "hook"}, None),
    ({"start": T0 + HOUR + 6 * MINUTE, "paths": []}, "implausible_start"),
    ({"start": T0 + HOUR + 5 * MINUTE, "paths": []}, None),
    ({"start": T0 - DAY}, "implausible_start"),
    ({"start": T0 - DAY, "run_id": "long-run"}, None),
    ({"start": T0 - DAY - 6 * MINUTE, "run_id": "long-run"}, "implausible_start"),
    ({"start_source": "ledger"}, "guessed_start"),
    (LEGACY, None),
    (LEGACY | {"label": "twice"}, "guessed_start"),
    (LEGACY | {"label": "twice", "at": T0 + 10 * MINUTE}, None),
    ({"verdict": None}, "no_verdict"),
    ({"verdict": "maybe"}, "no_verdict"),
    ({"paths": [OWN, OLD]}, "contradicted"),
    ({"paths": [{"path": "a", "mtime": None}]}, "contradicted"),
    ({"paths": [{"path": "a", "mtime": "0001-01-01T00:00:00Z"}]}, "contradicted"),
    ({"paths": [{"path": "a", "mtime": -1}]}, "contradicted"),
    ({"paths": [{"path": "a"}, {"path": "b", "mtime": "odd"}, {"path": "c", "mtime": T0}]}, None),
    ({"paths": [OLD | {"adopted": True}, {"path": "c", "mtime": None, "deleted": True}]}, None),
    ({"verdict": "refuse", "paths": [OWN, OLD | {"adopted": True}]}, "contradicted"),
    ({"verdict": "refuse", "paths": [OWN, OLD, OLD, {"path": "c", "mtime": T0}, {"path": "d", "mtime": None}]}, None),
    ({"verdict": "refuse", "paths": []}, None),
]


def test_why_a_verdict_is_missing(site):
    site.start("long", T0 - DAY, run_id="long-run")
    site.start("twice", T0 + 30 * MINUTE)
    for fields, _ in REASONS:
        site.sweep(**fields)
    result = cohort(site.run())
    rows = site.ask("sql", "SELECT missing_reason FROM sweeps ORDER BY line")
    assert [row["missing_reason"] for row in rows] == [reason for _, reason in REASONS]
    assert result["unknown_verdicts"] == {"maybe": 1}
    assert {each["path"]: each["sweeps"] for each in result["refused_paths"]} == {
        "(no paths)": 1,
        "a": 1,
        "c": 1,
        "d": 1,
    }
    assert result["producer_rows"] == result["verdict_rows"] + sum(result["missing_by_reason"].values())


def test_sessions_born_before_a_version_are_carried_over(site):
    site.configure(f"[cohorts.v2]\nsince = {iso(T0)}\n[cohorts.v3]")
    site.start("aaaa", T0 - HOUR, run_id="early")
    site.start("bbbb", T0, run_id="of-v1", producer="v1")
    site.sweep(start=T0 - MINUTE)
    site.sweep("aaaa", start=None, run_id="early")
    site.sweep("bbbb", run_id="of-v1")
    site.sweep(start=T0 - 9 * DAY)  # an implausible start is no birth, and so no way out of the cohort
    site.sweep()
    report = site.run()
    assert [cohort(report)[name] for name in ("carried_over_rows", "producer_rows", "missing_verdict_rows")] == [
        3,
        2,
        1,
    ]
    for name in ("v1", "v3"):
        assert (cohort(report, name)["rate"], cohort(report, name)["decision"]) == (None, "inconclusive")


@pytest.mark.parametrize("other", ["v10", "v3"])
@pytest.mark.parametrize(("hours", "carried"), [(5, 0), (-5, 1)])
def test_a_run_that_is_started_twice_belongs_to_the_version_it_was_born_under(site, other, hours, carried):
    run_id = site.uuid()
    site.sweep(run_id=run_id, verdict="refuse")
    site.start("ab12", T0 - 9 * HOUR, run_id=run_id)
    site.start("ab12", T0, run_id=run_id, producer="v2")
    site.start("ab12", T0 + hours * HOUR, run_id=run_id, producer=other)
    measured = cohort(site.run())
    assert (measured["would_refuse_rows"], measured["carried_over_rows"]) == (1 - carried, carried)


def test_a_ledger_written_late_changes_a_cached_day(site):
    until = site.healthy_cohort()
    site.sweep("aaaa", run_id="late")
    site.sweep("bbbb", T0 + DAY + HOUR, T0 + DAY, **LEGACY)
    site.run(until)
    site.start("aaaa", T0, run_id="late", producer="v1")
    site.start("bbbb", T0 + DAY + 30 * MINUTE)
    report = site.run(until)
    assert (cohort(report)["carried_over_rows"], cohort(report, "unmarked")["missing_verdict_rows"]) == (1, 1)
    assert figures(report) == figures(site.run_cold(until))


def test_review_covers_only_the_paths_seen_so_far(site):
    until = site.healthy_cohort(400, refusals=4)
    assert [round(end, 4) for end in cohort(site.run(until))["interval"]] == [0.0034, 0.0227]
    assert site.ask("gate", "v2", exits=3)["failed_checks"] == ["review"]
    site.call("review", "v2", "src/*", "--as", "correct", "--note", "n", exits=2)
    site.call("review", "v2", "notes/*", "--as", "correct", "--note", "n")
    assert "accept" in site.call("gate", "v2").stdout
    site.sweep(verdict="refuse", path="notes/new.md")
    assert cohort(site.run(until))["failed_checks"] == ["review"]
    site.call("gate", "v9", exits=2)


def test_false_alarms_reject_only_sweeps_with_no_true_path(site):
    until = site.healthy_cohort(refusals=3)
    site.sweep(verdict="refuse", paths=[OLD, {"path": "notes/a.md", "mtime": None}])
    site.run(until)
    site.call("review", "v2", "*", "--as", "correct", "--note", "n")
    site.call("review", "v2", "notes/a.md", "--as", "false-alarm", "--note", "n")
    assert site.ask("gate", "v2")["false_alarm_rows"] == 3
    site.call("review", "v2", "a", "--as", "false-alarm", "--note", "n")
    assert site.ask("gate", "v2", exits=1)["failed_checks"] == ["false_alarms"]


@pytest.mark.parametrize(
    ("false_alarm", "correct", "kept"),
    [
        ("notes/a.md", "*", True),
        ("notes/a.md", "notes/*", True),
        ("notes/*", "*.md", True),
        ("notes/*", "notes/*", False),
        ("*", "notes/a.md", False),
    ],
)
def test_a_wider_review_does_not_undo_a_false_alarm(site, false_alarm, correct, kept):
    until = site.healthy_cohort(refusals=4)
    site.sweep(verdict="refuse", path="src/b.md")
    site.run(until)
    site.call("review", "v2", false_alarm, "--as", "false-alarm", "--note", "n")
    said = site.ask("review", "v2", correct, "--as", "correct", "--note", "n")
    assert said["kept_false_alarms"] == ["notes/a.md"] * kept
    assert (cohort(site.run(until))["decision"] == "reject") == kept


@pytest.mark.parametrize(
    ("sessions", "refusals", "fields", "later", "decision", "failed"),
    [
        (300, 0, {}, 0, "accept", []),
        (300, 0, {"producer": None}, 0, "inconclusive", ["marker"]),
        (199, 0, {}, 0, "inconclusive", ["sample"]),
        (300, 0, {}, 2, "inconclusive", ["fresh"]),
        (300, 12, {}, 0, "inconclusive", ["rate", "review"]),
        (300, 60, {}, 0, "reject", ["rate", "review"]),
        (100, 60, {}, 0, "inconclusive", ["sample", "rate", "review"]),
        (300, 60, {"producer": None}, 0, "inconclusive", ["marker", "rate", "review"]),
    ],
)
def test_decisions(site, sessions, refusals, fields, later, decision, failed):
    (result,) = site.run(site.healthy_cohort(sessions, refusals, **fields) + later * DAY)["cohorts"]
    assert (result["decision"], result["failed_checks"]) == (decision, failed)
    assert [check["name"] for check in result["checks"] if check["remedy"]] == failed


def test_many_sweeps_of_few_sessions_are_a_small_sample(site):
    for day in range(3):
        site.append(
            site.sweeps, jsonl(*(site.sweep_row("aaaa", T0 + day * DAY + HOUR, T0 + day * DAY) for _ in range(200)))
        )
    result = cohort(site.run(T0 + 3 * DAY))
    assert (result["effective_size"], result["failed_checks"]) == (3, ["rate"])
    assert upper_limit(0, 600, 0.95) < 0.05  # counting rows would have accepted it
    (more,) = re.findall(r"about (\d+) more sessions", result["checks"][6]["remedy"])
    assert upper_limit(0, 3 + int(more), 0.95) <= 0.05 < upper_limit(0, 2 + int(more), 0.95)


def test_a_guard_that_is_never_called_does_not_pass(site):
    until = site.healthy_cohort()
    for index in range(10):
        site.start(
            f"{index + 200:04x}", T0, producer="v2", backend="pi"
        )  # labels that other runs sweep with, days later
    assert cohort(site.run(until))["failed_checks"] == ["callers"]
    site.configure('[cohorts.v2]\nnon_committing = ["Pi"]')
    assert "settings have changed" in site.call("gate", "v2", exits=3).stdout
    assert cohort(site.run(until))["decision"] == "accept"
    site.configure()
    site.sweep("00c8")
    assert cohort(site.run(until))["decision"] == "accept"


@pytest.mark.parametrize(
    ("silent", "in_ledger", "in_sweep"),
    [(None, "r", "r"), (None, None, None), (None, None, "r"), ("s", "r", None), (None, "r", None)],
)
def test_a_sweep_vouches_for_one_run_of_its_label(site, silent, in_ledger, in_sweep):
    site.start("ab12", T0 - HOUR, producer="v2", backend="pi", run_id=silent)
    site.start("ab12", T0, producer="v2", backend="codex", run_id=in_ledger)
    site.sweep("ab12", run_id=in_sweep)
    callers = cohort(site.run())["callers"]
    assert [(each["backend"], each["runs"], each["runs_with_sweep"]) for each in callers] == [
        ("codex", 1, 1),
        ("pi", 1, 0),
    ]


@pytest.mark.parametrize("case", ["alive", "carried", "duplicate", "another cohort's start", "ended"])
def test_a_sweep_that_is_not_a_runs_own_does_not_vouch_for_it(site, case):
    site.configure(f"[cohorts.v2]\nsince = {iso(T0 - 3 * HOUR)}")
    site.start("ab12", T0 - 2 * HOUR, producer="v2", backend="pi", run_id="silent")
    row = site.sweep_row(start=T0 - 4 * HOUR if case == "carried" else T0)
    if case == "duplicate":
        site.start("ab12", T0, producer="v2", backend="codex", run_id="r")
        site.append(site.sweeps, jsonl(row | {"run_id": "r"}))
    elif case == "another cohort's start":
        site.start("ab12", T0)
    elif case == "ended":
        site.append("provenance/ends", jsonl({"event": "session:end", "session_id": "ab12", "ended_at": T0 - HOUR}))
    site.append(site.sweeps, jsonl(row))
    called = {each["backend"]: each["runs_with_sweep"] for each in cohort(site.run())["callers"]}
    assert called["pi"] == (case == "alive")


@pytest.mark.parametrize(("ledger", "failed"), [("gone", ["callers"]), ("utf-16", ["callers"]), ("one torn line", [])])
def test_a_ledger_that_cannot_be_read_does_not_pass_for_one_with_no_silent_runs(site, ledger, failed):
    until = site.healthy_cohort()
    if ledger == "gone":
        (site.root / "provenance").rmdir()
    else:
        site.append("provenance/a.jsonl", '{"event":\n'.encode("utf-16" if ledger == "utf-16" else "utf-8"))
    report = site.run(until)
    assert (report["status"], cohort(report)["failed_checks"]) == ("alert", failed)


@pytest.mark.parametrize("form", ["array", "csv", "dates, a file each"])
def test_unreadable_ledger_lines_that_could_hide_a_silent_backend_hold_the_gate(site, form):
    until = site.healthy_cohort()
    if form == "array":
        site.append("provenance/a.jsonl", b'[{"event":"session:start"}]\n')
    for index in range(10 * (form != "array")):
        if form == "csv":
            site.append("provenance/a.jsonl", b"session:start,ab12,2026-03-02\n")
        else:
            site.start(f"a{index:03}", None, started_at="03/04/2026")
    assert cohort(site.run(until))["failed_checks"] == ["callers"]
    site.call("ack", "--kind", "unreadable_lines", "--note", "n")
    site.call("gate", "v2")


def test_an_accept_does_not_outlast_a_new_source(site):
    site.run(site.healthy_cohort())
    site.call("gate", "v2")
    site.config.write_text(site.config.read_text().replace('["sweeps"]', '["sweeps", "other"]'))
    assert "have changed" in site.call("gate", "v2", exits=3).stdout


def test_acknowledging_what_came_before_a_time_leaves_later_damage_open(site):
    until = site.healthy_cohort()
    for hours, acknowledged in ((0, 1), (2, 0)):
        site.append(site.sweeps, b"junk\n")
        site.run(until + hours * HOUR)
        assert len(site.ask("ack", "--before", (until + HOUR).isoformat(), "--note", "old")["findings"]) == acknowledged
    site.call("gate", "v2", exits=3)


def test_damage_holds_only_the_cohorts_it_could_belong_to(site):
    site.append(site.sweeps, b"junk\n")
    site.sweep(at=T0 - DAY, start=T0 - DAY - HOUR, producer="v1")
    until = site.healthy_cohort()
    site.sweep(at=until + DAY, start=until + DAY - HOUR)
    site.append(site.sweeps, b"junk\n")
    report = site.run(until)
    assert cohort(report)["decision"] == "accept"
    assert "readable" in cohort(report, "v1")["failed_checks"]
    assert cohort(site.run(until + 2 * DAY))["failed_checks"] == ["readable"]


def test_an_acknowledgement_survives_rotation_and_covers_no_later_damage(site):
    until = site.healthy_cohort()
    site.append(site.sweeps, b"junk\n")
    (finding,) = findings(site.run(until))
    site.call("ack", finding["id"], "--note", "a disk filled")
    site.call("gate", "v2")
    site.sweeps.rename(site.sweeps.with_suffix(".1"))
    site.sweep()
    report = site.run(until)
    assert (cohort(report)["decision"], report["lines"]["sweeps"]["unreadable"]) == ("accept", 1)
    site.sweeps.with_suffix(".1").unlink()
    site.sweeps.write_bytes(jsonl(site.sweep_row()) + b"junk\n")
    report = site.run(until)
    assert (cohort(report)["failed_checks"], [each["id"] for each in findings(report)]) == (
        ["readable"],
        [finding["id"]],
    )


def test_an_unavailable_sweeps_source_cannot_be_acknowledged_into_a_pass(site):
    until = site.healthy_cohort()
    site.run(until)
    site.sweeps.parent.rename(site.root / "away")
    assert cohort(site.run(until))["producer_rows"] == 300
    site.call("ack", "--kind", "source_unavailable", "--note", "n")
    assert site.ask("gate", "v2", exits=3)["failed_checks"] == ["readable"]
    (site.root / "away").rename(site.sweeps.parent)
    report = site.run(until)
    assert (cohort(report)["decision"], len(findings(report, state="resolved"))) == ("accept", 1)


def test_looks_back_leave_the_present_alone(site):
    until = site.healthy_cohort()
    site.run(until)
    latest = (site.data / "reports/latest/report.json").read_bytes()
    week = site.ask("backfill", "--direct", "--since", "2026-03-03", "--until", "2026-03-04")
    assert [(day["day"], day["producer_rows"]) for day in cohort(week)["days"]] == [
        ("2026-03-03", 72),
        ("2026-03-04", 72),
    ]
    assert cohort(site.run(T0 + 41 * MINUTE, since=T0 + MINUTE))["producer_rows"] == 2
    historical = site.run(T0 + HOUR)
    assert (historical["mode"], cohort(historical)["producer_rows"], historical["lines"]["sweeps"]["read"]) == (
        "historical",
        3,
        300,
    )
    assert (site.data / "reports/latest/report.json").read_bytes() == latest


@given(st.floats(0, 1), st.floats(1, 1e6), st.floats(0.5, 0.999))
def test_limits_agree_with_scipy(share, size, confidence):
    hits, misses = share * size, size - share * size
    if 1e-6 < share < 1 - 1e-6:
        assert lower_limit(share, size, confidence) == pytest.approx(
            betaincinv(hits, misses + 1, 1 - confidence), abs=1e-8
        )
        assert upper_limit(share, size, confidence) == pytest.approx(betaincinv(hits + 1, misses, confidence), abs=1e-8)
    assert (lower_limit(0, size, confidence), upper_limit(1, size, confidence)) == (0, 1)


def test_limits_of_small_cohorts_agree_with_scipy():
    """Here the search often lands on the very point at which the two tails meet."""
    for sweeps in combinations_with_replacement(range(1, 9), 3):
        total = sum(sweeps)
        size = total**2 / sum(each**2 for each in sweeps)
        for share in (refused / total for refused in range(1, total)):
            hits, misses = share * size, size - share * size
            assert lower_limit(share, size, 0.95) == pytest.approx(betaincinv(hits, misses + 1, 0.05))
            assert upper_limit(share, size, 0.95) == pytest.approx(betaincinv(hits + 1, misses, 0.95))


def test_rounding_never_hides_a_missing_verdict():
    assert [percent(share) for share in (1, 0.999999, 0.808, 1e-9, 0)] == ["100%", "99.9%", "80.8%", "<0.1%", "0%"]


@settings(max_examples=6)
@given(st.randoms(use_true_random=True))
def test_order_splitting_and_duplication_change_no_figure(tmp_path_factory, chance):
    plain, mixed = (Site(tmp_path_factory.mktemp("site")) for _ in range(2))
    rows = [plain.sweep_row(**chance.choice(REASONS)[0]) for _ in range(60)]
    rows.append(rows[0] | {"producer": "v3"})  # one event, told two ways
    plain.append(plain.sweeps, jsonl(*rows))
    rows += chance.choices(rows, k=20)
    for row in chance.sample(rows, len(rows)):
        mixed.append(f"sweeps/{chance.randrange(4)}.jsonl", jsonl(row))
    report = mixed.run()
    assert figures(report)["cohorts"] == figures(plain.run())["cohorts"]
    assert report["lines"]["sweeps"] == {"read": 81, "accepted": 60, "duplicate": 21, "other": 0, "unreadable": 0}


@settings(max_examples=8)
@given(
    st.integers(0, 299),
    st.sampled_from([b"verdict", b"session_start", b"start_owner", b"start_source", b"ts", b"session_id"]),
)
def test_removing_a_verdict_never_accepts(tmp_path_factory, index, field):
    site = Site(tmp_path_factory.mktemp("site"))
    until = site.healthy_cohort()
    lines = site.sweeps.read_bytes().splitlines(keepends=True)
    lines[index] = lines[index].replace(b'"%b"' % field, b'"gone"')
    site.sweeps.write_bytes(b"".join(lines))
    assert cohort(site.run(until))["decision"] == "inconclusive"
