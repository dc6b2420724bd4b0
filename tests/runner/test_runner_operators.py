"""Tests op/ and kernel/ models, and the backends liger, quack and tensorrt."""

import itertools
import sys
from types import ModuleType, SimpleNamespace

import pytest
import torch
from driver import FailureError
from tandem_runner import models
from tandem_runner.backends import liger, quack, tensorrt
from tandem_runner.inspection import memory
from tandem_runner.models import kernels, operators
from tandem_runner.models.model import BuildRequest

NAMES = [f"op/{name}" for name in operators.names()] + [f"kernel/{n}" for n in kernels.names()]


@pytest.mark.parametrize("mode", ["inference", "training"])
def test_every_operator_and_kernel_runs_in_one_process(spawn, tmp_path, mode):
    subject = spawn("op/add")
    for number, name in enumerate(NAMES):
        if (name, mode) == ("op/argmax", "training"):
            continue
        shape = subject.ask("list_shapes", model=name)["shapes"][0]
        fixture = str(tmp_path / str(number))
        work = subject.load(model=name, mode=mode, shape=shape, fixture_file=fixture)["work"]
        outputs = [output["name"] for output in subject.prepare()["outputs"]]
        assert ("gradient[0]" in outputs) == (mode == "training" or "backward" in name), name
        assert work["bytes"] > 0
        assert subject.seconds(2) > 0


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("kernel/softmax", {"bytes": 2 * 8 * 100 * 2}),
        ("kernel/softmax_backward", {"bytes": 3 * 8 * 100 * 2}),
        ("kernel/rmsnorm_forward", {"bytes": (2 * 8 * 100 + 100) * 2}),
        ("kernel/cross_entropy", {"bytes": (8 * 100 + 8) * 2 + 8 * 8}),
        ("op/add", {"bytes": 3 * 8 * 100 * 2}),
    ],
)
def test_work_is_counted_in_the_jobs_dtype(spawn, name, expected):
    assert spawn(name).load(shape="8x100", dtype="bfloat16")["work"] == expected


def _layer_norm(x, weight, bias=None, eps=None):
    return torch.nn.functional.layer_norm(x, weight.shape, weight, bias, eps)


@pytest.mark.parametrize("name", ["cross_entropy", "softmax", "rmsnorm", "layernorm"])
@pytest.mark.parametrize("backend", [liger.BACKENDS["liger"], quack.BACKENDS["quack"]])
def test_a_kernel_library_is_called_as_its_signatures_ask(monkeypatch, backend, name):
    functional = torch.nn.functional
    fake = SimpleNamespace(
        liger_cross_entropy=functional.cross_entropy,
        liger_softmax=lambda x: x.softmax(-1),
        liger_rms_norm=lambda x, w, eps, in_place: functional.rms_norm(x, w.shape, w, eps),
        liger_layer_norm=_layer_norm,
        cross_entropy=functional.cross_entropy,
        softmax=lambda x: x.softmax(-1),
        rmsnorm=lambda x, w, bias=None, eps=1: functional.rms_norm(x, w.shape, w, eps),
        layernorm_fwd=_layer_norm,
    )
    for module in ("liger_kernel.transformers.functional", "quack", "quack.rmsnorm"):
        monkeypatch.setitem(sys.modules, module, fake)
    model = models.build(f"kernel/{name}", BuildRequest(None, True, True, shape=(4, 16)))
    with torch.no_grad():
        function = backend.apply(model.module, model.inputs, {})
        torch.testing.assert_close(function(*model.inputs), model.module(*model.inputs))


@pytest.mark.parametrize(
    ("name", "shape", "reason"),
    [
        ("cross_entropy_backward", "2x16", "gradient in the forward pass"),
        ("rmsnorm", "1x65537", "at most 65536"),
        ("layernorm_backward", "1x131072", "at most 65536"),
    ],
)
def test_a_case_that_liger_cannot_run_is_refused_at_load(spawn, name, shape, reason):
    with pytest.raises(FailureError, match=reason) as caught:
        spawn(f"kernel/{name}", "liger").load(shape=shape)
    assert caught.value.kind == "unsupported"


def test_on_a_gpu_every_operator_has_work_that_outlasts_a_launch():
    for name, size in itertools.product(operators.names(), ("short", "long")):
        for shape in models.shape_sets(f"op/{name}", on_cpu=False)[size]:
            with torch.device("meta"):
                request = BuildRequest(None, False, True, shape=shape)
                kernel = models.build(f"op/{name}", request).kernel
            # These are an H100's rates in 16 bits. Any kernel takes about 5 microseconds.
            seconds = max(2 * kernel.elements / 3e12, (kernel.flops or 0) / 1e15)
            assert 7e-6 < seconds < 1e-2, (name, shape)


class TorchTensorRTModule(torch.nn.Module):
    pass


def _graph_of(*targets):
    graph = torch.fx.Graph()
    value = graph.placeholder("x")
    for target in targets:
        value = graph.call_function(target, (value,))
    graph.output(value)
    return torch.fx.GraphModule({}, graph)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([TorchTensorRTModule()], {}),
        (
            [TorchTensorRTModule(), _graph_of(torch.ops.aten.relu.default)],
            {"fallback": "TensorRT left 1 of the operators to PyTorch"},
        ),
        (
            [_graph_of(torch.ops.aten.relu.default)],
            {"fallback": "TensorRT built no engine", "runs_no_graph": True},
        ),
    ],
)
def test_tensorrt_says_what_it_left_to_pytorch(monkeypatch, parts, expected):
    library = ModuleType("torch_tensorrt.dynamo.backend.backends")
    library.compile_module = lambda graph: torch.nn.ModuleList(parts)
    monkeypatch.setitem(sys.modules, library.__name__, library)
    monkeypatch.setattr(torch, "compile", lambda module, **keywords: keywords)
    backend = tensorrt.BACKENDS["tensorrt"]
    asked = backend.apply(torch.nn.ReLU(), (), {"optimization_level": 5})
    assert asked["backend"] == "tensorrt"
    wanted = {"optimization_level": 5, "min_block_size": 1, "pass_through_build_failures": True}
    assert asked["options"].items() >= {**wanted, "disable_tf32": True}.items()
    library.compile_module(None)
    assert backend.fallback() == expected


def test_tensorrt_has_no_peak_memory():
    workload = SimpleNamespace(device=SimpleNamespace(kind="cuda", api=None))
    with pytest.raises(memory.UnknownPeakError, match="TensorRT takes memory"):
        memory.peak_bytes(workload, tensorrt.BACKENDS["tensorrt"], lambda: None)
