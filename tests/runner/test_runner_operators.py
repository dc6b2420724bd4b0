import sys
from types import SimpleNamespace

import pytest
import torch
from tandem_runner import models
from tandem_runner.backends import liger, quack, tensorrt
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


def test_tensorrt_gets_its_options_and_may_not_fall_back(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_tensorrt", SimpleNamespace())
    monkeypatch.setattr(torch, "compile", lambda module, **keywords: keywords)
    asked = tensorrt.BACKENDS["tensorrt"].apply(torch.nn.ReLU(), (), {"min_block_size": 1})
    assert asked["backend"] == "tensorrt"
    assert asked["options"].items() >= {"min_block_size": 1, "disable_tf32": True}.items()
    assert asked["options"]["pass_through_build_failures"]
