"""The operator hears of each change once, and silence is not taken for health."""

import json
import os

import pytest
from apprise.plugins.custom_json import NotifyJSON
from prometheus_client.parser import text_string_to_metric_families
from session_audit.config import times
from session_audit.config.errors import AuditError
from session_audit.flows import alerts, stages
from support import DAY, HOUR, T0, cohort


def test_one_message_for_each_change(site, inbox):
    site.configure(inbox.config)
    until = site.healthy_cohort(400)
    site.wrapper_run()
    site.run(until)
    site.run(until)
    assert ["inconclusive -> accept" in message for message in inbox.messages] == [True]

    site.sweep(verdict="refuse")
    assert cohort(site.run(until))["failed_checks"] == ["review"]
    site.call("review", "v2", "*", "--as", "correct", "--note", "n")
    site.run(until)
    site.run(until, since=T0)
    assert len(inbox.messages) == 1

    for index in range(30):
        site.record(f"{index:04x}", site.claude("PROMPT TEXT"))
    site.sweep(start=None)
    site.run(until)
    site.run(until)
    (message,) = inbox.messages[1:]
    assert all(part in message for part in ("30 new sentinel_mismatch", "accept -> inconclusive"))
    assert "PROMPT" not in message
    assert inbox.pings == ["/SECRET-TOKEN"] * 6


def test_a_failed_delivery_is_retried_and_leaks_no_secret(site, inbox):
    site.configure(inbox.config)
    site.record("a000", None)
    inbox.is_up = False
    done = site.call("run", "--direct", "--json")
    assert "tries again" in done.stderr
    inbox.is_up = True
    for _ in range(2):
        site.call("run", "--direct")
    assert ["unlinked_session" in message for message in inbox.messages] == [True]
    kept = [file.read_bytes() for file in site.data.rglob("*") if file.is_file()]
    assert not any(b"SECRET-TOKEN" in content for content in [*kept, (done.stdout + done.stderr).encode()])


@pytest.mark.parametrize("kept", ["", '"jsno://wrong", '])
def test_a_new_address_hears_what_a_failing_one_missed(site, inbox, kept):
    site.configure('[alerts]\nurls = ["jsno://wrong"]')
    site.record("a000", None)
    site.run()
    site.configure(inbox.config.replace("urls = [", f"urls = [{kept}"))
    site.run()
    assert ["unlinked_session" in message for message in inbox.messages] == [True]


def test_a_long_backlog_is_sent_in_parts_and_says_what_it_dropped(site, inbox, monkeypatch):
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 200)
    monkeypatch.setattr(alerts, "MAX_WAITING_LINES", 3)
    site.configure(inbox.config)
    for label in ("a000", "a001", "a002"):
        inbox.is_up = label == "a002"
        site.record(label, None)
        site.run()
    assert max(map(len, inbox.messages)) <= 200
    assert all(part in " ".join(inbox.messages) for part in ("never delivered", "a002"))


def test_a_streak_of_failures_pages_once_and_so_does_the_recovery(site, inbox):
    site.configure(inbox.config)
    site.run()
    manifest = site.data / "store/manifest.json"
    manifest.rename(site.root / "away")
    for _ in range(3):
        with pytest.raises(AuditError):
            site.run()
    assert "session_audit_last_run_failed 1.0" in (site.data / "metrics.prom").read_text()
    (site.root / "away").rename(manifest)
    site.run()
    assert [message.split(",")[0] for message in inbox.messages] == ["The audit failed", "The audit has recovered"]
    history = [json.loads(line)["status"] for line in (site.data / "history.jsonl").read_text().splitlines()]
    assert (history, len(inbox.pings)) == (["no_data", "failed", "failed", "failed", "no_data"], 2)


def test_a_failure_shows_in_the_metrics_though_the_last_report_is_damaged(site):
    site.run()
    for name in ("reports/latest/report.json", "store/manifest.json"):
        (site.data / name).write_text("junk")
    site.call("run", "--direct", exits=4)
    assert "session_audit_last_run_failed 1.0" in (site.data / "metrics.prom").read_text()


def test_metrics_parse_whatever_a_cohort_is_called(site):
    name = 'v"2\\\n}'
    site.sweep(producer=name)
    site.sweep(producer=name, verdict=None)
    site.record("a000", None)
    site.run()
    families = text_string_to_metric_families((site.data / "metrics.prom").read_text())
    values = {
        (sample.name.removeprefix("session_audit_"), *sample.labels.values()): sample.value
        for each in families
        for sample in each.samples
    }
    assert (
        values["coverage_ratio", name],
        values["decision", name, "inconclusive"],
        values["open_findings", "alert"],
    ) == (0.5, 1, 1)
    assert values["last_success_timestamp_seconds",] == pytest.approx(times.now().timestamp(), abs=60)


@pytest.mark.parametrize(("shift", "words"), [(-4 * HOUR, "Stale"), (DAY, "in the future")])
def test_a_stopped_audit_or_a_clock_that_stepped_back_is_not_green(site, monkeypatch, shift, words):
    until = site.healthy_cohort()
    site.wrapper_run()
    real_now = times.now
    with monkeypatch.context() as patch:
        patch.setattr(times, "now", lambda: real_now() + shift)
        site.run(until)
    for command in (["gate", "v2"], ["findings"]):
        assert words in site.call(*command, exits=3).stdout
    assert words in site.call("doctor", exits=1).stdout
    site.run(until)
    for command in (["gate", "v2"], ["findings"], ["doctor"]):
        site.call(*command)


def test_a_failed_run_is_told_with_the_decision_before_it(site, monkeypatch):
    until = site.healthy_cohort()
    site.run(until)
    with monkeypatch.context() as patch, pytest.raises(AuditError):
        patch.setattr(stages, "export_lists", lambda *_: os.write(-1, b""))
        site.run(until)
    past = "This answers for 2026-03-06 15:00 UTC. For the present, run the audit with no --until."
    assert site.ask("gate", "v2")["warnings"] == ["The last run failed: [Errno 9] Bad file descriptor", past]
    assert not (site.data / "reports/.draft").exists()
    site.run(until)
    assert site.ask("gate", "v2")["warnings"] == [past]


def test_old_reports_are_pruned_and_listed(site):
    site.configure("[reports]\nkeep_runs = 2\nkeep_backfills = 1")
    reports = site.data / "reports"
    own = [site.append(reports / name, b"") for name in ("20260101.zip", "20260101-notes/a", "123456-run-x.zip")]
    for _ in range(3):
        site.run()
        site.run(since=T0)
    assert all(path.exists() for path in own)
    kept = sorted(path.name for path in reports.glob("0*"))
    assert [name[:10] for name in kept] == ["000003-run", "000005-run", "000006-bac"]
    assert (reports / "latest").resolve().name == kept[1]
    assert (reports / "index.html").read_text().count('/index.html"') == 3
