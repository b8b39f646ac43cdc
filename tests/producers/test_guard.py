import json
import os
import resource
import subprocess
import sys

import pytest
from support import COMMAND, DAY, T0, cohort, touch

BASE = "mkdir -p d/e; for f in a b d/c d/e/f; do echo $f > $f; done; git add .; git commit -qm base;"
SUBMODULE = (
    "git init -q ../lib; git -C ../lib commit -qm one --allow-empty; git submodule -q add ../lib; git commit -qm lib;"
)
MOVE_SUBMODULE = "git -C lib commit -qm two --allow-empty;"
ODD = """echo > 'a b'; echo > 'é.md'; echo > '-n'; echo > "$(printf 'x\\ny')"; echo > "$(printf '\\377')";"""
COMMIT = "git commit -qm work"
STAGED_THEN_DELETED = "echo z > z; git add z; rm z;"
COMMIT_TWICE = f"{COMMIT} --no-verify; echo > new; git add -A; {COMMIT}"
# What was there before the run, what the run does, and the paths that must be refused.
CASES = {
    "first commit": ("echo > old;", f"echo > new; git add .; {COMMIT}", ["old"]),
    "commit -a": (BASE + "echo >> a;", f"echo >> b; {COMMIT} -a", ["a"]),
    "commit PATH": (BASE + "echo >> a; git add a;", f"echo >> b; {COMMIT} b", []),
    "from a subfolder": (BASE + "echo >> a; git config diff.relative true;", f"cd d; {COMMIT} -a", ["a"]),
    "own git mv": (BASE, f"git mv a z; git mv d moved; {COMMIT}", []),
    "own git mv, with the old name used again": (BASE, f"git mv a z; echo new > a; git add a; {COMMIT}", []),
    "another's copy": (BASE + "cp a z;", f"echo new > a; git add .; {COMMIT}", ["z"]),
    "own git rm": (BASE, f"git rm -qr d/e a; {COMMIT}", []),
    "own chmod": (BASE, f"chmod +x a; {COMMIT} -a", []),
    "another's git mv": (BASE + "git mv d/c d/z;", COMMIT, ["d/c", "d/z"]),
    "another's deletion": (BASE + "rm d/c;", f"echo >> a; {COMMIT} -a", ["d/c"]),
    "another's deletions, in folders that the run then changes": (
        BASE + "rm d/c; git rm -q a;",
        f"echo > d/new; git rm -q b; git add -A; {COMMIT}",
        ["a", "d/c"],
    ),
    "another's deletion, beside a broken submodule": (
        BASE + SUBMODULE + "rm -r a .git/modules/lib; git rm -q --cached a;",
        "echo > new; git add new; session-audit guard",
        ["a"],
    ),
    "another's deletion, before any commit": (STAGED_THEN_DELETED, COMMIT_TWICE, ["z"]),
    "another's deletion of a newly staged file": (BASE + STAGED_THEN_DELETED, COMMIT_TWICE, ["z"]),
    "another's deletion, that git was told to overlook": (
        BASE + "git update-index --assume-unchanged a; rm a;",
        f"git update-index --no-assume-unchanged a; echo > new; git add -A; {COMMIT}",
        ["a"],
    ),
    "another's deletion, undone": (BASE + "rm a;", f"echo again > a; {COMMIT} -a", []),
    "another's draft, moved or touched": (
        BASE + "echo x >> a; echo x >> b;",
        f"mv a z; chmod +x b; git add -A; {COMMIT}",
        ["b", "z"],
    ),
    "a future mtime": (BASE + "echo >> a; touch -d tomorrow a;", f"{COMMIT} -a", ["a"]),
    "undatable": (BASE + "echo 1 > gone; git add gone; rm gone;", f"git rm -q --cached a; {COMMIT}", ["a", "gone"]),
    "symlinks": (BASE + "ln -s a theirs;", f"echo >> a; ln -s nowhere ours; git add .; {COMMIT}", ["theirs"]),
    "own submodule commit": (BASE + SUBMODULE, f"{MOVE_SUBMODULE} {COMMIT} -a", []),
    "another's submodule commit": (BASE + SUBMODULE + MOVE_SUBMODULE, f"{COMMIT} -a", ["lib"]),
    "linked worktree": (BASE + "git worktree add -q ../w; echo >> ../w/a;", f"cd ../w; echo >> b; {COMMIT} -a", ["a"]),
    "odd names": (ODD, f"git add .; {COMMIT}", ["-n", "\\xff", "a b", "x\ny", "é.md"]),
}


@pytest.mark.parametrize("case", CASES)
def test_whose_paths(shop, case):
    before, work, refused = CASES[case]
    shop.sh(before)
    shop.call("hook", "install")
    shop.agent(work)
    (row,) = shop.rows()
    assert row["verdict"] == ("refuse" if refused else "allow")
    result = cohort(shop.audit(), "v1")
    assert (result["coverage"], sorted(each["path"] for each in result["refused_paths"])) == (1, refused)


def test_a_launch_runs_no_hook_of_gits(shop):
    shop.sh(BASE + "git config core.fsmonitor 'touch ../called; false'")
    shop.agent("true")
    assert not (shop.root / "called").exists()


def test_the_first_and_the_last_millisecond(shop):
    from session_audit.producers.birth import take_start

    before, after = shop.repo / "before", shop.repo / "after"
    for _ in range(100):
        before.write_text("x")
        start = take_start(shop.config)
        after.write_text("x")
        assert before.stat().st_mtime_ns // 1000 <= start < after.stat().st_mtime_ns // 1000


def test_the_printed_ways_on_both_work(shop):
    shop.sh(ODD.replace("""echo > "$(printf 'x\\ny')"; echo > "$(printf '\\377')";""", "echo > '$(touch pwned)*';"))
    shop.call("hook", "install", "--enforce")
    for way in ("git --literal", "session-audit adopt"):
        shop.agent(f"echo $$ > own; git add .; ! {COMMIT} 2> ../said; grep '^  {way}' ../said | sh -e; {COMMIT}")
    assert [row["verdict"] for row in shop.rows()] == ["refuse", "allow"] * 2
    assert sum(path["adopted"] for path in shop.rows()[-1]["paths"]) == 4
    assert not (shop.repo / "pwned").exists()


def test_a_later_run_with_the_same_label_inherits_no_adoption(shop):
    (shop.repo / "d").mkdir()
    (shop.repo / "d/draft").write_text("x")
    touch(shop.repo / "d/draft", T0 - 900 * DAY)
    first, later = shop.session(RUN_ID="one"), shop.session(RUN_ID="two")
    shop.call("adopt", "d", env=first)
    shop.call("guard", "--enforce", "d/draft", env=first)
    shop.call("guard", "--enforce", "d", env=later, exits=1)
    for environment, path in ((first, "typo"), (first, "../outside"), (os.environ, "d")):
        shop.call("adopt", path, env=environment, exits=2)


@pytest.mark.parametrize(
    ("variables", "reason"), [({"SESSION_START_EPOCH": ""}, "no_start"), ({"SESSION_ID": "ffff"}, "owner_mismatch")]
)
def test_an_unresolved_start_is_marked_and_counted(shop, variables, reason):
    shop.call("guard", env=shop.session(**variables))
    assert "launch" in shop.call("guard", "--enforce", env=shop.session(**variables), exits=1).stderr
    assert cohort(shop.audit(), "v1")["missing_by_reason"] == {reason: 2}


def test_a_persons_commit_passes_and_is_shown(shop):
    shop.call("guard", "--enforce")
    report = shop.audit()
    assert (report["cohorts"], report["other_events"]) == ([], {"guard:no_session": 1})


def test_nothing_blocks_a_commit_in_shadow_mode(shop):
    shop.call("hook", "install")
    shop.agent(f"echo '[broken' >> ../session-audit.toml; {COMMIT} --allow-empty")
    shop.config.write_text('data_dir = "audit"\n')
    shop.call("guard", env=shop.session() | {"GIT_DIR": "nowhere"})
    shop.call("guard", "--enforce", env=shop.session() | {"GIT_DIR": "nowhere"}, exits=1)
    room = (shop.state / "sweeps.jsonl").stat().st_size + 20
    shop.call("guard", env=shop.session(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    report = shop.audit()
    assert (cohort(report, "v1")["missing_by_reason"], report["lines"]["sweeps"]["read"]) == ({"no_verdict": 3}, 3)


def test_install_keeps_an_existing_hook_and_honours_hooks_path(shop):
    shop.sh("mkdir my; printf '#!/bin/sh\\ntest -e ../go' > my/pre-commit; chmod +x my/*; git config core.hooksPath my")
    theirs = (shop.repo / "my/pre-commit").read_bytes()
    for _ in range(2):
        shop.call("hook", "install")
    shop.agent(f"! {COMMIT} --allow-empty; touch ../go; {COMMIT} --allow-empty")
    assert len(shop.rows()) == 1
    for _ in range(2):
        shop.call("hook", "uninstall")
    assert [(path.name, path.read_bytes()) for path in (shop.repo / "my").iterdir()] == [("pre-commit", theirs)]


def test_claude_codes_hook_gives_one_birth(shop):
    command = json.loads(shop.call("hook", "settings").stdout)["hooks"]["SessionStart"][0]["hooks"][0]["command"]

    def session_start(session_id, source):
        (exports := shop.root / "env").write_text("export THEIRS=1 AGENT_SESSION_PRODUCER=outer")
        event = json.dumps({"session_id": session_id, "source": source, "hook_event_name": "SessionStart"})
        environment = os.environ | {"CLAUDE_ENV_FILE": str(exports)}
        assert subprocess.check_output(command, shell=True, input=event, text=True, env=environment) == ""

    session_start("one", "startup")
    shop.sh("echo > mine; git add mine")
    for source in ("resume", "compact"):
        session_start("one", source)
        shop.sh('. ../env; test "$THEIRS" = 1; session-audit guard --enforce')
    shop.call("guard", "--enforce", env=os.environ | {"CLAUDE_CODE_SESSION_ID": "one"})
    session_start("older-than-the-hook", "resume")
    shop.sh(". ../env; session-audit guard")
    assert len(shop.rows("ledger")) == 1
    report = shop.audit()
    assert (cohort(report, "v1")["verdict_rows"], cohort(report, "unmarked")["missing_verdict_rows"]) == (3, 1)


@pytest.mark.parametrize("words", [["guard"], ["launch", "--prompt", "x", "--", "true"]])
def test_producers_import_nothing_heavy(shop, words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND, *words], cwd=shop.repo, capture_output=True, text=True
    )
    modules = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "session_audit" in modules
    assert not modules & {"prefect", "polars", "pyarrow", "duckdb", "jinja2", "numpy"}
