"""Tests the runner's GPU logic with fakes. tests/gpu uses the real CUDA build."""

import os
import signal
import sys
from types import SimpleNamespace

import pytest
import torch
from driver import HERE, FailureError, Server, Subject, sample
from tandem_runner import errors
from tandem_runner.compiler import caches, compile_time, pool, startup
from tandem_runner.runtime import devices

MIB = 1 << 20
LINEAR = sample("models", "linear")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"), [str(HERE / "samples/fake_gpu.py")])
    yield server
    server.close()


def preloader_of(subject):
    return subject.start(device_kind="xpu")["output"][0]


def whole_reply(subject, name, **fields):
    subject.connection.send({name: fields})
    return subject.connection.receive()


def test_a_preload_that_starts_the_gpus_runtime_is_left_to_the_subjects(server, spawn):
    earlier = spawn(LINEAR, "safe", device_kind="xpu")
    for _ in range(2):
        subject = spawn(LINEAR, "unsafe", device_kind="xpu")
        assert preloader_of(subject) == subject.pid
    assert preloader_of(spawn(LINEAR, "safe", device_kind="xpu")) == server.process.pid
    # The server's restart has kept its children.
    assert preloader_of(earlier) == server.process.pid
    earlier.kill()
    assert os.WTERMSIG(earlier.wait_status) == signal.SIGKILL


def test_a_busy_gpu_does_not_make_a_preload_unsafe(server, spawn):
    busy = server.temporary_dir.parent / "busy"
    busy.touch()
    subject = spawn(LINEAR, "greedy", device_kind="xpu")
    busy.unlink()
    assert preloader_of(subject) == server.process.pid


def test_a_server_that_has_opened_the_gpu_is_an_infrastructure_fault(tmp_path):
    server = Server(tmp_path, [str(HERE / "samples/fake_gpu.py")])
    # With no device_kind, the server does not try the device.
    subject = Subject(server, tmp_path / "subject", LINEAR, "unsafe")
    with pytest.raises(FailureError, match="the fork server has opened") as caught:
        subject.load(device_kind="xpu")
    assert caught.value.kind == "infra"
    subject.kill()
    server.close()


def test_replies_say_how_full_the_gpu_is(spawn):
    subject = spawn(LINEAR, "greedy", device_kind="xpu")
    subject.start(device_kind="xpu")
    assert "device_memory" not in whole_reply(subject, "time", calls=1)
    # Measuring the peak memory resets the allocator's peaks.
    assert whole_reply(subject, "inspect", measure_memory=True)["device_memory"] == {
        "total_bytes": 1000 * MIB,
        "free_bytes": 900 * MIB,
        "peak_bytes": 900 * MIB,
        "failed_allocations": 1,
    }


def test_a_subject_on_the_cpu_says_nothing_of_a_gpu(spawn):
    subject = spawn(LINEAR)
    subject.start()
    assert "device_memory" not in whole_reply(subject, "inspect")


@pytest.mark.parametrize(
    ("backend", "kind", "failed_allocations"),
    [("runs_out", "ERROR_KIND_OUT_OF_MEMORY", 1), ("breaks", "ERROR_KIND_EXCEPTION", 0)],
)
def test_the_allocator_explains_an_error_with_no_reason(spawn, backend, kind, failed_allocations):
    subject = spawn(LINEAR, backend, device_kind="xpu")
    subject.load(device_kind="xpu")
    reply = whole_reply(subject, "prepare", backend={"backend": backend})
    assert reply["failure"]["kind"] == kind
    assert reply["device_memory"]["failed_allocations"] == failed_allocations


@pytest.mark.parametrize(
    ("text", "out_of_memory"),
    [
        ("Triton Error [CUDA]: out of memory", True),
        ("Triton Error [HIP]:  Code: 2, Messsage: out of memory", True),
        ("CUDA error: out of memory", True),
        ("cuDNN error: CUDNN_STATUS_ALLOC_FAILED", True),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", True),
        ("CUDA error: HIPBLAS_STATUS_ALLOC_FAILED when calling `hipblasCreate(handle)`", True),
        ("miopenStatusAllocFailed", True),
        ("Native API failed. Native API returns: 39 (UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)", True),
        ("UR backend failed. UR backend returns:40 (UR_RESULT_ERROR_OUT_OF_RESOURCES)", True),
        ("out of resource: shared memory, Required: 294912, Hardware limit: 232448", False),
        ("CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", False),
    ],
)
def test_out_of_memory_is_recognised_in_each_librarys_message(text, out_of_memory):
    assert (errors.to_failure(RuntimeError(text))["kind"] == errors.OUT_OF_MEMORY) == out_of_memory


def test_both_runners_recognise_the_same_out_of_memory_messages():
    native = (HERE.parents[1] / "runner/native/failure.cc").read_text()
    assert [text for text in errors._OUT_OF_MEMORY_TEXTS if f'"{text}"' not in native] == []


@pytest.mark.parametrize(("by_amdsmi", "expected"), [(0, 1), (2, 2)])
def test_hip_counts_the_gpus_when_amdsmi_finds_none(monkeypatch, by_amdsmi, expected):
    monkeypatch.setattr(torch.version, "hip", "7.0")
    monkeypatch.setattr(torch.cuda, "_is_compiled", lambda: True)
    monkeypatch.setattr(torch.cuda, "_device_count_amdsmi", lambda: by_amdsmi)
    monkeypatch.setattr(torch._C, "_cuda_getDeviceCount", lambda: 1, raising=False)
    devices.patch_amdsmi_count.__wrapped__()
    assert torch.cuda.device_count() == expected


def test_miopen_starts_each_side_with_empty_caches(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"MIOPEN_USER_DB_PATH": "/home/user/.config/miopen"})
    caches.set_environment(str(tmp_path))
    for variable in ("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR"):
        assert os.environ[variable].startswith(str(tmp_path))


@pytest.mark.parametrize("on", [False, True])
@pytest.mark.parametrize(
    ("kind", "key", "condition"),
    [("xpu", "tf32", "onednn_tf32"), ("cuda", "cudnn_benchmark", "cudnn_benchmark")],
)
def test_a_batch_key_sets_the_switch_that_the_device_reads(monkeypatch, kind, key, condition, on):
    monkeypatch.setattr(torch, "set_float32_matmul_precision", lambda precision: None)
    monkeypatch.setattr(torch.backends, "mkldnn", SimpleNamespace(allow_tf32=not on))
    monkeypatch.setattr(torch.backends, "cudnn", SimpleNamespace(benchmark=not on))
    device = devices.Device(kind, torch.device(kind), lambda: None)
    device.configure(**{"tf32": False, "deterministic": False, "cudnn_benchmark": False, key: on})
    assert device.settings()[condition] == str(on).lower()


def test_starting_triton_and_the_compile_pool_is_not_compile_time(monkeypatch):
    started = []
    monkeypatch.setattr(compile_time, "perf_counter", lambda: 10.0 * len(started))
    monkeypatch.setattr(compile_time, "_excluded_seconds", 0.0)
    driver = SimpleNamespace(_create_driver=lambda: started.append("triton"))
    compiler = type(
        "AsyncCompile",
        (),
        {"wakeup": lambda: None, "wait_pool_ready": lambda: started.append("pool")},
    )
    monkeypatch.setitem(sys.modules, "triton.runtime.driver", driver)
    monkeypatch.setitem(
        sys.modules, "torch._inductor.async_compile", SimpleNamespace(AsyncCompile=compiler)
    )
    startup.exclude_triton_driver_time.__wrapped__()
    pool.wait_for_pool_untimed()
    driver._create_driver()
    compiler.wakeup()
    assert started == ["triton", "pool"]
    assert compile_time.now() == 0
