"""Tests the release archive with versions of PyTorch that it was not built with."""

import os
import time

import pytest
from elsewhere import verdicts

PREFIXES = dict(line.split("=", 1) for line in os.environ["TANDEM_PYTORCHES"].splitlines())


@pytest.mark.parametrize("name", PREFIXES)
def test_the_native_runner_builds_and_jobs_pass(host, name):
    host.hide_build()
    host.activate(PREFIXES[name])
    question = "import torch; print(torch.__version__, hasattr(torch.jit, 'trace'))"
    version, traces = host.command("python3", "-c", question).stdout.split()

    start = time.monotonic()
    assert host.last_python_finding("--build-native")["level"] == "ok"
    print(f"\n{name}: built the runner for PyTorch {version} in {time.monotonic() - start:.0f} s")

    jobs = host.run("eager", "inductor", "libtorch_aoti", "libtorch_jit")
    if traces == "False":
        assert jobs.pop()["status"] == "skipped"
    assert set(verdicts(jobs)) == {("ok", "pass")}
    assert {job["conditions"]["torch"] for job in jobs} == {version}
    assert "other_libtorch" not in {found["kind"] for job in jobs for found in job["warnings"]}
