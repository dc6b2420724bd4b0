"""Tests set-ups that are killed, or that run at the same time."""

import os
import signal

import pytest
from sandbox import Sandbox, finish

pytestmark = pytest.mark.parametrize("tool", ["micromamba", "npm", "ninja"])


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=lambda how: how.name)
def test_interrupted_launch_resumes(machine: Sandbox, tool: str, how: signal.Signals):
    with machine.launch_held_in(tool) as process:
        os.killpg(process.pid, how)
        interrupted = finish(process)
    assert interrupted.returncode in (-how, 128 + how)
    assert interrupted.stdout == ""
    assert "log is" not in interrupted.stderr

    resumed = machine.run()
    assert resumed.returncode == 0
    assert "waiting" not in resumed.stderr


@pytest.mark.parametrize("kill_first", [False, True], ids=["both live", "first launcher killed"])
def test_second_launch_waits_for_the_work_in_progress(
    machine: Sandbox, tool: str, kill_first: bool
):
    with machine.launch_held_in(tool) as first:
        if kill_first:
            first.kill()
        second = machine.start()
        assert "waiting for another process" in second.stderr.readline()
        assert len(machine.calls(tool)) == 1
    assert finish(first).returncode == (-signal.SIGKILL if kill_first else 0)
    assert finish(second).returncode == 0
    assert len(machine.installs("gxx")) == len(machine.calls("cmake")) == 1
