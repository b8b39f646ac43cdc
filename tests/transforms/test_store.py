"""Incremental ingest, compaction, and what readers see."""

import gzip
import itertools
import json
import os
import random
import sys
import threading
import time
from collections import Counter

import psutil
import pyarrow.parquet as pq
import pytest
from session_audit.config.load import load
from session_audit.transforms.ingest import logs, read_ahead, signatures
from session_audit.transforms.ingest.ingest import Ingest
from session_audit.transforms.ingest.jobs import run_job
from session_audit.transforms.ingest.listing import list_sources
from session_audit.transforms.store import store as store_module
from session_audit.transforms.store.database import Database, read_snapshot
from session_audit.transforms.store.store import Store
from support import DAY, HOUR, IS_SOAK, MINUTE, T0, Site, figures, jsonl, nonzero, touch

SEQUENCES, BATCHES = (5000, 50) if IS_SOAK else (40, 4)


def ingest(site, database=None, between=lambda: None):
    settings = load(str(site.config))
    settings.layout.create()
    listing = list_sources(settings)
    between()
    store = Store.open(settings.layout.store)
    database = database or Database.connect(settings)
    Ingest(store, lambda: database, settings, lambda jobs: map(run_job, jobs), lambda *_: None).run([listing])
    return store


class Log:
    """A sweeps folder under every change that real logs go through, and a model of what the store must then hold."""

    def __init__(self, site, chance):
        self.site, self.chance, self.count = site, chance, 0
        self.live, self.rest, self.seen = site.sweeps, b"", set()
        self.live.touch()

    def append(self):
        self.count += 1
        row = jsonl(self.site.sweep_row(sweep_id=str(self.count)))
        cut = self.chance.choice([len(row), len(row), self.chance.randrange(1, len(row))])
        self.site.append(self.live, self.rest + row[:cut])
        self.rest = row[cut:]

    def finish(self):
        self.site.append(self.live, self.rest)
        self.rest = b""

    def rotate(self):
        self.finish()
        self.live.rename(self.live.with_suffix(f".{self.site.uuid()}"))
        self.live.touch()

    def copy_and_truncate(self):
        self.finish()
        self.site.append(self.live.with_suffix(f".{self.site.uuid()}"), self.live.read_bytes())
        self.live.write_bytes(b"")

    def compress(self):
        for path in self._old():
            if path.suffix != ".gz":
                self.site.append(f"{path}.gz", gzip.compress(path.read_bytes()))
                path.unlink()

    def truncate(self):
        self.rest = b""
        self.live.write_bytes(b"")

    def rewrite(self):
        self.finish()
        lines = self.live.read_bytes().splitlines(keepends=True)
        self.live.write_bytes(b"".join(self.chance.sample(lines, self.chance.randint(len(lines) // 2, len(lines)))))

    def delete(self):
        for path in self._old()[:1]:
            path.unlink()

    def change(self):
        others = [self.rotate, self.copy_and_truncate, self.compress, self.truncate, self.rewrite, self.delete]
        for _ in range(self.chance.randint(1, 4)):
            self.chance.choice([self.append] * 5 + others)()

    def note_what_is_there(self):
        for path in self.live.parent.iterdir():
            content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            self.seen |= {json.loads(line)["sweep_id"] for line in content.splitlines() if line.endswith(b"}]}")}

    def _old(self):
        return sorted(set(self.live.parent.iterdir()) - {self.live})


@pytest.mark.parametrize("batch", range(BATCHES))
def test_no_sequence_of_changes_loses_or_doubles_a_row(tmp_path, batch):
    database = None
    for seed in range(batch, SEQUENCES, BATCHES):
        chance, site = random.Random(seed), Site(tmp_path / str(seed), seed)
        database = database or Database.connect(load(str(site.config)))
        log = Log(site, chance)
        for step in range(4):
            log.change()
            is_racing = step < 3 and chance.random() < 0.3  # the files change between being listed and being read
            store = ingest(site, database, log.change if is_racing else lambda: None)
            if not is_racing:
                log.note_what_is_there()
        stored = Counter(store.scan("sweeps").collect()["sweep_id"])
        assert log.seen <= set(stored), seed
        assert set(stored.values()) <= {1}, seed
        assert not store.scan("rejects").filter(disposition="unreadable").collect().height, seed


@pytest.mark.parametrize("seed", range(20 if IS_SOAK else 2))
def test_an_incremental_store_equals_a_cold_one(site, seed):
    log = Log(site, chance := random.Random(seed))
    for step in range(6):
        at = T0 + chance.randrange(6) * DAY
        for change in chance.choices([log.append, log.rotate, log.compress, log.copy_and_truncate], k=4):
            change()
        log.finish()
        record, path = site.wrapper_run(f"{step % 3:04}", at, site.write_call("/repo/notes/a.md", at))
        site.start(f"{step % 3:04}", at, run_id=record["session_id"], producer=chance.choice(["v1", "v2"]))
        site.sweep(
            f"{step % 3:04}", at + HOUR, at + MINUTE, "refuse", mtime=at, repo="/repo", run_id=record["session_id"]
        )
        site.append(site.sweeps, chance.choice([b"", b"junk\n", b'{"event":"ping"}\n']))
        site.append(path, jsonl(site.tool_result("more")), at)
        report = site.run(T0 + 7 * DAY)
    assert figures(report) == figures(site.run_cold(T0 + 7 * DAY))


def test_a_log_that_grows_during_runs(site):
    def write():
        for _ in range(300):
            row = jsonl(site.sweep_row())
            for part in (row[:50], row[50:]):
                site.append(site.sweeps, part)
                time.sleep(0.001)

    (writer := threading.Thread(target=write)).start()
    while writer.is_alive():
        ingest(site)
    assert site.run()["lines"]["sweeps"] == {"read": 300, "accepted": 300, "duplicate": 0, "other": 0, "unreadable": 0}


def test_unchanged_files_are_not_opened_and_grown_ones_are_taken_up(site, monkeypatch):
    monkeypatch.setattr(logs, "FULLY_CHECKED_BYTES", 1000)
    site.wrapper_run("a000")
    _, path = site.wrapper_run("a001", T0, site.tool_result("x" * 20_000_000))
    site.sweep(padding="x" * 20_000_000)
    time.sleep(0.05)
    ingest(site)
    site.append(path, jsonl(site.write_call("/repo/a.md", T0)))
    site.sweep()
    opened, before = set(), psutil.Process().io_counters().read_chars
    sys.addaudithook(lambda event, arguments: event == "open" and opened is not None and opened.add(str(arguments[0])))
    store = ingest(site)
    evidence, opened = {name for name in opened if name.endswith(".jsonl")}, None
    assert evidence == {str(path), str(site.sweeps)}
    assert psutil.Process().io_counters().read_chars - before < 5_000_000
    assert [store.scan(table).collect()["line"].to_list() for table in ("sweeps", "writes")] == [[1, 2], [3]]


def test_a_new_version_reads_the_sources_again_and_doubles_nothing(site, monkeypatch):
    site.wrapper_run("a000")
    site.start("a000", T0)
    site.sweep()
    site.append(site.sweeps, b"junk\n")
    site.run()
    before = site.run()  # by now every file is old enough to be known by its signature
    monkeypatch.setattr(signatures, "VERSION", "later")
    after = site.run()
    assert figures(after) == figures(before)
    for table in ("sweeps", "ledger", "records", "transcripts"):
        assert set(after["snapshot"]["files"][table]).isdisjoint(before["snapshot"]["files"][table])


def test_a_log_rewritten_in_the_middle_is_read_again(site):
    until = site.healthy_cohort()
    touch(site.sweeps, T0)
    site.run(until)
    site.sweeps.write_bytes(site.sweeps.read_bytes().replace(b'"session_id":"0096"', b'"session_id":"ffff"'))
    touch(site.sweeps, T0)
    assert site.run(until)["lines"]["sweeps"]["accepted"] == 301


def test_files_stay_few_and_readers_keep_theirs(site):
    runs, database = 8760 if IS_SOAK else 60, Database.connect(load(str(site.config)))

    def an_hour(hour):
        site.wrapper_run(f"{hour:04x}", T0 + hour * HOUR)
        site.start("ab12", T0 + hour * HOUR)
        site.sweep(at=T0 + hour * HOUR + MINUTE, start=T0 + hour * HOUR)
        return ingest(site, database)

    an_hour(0)
    with read_snapshot(load(str(site.config))) as (reader, _):
        for hour in range(1, 15):
            an_hour(hour)
        assert reader.column("SELECT count(label) FROM stored_sweeps") == [1]
    for hour in range(15, runs):
        store = an_hour(hour)
    assert max(map(len, store.manifest.tables.values())) <= 6
    assert len(list(store.root.iterdir())) < 100
    assert sum(pq.read_table(store.root / part.file).num_rows for part in store.manifest.tables["sweeps"]) == runs
    assert figures(site.run(T0 + (runs + 3) * HOUR)) == figures(site.run_cold(T0 + (runs + 3) * HOUR))


@pytest.mark.parametrize("most", [0, 3, 100])
def test_a_superseded_row_of_files_never_shows(site, monkeypatch, most):
    monkeypatch.setattr(store_module, "MAX_SUPERSEDED", most)
    for hour in range(4):
        for label in ("a000", "a001"):
            site.start(label, T0 + hour * HOUR)
        store = ingest(site)
    assert len(store.manifest.superseded) <= most
    assert store.scan("files").collect()["lines"].to_list() == [4, 4]
    assert site.ask("sql", "SELECT lines FROM files") == [{"lines": 4}] * 2


def test_files_outside_the_sources_are_found_among_many_that_are_gone(site):
    for index in range(300):
        site.record(None, site.root / f"elsewhere/{index}.jsonl", session_id=f"{index:08x}")
    turn = jsonl(site.turn("user", "Hello", sessionId="x"))
    site.append("elsewhere/7.jsonl", turn)
    site.append("elsewhere/8.jsonl.gz", gzip.compress(turn + turn))
    assert nonzero(site.run()["bindings"]) == {"unproven": 2, "missing": 298}


def test_reading_ahead_keeps_the_order_and_waits_for_no_pipe(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "100")
    blocks, asked = itertools.count(), []
    monkeypatch.setattr(read_ahead, "_blocks_read", lambda: next(blocks))  # as if every file came from the disk
    items = read_ahead.read_ahead(range(200), lambda item: asked.append(item) or str(tmp_path / str(item)))
    assert list(items) == list(range(200))
    assert asked == list(range(64, 200))


def test_sql_only_reads_the_store(site):
    site.sweep()
    site.run()
    assert site.call("sql", "SELECT label, ts FROM sweeps").stdout == "label\tts\nab12\t2026-03-02T11:00:00Z\n"
    for view in ("ledger", "records", "sessions", "transcripts", "writes", "rejects", "findings"):
        assert site.ask("sql", f"FROM {view}") == []
    target = site.data / "store/out.csv"
    for query in (
        f"COPY (SELECT 1) TO '{target}'",
        f"FROM read_text('{site.config}')",
        "SELECT 1; DROP VIEW files",
        "FROM nope",
    ):
        site.call("sql", query, exits=2)
    assert not target.exists()
