"""Tests that comparing large outputs by sketches catches faults and passes correct programs."""

import pytest
from harness import SAMPLES


def large(name):
    return f"file:{SAMPLES}/large.py:{name}"


def run(service, model, backend, status=0, measures="accuracy", **keys):
    backend = backend if backend in ("aot_eager", "inductor") else large(backend)
    [job] = service.run([large(model)], [backend], status=status, measures=measures, **keys)
    return job["accuracy"]


@pytest.mark.parametrize(
    ("model", "backend", "dtype", "rule"),
    [
        ("floats", "spoils_one_element", "float32", "max_error"),
        ("floats", "scales", "float32", "rmse"),
        ("floats", "gives_nan", "bfloat16", "non_finite"),
        ("floats", "transposes_a_block", "bfloat16", "max_error"),
        ("masked", "spoils_one_element", "float32", "max_error"),
        ("masked", "drops_an_infinity", "float32", "non_finite"),
        ("masked", "drops_a_mask", "float32", "max_error"),
        ("signs", "flips_many", "bfloat16", "exact"),
    ],
)
def test_a_fault_in_an_output_is_caught(service, model, backend, dtype, rule):
    accuracy = run(service, model, backend, status=1, dtypes=dtype)
    assert (accuracy["verdict"], accuracy["rule"]) == ("fail", rule)
    assert "judged by a sketch" in accuracy["explanation"]


def test_one_wrong_boolean_is_caught(service):
    accuracy = run(service, "exact_signs", "flips_one", status=1)
    assert accuracy["rule"] == "exact"
    assert "in 1 of its elements (judged by a sketch" in accuracy["explanation"]


@pytest.mark.parametrize("backend", ["spoils_a_gradient", "spoils_one_element_of_a_gradient"])
def test_a_fault_in_a_gradient_is_caught(service, backend):
    accuracy = run(service, "many_weights", backend, status=1, modes="training")
    assert (accuracy["verdict"], accuracy["output"]) == ("fail", "gradient.2.weight")
    assert "judged by a sketch" in accuracy["explanation"]


def test_a_stale_answer_in_timed_calls_is_caught(service):
    measures = ["accuracy", "performance"]
    accuracy = run(service, "floats", "is_stale_when_timed", 1, measures, dtypes="bfloat16")
    assert accuracy["rule"] == "timed_call"


@pytest.mark.parametrize(
    ("model", "backend", "mode", "reference"),
    [
        ("floats", "inductor", "inference", "float64"),
        ("signs", "rounds_once", "inference", "float64"),
        ("masked", "aot_eager", "inference", None),
        ("many_weights", "aot_eager", "training", None),
    ],
)
def test_a_correct_backend_passes_in_bfloat16(service, model, backend, mode, reference):
    accuracy = run(service, model, backend, dtypes="bfloat16", modes=mode)
    assert (accuracy["verdict"], accuracy["reference"]) == ("pass", reference)
