"""Tests of peak memory, CUDA graphs, preloads and kernel libraries, on the simulated GPU."""

import shutil
from pathlib import Path

import psutil
import pytest
from driver import FailureError
from simulated_gpu import known

MIB = 1 << 20
SAMPLES = Path(__file__).with_name("samples")


def sample(function):
    return f"file:{SAMPLES}/known_memory.py:{function}"


def mebibytes(expected):
    return pytest.approx(expected * MIB, rel=0.05)


def peak_of(subject):
    return subject.ask("inspect", measure_memory=True)["peak_memory_bytes"]


def add_library(gpu, path):
    """Returns a file to write, which the site's Python will find as a module."""
    file = gpu.folder / "libraries" / path
    file.parent.mkdir(parents=True)
    gpu.environment["PYTHONPATH"] = str(gpu.folder / "libraries")
    return file


@pytest.mark.parametrize(
    ("model", "mode", "backend", "expected"),
    [
        ("chain", "inference", "cudagraphs", 36),
        ("chain", "inference", "inductor_cudagraphs", 36),
        ("saver", "training", "cudagraphs", 96),
    ],
)
def test_peak_memory_includes_what_graphs_use(warm_gpu, model, mode, backend, expected):
    [job] = warm_gpu.run(
        [sample(model)], [backend], modes=[mode], dtypes=["float32"], measures=["accuracy"]
    )
    print("peaks:", job["baseline_peak_memory_bytes"] / MIB, job["peak_memory_bytes"] / MIB)
    assert job["baseline_peak_memory_bytes"] == mebibytes(expected)
    assert job["peak_memory_bytes"] == mebibytes(expected)


def test_an_operators_peak_memory_leaves_out_the_flush_buffer(warm_gpu):
    [job] = warm_gpu.run(["op/softmax"], shapes=["256x1024", "64x256"], dtypes=["float32"])
    for case, expected in zip(job["cases"], (2, 0.125), strict=True):
        print("peaks:", case["baseline_peak_memory_bytes"] / MIB, case["peak_memory_bytes"] / MIB)
        assert case["baseline_peak_memory_bytes"] == mebibytes(expected)
        assert case["peak_memory_bytes"] == mebibytes(expected)


@pytest.mark.parametrize(
    "backend", ["eager", "cudagraphs", sample("recorded_once")], ids=["eager", "trees", "own graph"]
)
def test_peak_memory_is_the_same_after_timing(runner, backend):
    subject = runner.spawn(sample("chain"), backend)
    subject.load()
    subject.prepare()
    subject.summaries(3)
    assert peak_of(subject) == mebibytes(36)


def test_a_backends_copy_of_the_weights_takes_the_place_of_the_modules(runner):
    subject = runner.spawn(sample("foldable"), "torchscript")
    subject.start()
    assert peak_of(subject) == mebibytes(16)


def test_recording_during_timing_is_reported_and_leaves_no_peak(runner):
    subject = runner.spawn(known("main_stream_20ms"), sample("recorded_in_every_call"))
    subject.start()
    assert subject.ask("time", calls=1)["compiled"]
    reply = subject.ask("inspect", measure_memory=True)
    assert "peak_memory_bytes" not in reply
    assert "still recording" in reply["warnings"][0]["message"]


def test_graphs_are_recorded_and_the_compile_pool_has_gone_before_timing(runner):
    subject = runner.spawn(known("main_stream_20ms"), "inductor_cudagraphs")
    subject.start()
    assert psutil.Process(subject.pid).children() == []
    captures = runner.machine.count("graph_captures")
    assert not subject.ask("time", calls=3)["compiled"]
    assert runner.machine.count("graph_captures") == captures


def test_recording_after_the_first_call_is_part_of_the_first_call_time(runner):
    subject = runner.spawn(known("main_stream_20ms"), sample("slowly_recorded_in_the_second_call"))
    subject.load()
    assert subject.prepare()["first_call_seconds"] > 1


def test_a_backward_kernel_is_replayed_and_not_recorded_again(warm_gpu):
    def counts():
        return [warm_gpu.machine.count(what) for what in ("graph_captures", "graph_launches")]

    before = counts()
    [job] = warm_gpu.run(
        ["kernel/softmax_backward"], ["cudagraphs"], shapes=["16x64"], dtypes=["float32"]
    )
    captures, launches = (now - earlier for now, earlier in zip(counts(), before, strict=True))
    assert job["accuracy"]["verdict"] == "pass"
    assert captures < launches / 3
    assert not {"recompiled", "extra_time"} & {warning["kind"] for warning in job["warnings"]}


def test_jobs_run_on_a_mig_instance_after_a_library_has_started_cuda_on_import(gpu):
    # PyTorch 2.11's Inductor also starts CUDA on import on a MIG instance.
    add_library(gpu, "timm.py").write_text("import torch\ntorch._C._cuda_getDeviceCount()\n")
    model = gpu.folder / "model.py"
    model.write_text(
        "import timm\nimport torch\ndef build(): return torch.nn.Linear(4, 4), (torch.randn(2, 4),)"
    )
    gpu.machine.configure(mig=True)
    jobs = gpu.run([f"file:{model}:build"], ["aot_eager", "eager"], measures=["accuracy"])
    assert [job["status"] for job in jobs] == ["ok", "ok"]


def test_liger_skips_what_it_cannot_run_and_keeps_the_other_shapes(gpu):
    library = add_library(gpu, "liger_kernel/transformers/functional.py")
    shutil.copy(SAMPLES / "fake_liger.py", library)
    backward, norm = gpu.run(
        ["kernel/cross_entropy_backward", "kernel/layernorm"],
        ["liger"],
        shapes=["1x131072", "4x64"],
        dtypes=["float32"],
    )
    assert backward["status"] == "skipped"
    assert [case["status"] for case in norm["cases"]] == ["skipped", "ok"]
    assert norm["speedup"]


def test_a_subject_that_runs_out_of_memory_says_how_full_the_card_is(runner):
    runner.machine.configure(memory_mib=48)
    subject = runner.spawn(sample("saver"))
    subject.load()
    with pytest.raises(FailureError) as caught:
        subject.prepare()
    assert caught.value.kind == "out_of_memory"
    subject.connection.send({"inspect": {}})
    memory = subject.connection.receive()["device_memory"]
    assert memory["total_bytes"] == 48 * MIB
    assert memory["failed_allocations"] > 0


def test_the_allocators_peak_outlasts_the_recording_of_graphs(runner):
    subject = runner.spawn(sample("saver"), "cudagraphs")
    subject.start()
    subject.connection.send({"inspect": {"measure_memory": True}})
    memory = subject.connection.receive()["device_memory"]
    assert memory["peak_bytes"] >= memory["total_bytes"] - memory["free_bytes"] >= 64 * MIB
    assert memory["failed_allocations"] == 0
