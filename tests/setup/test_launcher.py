"""Tests that ./tandem builds what is stale and then replaces itself with the program."""

import json

import pytest
from sandbox import Sandbox, finish


def test_program_takes_over_the_process_with_arguments_directory_and_input(machine: Sandbox):
    arguments = ["run", "two words", "", "*", "--help"]
    process = machine.start(*arguments)
    report = json.loads(finish(process, stdin="piped in").stdout)
    assert report["arguments"] == arguments
    assert report["cwd"] == str(machine.folder)
    assert report["stdin"] == "piped in"
    assert report["pid"] == process.pid


def test_exit_status_is_the_programs(machine: Sandbox):
    machine.environment["PROGRAM_STATUS"] = "2"
    assert machine.run().returncode == 2


def test_program_sees_the_callers_variables_and_the_default_python(machine: Sandbox):
    machine.environment |= {"CONDA_PREFIX": "/mine", "CXXFLAGS": "-O0", "root": "a", "cache": "b"}
    seen = json.loads(machine.run().stdout)["environment"]
    (prefix,) = machine.prefixes()
    assert seen.pop("TANDEM_DEFAULT_PYTHON") == str(prefix / "bin/python")
    assert seen.pop("TANDEM_PYTORCH_INSTALLER") == str(machine.checkout / "scripts/install-pytorch")
    for set_by_any_shell in ("PWD", "SHLVL", "_"):
        seen.pop(set_by_any_shell, None)
    assert seen == machine.environment


def test_callers_default_python_is_kept(machine: Sandbox):
    machine.environment["TANDEM_DEFAULT_PYTHON"] = "/mine/python"
    seen = json.loads(machine.run().stdout)["environment"]
    assert seen["TANDEM_DEFAULT_PYTHON"] == "/mine/python"
    assert "TANDEM_PYTORCH_INSTALLER" not in seen


def test_no_program_inherits_a_lock(machine: Sandbox):
    assert not any(".lock" in path for path in json.loads(machine.run().stdout)["descriptors"])
    for tool in ("micromamba", "npm", "node", "cmake", "ninja"):
        assert ".lock" not in machine.seen_by(tool, "descriptors")


def test_progress_in_a_log_is_a_few_plain_lines(machine: Sandbox):
    lines = machine.run().stderr.splitlines()
    assert 0 < len(lines) < 10
    assert all(line.startswith("tandem: ") and line.isprintable() for line in lines)


def test_up_to_date_launch_is_silent_and_repeats_nothing(machine: Sandbox):
    machine.run()
    result = machine.run()
    assert (result.returncode, result.stderr) == (0, "")
    assert len(machine.installs("gxx")) == len(machine.calls("cmake")) == 1


def test_launcher_builds_only_the_program_and_setup_what_it_is_told(machine: Sandbox):
    setup = machine.checkout / "scripts/setup"
    machine.run()
    machine.run("one", "two", program=setup)
    assert machine.run(program=setup).stdout == ""
    targets = [call.split("-k 0")[1].split() for call in machine.calls("ninja")]
    assert targets == [["tandem"], ["one", "two"], []]


def test_launcher_works_through_a_link(machine: Sandbox):
    link = machine.bin / "tandem"
    link.symlink_to("../checkout/tandem")
    assert machine.run(program=link).returncode == 0


def test_moved_checkout_is_configured_again_in_the_same_environment(machine: Sandbox):
    machine.run()
    machine.checkout = machine.checkout.rename(machine.folder / "moved")
    assert machine.run().returncode == 0
    assert f"--fresh -S {machine.checkout} " in machine.calls("cmake")[1]
    assert len(machine.installs("gxx")) == 1


def test_callers_compiler_settings_stay_out_of_the_build(machine: Sandbox):
    for name in ("CXXFLAGS", "LDFLAGS", "CPATH", "CMAKE_PREFIX_PATH", "CONDA_PREFIX"):
        machine.environment[name] = "/intruder"
    machine.environment["PATH"] += ":/intruder/bin"
    assert machine.run().returncode == 0
    for tool in ("cmake", "ninja"):
        assert "/intruder" not in machine.seen_by(tool, "environment")


@pytest.mark.parametrize("tool", ["micromamba", "npm", "node", "cmake", "ninja"])
def test_failed_step_exits_3_with_its_error_and_is_tried_again(machine: Sandbox, tool: str):
    with machine.failing(tool, "error: the real reason\n"):
        result = machine.run()
    assert (result.returncode, result.stdout) == (3, "")
    assert "error: the real reason" in result.stderr
    assert machine.run().returncode == 0


def test_failed_build_never_runs_the_old_program(machine: Sandbox):
    machine.run()
    with machine.failing("ninja", "error: typo\n"):
        result = machine.run()
    assert (result.returncode, result.stdout) == (3, "")
