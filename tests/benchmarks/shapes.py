"""Inputs unlike the benchmark fleet, to show how time and memory grow."""

import gzip
import itertools

import fleet
from support import DAY, ROOT, T0, jsonl

RECORDINGS = ROOT.parent / "shared/transcripts"


def recordings(site):
    files = sorted(RECORDINGS.glob("*/*.jsonl"))
    for index, source in zip(range(20_000), itertools.cycle(files), strict=False):
        site.append(f"transcripts/{index}.jsonl", jsonl({"copy": index}) + source.read_bytes(), T0)


def one_large_transcript(site):
    _, path = site.wrapper_run()
    block = jsonl(fleet.FILLER["claude-code"]) * 100 + jsonl(site.write_call("/repo/a.md", T0))
    for _ in range((1 << 30) // len(block)):
        site.append(path, block, T0)


def compressed(site):
    fleet.build(site, 10_000)
    for path in [site.sweeps, *site.root.glob("transcripts/**/*.jsonl")]:
        site.append(f"{path}.gz", gzip.compress(path.read_bytes(), 1), T0)
        path.unlink()


def open_findings(site):
    for index in range(10_000):
        site.record(f"{index:04x}", site.claude("Hello"))


def a_year_cleaned_up(site):
    site.configure(transcripts="retention_days = 30")
    for index in range(165_000):
        site.record(f"{index % 65_536:04x}", site.root / f"transcripts/{site.uuid()}.jsonl", T0 - 40 * DAY)


SHAPES = {
    "50 sessions": lambda site: fleet.build(site, 50),
    "200,000 tiny transcripts": lambda site: fleet.build(site, 200_000, sweeps=1, is_tiny=True),
    "One transcript of 1 GiB": one_large_transcript,
    "10,000 sessions, gzipped": compressed,
    "10,000 open findings": open_findings,
    "165,000 transcripts deleted on schedule": a_year_cleaned_up,
    "10 million sweeps": lambda site: fleet.build(site, 50_000, sweeps=210, is_tiny=True),
    "A write call behind each of a million sweeps": lambda site: fleet.build(
        site, 50_000, is_tiny=True, has_writes=True
    ),
} | ({"20,000 public recordings": recordings} if RECORDINGS.is_dir() else {})
