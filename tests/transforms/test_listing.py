"""No evidence in a source is passed over in silence, and a source out of reach is never taken for an empty one."""

import gzip
import os
import shutil

import pytest
from session_audit.transforms.store.manifest import read_manifest, write_manifest
from support import DAY, T0, UNPRIVILEGED, cohort, figures, findings, jsonl, marker, nonzero


def use_source(site, old, new):
    site.config.write_text(site.config.read_text().replace(f'"{old}"', f'"{new}"'))


def gptme(site, folder, prompt="Hi"):
    site.append(f"{folder}/conversation.jsonl", jsonl({"role": "user", "content": prompt, "timestamp": T0}), T0)


def unavailable(report):
    assert len(findings(report)) == len(report["unavailable_sources"])
    return [os.path.basename(each["path"]) for each in report["unavailable_sources"]]


def dangle(site, folder):
    folder.rename(site.root / "away")
    folder.symlink_to(site.root / "nowhere")


def close(_site, folder):
    folder.chmod(0o600)


def unmount(site, folder):
    """Leaves what a lost mount does: an empty folder, on another device than the store remembers."""
    manifest = read_manifest(site.data / "store")
    manifest.devices[str(folder)] = folder.stat().st_dev + 1
    write_manifest(site.data / "store", manifest)
    folder.rename(site.root / "away")
    folder.mkdir()


@pytest.mark.parametrize("lose", [dangle, close, unmount])
@pytest.mark.parametrize("source", ["hosts", "hosts/*/sweeps.jsonl", "hosts/**/*.jsonl"])
def test_one_host_out_of_reach_holds_the_gate(site, source, lose):
    use_source(site, "sweeps", source)
    site.sweeps = site.root / "hosts/a/sweeps.jsonl"
    until = site.healthy_cohort()
    site.append("hosts/b/sweeps.jsonl", jsonl(site.sweep_row()))
    assert cohort(site.run(until))["decision"] == "accept"
    lose(site, site.root / "hosts/b")
    for _ in range(2 if lose is unmount else 1):
        report = site.ask("run", "--direct", "--until", until.isoformat(), prefix=UNPRIVILEGED)
        assert (unavailable(report), cohort(report)["failed_checks"]) == (["b"], ["readable"])


def test_a_glob_names_a_folder_that_it_could_never_enter_but_need_not_list_one(site):
    use_source(site, "sweeps", "hosts/*/sweeps.jsonl")
    for host, mode in {"a": 0o100, "b": 0o600}.items():
        site.append(f"hosts/{host}/sweeps.jsonl", jsonl(site.sweep_row())).parent.chmod(mode)
    report = site.ask("run", "--direct", prefix=UNPRIVILEGED)
    assert (unavailable(report), report["lines"]["sweeps"]["read"]) == (["b"], 1)


@pytest.mark.parametrize("lose", [dangle, close, unmount])
def test_a_folder_of_transcripts_out_of_reach_is_one_finding(site, lose):
    site.wrapper_run("a000")
    folder = site.wrapper_run("a001")[1].parent
    site.run()
    lose(site, folder)
    assert unavailable(site.ask("run", "--direct", prefix=UNPRIVILEGED)) == [folder.name]


def test_a_folder_that_was_only_emptied_is_not_out_of_reach(site):
    site.wrapper_run()[1].parent.rename(site.root / "transcripts/kept")
    site.run()
    for path in (site.root / "transcripts/kept").iterdir():
        path.unlink()
    assert [each["kind"] for each in findings(site.run())] == ["missing_transcript"]


def test_a_log_that_is_only_named_like_a_draft_is_read(site):
    for name in ("on.tmp.example.jsonl", "readme-bot.jsonl", "sweeps.jsonl.tmp.7", ".#sweeps.jsonl"):
        site.append(f"sweeps/{name}", jsonl(site.sweep_row()))
    assert site.run()["lines"]["sweeps"]["read"] == 2


@pytest.mark.parametrize(
    ("name", "source", "rows"), [(".guard.jsonl", "logs/.guard*", 1), ("guard.jsonl.tmp", "logs/*.tmp", 0)]
)
def test_a_glob_of_names_that_a_folder_would_pass_over_is_read_or_refused(site, name, source, rows):
    use_source(site, "sweeps", source)
    site.append(f"logs/{name}", jsonl(site.sweep_row()))
    report = site.run()
    assert (report["lines"]["sweeps"]["read"], len(unavailable(report))) == (rows, 1 - rows)


@pytest.mark.parametrize("source", ["transcripts", "transcripts/*", "transcripts/**", "transcripts/**/*.jsonl"])
def test_a_glob_finds_the_transcripts_that_its_folder_does(site, source):
    use_source(site, "transcripts", source)
    folder = os.fsdecode(b"transcripts/caf\xe9")
    for name in (f"{folder}/x", f"{folder}/x/branches", f"{folder}/memory"):
        gptme(site, name)
    for name in ("x/events.jsonl", "y/tool-results/out.jsonl"):
        site.append(f"{folder}/{name}", b"{}\n")
    report = site.run()
    assert (nonzero(report["lanes"]), findings(report)) == ({"interactive": 2}, [])


def test_a_glob_enters_the_folders_that_it_names_and_minds_no_dangling_link(site):
    use_source(site, "transcripts", "agents/*/logs/**/*.jsonl")
    gptme(site, "agents/memory/logs/x")
    (site.root / "agents/memory/logs/old.jsonl").symlink_to("nowhere")
    (site.root / "agents/memory").chmod(0o100)
    report = site.ask("run", "--direct", prefix=UNPRIVILEGED)
    assert (nonzero(report["lanes"]), findings(report)) == ({"interactive": 1}, [])


def test_a_stray_log_hides_no_folder_beside_it(site):
    site.claude(marker(site.uuid(), "a000"))
    gptme(site, "transcripts")
    assert [each["kind"] for each in findings(site.run())] == ["orphan_run"]


def test_a_packed_file_named_for_a_label_is_no_twin_of_a_later_one(site):
    earlier = site.grok("ab12", T0 - 5 * DAY)
    site.append(f"{earlier}.gz", gzip.compress(earlier.read_bytes()), T0 - 5 * DAY)
    earlier.unlink()
    site.record("ab12", site.grok("ab12"), harness="grok-build")
    assert [each["path"] for each in findings(site.run(), "orphan_run")] == [f"{earlier}.gz"]


def test_a_dedicated_folder_may_move_and_leave_a_link(site):
    site.record("ab12", site.grok("ab12"), harness="grok-build")
    site.run()
    site.run()  # by now the file is old enough to be known by its signature
    shutil.move(site.root / "grok", site.root / "larger")
    (site.root / "grok").symlink_to("larger")
    report = site.run()
    assert (report["status"], figures(report)) == ("ok", figures(site.run_cold()))
