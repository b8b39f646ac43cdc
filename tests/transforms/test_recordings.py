"""The public recordings, where they are at hand."""

import json

import pytest
from support import DAY, ROOT, T0, cli, findings, nonzero

SHARED = ROOT.parent / "shared"
needs_recordings = pytest.mark.skipif(
    not (SHARED / "transcripts").is_dir(), reason="the public recordings are not here"
)


@needs_recordings
def test_public_recordings():
    samples = [json.loads(line) for line in (SHARED / "transcripts/manifest.jsonl").read_text().splitlines()]
    seen = json.loads(cli("inspect", "--json", *(SHARED / "transcripts" / each["file"] for each in samples)).stdout)
    for sample, result in zip(samples, seen, strict=True):
        assert {key: result[key] for key in sample["expected"]} == sample["expected"], sample["file"]


@needs_recordings
def test_records_of_a_real_client(site):
    site.config.write_text(
        f'data_dir = "audit"\n[sources]\nrecords = ["{SHARED}/records"]\n'
        f'[remap]\n"/home/agent/transcripts" = "{SHARED}/transcripts"\n'
    )
    report = site.run(T0 + 200 * DAY)
    assert nonzero(report["bindings"]) == {"unproven": 7, "unlinked": 1, "mismatch": 1}
    kinds = sorted((each["kind"], each["cause"]) for each in findings(report))
    assert kinds == [("sentinel_mismatch", "no_marker"), ("shared_source", "same_path"), ("unlinked_session", None)]
