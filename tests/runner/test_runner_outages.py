"""A full disk is the worker's fault. test_runner_hub.py tests failed downloads."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from tandem_runner.errors import NotFoundError, to_failure
from torch._inductor.exc import CppCompileError


def test_a_write_to_a_full_disk_is_an_infrastructure_fault():
    with pytest.raises(OSError, match="No space") as raised:
        Path("/dev/full").write_text("text")
    assert to_failure(raised.value)["kind"] == "ERROR_KIND_INFRA"


@pytest.mark.parametrize(
    ("output", "kind"),
    [("error writing to cc.s: No space left on device", "INFRA"), ("expected ';'", "EXCEPTION")],
)
def test_a_full_disk_is_recognised_at_the_end_of_a_long_compiler_error(output, kind):
    error = CppCompileError(["g++", *["-I/a/folder"] * 1000], output)
    assert to_failure(error)["kind"] == f"ERROR_KIND_{kind}"


def test_an_unexplained_error_is_blamed_on_a_full_disk(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    failure = to_failure(ImportError("kernel.so: file too short"))
    assert failure["kind"] == "ERROR_KIND_INFRA"
    assert failure["message"].startswith("the worker's disk is full: ImportError")
    assert to_failure(NotFoundError("no such model"))["kind"] == "ERROR_KIND_NOT_FOUND"
