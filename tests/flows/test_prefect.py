"""Real Prefect servers, and a real Dask cluster, all on loopback."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest
from distributed import LocalCluster
from session_audit.flows.prefect_server import is_answering
from support import COMMAND, DAY, T0, Site, cli, cohort, figures, findings, iso, processes_with_home, wait_for

LOSES_PREFECT = """
from contextlib import contextmanager
from session_audit.flows import cli, prefect_server
real = prefect_server.prefect_api
@contextmanager
def lost_at_the_end(*arguments, **options):
    with real(*arguments, **options) as api:
        yield api
    raise ConnectionError
prefect_server.prefect_api = lost_at_the_end
cli.main()
"""


def history(site):
    path = site.data / "history.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


@contextmanager
def serving(site):
    process = subprocess.Popen([*COMMAND, "serve", "--config", site.config], stdout=subprocess.PIPE, text=True)
    try:
        origin = process.stdout.readline().split()[3]
        yield process, origin, tuple((site.data / "prefect/standing/secret").read_text().split(":"))
    finally:
        process.terminate()
        process.communicate()


def task_names(origin, secret):
    """The server learns of tasks from events, some time after they ran."""
    answer = httpx.post(f"{origin}/api/task_runs/filter", auth=secret, json={}, timeout=60)
    return {task["name"].partition("-")[0] for task in answer.json()} if answer.is_success else set()


def cluster_of(workers, site):
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "processes": True}
    return LocalCluster(n_workers=workers, threads_per_worker=1, local_directory=str(site.root / "dask"), **loopback)


def test_the_demo_runs_through_prefect_and_leaves_nothing_behind(scratch_home):
    (scratch_home / ".env").write_text("PREFECT_API_URL=http://127.0.0.1:9/api\n")
    report = json.loads(cli("demo", "--json", env=os.environ | {"PREFECT_API_URL": "http://127.0.0.1:9/api"}).stdout)
    wait_for(lambda: not processes_with_home(scratch_home), 30)
    assert [(each["decision"], round(each["coverage"], 3)) for each in report["cohorts"]] == [
        ("accept", 1),
        ("inconclusive", 0.808),
    ]
    assert (len(findings(report, "sentinel_mismatch")), len(findings(report, "orphan_run")), len(findings(report))) == (
        7,
        3,
        10,
    )
    assert (
        report["interactive_quoting_marker"],
        report["reused_labels"],
        report["cohorts"][0]["missed_collisions"],
    ) == (6, 45, 2)
    with sqlite3.connect(scratch_home / "session-audit-demo/audit/prefect/temporary/prefect.db") as database:
        assert database.execute("SELECT state_type FROM flow_run").fetchall() == [("COMPLETED",)]
        assert "accept" in database.execute("SELECT data FROM artifact").fetchone()[0]
    assert not (scratch_home / ".prefect").exists()
    cli("demo", scratch_home, exits=2)


def test_a_flow_takes_only_its_commands_config_and_stands_once_published(scratch_home):
    (scratch_home / "session-audit.toml").write_text("not a config")  # above the default data folder
    done = subprocess.run([sys.executable, "-c", LOSES_PREFECT, "run", "--json"], capture_output=True, cwd="/")
    assert (done.returncode, json.loads(done.stdout)["status"]) == (0, "no_data")
    assert b"could not tell Prefect" in done.stderr
    (runs,) = scratch_home.rglob("history.jsonl")
    assert [json.loads(line)["status"] for line in runs.read_text().splitlines()] == ["no_data"]


def test_serve(site, inbox, scratch_home):
    site.configure(inbox.config + "[schedule]\ninterval_seconds = 20")
    site.wrapper_run()
    site.sweep()
    with serving(site) as (process, origin, secret):
        wait_for(lambda: history(site))
        listening = []
        for child in processes_with_home(scratch_home):
            with suppress(psutil.NoSuchProcess):  # a run's workers come and go
                listening += [each for each in child.net_connections() if each.status == "LISTEN"]
        assert {each.laddr.ip for each in listening} == {"127.0.0.1"}
        backfill = f"{origin}/api/deployments/name/session-audit-backfill/backfill"
        assert httpx.get(backfill, timeout=60).status_code == 401
        for headers in ({"Origin": "http://other.example"}, {"Host": "other.example"}):
            assert httpx.get(backfill, auth=secret, headers=headers, timeout=60).status_code == 403
        site.call("serve", exits=2)

        site.record("a000", None)
        # Prefect's server answers 503 when two writes meet, and leaves it to its own client to try again.
        server = {"PREFECT_API_URL": f"{origin}/api", "PREFECT_API_AUTH_STRING": ":".join(secret)}
        dates = ["-p", "since=2026-03-01", "-p", "until=2026-03-07"]
        subprocess.run(
            ["prefect", "deployment", "run", "session-audit-backfill/backfill", *dates],
            env=os.environ | server,
            check=True,
        )
        wait_for(lambda: inbox.messages)
        runs = sum(run["mode"] == "run" for run in history(site))
        wait_for(lambda: len(inbox.pings) >= runs)  # the last step of a run
        wait_for(
            lambda: any(run["mode"] == "backfill" and run["until"] == "2026-03-08T00:00:00Z" for run in history(site))
        )
        wait_for(lambda: {"ingest", "measure_cohorts", "audit_identity", "publish"} <= task_names(origin, secret))
        process.kill()
    wait_for(lambda: not processes_with_home(scratch_home), 30)

    site.configure(inbox.config + '[schedule]\ncron = "0 0 29 2 *"')
    finished = sum(run["status"] == "alert" for run in history(site))
    with serving(site) as (process, origin, secret):
        wait_for(lambda: sum(run["status"] == "alert" for run in history(site)) > finished)
        named = Site(site.root / "named")
        named.sweep()
        with cluster_of(1, named) as cluster:
            own_server = f'[prefect]\napi_url = "{origin}/api"\nauth_string = "${{AUTH}}"\n'
            named.configure(f'{own_server}[ingest]\ndask_scheduler = "{cluster.scheduler_address}"')
            window = ["--since", "2026-03-01", "--until", "2026-03-07"]
            report = named.ask("backfill", *window, env=os.environ | {"AUTH": ":".join(secret)})
        assert cohort(report)["producer_rows"] == 1
        assert not list(named.data.rglob("prefect.db"))
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    wait_for(lambda: not [each for each in processes_with_home(scratch_home) if each.ppid() != os.getpid()], 30)
    assert not is_answering(f"{origin}/api", 1)
    assert sum(run["status"] == "alert" for run in history(site)) == finished + 1  # once, for all the ticks it missed
    assert ["1 new unlinked_session" in message for message in inbox.messages] == [True]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_takes_its_server_with_it(site, scratch_home, number):
    run = subprocess.Popen([*COMMAND, "run", "--config", site.config])
    wait_for(lambda: psutil.Process(run.pid).children())
    run.send_signal(number)
    assert run.wait() != 0
    wait_for(lambda: not processes_with_home(scratch_home), 30)


def test_dask_gives_the_same_figures_though_a_worker_is_killed(site):
    site.healthy_cohort(60_000, refusals=900)
    for index in range(50):
        site.wrapper_run(f"{index:04x}")
    until = T0 + 900 * DAY
    clean = figures(site.run_cold(until))
    with cluster_of(2, site) as cluster:
        site.configure(f'[ingest]\ndask_scheduler = "{cluster.scheduler_address}"')
        run = subprocess.Popen(
            [*COMMAND, "run", "--json", "--until", iso(until), "--config", site.config], stdout=subprocess.PIPE
        )
        workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
        reading = wait_for(
            lambda: [each for each in workers if str(site.sweeps) in [file.path for file in each.open_files()]]
        )
        reading[0].kill()
        assert figures(json.loads(run.communicate()[0])) == clean
