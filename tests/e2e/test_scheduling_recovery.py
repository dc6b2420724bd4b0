"""Tests that every job ends with exactly one counted result, even when daemons die."""

import signal
import sqlite3
from contextlib import closing

import psutil
from harness import is_gone, until


def assert_one_result_each(site, batch_id):
    jobs = site.json("wait", batch_id)["jobs"]
    history = site.json("history", "--limit=0")["results"]
    assert {job["status"] for job in jobs} == {"ok"}
    assert sorted(job["job_id"] for job in history) == sorted(job["job_id"] for job in jobs)
    with closing(sqlite3.connect(site.database)) as database:
        assert database.execute("SELECT count(*) FROM results").fetchone() == (len(jobs),)
    return jobs


def descendant_pids(process):
    return [child.pid for child in psutil.Process(process.pid).children(recursive=True)]


def test_two_workers_drain_one_batch(site, latch):
    site.start_server()
    site.start_worker("one")
    site.start_worker("two")
    batch_id = site.submit(backends=[latch.backend], repeats=4)
    latch.await_subjects(2)
    latch.open()
    jobs = assert_one_result_each(site, batch_id)
    assert {job["worker"] for job in jobs} == {"one", "two"}
    assert {job["attempts"] for job in jobs} == {1}


def test_a_killed_workers_job_goes_to_another(site, latch):
    site.start_server("--lease-seconds=3")
    doomed = site.start_worker("doomed")
    batch_id = site.submit(backends=["eager", latch.backend])
    latch.await_subjects()
    orphans = descendant_pids(doomed) + latch.pids()
    doomed.kill()
    until(lambda: all(map(is_gone, orphans)))

    latch.open()
    site.start_worker("heir")
    jobs = assert_one_result_each(site, batch_id)
    assert [(job["worker"], job["attempts"]) for job in jobs] == [("doomed", 1), ("heir", 2)]


def test_a_batch_and_its_client_outlast_a_killed_coordinator(site, latch):
    server = site.start_server()
    site.start_worker("one")
    batch_id = site.submit(["mlp", "steady"], ["eager", latch.backend])
    client = site.start("wait", batch_id, *site.target)
    latch.await_subjects()
    until(lambda: "running on one" in client.log.read_text())
    server.kill()
    server.wait()

    site.start_server()
    latch.open()
    assert client.wait() == 0
    assert {job["attempts"] for job in assert_one_result_each(site, batch_id)} == {1}


def test_a_spooled_result_outlasts_both_daemons(site, latch):
    server = site.start_server()
    worker = site.start_worker("one", "--state-dir=kept")
    batch_id = site.submit(backends=[latch.backend])
    latch.await_subjects()
    server.kill()
    latch.open()
    until(lambda: list(site.folder.glob("kept/spool/*.result")))
    worker.kill()

    site.start_server()
    site.start_worker("one", "--state-dir=kept")
    assert assert_one_result_each(site, batch_id)[0]["attempts"] == 1
    until(lambda: not list(site.folder.glob("kept/spool/*")))


def test_ctrl_c_stops_every_child_and_keeps_finished_results(site, latch):
    run = site.start("run", site.batch(backends=["eager", latch.backend]), *site.target)
    latch.await_subjects()
    # A second command reads the history through the running command's coordinator.
    [finished] = site.json("history")["results"]
    assert site.statuses(finished["batch_id"]) == ["ok", "running"]

    children = descendant_pids(run)
    run.send_signal(signal.SIGINT)
    assert run.wait() == 130
    assert all(map(is_gone, children + latch.pids()))
    assert site.statuses(finished["batch_id"]) == ["ok", "queued"]
    latch.open()
    assert_one_result_each(site, finished["batch_id"])


def test_a_waiting_command_takes_over_from_a_killed_one(site, latch):
    batch_id = site.submit(backends=[latch.backend])
    first = site.start("wait", batch_id, *site.target)
    latch.await_subjects()
    second = site.start("wait", batch_id, *site.target)
    until(lambda: "another command's workers" in second.log.read_text())
    children = descendant_pids(first)
    first.kill()
    until(lambda: all(map(is_gone, children)))
    latch.open()
    assert second.wait() == 0
    assert_one_result_each(site, batch_id)


def test_an_embedded_command_replaces_its_killed_worker(site, latch):
    batch_id = site.submit(backends=[latch.backend])
    command = site.start("wait", batch_id, *site.target)
    latch.await_subjects()
    psutil.Process(command.pid).children()[0].kill()
    latch.await_subjects(2)
    latch.open()
    assert command.wait() == 0
    assert assert_one_result_each(site, batch_id)[0]["attempts"] == 2
