"""Tests which tool installs the environment, where, and when."""

import pytest
from sandbox import Sandbox


@pytest.mark.parametrize("tool", ["micromamba", "mamba", "conda"])
def test_any_conda_tool_installs_from_conda_forge_alone(bare_machine: Sandbox, tool: str):
    bare_machine.install(tool)
    bare_machine.environment |= {"CONDA_PREFIX": "/intruder", "PYTHONPATH": "/intruder"}
    assert bare_machine.run().returncode == 0
    calls = bare_machine.calls(tool)
    assert calls == bare_machine.installs("gxx", tool) + bare_machine.installs("nodejs", tool)
    assert ["--override-channels --channel conda-forge" in call for call in calls] == [True, True]
    assert "/intruder" not in bare_machine.seen_by(tool, "environment")


def test_without_any_tool_one_line_says_what_to_install(bare_machine: Sandbox):
    result = bare_machine.run()
    assert (result.returncode, result.stdout) == (3, "")
    (line,) = result.stderr.splitlines()
    assert "install micromamba" in line


def test_comments_order_and_line_endings_do_not_make_a_new_environment(machine: Sandbox):
    file = machine.checkout / "environment.yml"
    file.write_text("name: tandem\ndependencies:\n  - a=1\n  - b=2\n")
    machine.run()
    file.write_text('# Why\r\nname: tandem\r\ndependencies:\r\n- "b=2"  # Why\r\n\r\n- a=1\r\n')
    assert machine.run().stderr == ""


def test_new_pin_gets_its_own_environment_and_a_fresh_build(machine: Sandbox):
    machine.run()
    (old,) = machine.prefixes()
    with (machine.checkout / "environment.yml").open("a") as file:
        file.write("  - another=1.0\n")
    assert machine.run().returncode == 0
    (new,) = machine.prefixes() - {old}
    assert old.exists()
    assert f"-DCMAKE_CXX_COMPILER={new}/bin/g++" in machine.calls("cmake")[1]


@pytest.mark.parametrize(
    ("variables", "folder"),
    [
        ({}, "home/.cache/tandem"),
        ({"XDG_CACHE_HOME": "xdg"}, "xdg/tandem"),
        ({"XDG_CACHE_HOME": "xdg", "TANDEM_CACHE_DIR": "relative"}, "relative"),
    ],
)
def test_cache_location(machine: Sandbox, variables: dict[str, str], folder: str):
    del machine.environment["TANDEM_CACHE_DIR"]
    machine.environment |= variables
    result = machine.run("--no-build", "--print-prefix", program=machine.checkout / "scripts/setup")
    assert result.stdout.startswith(f"{machine.folder}/{folder}/envs/tandem-")


def test_unusable_cache_is_named_in_one_line(machine: Sandbox):
    machine.cache.write_text("a file, not a folder")
    result = machine.run()
    assert result.returncode == 3
    assert result.stderr == f"tandem: cannot write to {machine.cache}/envs\n"
