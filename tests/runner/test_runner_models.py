"""Tests loading models, and sharing their weights between subjects."""

import math
from pathlib import Path

import pytest
from driver import REPOSITORY, sample


@pytest.mark.parametrize(
    "model",
    [
        "timm/efficientnet_b0",
        "timm/levit_128s",
        "torchvision/shufflenet_v2_x0_5",
        "torchvision/lraspp_mobilenet_v3_large",
        "huggingface/bart-tiny",
        "huggingface/bert-tiny",
        "huggingface/gpt2-tiny",
        "huggingface/llama-tiny",
        "huggingface/t5-tiny",
        "huggingface/vit-tiny",
    ],
)
def test_a_built_in_model_gives_every_subject_the_same_meaningful_output(spawn, model):
    writer, reader = spawn(model), spawn(model)
    loaded = writer.load()
    assert loaded["batch_size"] == 1
    assert {"timm", "torchvision", "transformers"} & loaded["conditions"].keys()
    first = writer.values(writer.prepare())
    assert reader.start() == first
    for values in first.values():
        assert 0.02 < math.hypot(*values) / math.sqrt(len(values)) < 50


@pytest.mark.parametrize(
    ("function", "requested", "expected"),
    [("linear", None, 3), ("linear", 5, 5), ("needs_batch_size", None, 1), ("echo", 5, None)],
)
def test_batch_size_reaches_a_function_that_takes_it(spawn, function, requested, expected):
    subject = spawn(sample("models", function))
    loaded = subject.load(**({"batch_size": requested} if requested else {}))
    assert loaded.get("batch_size") == expected
    if expected:
        assert subject.prepare()["outputs"][0]["shape"] == [expected, 2]


def test_the_fixture_holds_every_tensor_and_keeps_ties(spawn):
    model = sample("models", "unseeded")
    first, reader = spawn(model).start(), spawn(model)
    assert reader.start() == first
    assert first["output.tied"] == [True]
    assert str(reader.fixture_file) not in Path(f"/proc/{reader.pid}/maps").read_text()


@pytest.mark.parametrize("function", ["lazy", "scripted", "recurrent", "sparse"])
def test_unusual_modules_and_inputs_are_shared_and_cast(spawn, function):
    model = sample("models", function)
    baseline, reference = spawn(model), spawn(model)
    first = baseline.start()
    reference.load(widen=True)
    assert reference.prepare()["module_changes"] == []
    assert baseline.check(vary_inputs=True) != first
    assert baseline.check() == first
    for name, values in reference.check().items():
        assert values == pytest.approx(first[name], abs=1e-5)


def test_the_digest_follows_the_contents(spawn, tmp_path):
    def digest(name, batch_size):
        subject = spawn(sample("models", "linear"))
        return subject.load(fixture_file=str(tmp_path / name), batch_size=batch_size)[
            "fixture_digest"
        ]

    assert digest("a", 1) == digest("b", 1) != digest("c", 2)


def test_the_reference_is_rounded_and_then_widened(spawn):
    model = sample("models", "unseeded")
    exact = spawn(model).start()
    rounded = spawn(model).start(dtype="bfloat16")
    reference = spawn(model)
    reference.load(dtype="bfloat16", widen=True)
    reply = reference.prepare()
    assert reference.values(reply) == rounded != exact
    assert {output["dtype"] for output in reply["outputs"]} == {"float64", "bool"}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"dtype": "float16"}, "float16"),
        ({"dtype": "amp"}, "bfloat16"),
        ({"dtype": "amp", "widen": True}, "float64"),
    ],
)
def test_calls_run_in_the_dtype_in_eval_mode_without_gradients(spawn, fields, expected):
    subject = spawn(sample("models", "describes_mode"))
    subject.load(**fields)
    reply = subject.prepare()
    assert reply["outputs"][0]["dtype"] == expected
    assert subject.values(reply)["output[1]"] == subject.values(reply)["output[2]"] == [False]
    assert subject.check() == subject.values(reply)


def test_a_file_may_have_an_awkward_path_and_hold_model_and_backend(spawn, tmp_path):
    folder = tmp_path / "a:b c"
    folder.mkdir()
    (folder / "neighbour.py").write_text("WIDTH = 2")
    (folder / "random.py").write_text(
        "import random, torch, neighbour\n"
        "built = []\n"
        "def build():\n"
        "    built.append(random.random())\n"
        "    return torch.nn.ReLU(), (torch.ones(neighbour.WIDTH),)\n"
        "def backend(module, inputs):\n"
        "    return lambda x: x * len(built)\n"
    )
    subject = spawn(f"file:{folder}/random.py:build", f"file:{folder}/random.py:backend")
    assert subject.start() == {"output": [1, 1]}


@pytest.mark.parametrize("options", [{}, {"freeze": True}])
def test_the_custom_example_runs(spawn, options):
    folder = REPOSITORY / "examples/models"
    model = f"file:{folder}/gated_mlp.py:build"
    expected = spawn(model).start()["output"]
    subject = spawn(model, f"file:{folder}/traced.py:trace")
    subject.load()
    assert subject.values(subject.prepare(**options))["output"] == pytest.approx(expected, abs=1e-4)
