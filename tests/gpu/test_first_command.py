"""Tests a new user's first commands on a host with an NVIDIA GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from harness import ROOT, until
from simulated_gpu import known


def test_the_quickstart_runs_on_the_card_in_the_active_python(gpu):
    del gpu.environment["TANDEM_DEFAULT_PYTHON"]
    # Point the launcher at these tests' environment, so that it reuses the existing build.
    gpu.environment["TANDEM_CACHE_DIR"] = str(Path(sys.prefix).parents[1])
    gpu.machine.configure(name="NVIDIA H200")
    # The simulator cannot compute Inductor's code for the quickstart's own models.
    small = [f"--model={known('main_stream_20ms')}", "--max-seconds=1", "--precision=0.1"]
    command = [ROOT / "tandem", "run", ROOT / "examples/quickstart.yaml", *small, *gpu.target]
    done = subprocess.run(
        [*command, "--json"], cwd=gpu.folder, env=gpu.environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr
    assert "pinned PyTorch" not in done.stderr
    jobs = json.loads(done.stdout)["jobs"]
    assert [(job["backend"], job["device"], job["accuracy"]["verdict"]) for job in jobs] == [
        ("inductor", "h200", "pass"),
        ("inductor_cudagraphs", "h200", "pass"),
    ]
    assert gpu.machine.count("graph_launches") > 0


def test_a_cuda_build_that_cannot_reach_the_card_gives_no_results(gpu, pytorch):
    # This Python starts without the simulated driver, and so finds no card with that UUID.
    gpu.environment["TANDEM_DEFAULT_PYTHON"] = str(pytorch.prefix / "bin/python")
    done = gpu.client("run", ROOT / "examples/quickstart.yaml", status=3)
    assert "cannot run a kernel on the GPU" in done.stderr
    assert "--device cpu" in done.stderr
    assert done.stdout == ""


def test_the_doctor_names_the_toolkit_and_the_native_runner(gpu):
    gpu.environment["CUDA_HOME"] = str(gpu.folder)
    fixes = {one["fix"]: one["message"] for one in gpu.json("doctor")["findings"]}
    toolkit = fixes["install the CUDA 13.0 toolkit, and set CUDA_HOME to its folder"]
    assert "aot_inductor" in toolkit
    assert "libtorch_* jobs cannot run" in fixes["run this again with --build-native"]


def test_the_native_runner_for_the_cpu_fails_a_gpu_job_and_names_the_remedy(warm_gpu):
    [job] = warm_gpu.run(["mlp"], ["libtorch_jit"], status=1)
    assert job["status"] == "failed"
    assert "LibTorch without cuda" in job["error"]["message"]
    assert "tandem doctor --build-native" in job["error"]["message"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_workers_of_two_cards_launch_from_different_cores(gpu):
    gpu.machine.configure(cards=2)
    gpu.start_server()
    workers = [gpu.start_worker(f"card{i}", device=f"cuda:{i}") for i in range(2)]
    until(lambda: all("is ready" in one.log.read_text() or one.poll() for one in workers))
    first, second = (
        {core for child in psutil.Process(one.pid).children(True) for core in child.cpu_affinity()}
        for one in workers
    )
    assert first
    assert second
    assert first.isdisjoint(second)
