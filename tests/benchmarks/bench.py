"""Prints the tables of docs/performance.md: bench.py [fleet] [producers] [shapes] [--sessions N]"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import venv
from functools import partial
from pathlib import Path

import fleet
from shapes import SHAPES
from support import COMMAND, DAY, T0, Site, iso, scratch_environment
from timing import UNTIL, audit, command, peak_mib, seconds, start_over

ROUNDS = 9


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def check_figures_agree(site, script):
    theirs = json.loads(subprocess.check_output(script))
    ours = json.loads((site.data / "reports/latest/report.json").read_text())
    counts = ("name", "producer_rows", "missing_verdict_rows", "would_refuse_rows")
    for one, other in zip(theirs["cohorts"], sorted(ours["cohorts"], key=lambda each: each["name"]), strict=True):
        assert [one[name] for name in counts] == [other[name] for name in counts]
    assert (theirs["lanes"], theirs["bindings"]["bound"]) == (ours["lanes"], ours["bindings"]["bound"])


def bench_fleet(folder, sessions):
    site = Site(folder / "fleet")
    fleet.build(site, sessions)
    script = [sys.executable, str(Path(__file__).with_name("plain_script.py")), "run", *UNTIL, "--config", site.config]
    an_hour, afresh = partial(fleet.add_an_hour, site), partial(start_over, site)
    uncached = partial(start_over, site, is_cached=False)
    month = command(site, "backfill", "--direct", "--since", iso(T0 - 40 * DAY), "--until", iso(T0 - 10 * DAY))
    header("Work", "Seconds", "Times as fast as the script", "Worst and best round")

    def take_turns(rounds, contenders):
        """A shared machine's speed drifts, so each is compared with the first, the script, in its own round."""
        times = [[seconds(*how) for how in contenders.values()] for _ in range(rounds)]
        for index, name in enumerate(contenders):
            taken, ratios = [each[index] for each in times], [each[0] / each[index] for each in times]
            if index:
                spread = f"{min(ratios):.1f} to {max(ratios):.1f}"
                row(name, f"{statistics.median(taken):.2f}", f"{statistics.median(ratios):.1f}", spread)
            else:
                row(name, f"{statistics.median(taken):.2f}", "", f"{max(taken):.1f} s to {min(taken):.1f} s")

    take_turns(
        ROUNDS,
        {
            "The script": (script, 1, afresh),
            "Cold audit": (audit(site), 1, afresh),
            "Hourly run, 21 new sessions": (audit(site), 3, an_hour),
            "Backfill of 30 days": (month,),
        },
    )
    from_disk = {"The script, sources on disk only": script, "Cold audit, sources on disk only": audit(site)}
    take_turns(2, {name: (words, 1, uncached) for name, words in from_disk.items()})
    through_prefect = seconds(command(site, "run", *UNTIL), 3, an_hour)
    row("Hourly run through Prefect, starting its own server", f"{through_prefect:.2f}", "", "")
    label = min((site.root / "provenance").iterdir()).stem
    for words in (["gate", "v2"], ["findings"], ["explain", label], ["explain", "notes/1.md"], ["--help"]):
        row(f"`{' '.join(words)}`", f"{seconds(command(site, *words), 5):.2f}", "", "")
    check_figures_agree(site, script)
    page = (site.data / "reports/latest/index.html").stat().st_size
    an_hour()
    hourly = peak_mib(audit(site))
    afresh()
    print(f"\nPeak memory: {peak_mib(audit(site))} MiB cold, {hourly} MiB hourly. The page: {page / 1e6:.1f} MB.")
    shutil.rmtree(site.root)


def bench_producers(folder, _sessions):
    site = Site(folder / "producers")
    repo = site.root / "repo"
    subprocess.run(["git", "init", "-q", repo], check=True)
    session = os.environ | {
        "AGENT_SESSION_ID": "ab12",
        "AGENT_SESSION_START_ID": "ab12",
        "AGENT_SESSION_START_EPOCH": "1",
    }
    venv.create(site.root / "empty", symlinks=True)  # where no installed package slows Python's start
    bare = seconds([site.root / "empty/bin/python", "-c", "pass"], 31)
    header("Work", "Milliseconds", "Times `python -c pass`")

    def compare(name, taken):
        row(name, f"{1000 * taken:.0f}", f"{taken / bare:.1f}")

    compare(
        "`launch -- true`", seconds([*COMMAND, "launch", "--config", site.config, "--prompt", "x", "--", "true"], 31)
    )
    for paths in (5, 1000, 10_000):
        for index in range(paths):
            (repo / f"{index}.txt").write_text(str(index))
        subprocess.run(["git", "add", "."], cwd=repo, check=True)
        compare(f"`guard`, {paths:,} staged paths", seconds(command(site, "guard"), 15, cwd=repo, env=session))


def bench_shapes(folder, _sessions):
    header("Input", "MB", "Cold, seconds", "Hourly, seconds", "Peak MiB, cold")
    for name, build in SHAPES.items():
        site = Site(folder / "shape")
        build(site)
        size = sum(path.stat().st_size for path in site.root.rglob("*"))
        peak = peak_mib(audit(site))
        cold = seconds(audit(site), before=partial(start_over, site))
        hourly = seconds(audit(site), 3, partial(fleet.add_an_hour, site))
        row(name, f"{size / 1e6:,.0f}", f"{cold:.1f}", f"{hourly:.1f}", str(peak))
        shutil.rmtree(site.root)


def main():
    parts = {"fleet": bench_fleet, "producers": bench_producers, "shapes": bench_shapes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["fleet", "producers"])
    parser.add_argument("--sessions", type=int, default=50_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        environment = scratch_environment(folder)
        os.environ.clear()
        os.environ.update(environment)
        for name in options.parts:
            parts[name](Path(folder), options.sessions)


if __name__ == "__main__":
    main()
