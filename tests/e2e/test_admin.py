"""Tests of a server's administration: holds, priorities, backups, metrics and retention."""

import json
import re
import sqlite3
import urllib.error
import urllib.request
from contextlib import closing

import pytest
from harness import ROOT, until


def fetch(server, path):
    address = re.search(r"serving HTTP on ([\w.:]+)", server.log.read_text())[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(f"http://{address}{path}").read().decode()


def workers(site):
    return {worker["name"]: worker for worker in site.json("workers")["workers"]}


def test_draining_quarantine_and_resuming(site, fakes):
    site.start_server()
    fakes.start_worker("first")
    batch = site.submit(["fake/hold-a", "fake/pass"])
    fakes.await_starts()
    site.client("workers", "drain", "fir*", "--reason", "new driver")
    assert "new driver" in site.client("workers").stdout
    assert site.statuses(batch) == ["running", "queued"]

    site.client("workers", "quarantine", "first")
    fakes.start_worker("second")
    assert fakes.await_starts(2, "fake/hold-a")[1]["worker"] == "second"
    fakes.release()
    assert {job["worker"] for job in site.json("wait", batch)["jobs"]} == {"second"}

    site.client("workers", "resume", "first")
    assert workers(site)["first"]["state"] == "active"
    assert "nobody" in site.client("workers", "drain", "nobody", status=2).stderr
    actions = [entry["action"] for entry in site.json("audit", "--subject=first")["entries"]]
    assert actions == ["resume", "quarantine", "drain"]


def test_a_worker_that_fails_everything_is_quarantined_and_its_jobs_pass(site, fakes):
    site.start_server()
    fakes.start_worker("good")
    held = site.submit(["fake/hold-a"])
    fakes.await_starts()
    fakes.start_worker("bad", behaviour="crash")
    batch = site.submit(["fake/pass"], repeats=9)
    until(lambda: len(fakes.starts()) == 10 and workers(site)["bad"]["status"] == "idle")
    fakes.release()
    until(lambda: site.statuses(batch) == ["ok"] * 9)
    assert site.statuses(held) == ["ok"]
    assert workers(site)["bad"]["state"] == "quarantined"


def test_a_rerun_runs_before_low_priority_jobs_and_is_audited(site, fakes):
    site.start_server()
    fakes.start_worker("only")
    failed = site.submit(["fake/fail", "fake/pass"])
    site.client("wait", failed, status=1)
    nightly = site.submit(["fake/hold-a", "fake/pass-late"], priority="low")
    fakes.await_starts(model="fake/hold-a")
    site.environment["TANDEM_USER"] = "on-call"
    queued = site.json("rerun", failed, "--failed")
    assert [job["status"] for job in queued["jobs"]] == ["queued", "ok"]
    assert queued["expected_finish_time"]
    fakes.release()
    site.client("wait", nightly)
    assert [start["model"] for start in fakes.starts()[-2:]] == ["fake/fail", "fake/pass-late"]
    assert site.json("audit", "--action=rerun")["entries"][0]["actor"] == "on-call"


def test_rerun_without_a_server(site, fakes):
    python = f"--python=default={fakes.interpreter()}"
    batch = site.json("run", site.batch(["fake/pass", "fake/pass-2"]), python)["batch_id"]
    jobs = site.json("rerun", batch, f"--job={batch}-2", "--wait", python)["jobs"]
    assert [job["attempts"] for job in jobs] == [1, 2]
    assert len(site.json("history")["results"]) == 2


def test_a_newer_push_supersedes(site):
    def push(day):
        commit = [f"--commit=c{day}", f"--commit-time=2026-01-0{day}", "--branch=topic"]
        return site.json("submit", site.batch(["fake/pass"], name="ci"), "--supersede", *commit)

    older = push(1)["batch_id"]
    assert push(2)["superseded"] == [older]
    assert site.statuses(older) == ["cancelled"]
    refused = site.client("submit", site.batch(priority="hgih"), status=2).stderr
    assert "priority" in refused
    assert "did you mean 'high'" in refused


def test_backup_and_restore_while_jobs_run(site, fakes):
    site.start_server()
    fakes.start_worker("only")
    batch = site.submit(["fake/pass", "fake/hold-a"])
    fakes.await_starts(2)
    site.client("db", "backup", "copy.db")
    assert "exists" in site.client("db", "backup", "copy.db", status=2).stderr
    later = site.submit(["fake/pass"])

    previous = site.json("db", "restore", "copy.db")["previous_file"]
    site.client("status", later, status=2)
    site.command("status", later, "--db", previous)
    fakes.release()
    assert [job["attempts"] for job in site.json("wait", batch)["jobs"]] == [1, 1]
    assert site.json("db", "check")["ok"]

    site.command("db", "restore", "copy.db", "--db", "fresh.db")
    site.command("status", batch, "--db", "fresh.db")
    refused = site.client("db", "restore", site.batch(), status=2)
    assert "not a tandem database" in refused.stderr


def test_a_backup_before_an_upgrade_migrates_nothing(site):
    with closing(sqlite3.connect(site.database)) as old:
        for migration in sorted(ROOT.glob("migrations/00[12]_*.sql")):
            old.executescript(migration.read_text())
        old.executescript("PRAGMA application_id = 0x544E444D; PRAGMA user_version = 2")
    site.client("db", "backup", "copy.db")
    for file in (site.database, "copy.db"):
        assert "schema 2" in site.command("db", "check", "--db", file).stdout


def test_metrics_health_and_json_logs(site, fakes):
    server = site.start(
        "server",
        "--db=db",
        f"--listen=unix:{site.folder}/s",
        "--http=127.0.0.1:0",
        "--log-format=json",
    )
    until(lambda: "listening on" in server.log.read_text())
    site.address = f"unix:{site.folder}/s"
    site.target = ["--server", site.address]
    fakes.start_worker('odd "name"')
    site.run(["fake/pass"])
    site.submit(["fake/pass"], devices=["h100"], repeats=3)

    assert fetch(server, "/healthz") == fetch(server, "/readyz") == "ok\n"
    metrics = fetch(server, "/metrics").splitlines()
    assert 'tandem_queued_jobs{device="h100",priority="normal"} 3' in metrics
    assert "tandem_unrunnable_jobs 3" in metrics
    assert 'tandem_attempts_total{outcome="ok"} 1' in metrics
    # Behind a Unix socket and without tokens, the port serves nothing else.
    with pytest.raises(urllib.error.HTTPError, match="403"):
        fetch(server, "/other")
    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    [started] = [line for line in lines if line["message"] == "attempt started"]
    assert started["worker"] == 'odd "name"'


def test_old_logs_are_deleted_and_results_stay(site, fakes):
    server = site.start_server()
    fakes.start_worker("only")
    [job] = site.run(["fake/pass"])
    assert "running fake/pass" in site.client("logs", job["job_id"]).stdout
    server.terminate()
    assert server.wait() == 0
    site.start_server("--keep-logs-days=0")
    until(lambda: site.client("logs", job["job_id"]).stdout == "")
    assert len(site.json("history")["results"]) == 1
