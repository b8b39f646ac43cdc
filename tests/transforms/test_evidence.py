"""Lists that are carried over from report to report must equal lists that are written afresh."""

import random

import msgspec
import pytest
from session_audit.transforms import evidence
from support import DAY, HOUR, MINUTE, T0

LISTS = ("missing", "carried", "refusals")


def lists_in(data):
    latest = data / "reports/latest"
    index = msgspec.msgpack.decode((latest / ".evidence").read_bytes())
    shown = {name: sorted(index[name]["shown"], key=lambda row: row["line"]) for name in LISTS}
    return {name: (latest / f"{name}.csv").read_bytes() for name in LISTS}, shown


@pytest.mark.parametrize("seed", range(2))
def test_lists_that_grow_equal_lists_written_at_once(site, monkeypatch, seed):
    monkeypatch.setattr(evidence, "SHOWN_ROWS", 4)
    site.configure("[cohorts.v2]\nsince = 2026-03-01T00:00:00Z")
    chance, now = random.Random(seed), T0
    for step in range(8):
        now += chance.choice([HOUR, HOUR, 2 * DAY])
        for _ in range(chance.choice([0, 3, 9]) if step else 12):
            at = now - chance.choice([0] * 12 + [1, 3]) * DAY - chance.randrange(1, 60) * MINUTE
            start = chance.choice([None, at - MINUTE, at - MINUTE])
            run_id = site.uuid()
            site.start("ab12", at - MINUTE, run_id=run_id, producer=chance.choice(["v1", "v2", "v2"]))
            site.sweep("ab12", at, start, chance.choice(["refuse", "maybe"]), run_id=run_id)
        if step == 6:
            site.sweeps = site.sweeps.rename(site.sweeps.with_name("rotated.jsonl"))
        site.run(now)
        site.run_cold(now)
        cold = max(site.root.glob("cold-*"), key=lambda path: path.stat().st_mtime_ns)
        assert lists_in(site.data) == lists_in(cold), step
    assert all(content.count(b"\n") > 2 for content in lists_in(site.data)[0].values())


def test_only_the_last_days_are_written_again_unless_the_list_was_saved_over(site, monkeypatch):
    def refuse_on(day):
        site.sweep(at=T0 + day * DAY + MINUTE, start=T0 + day * DAY, verdict="refuse")
        written.clear()
        site.run(T0 + 9 * DAY)
        return sum(written), len(refusals.read_bytes().splitlines()) - 1

    written, append_csv = [], evidence.append_csv
    monkeypatch.setattr(evidence, "append_csv", lambda rows, file: written.append(len(rows)) or append_csv(rows, file))
    refusals = site.data / "reports/latest/refusals.csv"
    assert [refuse_on(day) for day in range(4)] == [(1, 1), (2, 2), (2, 3), (2, 4)]
    assert refusals.stat().st_mode & 0o777 == 0o400
    refusals.chmod(0o600)
    refusals.write_text("My notes")
    assert refuse_on(4) == (5, 5)
