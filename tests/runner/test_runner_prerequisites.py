"""Tests the doctor's list of missing tools, and the match of a native runner to a GPU."""

from __future__ import annotations

import importlib

import pytest
import torch
from tandem_runner.commands import prerequisites
from tandem_runner.errors import RunnerError, UnsupportedError
from tandem_runner.native.executable import Executable


def warnings_for(*kinds: str) -> str:
    missing = prerequisites.find_missing(["cpu", *kinds])
    return "\n".join(f"{item.message}; {item.fix}" for item in missing if item.fix)


@pytest.fixture
def set_home(monkeypatch):
    module = importlib.import_module("torch.utils.cpp_extension")
    return lambda variable, folder: monkeypatch.setattr(module, variable, folder)


def test_the_tests_own_environment_lacks_only_the_compiler_that_is_named(monkeypatch):
    assert warnings_for() == ""
    monkeypatch.setenv("CXX", "no-such-compiler -O2")
    assert warnings_for().startswith("there is no no-such-compiler, which Inductor needs")


def test_cuda_needs_triton_a_c_compiler_and_the_whole_toolkit(monkeypatch, set_home, tmp_path):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setenv("CC", "no-such-compiler")
    set_home("CUDA_HOME", None)
    assert warnings_for() == ""
    said = warnings_for("cuda")
    assert "there is no Triton" in said
    assert "there is no no-such-compiler, which Triton needs" in said
    assert "no CUDA 13.0 toolkit, which aot_inductor, inductor_cpp_wrapper and libtorch" in said

    set_home("CUDA_HOME", str(tmp_path))
    assert f"no CUDA 13.0 toolkit in {tmp_path}" in warnings_for("cuda")
    (tmp_path / "include/crt").mkdir(parents=True)
    (tmp_path / "include/crt/host_config.h").touch()
    assert "toolkit" not in warnings_for("cuda")


def test_rocm_needs_its_toolkit_and_amdsmi(monkeypatch, set_home, tmp_path):
    monkeypatch.setattr(torch.version, "hip", "7.2")
    set_home("ROCM_HOME", None)
    assert "set ROCM_HOME" in warnings_for("rocm")
    assert "there is no amdsmi package" in warnings_for("rocm")
    (tmp_path / "amdsmi.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    assert "amdsmi" not in warnings_for("rocm")


def test_an_optional_backend_is_mentioned_only_where_it_could_run(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    mention = prerequisites.Missing("liger jobs are skipped, as liger_kernel is not installed")
    assert mention in prerequisites.find_missing(["cpu", "cuda"])
    assert mention not in prerequisites.find_missing(["cpu"])


def test_a_native_runner_without_the_gpus_library_fails_with_the_remedy(tmp_path):
    runner = Executable("tandem-native", "2.13.0", str(tmp_path / "libtorch_cpu.so"))
    runner.require_device("cpu")
    with pytest.raises(RunnerError, match=r"without cuda; .*doctor --build-native") as failure:
        runner.require_device("cuda")
    assert not isinstance(failure.value, UnsupportedError)
    (tmp_path / "libtorch_cuda.so").touch()
    runner.require_device("cuda")
