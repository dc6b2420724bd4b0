"""Tests the built-in models: training, shapes and tasks other than classification."""

import math
import socket

import pytest
import timm
import torch
import torchvision
import yaml
from building import build, call
from driver import REPOSITORY
from tandem_runner import models
from tandem_runner.checking import variation
from tandem_runner.errors import NotFoundError, RunnerError, UnsupportedError
from tandem_runner.models import dropout
from tandem_runner.tensor_utils import nesting

MASK_RCNN = "torchvision/maskrcnn_resnet50_fpn"


@pytest.mark.parametrize(
    ("name", "classes"), [("bart", 4096), ("bert", 4096), ("gpt2", 4096), ("vit", 1000)]
)
def test_a_hugging_face_model_trains_on_its_own_loss_without_randomness(name, classes):
    model = build(f"huggingface/{name}-tiny", mode="training", shape=(32,))
    assert call(model).loss.item() == pytest.approx(math.log(classes), abs=0.7)


def test_every_kind_of_dropping_is_turned_off_and_batch_norm_still_trains():
    layers = torch.nn.Sequential(
        torch.nn.Dropout1d(0.5),
        timm.layers.DropPath(0.5),
        torchvision.ops.StochasticDepth(0.5, "row"),
        torch.nn.TransformerEncoderLayer(4, 1, 4, dropout=0.5),
        torch.nn.BatchNorm1d(3),
    )
    layers.layerdrop = 0.5
    dropout.turn_off(layers)
    inputs, before = torch.randn(2, 3, 4), torch.get_rng_state()
    layers.eval().train()(inputs)
    assert torch.equal(torch.get_rng_state(), before)
    assert layers[-1].num_batches_tracked == 1


@pytest.mark.parametrize(
    ("name", "shape", "expected"),
    [
        ("timm/test_resnet", (48,), (3, 48, 48)),
        ("timm/test_resnet.r160_in1k", (1, 32, 48), (1, 32, 48)),
        ("timm/test_vit", (32, 64), (3, 32, 64)),
        ("torchvision/squeezenet1_1", (3, 64, 48), (3, 64, 48)),
        ("huggingface/vit-tiny", (48,), (3, 48, 48)),
        ("huggingface/t5-tiny", (7,), (7,)),
    ],
)
def test_the_shape_is_that_of_one_item(name, shape, expected):
    model = build(name, shape=shape, batch_size=3)
    for tensor in nesting.tensors_in("", model.inputs).values():
        assert tensor.shape == (3, *expected)
    assert {len(tensor) for tensor in nesting.tensors_in("", call(model)).values()} == {3}


@pytest.mark.parametrize(
    ("name", "shape", "reason"),
    [
        ("timm/test_resnet", (2, 3, 32, 32), "shape 2x3x32x32: give CxHxW, HxW or one side"),
        ("timm/test_resnet", (0,), "at least 1"),
        ("torchvision/squeezenet1_1", (64, 64, 3), "it takes 3 channels"),
        ("torchvision/squeezenet1_1", (4,), "shape 4: .*too small"),
        ("huggingface/bert-tiny", (3, 8, 8), "the length of a sequence"),
        ("huggingface/bert-tiny", (513,), "only 512 positions"),
    ],
)
def test_a_shape_that_makes_no_sense_is_explained(name, shape, reason):
    with pytest.raises(RunnerError, match=reason):
        build(name, shape=shape)


@pytest.mark.parametrize(
    ("name", "fields", "error", "message"),
    [
        ("timm/resnet18.a1_in1", {}, NotFoundError, "did you mean timm/resnet18.a1_in1k"),
        ("torchvision/quantized_resnet18", {}, UnsupportedError, "is quantized"),
        ("huggingface/bert-tiny", {"pretrained": True}, UnsupportedError, "no pretrained weights"),
        ("huggingface//no/such", {}, NotFoundError, "no config.json in the folder /no/such"),
        ("timm/test_vit", {"mode": "generation", "shape": (8, 4)}, UnsupportedError, "generate"),
        ("huggingface/bert-tiny", {"mode": "generation"}, UnsupportedError, "generate"),
    ],
)
def test_a_model_that_cannot_be_built_says_why(name, fields, error, message):
    with pytest.raises(error, match=message):
        build(name, **fields)


def test_torchvision_weights_come_unmodified_from_the_cache_or_not_at_all(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    checkpoint = torchvision.models.ShuffleNet_V2_X0_5_Weights.DEFAULT
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/weights.pth"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(checkpoint.value, "url", url)
        with pytest.raises(RunnerError, match=r"weights of torchvision/shufflenet.*refused"):
            build("torchvision/shufflenet_v2_x0_5", pretrained=True)
        state = torchvision.models.shufflenet_v2_x0_5().state_dict()
        torch.save(state, tmp_path / "hub/checkpoints/weights.pth")
        model = build("torchvision/shufflenet_v2_x0_5", pretrained=True, shape=(32,))
    torch.testing.assert_close(model.module.state_dict(), state, rtol=0, atol=0)
    assert model.conditions["weights"] == "IMAGENET1K_V1"


def test_mask_rcnn_finds_the_same_objects_in_float32_and_float64():
    model = build(MASK_RCNN, shape=(64, 96))
    (found,) = call(model)
    assert found["masks"].shape == (10, 1, 64, 96)
    assert (-found["scores"].diff()).min() > 2e-5
    with torch.no_grad():
        (expected,) = model.module.double()([model.inputs[0][0].double()])
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4, check_dtype=False)


def test_mask_rcnn_trains_without_randomness_even_on_varied_inputs():
    model = build(MASK_RCNN, mode="training", batch_size=1, shape=(64,))
    inputs = list(nesting.tensors_in("", model.inputs).values())
    variation.vary(inputs, [tensor.dtype for tensor in inputs])
    losses = call(model)
    assert len(losses) == 5
    assert all(0.001 < loss < 10 for loss in losses.values())


def test_the_speedrun_model_trains_as_one_graph_in_a_fake_process_group(spawn):
    subject = spawn("tandem/gpt2-speedrun-tiny", "aot_eager")
    values = subject.start(mode="training")
    losses = [value for name, value in values.items() if "loss" in name]
    assert losses[0] == pytest.approx([math.log(1024)], abs=0.4)
    inspected = subject.ask("inspect")
    assert (inspected["graphs"], inspected["graph_breaks"]) == (1, 0)


@pytest.mark.parametrize("suite", ["huggingface", "smoke", "timm", "torchvision"])
def test_a_suite_names_only_models_that_exist(suite):
    entries = yaml.safe_load((REPOSITORY / f"suites/{suite}.yaml").read_text())["models"]
    known = {f"timm/{name}" for name in timm.list_models(include_tags=True)}
    for prefix in ("huggingface/", "op/", "tandem/", "timm/", "torchvision/"):
        known |= {prefix + name for name in models.FAMILIES[prefix].names()}
    assert {entry["model"] if isinstance(entry, dict) else entry for entry in entries} <= known
