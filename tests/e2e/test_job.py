"""Tests the main path: real models run from a batch file, and their results enter the history."""

import json
import shutil
import subprocess

import psutil
import pytest
from harness import ROOT, until, warning_kinds


def test_the_quickstart_goes_into_history(site):
    report = site.client("run", ROOT / "examples/quickstart.yaml", "--commit", "c0ffee42")
    results = site.json("history", "--commit", "c0f")["results"]

    assert len({(job["model"], job["backend"], job["dtype"]) for job in results}) == 2
    for job in results:
        assert (job["status"], job["accuracy"]["verdict"]) == ("ok", "pass")
        assert job["speedup"]["low"] < job["speedup"]["value"] < job["speedup"]["high"]
        assert job["latency_ms"]["value"] <= job["latency_ms"]["p90"] <= job["latency_ms"]["p99"]
        assert 100_000 < job["peak_memory_bytes"] < 100_000_000
        assert job["compile_seconds"] > job["warm_compile_seconds"] > 0
        assert (job["break_even_calls"] is not None) == (job["speedup"]["low"] > 1)
        assert job["graph_breaks"] == 0
        assert job["timing"]["checked_calls"] > 0
        assert "caching_possible" not in warning_kinds(job)
        assert "ran_eager" not in warning_kinds(job)
        assert job["job_id"] in report.stdout
    assert "PyTorch 2." in report.stdout
    assert "\x1b" not in report.stdout + report.stderr
    assert len(site.json("history", "--backend=inductor", "--dtype=fp32")["results"]) == 2
    assert site.json("history", "--dtype=bf16")["results"] == []
    assert len(site.json("history", "--limit=1")["results"]) == 1


def test_files_travel_with_their_batch(site):
    shutil.copytree(ROOT / "examples", site.folder / "a b")
    flags = ["--backend=file:a b/models/traced.py:trace"]
    batch_id = site.json("submit", "a b/custom.yaml", *flags)["batch_id"]
    shutil.rmtree(site.folder / "a b")
    assert site.statuses(batch_id) == ["queued"]
    [job] = site.json("wait", batch_id)["jobs"]
    assert (job["model"], job["status"]) == ("file:models/gated_mlp.py:build", "ok")


def test_a_baseline_may_be_another_environment(service):
    [job] = service.run(baseline={"environment": "other"})
    assert job["status"] == "ok"
    assert job["conditions"]["baseline_torch"] == job["conditions"]["torch"]


def test_calibrate_reports_noise_and_leaves_history_alone(service):
    flags = ["--repeats=2", "--separate-servers", "--project=noise"]
    answer = service.json("calibrate", service.batch(["steady"]), *flags)
    [floor] = answer["calibrations"]
    errors = [job["speedup"]["value"] - 1 for job in answer["jobs"]]
    assert floor["jobs"] == 2
    assert floor["worst_error"] == pytest.approx(max(map(abs, errors)))
    assert all("baseline_torch" in job["conditions"] for job in answer["jobs"])
    assert service.json("history", "--project=noise")["results"] == []


def test_grpcurl_finds_health_reflection_and_raw_samples(service):
    def grpcurl(*arguments, data="{}"):
        command = ["grpcurl", "-plaintext", "-d", data, service.address, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    [job] = service.run(slicing=False)
    assert "tandem.v1.ClientService" in grpcurl("list")
    assert json.loads(grpcurl("grpc.health.v1.Health/Check")) == {"status": "SERVING"}
    request = json.dumps({"job_id": job["job_id"]})
    pairs = json.loads(grpcurl("tandem.v1.ClientService/GetSamples", data=request))["pairs"]
    assert sum(len(pair["candidate_seconds"]) for pair in pairs) == job["timing"]["rounds"]


def test_logs_follow_a_running_job(service, latch):
    job_id = service.submit(backends=[latch.backend]) + "-1"
    follower = service.start("logs", job_id, "--follow", *service.target)
    until(lambda: "at the latch" in follower.log.read_text())
    [worker] = service.json("workers")["workers"]
    assert (worker["name"], worker["job_id"]) == ("shared", job_id)
    latch.open()
    assert follower.wait() == 0
    assert "through the latch" in follower.log.read_text()


def test_neither_daemon_loads_pytorch(service):
    service.run()
    for daemon in (service.server, service.worker):
        assert not [
            m.path for m in psutil.Process(daemon.pid).memory_maps() if "libtorch" in m.path
        ]
