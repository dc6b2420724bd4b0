"""Tests that a worker loses no result when the coordinator refuses its token."""

import re
import sqlite3
from contextlib import closing

import pytest
from harness import until


def token_flag(site, name, role):
    path = site.folder / f"{name}-{role}.token"
    created = site.command("token", "create", name, "--role", role, "--db", site.database)
    path.write_text(created.stdout)
    return f"--token-file={path}"


@pytest.fixture
def spooling(site, fakes):
    """Revokes a worker's token during a job, so the result stays spooled. Returns the batch id."""
    admin, own = token_flag(site, "admin", "admin"), token_flag(site, "one", "worker")
    site.start_server("--require-tokens")
    site.target.append(admin)
    worker = fakes.start_worker("one", own)
    batch_id = site.submit(["fake/hold"])
    fakes.await_starts()
    site.client("token", "revoke", "one")
    until(lambda: re.search("cannot renew the lease.*revoked", worker.log.read_text()))
    fakes.release()
    until(lambda: re.search("will keep trying.*revoked", worker.log.read_text()))
    assert worker.poll() is None
    worker.terminate()
    assert worker.wait() == 0
    return batch_id


def test_a_result_waits_for_a_token_that_works(site, fakes, spooling):
    for flags, cause in ([], "token"), ([token_flag(site, "one", "reader")], "role worker"):
        refused = fakes.start_worker("one", *flags)
        assert refused.wait() == 2
        assert cause in refused.log.read_text().splitlines()[-1]
        assert len(fakes.spooled("one")) == 1
    fakes.start_worker("one", token_flag(site, "one", "worker"))
    [job] = site.json("wait", spooling)["jobs"]
    assert job["attempts"] == 1


def test_another_workers_result_is_set_aside(site, fakes, spooling):
    worker = fakes.start_worker("one", token_flag(site, "other", "worker"))
    until(lambda: list(fakes.state("one").glob("spool/*.refused")))
    assert worker.poll() is None


def test_a_result_for_a_damaged_attempt_is_set_aside(site, fakes):
    site.start_server()
    fakes.start_worker("one")
    site.submit(["fake/hold"])
    fakes.await_starts()
    with closing(sqlite3.connect(site.database)) as database, database:
        database.execute("UPDATE attempts SET spec = x'ff'")
    fakes.release()
    until(lambda: list(fakes.state("one").glob("spool/*.refused")))


def test_a_worker_without_a_token_exits_at_once(site, fakes):
    token_flag(site, "admin", "admin")
    site.start_server("--require-tokens")
    worker = fakes.start_worker("one")
    assert worker.wait() == 2
    assert "refuses this worker" in worker.log.read_text()
    report = site.json("doctor", f"--python=default={fakes.interpreter()}", status=1)
    problems = [one["subject"] for one in report["findings"] if one["level"] == "problem"]
    assert problems == ["credentials"]
