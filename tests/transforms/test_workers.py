"""However the reading is shared out, it gives one result."""

import json

import pytest
from session_audit.config.load import load
from session_audit.flows import pipeline
from session_audit.transforms.ingest import ingest, jobs, shares
from support import DAY, HOUR, T0, figures


@pytest.mark.parametrize("workers", [1, 2, 3])
def test_each_job_is_run_once_here_or_in_a_worker(site, monkeypatch, workers):
    site.configure(f"[ingest]\nworkers = {workers}")
    for index in range(30):
        site.wrapper_run(f"{index:04x}", T0, site.write_call("/repo/notes/a.md", T0 + HOUR))
        site.start(f"{index:04x}", T0)
        site.sweep(f"{index:04x}", repo="/repo")
    expected, run_here, run_job = figures(site.run_cold()), [], jobs.run_job
    monkeypatch.setattr(ingest, "FAN_OUT_COST", 0)
    monkeypatch.setattr(shares, "LARGEST_JOB", 0)
    monkeypatch.setattr(jobs, "run_job", lambda job: run_here.append(job) or run_job(job))
    site.append("audit/.handover/0", b"from a run that was killed")
    published = pipeline.execute(load(str(site.config)), None, T0 + DAY, start_method="spawn")
    assert figures(json.loads(published.json)) == expected
    assert len(run_here) == 62 if workers == 1 else 0 < len(run_here) < 62
    assert (site.data / ".handover").exists() == (workers == 1)
