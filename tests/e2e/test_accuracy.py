"""Tests that planted faults are caught, correct programs pass, and verdicts are explained."""

import json
import shlex

import pytest
from harness import ROOT, planted, warning_kinds


def check(service, model, backend="eager", status=0, **keys):
    backend = (
        planted(backend) if backend not in ("eager", "aot_eager", "export", "inductor") else backend
    )
    [job] = service.run([planted(model)], [backend], status=status, measures="accuracy", **keys)
    return job


@pytest.mark.parametrize(
    ("model", "backend", "mode", "output", "rule"),
    [
        ("convnet", "scales", "inference", "output", "rmse"),
        ("a_million_outputs", "spoils_one_element", "inference", "output", "max_error"),
        ("tiny_outputs", "gives_zeros", "inference", "output", "rmse"),
        ("convnet", "gives_nan", "inference", "output", "non_finite"),
        ("convnet", "spoils_a_gradient", "training", "gradient.4.weight", "rmse"),
        ("convnet", "forgets_a_buffer", "training", "buffer.1.running_", "rmse"),
        ("two_outputs", "drops_an_output", "inference", "output[1]", "structure"),
        ("two_outputs", "drops_an_output", "training", "output[1]", "structure"),
        ("remembering", "forgets_its_state", "inference", "buffer.last", "rmse"),
        ("remembering", "forgets_its_cache", "inference", "input[1]", "rmse"),
        ("noisy", "scales", "inference", "output", "rmse"),
        ("slotted", "spoils_a_slot", "inference", "output.value", "rmse"),
        ("convnet", "widens", "inference", "output", "structure"),
    ],
)
def test_a_planted_fault_is_caught(service, model, backend, mode, output, rule):
    accuracy = check(service, model, backend, status=1, modes=mode)["accuracy"]
    assert (accuracy["verdict"], accuracy["rule"]) == ("fail", rule)
    assert accuracy["output"].startswith(output)


@pytest.mark.parametrize("mode", ["inference", "training"])
def test_outputs_of_every_kind_are_compared(service, mode):
    accuracy = check(service, "every_kind", "aot_eager", modes=mode)["accuracy"]
    assert accuracy["verdict"] == "pass"
    assert accuracy["outputs_checked"] >= 8


@pytest.mark.parametrize("backend", ["aot_eager", "export"])
def test_a_correct_backend_may_change_state(service, backend):
    assert check(service, "remembering", backend)["accuracy"]["verdict"] == "pass"


def test_all_zero_tensors_are_unverifiable_even_beside_an_integer_output(service):
    assert check(service, "zeros_and_a_count")["accuracy"]["verdict"] == "unverifiable"


def test_the_passing_tolerance_covers_the_later_checks(service):
    job = check(service, "convnet", "is_wrong_with_smaller_inputs", status=1)
    overrides = [{"tolerance": job["accuracy"]["passing_tolerance"]}]
    check(service, "convnet", "is_wrong_with_smaller_inputs", overrides=overrides)


def test_the_passing_tolerance_covers_the_later_checks_of_sequential_sides(service):
    batch = ["fills_the_device"], [planted("is_wrong_with_smaller_inputs")]
    [job] = service.run(*batch, measures="accuracy", status=1)
    overrides = [{"tolerance": job["accuracy"]["passing_tolerance"]}]
    [job] = service.run(*batch, measures="accuracy", overrides=overrides)
    assert "sequential" in warning_kinds(job)


def test_a_nondeterministic_model_is_not_the_compilers_fault(service):
    job = check(service, "nondeterministic")
    assert (job["accuracy"]["verdict"], job["accuracy"]["rule"]) == (
        "unverifiable",
        "nondeterministic",
    )
    assert "unrepeatable" in warning_kinds(job)
    assert (
        check(service, "nondeterministic", "gives_nan", status=1)["accuracy"]["verdict"] == "fail"
    )


def test_a_random_model_passes_with_inductors_fallback_random(service):
    job = check(service, "random", "inductor")
    assert (job["accuracy"]["verdict"], job["conditions"]["fallback_random"]) == ("pass", "true")


@pytest.mark.parametrize(
    ("dtype", "reference"), [("float32", "unavailable"), ("float16", "float32")]
)
def test_the_fallback_without_float64_is_stated(service, dtype, reference):
    job = check(service, "without_float64", "scales", status=1, dtypes=dtype)
    assert job["accuracy"]["reference"] == reference


def test_a_backend_may_call_a_stateful_model_while_preparing(service):
    assert check(service, "counter", "warms_up")["accuracy"]["verdict"] == "pass"


def test_explain_gives_a_tolerance_that_passes_and_a_command_that_reproduces(service, tmp_path):
    job = check(service, "convnet", "scales", status=1)
    text = service.client("explain", job["job_id"]).stdout
    assert "the default for float32 inference on cpu" in text
    assert "baseline's error" in text

    explained = service.json("explain", job["job_id"])
    again = service.command(*shlex.split(explained["reproduce"])[1:], "--json", status=1)
    assert json.loads(again.stdout)["jobs"][0]["accuracy"]["error"] == job["accuracy"]["error"]

    saved = service.client("reproduce", job["job_id"], "--save", tmp_path / "saved").stdout.strip()
    passing = explained["accuracy"]["passing_tolerance"]
    [passed] = service.json("run", saved, "--tolerance", passing)["jobs"]
    assert "--tolerance" in passed["accuracy"]["limit_source"]
    service.json("run", saved, "--tolerance", passing / 2, status=1)


@pytest.mark.parametrize(
    ("backend", "mode", "module"),
    [
        ("spoils_a_layer", "inference", "2"),
        ("scales", "inference", "(the model)"),
        ("spoils_a_gradient", "training", "4"),
    ],
)
def test_localize_finds_the_first_submodule_that_diverges(service, backend, mode, module):
    job = check(service, "convnet", backend, status=1, modes=mode)
    results = len(service.json("history", "--limit=0")["results"])
    assert service.json("explain", job["job_id"], "--localize")["localization"]["module"] == module
    assert len(service.json("history", "--limit=0")["results"]) == results


def test_overrides_from_a_shared_file_apply_and_are_reported(service, tmp_path):
    shared = tmp_path / "shared.yaml"
    shared.write_text(
        "- {env: {FACTOR: 2}, dynamo: {no_such_setting: 1, recompile_limit: 4}}\n"
        "- {match: {dtype: bf16}, skip: true, reason: too slow}\n"
        "- {match: {model: timm/*}, tolerance: 0.1}\n"
    )
    batch = service.batch(
        [planted("from_the_environment")],
        ["aot_eager"],
        dtypes=["float32", "bfloat16"],
        measures="accuracy",
        override_files=str(shared),
    )
    answer = service.json("run", batch)
    ran, skipped = answer["jobs"]
    assert ran["accuracy"]["verdict"] == "pass"
    [warning] = ran["warnings"]
    assert (warning["kind"], "no_such_setting" in warning["message"]) == ("unknown_setting", True)
    assert (skipped["status"], "too slow" in skipped["error"]["message"]) == ("skipped", True)
    assert answer["warnings"][0]["message"] == "the override at shared.yaml:3 matches no job"


def test_the_example_overrides_match_their_models(site):
    models = ["torchbench/phlippe_resnet", "timm/botnet26t_256", "timm/convit_base"]
    batch = site.batch([*models, "torchbench/vision_maskrcnn"], dtypes=["bf16", "fp16"])
    plan = site.json("run", batch, "--dry-run", "--overrides", ROOT / "examples/overrides.yaml")
    assert plan["warnings"] == []


def test_a_speedup_without_an_accuracy_check_gets_a_warning(service):
    [job] = service.run(measures="performance")
    assert (job["accuracy"]["verdict"], "unchecked" in warning_kinds(job)) == ("skipped", True)
