"""A run that examines only what has changed must report just what one that examines everything does."""

import gzip
import json
import os
import random
import shutil
import time

import pytest
from session_audit.config import times
from session_audit.config.load import load
from session_audit.flows import pipeline
from session_audit.transforms.identity import scope
from session_audit.transforms.identity.bind import Binder
from support import DAY, HOUR, IS_SOAK, MINUTE, T0, findings, jsonl, marker, nonzero, touch

COMPARED = ("status", "lanes", "unknown_by_reason", "bindings", "harnesses", "findings", "cohorts")


class Fleet:
    """A few items of evidence, in which each new one shares one key, or a few, with an earlier one."""

    def __init__(self, site, chance):
        self.site, self.chance, self.now = site, chance, T0
        self.sessions = []
        self.labels, self.ids, self.paths, self.journals, self.times = [], [], [], [], [T0]

    def reuse(self, pool, new, share=0.25):
        if pool and self.chance.random() < share:
            return self.chance.choice(pool)
        pool.append(new)
        return new

    def label(self):
        return self.reuse(self.labels, f"{self.chance.getrandbits(16):04x}")

    def uuid(self, share=0.25):
        return self.reuse(self.ids, self.site.uuid(), share)

    def moment(self):
        return self.reuse(self.times, self.now + self.chance.randrange(-180, 60) * MINUTE, 0.5)

    def maybe(self, share, **fields):
        return {name: make() for name, make in fields.items() if self.chance.random() < share}

    def a_file(self):
        there = [path for path in self.paths if path.exists()]
        return self.chance.choice(there) if there else self.transcript()

    def transcript(self):
        site, at, kind = self.site, self.moment(), self.chance.randrange(6)
        if kind == 0:
            path = site.grok(self.chance.choice([self.label, self.uuid])(), at)
        else:
            prompt = "Hello" if kind < 3 else marker(self.uuid(), self.label())
            prompt = prompt.replace(" -->", f" run_id={self.uuid(0.7)} -->") if kind == 5 else prompt
            fork = self.maybe(0.2, forkedFrom=lambda: {"sessionId": self.uuid(1)})
            write = site.write_call("/repo/notes/a.md", at)
            path = site.claude(prompt, write, at=at, native_id=self.uuid(), name=self.uuid(0.1), **fork)
        self.paths.append(path)
        return path

    def sound_run(self):
        at = self.moment()
        record, path = self.site.wrapper_run(self.label(), at, self.site.write_call("/repo/notes/a.md", at))
        self.paths.append(path)
        self.sessions.append(record["session_id"])
        self.ids += [record["session_id"], record["sentinel_uuid"], path.stem]

    def record(self):
        gone = self.site.root / f"gone/{self.uuid(0.5)}.jsonl"
        path = self.chance.choice([None, gone, self.a_file(), self.transcript()])
        fields = self.maybe(0.5, sentinel_uuid=self.uuid, session_id=self.uuid) | self.maybe(
            0.2,
            cc_session_uuid=lambda: self.uuid(0.8),
            parent_session_id=lambda: self.uuid(1),
            trajectory_owner_session_id=lambda: self.uuid(1),
            child_session_ids=lambda: [self.uuid(1)],
            journal_path=lambda: self.reuse(self.journals, f"journal/{self.site.uuid()}.md", 0.5),
        )
        label = self.label() if self.chance.random() < 0.8 else None
        record = self.site.record(
            label, path, self.moment(), self.chance.choice(["claude-code", "grok-build"]), **fields
        )
        self.sessions.append(record["session_id"])
        self.ids.append(record["session_id"])

    def ref(self):
        ref = {"session_id": self.uuid(0.8), "written_at": self.moment(), "trajectory_path": str(self.a_file())}
        ref |= self.maybe(0.5, workspace_session_id=self.label, sentinel_uuid=self.uuid)
        self.site.append(f"records/{self.site.uuid()}.trajectory_ref.json", jsonl(ref), self.now)

    def correct_a_record(self):
        rows = [json.loads(line) for line in self.site.records.read_bytes().splitlines()]
        for row in [row for row in rows if row["session_id"] in self.sessions][-1:]:
            row["trajectory_path"] = str(self.chance.choice([self.a_file, self.transcript])())
        self.site.records.write_bytes(jsonl(*rows))

    def start(self):
        fields = self.maybe(0.7, run_id=lambda: self.uuid(0.5), sentinel_uuid=self.uuid, minted_by=lambda: "launcher")
        self.site.start(self.label(), self.moment(), **fields)

    def end(self):
        row = {"event": "session:end", "session_id": self.label(), "run_id": self.uuid(1), "ended_at": self.now}
        self.site.append("provenance/ends.jsonl", jsonl(row))

    def sweep(self):
        at, verdict = self.chance.choice(self.times), self.chance.choice(["allow", "refuse"])
        start = at + MINUTE if verdict == "refuse" else at - MINUTE
        self.site.sweep(self.label(), at + 2 * MINUTE, start, verdict, mtime=at, repo="/repo", run_id=self.uuid(1))

    def delete(self):
        self.a_file().unlink()

    def move(self):
        path = self.a_file()
        self.paths.append(self.site.root / "transcripts" / self.chance.choice([path.name, self.site.uuid() + ".jsonl"]))
        path.rename(self.paths[-1])

    def copy(self):
        path = self.a_file()
        self.paths.append(self.site.root / f"transcripts/{self.site.uuid()}.jsonl")
        self.chance.choice([shutil.copy2, os.link])(path, self.paths[-1])

    def compress(self):
        path = self.a_file()
        self.site.append(f"{path}.gz", gzip.compress(path.read_bytes()), self.now)
        path.unlink()

    def overwrite(self):
        path = self.a_file()
        self.transcript().rename(path)

    def grow(self):
        self.site.append(self.a_file(), jsonl(self.site.write_call("/repo/notes/a.md", self.moment())), self.now)

    def change(self, count):
        additions = [self.sound_run, self.record, self.record, self.transcript, self.start, self.sweep]
        others = [self.ref, self.correct_a_record, self.end, self.delete, self.move, self.copy, self.compress]
        for change in self.chance.choices([*additions, *additions, *others, self.overwrite, self.grow], k=count):
            change()


def examine_everything(site, until, monkeypatch):
    settings = load(str(site.config))
    settings.data_dir = str(site.root / "whole")
    with monkeypatch.context() as patch:
        patch.setattr(Binder, "cached_at", lambda *_: None)
        return json.loads(pipeline.execute(settings, None, until).json)


@pytest.fixture
def scopes(monkeypatch):
    """How many records each run examined."""
    sizes, bind = [], Binder.bind

    def counting(binder):
        bind(binder)
        sizes.extend(binder.database.column("SELECT count(*) FROM chosen_records"))

    monkeypatch.setattr(Binder, "bind", counting)
    return sizes


@pytest.mark.parametrize("seed", range(60 if IS_SOAK else 2))
def test_examining_the_changes_equals_examining_everything(site, monkeypatch, scopes, seed):
    chance, now = random.Random(seed), T0
    site.wrapper_run()
    fleets = [Fleet(site, chance) for _ in range(300)]
    for step in range(6):
        for fleet in chance.sample(fleets, 100 if step else 300):
            fleet.now = now
            fleet.change(chance.randint(1, 2))
        now += chance.choice([HOUR, 2 * DAY])
        monkeypatch.setattr(times, "now", lambda now=now: now)
        monkeypatch.setattr(scope, "MAX_NEW_KEYS", chance.choice([0, 10_000]))
        ours, whole = site.run(now), examine_everything(site, now, monkeypatch)
        for name in COMPARED:
            assert ours[name] == whole[name], (step, name)
    assert sum(scopes[::2]) < sum(scopes[1::2])  # or the comparison would be of a thing with itself


def test_a_quiet_hour_examines_only_the_new_run_and_those_with_its_label(site, scopes):
    for index in range(20):
        site.wrapper_run(f"{index:04x}")
    time.sleep(0.05)  # a file that has only just changed is read again anyway
    site.run()
    site.wrapper_run("0007", T0 + HOUR)
    site.records.write_bytes(b"".join(reversed(site.records.read_bytes().splitlines(keepends=True))))
    assert nonzero(site.run()["bindings"]) == {"bound": 21}
    assert scopes == [20, 2]


def test_each_key_alone_brings_an_old_record_into_scope(site, monkeypatch):
    def record(**fields):
        return site.record(None, fields.pop("path", None) or site.claude("Hello"), **fields)

    def wearing(run_id):
        return site.claude(marker(site.uuid(), "ffff").replace("session_id=ffff", f"run_id={run_id}"))

    newcomers = {
        "journal": lambda old: record(journal_path=old["journal_path"]),
        "parent": lambda old: record(parent_session_id=old["session_id"]),
        "owner": lambda old: record(trajectory_owner_session_id=old["session_id"]),
        "child": lambda old: record(child_session_ids=[old["session_id"].upper()]),
        "stem": lambda old: record(path=site.root / "gone" / os.path.basename(old["trajectory_path"])),
        "fork": lambda old: site.claude("Hello", forkedFrom={"sessionId": old["session_id"]}),
        "marker": lambda old: wearing(old["session_id"]),
        "short-id": lambda old: record(session_id=old["session_id"], at=T0 + HOUR),
        "none": lambda old: record(),
    }
    ids = {name: "0badc0de" if name == "short-id" else site.uuid() for name in newcomers}
    earlier = {name: record(session_id=ids[name], journal_path=f"{name}.md") for name in newcomers}
    time.sleep(0.05)  # a file that has only just changed is read again anyway
    site.run()
    for name, add in newcomers.items():
        add(earlier[name])
    chosen, bind = [], Binder.bind
    query = "SELECT journal_path FROM chosen_records"
    monkeypatch.setattr(Binder, "bind", lambda binder: bind(binder) or chosen.extend(binder.database.column(query)))
    site.run()
    assert set(chosen) == {None, *(f"{name}.md" for name in newcomers if name != "none")}


def test_a_finding_returns_when_what_resolved_it_is_overwritten(site):
    sentinel = site.uuid()
    site.record("a000", site.root / "gone.jsonl", sentinel_uuid=sentinel)
    site.run()
    stand_in = site.claude(marker(sentinel, "b000"))
    assert not findings(site.run())
    site.claude("Hello").rename(stand_in)
    assert [each["kind"] for each in findings(site.run())] == ["missing_transcript"]


def test_a_record_that_a_rewrite_drops_is_no_longer_counted(site):
    kept = site.record(None, site.claude("Hello"), session_id="0badc0de")
    site.record(None, site.claude("Hello"), session_id="0badc0de", start_time=None)
    assert nonzero(site.run()["bindings"]) == {"unproven": 2}
    site.records.write_bytes(jsonl(kept))
    assert nonzero(site.run()["bindings"]) == {"unproven": 1}


def test_a_long_chain_of_parents_is_examined_whole(site, scopes):
    parent = None
    for index in range(2 * scope.MAX_STEPS):
        record, path = site.wrapper_run(f"{index:04x}", parent_session_id=parent)
        parent = record["session_id"]
    site.wrapper_run("ffff")
    site.run()
    touch(path, T0 + HOUR)
    assert nonzero(site.run()["bindings"]) == {"bound": 2 * scope.MAX_STEPS + 1}
    assert scopes[0] == scopes[1]


def test_a_backfill_leaves_no_change_unexamined(site):
    _, path = site.wrapper_run("a000")
    site.run()
    site.record("b000", path, sentinel_uuid=site.uuid())
    for day in range(-5, 0):  # so many days that the backfill writes the cache again
        site.sweep(at=T0 + day * DAY)
    site.run(since=T0 - DAY)
    assert {each["kind"] for each in findings(site.run())} == {"shared_source", "sentinel_mismatch"}
