"""Loading keeps a model's inputs and state as the user made them."""

import os
import subprocess
import sys

import pytest
from driver import REPOSITORY, FailureError, sample

CASTS = {
    "float32": {},
    "bfloat16": {"dtype": "bfloat16"},
    "float64": {"dtype": "bfloat16", "widen": True},
}


def start_each(spawn, name):
    """The first subject writes the fixture, and the others read it."""
    return {dtype: spawn(sample("inputs", name)).start(**load) for dtype, load in CASTS.items()}


def assert_same_values(results, name="output.values"):
    assert results["bfloat16"][name] == pytest.approx(results["float32"][name], rel=2**-8)
    assert results["float64"][name] == results["bfloat16"][name]


def test_a_cast_keeps_strides_offsets_and_aliasing(spawn):
    results = start_each(spawn, "views")
    layouts = [((9, 3), 1), ((9, 1), 18), ((0, 1), 0), ((4, 1), 0), ((1, 4), 8), ((0, 1), 20)]
    for dtype, values in results.items():
        assert values["output.layouts"] == repr(str(layouts))
        assert values["output.sharing"] == "'[0, 0, 2, 3, 3, 3]'"
        assert values["output.dtypes"] == f"'{{torch.{dtype}}}'"
    assert_same_values(results)


@pytest.mark.parametrize(
    ("model", "keep_dtype", "expected"),
    [
        ("overlapping", [], [5, 7, 5, 6]),
        ("whole_and_part", [], [3, 5, 7]),
        ("whole_and_part", ["right"], [2, 3, 4]),
    ],
)
def test_a_compiler_sees_whether_cast_inputs_overlap(spawn, model, keep_dtype, expected):
    subject = spawn(sample("inputs", model), "aot_eager")
    assert subject.start(dtype="bfloat16", keep_dtype=keep_dtype)["output"] == expected


def test_only_the_used_part_of_a_large_storage_is_stored_and_cast(spawn, tmp_path):
    results = start_each(spawn, "small_view")
    assert_same_values(results, "output.values[0]")
    assert results["bfloat16"]["output.bytes"][0] < 1000
    assert (tmp_path / "fixture").stat().st_size < 10_000


def test_an_integer_view_of_a_cast_tensor_keeps_its_values(spawn):
    results = start_each(spawn, "bits")
    assert_same_values(results, "output.values[0]")
    assert results["bfloat16"]["output.values[1]"] == results["float32"]["output.values[1]"]
    assert results["float32"]["output.shared"] == "'True'"


def test_a_lazily_negated_view_keeps_its_sign(spawn):
    results = start_each(spawn, "complex_pair")
    assert_same_values(results, "output.values[1]")
    assert max(results["bfloat16"]["output.values[1]"]) < 0


def test_the_digest_leaves_out_the_gaps_of_a_storage(spawn, tmp_path):
    model = sample("inputs", "gaps")
    first, second = (spawn(model).load(fixture_file=str(tmp_path / name)) for name in "ab")
    assert first["fixture_digest"] == second["fixture_digest"]


def test_nested_and_sparse_tensors_are_shared_cast_and_widened(spawn):
    results = start_each(spawn, "layouts")
    for dtype, values in results.items():
        assert values["output.dtypes"] == f"'{{torch.{dtype}}}'"
        assert values["output.layouts"].count("torch.") == 7
    assert_same_values(results)


def test_jagged_inputs_keep_their_common_offsets_and_count_as_memory(spawn):
    spawn(sample("inputs", "one_raggedness")).load()
    subject = spawn(sample("inputs", "one_raggedness"))
    assert set(subject.start(dtype="bfloat16")["output"]) == {2}
    peak = subject.ask("inspect", measure_memory=True)["peak_memory_bytes"]
    assert peak == pytest.approx(3 * 1000 * 8 * 2, rel=0.05)


def test_the_default_loss_takes_nested_and_sparse_outputs(spawn):
    model = sample("inputs", "returns_layouts")
    values = spawn(model).start(mode="training")
    exact = spawn(model).start(mode="training", widen=True)
    for name in (f"gradient.layers.{index}.weight" for index in range(4)):
        assert max(map(abs, values[name])) > 0.01
        assert values[name] == pytest.approx(exact[name], abs=1e-5)


@pytest.mark.parametrize(
    ("model", "mode", "expected"),
    [
        ("frozen", "training", "1 1 0 1"),
        ("frozen_and_lazy", "training", "1 1 0 1"),
        ("all_in_eval_mode", "training", "1 1 1 1"),
        ("frozen", "inference", "0 0 0 0"),
    ],
)
def test_only_a_frozen_submodule_stays_in_eval_mode(spawn, model, mode, expected):
    subject = spawn(sample("inputs", model))
    subject.start(mode=mode)
    assert subject.log().rpartition("modes: ")[2].startswith(expected)


@pytest.mark.parametrize("model", ["aliases", "keywords"])
@pytest.mark.parametrize("name", ["1", "second"])
def test_keep_dtype_takes_a_position_or_a_keyword(spawn, model, name):
    load = {"dtype": "bfloat16", "keep_dtype": [name]}
    values = spawn(sample("inputs", model)).start(**load)
    exact = spawn(sample("inputs", model)).start(**load, widen=True)
    assert values["output.dtypes"] == "'bfloat16 float32'"
    assert exact["output.dtypes"] == "'float64 float64'"
    assert exact["output.values[1]"] == values["output.values[1]"]


@pytest.mark.parametrize("mode", ["inference", "training"])
def test_a_dtype_mismatch_points_to_keep_dtype(spawn, mode):
    model = sample("inputs", "float32_basis")
    with pytest.raises(FailureError, match=r"0 \(x\), 1 \(extras\)\. .* name it in keep_dtype"):
        spawn(model).start(dtype="bfloat16", mode=mode)
    spawn(model).start(dtype="bfloat16", mode=mode, keep_dtype=["extras"])


def test_an_unknown_name_in_keep_dtype_fails_only_a_job_that_casts(spawn):
    model = sample("inputs", "aliases")
    spawn(model).load(keep_dtype=["2"])
    with pytest.raises(FailureError, match=r"names 2, .* 0 \(first\), 1 \(second\)\. .* override"):
        spawn(model).load(dtype="float16", keep_dtype=["2"])


def test_loading_leaves_the_mmap_threshold_of_malloc_alone(tmp_path):
    """Runs outside a subject, because the driver pins the threshold in subjects."""
    request = {"model": sample("inputs", "large"), "fixture_file": str(tmp_path / "fixture")}
    script = (
        "from tandem_runner.loading.workload import Workload\n"
        f"writer, reader = Workload({request}), Workload({request})\n"
        "print(reader.module(*reader.inputs))"
    )
    environment = {name: value for name, value in os.environ.items() if "MALLOC" not in name}
    environment["PYTHONPATH"] = str(REPOSITORY / "runner/python")
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"True\n"
