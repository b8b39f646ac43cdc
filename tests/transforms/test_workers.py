"""However the reading is shared out, it gives one result."""

import gzip
import json
import resource
import tracemalloc
from functools import partial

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


def test_files_that_are_read_abreast_need_few_descriptors(site):
    for index in range(300):
        site.wrapper_run(f"{index:04x}")
    cap = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (128, 128))
    assert site.ask("run", "--direct", preexec_fn=cap)["bindings"]["bound"] == 300


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_long_lines_of_many_files_are_not_held_together(site, pack):
    for _ in range(32):
        path = site.claude("x" * (3 << 20))
        path.write_bytes(pack(path.read_bytes()))
    tracemalloc.start()
    try:
        lanes, (_, peak) = site.run()["lanes"], tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (lanes["interactive"], peak < 64 << 20) == (32, True)
