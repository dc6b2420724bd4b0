"""Tests the sketches of large outputs, and the fixture of a large model."""

from __future__ import annotations

import io
import shutil
import struct
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from driver import sample
from tandem_runner import errors
from tandem_runner.checking import sketches
from tandem_runner.loading import fixture

EVERY_KIND = sample("large", "every_kind")
HEADER = struct.Struct("<QQ16d")


def sketch_of(tensor: torch.Tensor, block: int = 100) -> torch.Tensor:
    file = io.BytesIO()
    count = sketches.Sketcher(block, None).write(file, tensor)
    return torch.frombuffer(file.getbuffer(), dtype=torch.float32, offset=HEADER.size, count=count)


def test_a_sketch_keeps_the_rms_even_of_equal_elements():
    assert sketch_of(torch.full([1 << 21], 3.0)).square().mean() == pytest.approx(9, rel=0.05)


@pytest.mark.parametrize("place", [0, 1_048_499, 1_048_500, 1_100_032])
def test_every_element_affects_the_sketch(place):
    tensor = torch.zeros(1_100_033)
    tensor[place] = 10
    sketch = sketch_of(tensor)
    assert (sketch.count_nonzero(), sketch[place // 100].abs()) == (1, 1)


def test_a_sketch_does_not_depend_on_the_strides():
    transposed = torch.randn(1100, 1000).t()
    assert sketch_of(transposed).equal(sketch_of(transposed.contiguous()))


def test_the_first_subject_sets_the_block_size_for_all_subjects(spawn, tmp_path):
    def blocks(max_bytes: int, **load) -> list[int | None]:
        subject = spawn(EVERY_KIND)
        subject.load(**load)
        file = tmp_path / "outputs"
        reply = subject.ask("prepare", outputs_file=str(file), most_output_bytes=str(max_bytes))
        return [output.get("sketch_values") for output in reply["outputs"]]

    first = blocks(100_000)
    assert (tmp_path / "outputs").stat().st_size == pytest.approx(100_000, rel=0.5)
    assert all(first[:-1]) and first[-1] is None
    assert blocks(10**9, widen=True) == first


def test_outputs_that_fit_are_written_whole(spawn):
    subject = spawn(EVERY_KIND)
    subject.load()
    file = str(subject.outputs_file)
    reply = subject.ask("prepare", outputs_file=file, most_output_bytes=str(8 << 20))
    assert not any("sketch_values" in output for output in reply["outputs"])


def test_the_sketch_of_a_repeated_call_has_the_timed_calls_samples(spawn):
    subject = spawn(EVERY_KIND)
    subject.load()
    subject.prepare()
    [timed] = subject.summaries(1, index=3)
    draw = {"seed": 7, "index": 3, "new_inputs": True}
    file = subject.outputs_file
    reply = subject.ask("check", outputs_file=str(file), most_output_bytes="100000", draw=draw)
    kept = {
        output["name"]: list(HEADER.unpack_from(file.read_bytes(), output["offset"])[2:])
        for output in reply["outputs"]
        if "sketch_values" in output and output["name"] in timed
    }
    assert len(kept) >= 3
    assert kept == {name: [float(value) for value in timed[name]] for name in kept}


def test_a_later_subject_casts_its_weights_straight_from_the_fixture(spawn):
    def peak_bytes(model: str) -> int:
        subject = spawn(model)
        subject.load(dtype="bfloat16", fixture_file=str(subject.fixture_file) + model[-5:])
        status = Path(f"/proc/{subject.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) << 10

    model = sample("large", "empty_weights")
    peak_bytes(model)
    # The mapped file and the cast weights take 384 MiB. A copy in float32 would make it 512.
    assert peak_bytes(model) - peak_bytes(sample("models", "linear")) < 448 << 20


@pytest.mark.parametrize(("weight_bytes", "kind"), [(1 << 30, "OUT_OF_MEMORY"), (1 << 20, "INFRA")])
def test_a_job_too_large_for_the_disk_fails_before_it_writes(
    tmp_path, monkeypatch, weight_bytes, kind
):
    """Only a small job's failure is the worker's fault, and worth retrying on another worker."""
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1.25 * weight_bytes))
    with pytest.raises(errors.RunnerError, match=r"not enough disk space.*--state-dir") as raised:
        fixture.write(str(tmp_path / "fixture"), {"weight": torch.empty(weight_bytes // 4)})
    assert errors.to_failure(raised.value)["kind"] == f"ERROR_KIND_{kind}"
    assert not list(tmp_path.iterdir())
