"""Tests that large outputs are compared by sketches on the GPU."""

import pytest
from harness import SAMPLES


def large(name):
    return f"file:{SAMPLES}/large.py:{name}"


@pytest.mark.parametrize(
    ("model", "backend", "keys", "output"),
    [
        ("masked", "spoils_one_element", {"dtypes": "float32"}, "output"),
        ("signs", "flips_many", {"dtypes": "bfloat16"}, "output"),
        (
            "many_weights",
            "spoils_a_gradient",
            {"dtypes": "float16", "modes": "training"},
            "gradient.2.weight",
        ),
    ],
)
def test_a_sketch_shows_a_fault_and_only_a_fault(warm_gpu, model, backend, keys, output):
    backends = ["eager", large(backend)]
    sound, wrong = warm_gpu.run([large(model)], backends, status=1, measures="accuracy", **keys)
    assert sound["accuracy"]["verdict"] == "pass"
    assert (wrong["accuracy"]["verdict"], wrong["accuracy"]["output"]) == ("fail", output)
    assert "judged by a sketch" in wrong["accuracy"]["explanation"]
