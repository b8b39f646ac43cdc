"""What earlier releases stored opens whole, with evidence whose sources are gone."""

import json
import time
from datetime import UTC, datetime

import polars as pl
import pyarrow.parquet as pq
import pytest
from session_audit.transforms.store.manifest import Cache, digest_of
from session_audit.transforms.store.store import Store
from support import DAY, T0, figures, findings, jsonl

ADDED = {"files": "unchanged_since", "findings": "fingerprint"}


def manifest_of(site):
    return json.loads((site.data / "store/manifest.json").read_text())


@pytest.fixture
def before(site):
    """The last report of a store that is then put back to format 1."""
    site.wrapper_run()
    site.grok("cd34")
    site.append(site.sweeps, b"junk\n")
    site.run()
    site.sweep()
    time.sleep(0.05)
    site.run()
    site.call("ack", "--kind", "orphan_run", "--note", "seen")
    site.sweeps.unlink()
    report = site.run()
    manifest = manifest_of(site) | {"format": 1, "cache": {}}
    for table, column in ADDED.items():
        for part in manifest["tables"][table]:
            path = site.data / "store" / part["file"]
            pq.write_table(pq.read_table(path).drop_columns(column), path)
            part["digest"] = digest_of(path)
    for name in ("manifest.json", "manifest.twin.json"):
        (site.data / "store" / name).write_text(json.dumps(manifest))
    return report


def states(report):
    return {each["id"]: each["state"] for each in report["findings"]}


def test_it_can_be_read_at_once_and_a_run_upgrades_it(site, before):
    assert site.ask("sql", "SELECT count(*) AS sweeps FROM sweeps") == [{"sweeps": 1}]
    assert site.ask("recover")[0]["session_label"] == "cd34"
    assert manifest_of(site)["format"] == 1
    after = site.run()
    assert (figures(after), states(after)) == (figures(before), states(before))
    assert len(findings(after, state="acknowledged")) == 1
    assert manifest_of(site)["format"] == after["snapshot"]["format"] == 2


@pytest.mark.parametrize("table", ["files", "findings", "records"])
def test_damage_is_not_carried_into_the_new_format(site, before, table):
    (site.data / "store" / manifest_of(site)["tables"][table][-1]["file"]).write_bytes(b"")
    assert "the store is damaged" in site.call("run", "--direct", exits=4).stderr
    assert manifest_of(site)["format"] == 1
    site.call("doctor", "--repair")
    after = site.run(None)
    assert (after["lines"], states(after)) == (before["lines"], states(before))


def test_what_release_0_1_4_noted_of_copies_and_orphans_still_holds(site):
    """It took no checksum of an undated file, and no fingerprint of shared bytes."""
    site.grok("cd34")
    own = site.grok("a000")
    for path in (own, site.append("grok/a001.jsonl", own.read_bytes(), T0)):
        site.record(path.stem, path, harness="grok-build")
    site.run(datetime.now(UTC) + DAY)
    site.call("ack", "--before", "2100-01-01", "--note", "seen")
    ack = json.loads((site.data / "judgements.jsonl").read_text())
    for seen in ack["findings"]:
        seen["fingerprint"] = None if seen["count"] == 2 else seen["fingerprint"].split()[0]
    (site.data / "judgements.jsonl").write_bytes(jsonl(ack))
    store = Store.open(site.data / "store")
    noted = pl.when(kind="orphan_run").then(pl.col("fingerprint").str.split(" ").list.first())
    unread = {"crc": 0, "signature": 0, "reading": 0}
    for table, key, change in (("findings", "id", {"fingerprint": noted}), ("files", "file_id", unread)):
        rows = store.scan(table).collect()
        store.delete(table, rows.select(key))
        store.add(table, rows.with_columns(**change))
    store.manifest.cache = Cache()
    store.commit()
    site.append(own, jsonl({"type": "text", "data": "more"}), T0)
    away = (site.root / "grok").rename(site.root / "away")
    site.run(None)
    away.rename(site.root / "grok")
    assert {each["kind"] for each in findings(site.run(None), state="acknowledged")} == {"orphan_run", "shared_source"}
    assert findings(site.run(None)) == []
