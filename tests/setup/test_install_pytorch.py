"""Tests that scripts/install-pytorch makes one virtual environment for each list of steps."""

from pathlib import Path

import pytest
from sandbox import Sandbox

STEPS = ("pip install uv==1", "uv pip install --torch-backend=xpu torch==2")


@pytest.fixture
def install(machine: Sandbox):
    script = machine.checkout / "scripts/install-pytorch"
    return lambda *steps: machine.run("xpu", *steps, program=script)


def test_steps_run_once_in_a_new_environment_whose_python_is_printed(machine: Sandbox, install):
    python = Path(install(*STEPS).stdout.removesuffix("\n"))
    assert python.exists()
    assert machine.calls("python") == [
        f"python -m venv {python.parents[1]}",
        *(f"python -m {step}" for step in STEPS),
    ]
    again = install(*STEPS)
    assert (again.stdout, again.stderr) == (f"{python}\n", "")
    assert len(machine.calls("python")) == 3
    assert install("pip install torch==3").stdout != again.stdout


def test_the_checkouts_compilers_stand_in_for_those_that_the_host_lacks(machine: Sandbox, install):
    machine.install("gcc")
    folder = Path(install(*STEPS).stdout.strip()).parent
    assert [(folder / name).is_symlink() for name in ("gcc", "g++")] == [False, True]


def test_a_failure_exits_3_with_its_error_and_is_tried_again(machine: Sandbox, install):
    with machine.failing("python", "error: no space left\n"):
        result = install(*STEPS)
    assert (result.returncode, result.stdout) == (3, "")
    assert "error: no space left" in result.stderr
    assert Path(install(*STEPS).stdout.strip()).exists()
