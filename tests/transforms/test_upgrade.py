"""A store of format 1 opens whole, with evidence whose sources are gone."""

import json
import time

import pyarrow.parquet as pq
import pytest
from session_audit.transforms.store.manifest import digest_of
from support import figures, findings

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
