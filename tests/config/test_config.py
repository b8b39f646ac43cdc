from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from session_audit.config.errors import UsageError
from session_audit.config.load import load
from session_audit.config.marker import stamp, worn_marker
from session_audit.config.times import parse_time
from support import cli

NOON = datetime(2026, 9, 8, 12, tzinfo=UTC)
SENTINEL = "0f0e0d0c-0b0a-4908-8706-050403020100"
BARE = f"X_SESSION_SENTINEL={SENTINEL} session_id=1e23"


@pytest.mark.parametrize(
    "text",
    [
        "2026-09-08T12:00:00Z", "2026-09-08t12:00:00z", "2026-09-08 12:00:00 UTC", "2026-09-08T08:00:00-04:00",
        "2026-09-08 17:30:00 +0530", "20260908T120000Z", "2026-09-08T14:00", "2026/09/08 14:00:00", "1788868800",
        "1788868800000", " 1788868800.0 ", "2026-09-07T24:00:00-12:00", "2026-09-08T11:59:60Z",
        "2026-09-08T12:00:00.000000000Z",
    ],
)  # fmt: skip
def test_spellings_of_one_time(text):
    assert parse_time(text, ZoneInfo("Europe/Berlin")) == NOON


@pytest.mark.parametrize(
    ("text", "cause"),
    [("03/04/2026", "ambiguous"), ("3.4.2026 10:00", "ambiguous"), ("soon", "not an ISO"), ("1e99", "not an ISO"),
     ("0001-01-02T00:00:00Z", "outside the years"), ("2026-02-30", "not an ISO")],
)  # fmt: skip
def test_a_time_that_cannot_be_read_names_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_time(text, UTC)


@pytest.mark.parametrize(
    ("prompt", "is_worn"),
    [
        (f"<!-- {BARE} -->\nWork", True),
        (f"<!--{BARE}-->", True),
        (f"Some piped text\r\n  {BARE}\r\n", True),
        (f"```\nlog\n```\n{BARE}", True),
        (f"X_SESSION_SENTINEL={SENTINEL.upper()} backend=pi session_id=1e23", True),
        (f"1. ```\n   log\n   ```\n{BARE}", True),
        (f"What is {BARE}?", False),
        (f"- ```\n  {BARE}\n  ```", False),
        (f"```\nlog\n    ```\n{BARE}\n```", False),
        (f"> {BARE}", False),
        (f"```log\n{BARE}\n```", False),
        (f"~~~\n```\n{BARE}\n~~~", False),
        (f"````\n```\n{BARE}\n```\n````", False),
        (f"<!-- X_SESSION_SENTINEL={SENTINEL} backend=pi -->", False),
        (f"X_SESSION_SENTINEL={SENTINEL}0 session_id=1e23", False),
        (f"X_SESSION_SENTINEL={SENTINEL}\nsession_id=1e23", False),
    ],
)
def test_a_marker_is_worn_only_in_position(prompt, is_worn):
    found = worn_marker(prompt)
    assert (found and (found["sentinel"], found["session_id"])) == ((SENTINEL, "1e23") if is_worn else None)


fragments = st.sampled_from([BARE, "<!--", "-->", "```", "~~~", "\n", " ", "=", '"', "run_id=", "_SESSION_SENTINEL="])


@given(st.lists(fragments | st.text(max_size=5)).map("".join))
def test_nothing_after_a_stamp_can_displace_it(rest):
    worn_marker(rest)
    assert worn_marker(stamp("A", SENTINEL, run_id="r") + "\n" + rest) == {"sentinel": SENTINEL, "run_id": "r"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[gate]\nmax_refuse_rat = 0.1", "`gate.max_refuse_rat`. Did you mean `max_refuse_rate`?"),
        ("[gate]\ncoverage = 0.9", "unknown key `gate.coverage`"),
        ("[gate]\nconfidence = 95", "`gate.confidence`"),
        ("[gate]\nmax_refuse_rate = nan", "`gate.max_refuse_rate`"),
        ("[cohorts.v2]\nmin_days = 'x'", "`cohorts.v2.min_days`"),
        ("[cohorts.v2]\nsince = '03/04/2026'", "ambiguous"),
        ("[[sources.transcripts]]\npath = 'a'\ndedicate = 'x'", "Did you mean `dedicated`?"),
        ("[sources]\nsweeps = 'a'", "`sources.sweeps`: Expected a list"),
        ("timezone = 'Mars/Olympus'", "`timezone`"),
        ("base_dir = '/'", "unknown key `base_dir`"),
        ("[sweep_mapping.fields]\ntime = 'ts'", "`sweep_mapping.fields.time`"),
        ("data_dir = ", "line 1"),
    ],
)
def test_a_wrong_config_names_the_key(tmp_path, text, message):
    (config := tmp_path / "c.toml").write_text(text + "\n")
    with pytest.raises(UsageError) as caught:
        load(str(config))
    assert str(config) in str(caught.value)
    assert message in str(caught.value)


@pytest.mark.parametrize("since", ["2026-09-08T12:00:00Z", "2026-09-08T14:00:00", '"2026-09-08 12:00Z"', "1788868800"])
def test_a_config_as_windows_saves_it(tmp_path, since):
    text = f'\ufeffdata_dir = "d"\ntimezone = "Europe/Berlin"\n\n[gate]\nmin_days = 9\n[cohorts.v2]\nsince = {since}'
    (config := tmp_path / "c.toml").write_text(text, newline="\r\n")
    settings = load(str(config))
    assert settings.data_dir == str(tmp_path / "d")
    assert (settings.policy_for("v2").since, settings.policy_for("v2").min_days) == (NOON, 9)


def test_wrong_calls_exit_2(site):
    assert "ambiguous" in site.call("run", "--direct", "--until", "03/04/2026", exits=2).stderr
    assert "only a year" in site.call("backfill", "--since", "2026", "--until", "2027", exits=2).stderr
    assert "not before" in site.call("backfill", "--since", "2026-03-05", "--until", "2026-03-01", exits=2).stderr
    site.config.write_text("data_dir = 'a'", encoding="utf-16")
    assert "UTF-16" in site.call("run", exits=2).stderr


def test_init_lists_the_folders_that_exist(scratch_home):
    (scratch_home / ".claude/projects").mkdir(parents=True)
    (scratch_home / "state/provenance").mkdir(parents=True)
    with_no_config = load(None)
    cli("init")
    cli("init", exits=2)
    for settings in (with_no_config, load(None)):
        (source,) = settings.sources.transcripts
        assert (source.path, source.retention_days) == (str(scratch_home / ".claude/projects"), 30)
    assert load(None).sources.ledger == [str(scratch_home / "state/provenance")]
