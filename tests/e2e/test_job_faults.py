"""Tests that a model which crashes, hangs or floods its log fails only its own job."""

import pytest
from harness import backend, is_gone, until, warning_kinds


@pytest.mark.parametrize(
    ("name", "keys", "kind", "words", "in_log"),
    [
        ("raises", {}, "exception", "no such luck", "last words"),
        ("segfaults", {}, "crash", "SIGSEGV", "Segmentation fault"),
        ("exits", {}, "crash", "exited with status 0", "about to exit"),
        (
            "hoards",
            {"memory_limit_mb": 400},
            "out_of_memory",
            "batch's memory_limit_mb",
            "about to allocate",
        ),
    ],
)
def test_a_fault_is_stored_and_the_next_job_runs(service, name, keys, kind, words, in_log):
    faulty, sound = service.run([name, "mlp"], status=1, **keys)
    error = faulty["error"]
    assert (faulty["status"], faulty["speedup"]) == ("failed", None)
    assert (error["kind"], error["side"], error["phase"]) == (kind, "baseline", "compile")
    assert words in error["message"]
    assert in_log in error["log_tail"]
    assert "Extension modules" not in error["log_tail"]
    assert sound["status"] == "ok"


def test_a_hung_job_reports_its_stack_traces(service):
    overrides = [{"match": {"model": "*hangs"}, "timeout_seconds": 3}]
    hung, sound = service.run(["hangs", "mlp"], overrides=overrides, status=1)
    assert hung["error"]["kind"] == "timeout"
    assert "_hang_here" in hung["error"]["stacks"]
    assert sound["status"] == "ok"


def test_a_gigabyte_of_output_keeps_its_end(service):
    loud, sound = service.run(["prints_a_gigabyte", "mlp"], status=1)
    log = service.client("logs", loud["job_id"]).stdout
    assert "the very end" in loud["error"]["log_tail"]
    assert "the very end" in log
    assert len(log) < 2_000_000
    assert "log_truncated" in warning_kinds(loud)
    assert sound["status"] == "ok"


def test_a_daemon_ends_with_its_job(service, latch):
    latch.open()
    [job] = service.run(backends=[latch.backend])
    assert job["status"] == "ok"
    assert latch.pids("daemon")
    assert all(map(is_gone, latch.pids()))


def test_cancel_kills_the_whole_tree_and_keeps_finished_results(service, latch):
    # No other test has this batch size, so no history reorders the jobs.
    batch_id = service.submit(backends=["eager", latch.backend, backend("wrong")], batch_size=11)
    latch.await_subjects()
    jobs = service.json("cancel", batch_id)["jobs"]
    assert [job["status"] for job in jobs] == ["ok", "cancelled", "cancelled"]
    until(lambda: all(map(is_gone, latch.pids())))
    service.client("wait", batch_id, status=1)
    assert service.run()[0]["status"] == "ok"


def test_an_unknown_name_fails_only_its_job_and_suggests_the_nearest_name(service):
    jobs = service.run(["timm/resnet81", "mlp"], ["eager", "eagre"], status=1)
    assert [job["status"] for job in jobs] == ["failed", "failed", "ok", "failed"]
    assert "resnet18" in jobs[0]["error"]["message"]
    assert "eager" in jobs[3]["error"]["message"]


def test_a_job_that_nobody_can_run_says_why_and_gives_up(service):
    batch_id = service.submit(devices=["mi300"])
    [job] = service.json("wait", batch_id, "--timeout=0.2", status=3)["jobs"]
    assert job["status"] == "queued"
    assert "'mi300'" in job["waiting_reason"]
    service.client("cancel", batch_id)

    [job] = service.run(devices=["mi300"], queue_timeout_seconds=0.5, status=1)
    assert job["error"]["kind"] == "infra"
    assert "queue_timeout_seconds" in job["error"]["message"]
