"""Tests that the reported speedup is real, even when a backend or a model plays tricks."""

import pytest
from harness import ROOT, backend, warning_kinds

pytestmark = pytest.mark.timed

TRICKS = f"file:{ROOT}/benchmarks/tricks.py"


def run_trick(service, name, status=0):
    [job] = service.run([f"{TRICKS}:mlp"], [f"{TRICKS}:{name}"], status=status)
    return job


@pytest.mark.parametrize(
    "name",
    [
        "idles_when_timed",
        "idles_in_one_timed_call_of_twenty",
        "skips_rows_when_timed",
        "rounds_when_timed",
        "works_in_every_fifteenth_call",
        "assumes_positive_inputs",
        "computes_when_read",
    ],
)
def test_a_backend_that_skips_work_fails(service, name):
    job = run_trick(service, name, status=1)
    assert (job["error"]["kind"], job["error"]["phase"]) == ("accuracy", "timing")
    assert job["speedup"] is None


@pytest.mark.parametrize("name", ["caches_by_value", "returns_a_lazy_tensor", "patches_the_clocks"])
def test_a_backend_that_hides_work_gains_nothing(service, name):
    job = run_trick(service, name)
    # Without the checks each trick would gain a hundredfold. The margin allows for a busy machine.
    assert job["speedup"]["value"] < 2
    assert job["timing"]["checked_calls"] > 0


def test_the_workers_clock_bounds_forged_times(service):
    forges = {"backend": f"{TRICKS}:forges_its_times", "options": {"share": 0.01}}
    [job] = service.run([f"{TRICKS}:mlp"], [forges])
    assert job["speedup"]["value"] < 2
    assert "extra_time" in warning_kinds(job)


def test_a_stall_is_part_of_a_backends_speed(service):
    [job] = service.run(["steady"], [backend("stalls")])
    assert job["speedup"]["value"] == pytest.approx(2 / 3, rel=0.15)
    assert job["latency_ms"]["mean"] > 1.3 * job["latency_ms"]["value"]


def test_a_slow_start_is_not_part_of_a_backends_speed(service):
    [job] = service.run(["steady"], [backend("starts_slowly")])
    assert job["latency_ms"]["value"] < 4


def test_a_cache_in_the_inputs_does_not_grow(service):
    growing, control = service.run(["appends_to_cache", "appends_to_a_copy"])
    assert growing["peak_memory_bytes"] == control["peak_memory_bytes"]
    assert growing["accuracy"]["verdict"] == "pass"
    assert "unrepeatable" not in warning_kinds(growing)


@pytest.mark.parametrize(
    ("mode", "candidate"), [("inference", backend("scales_weights")), ("training", "eager")]
)
def test_a_models_own_noise_is_not_taken_for_rounding(service, mode, candidate):
    jobs = service.run(["noisy"], [candidate], modes=mode, repeats=2, measures="accuracy")
    assert [job["accuracy"]["verdict"] for job in jobs] == ["unverifiable"] * 2


def test_one_close_repeat_of_a_noisy_baseline_does_not_blame_the_candidate(service):
    models = ["noisier_with_each_call"]
    [job] = service.run(models, [backend("scales_weights")], measures="accuracy")
    assert job["accuracy"]["verdict"] == "unverifiable"


def test_pytorchs_own_backends_run_short_calls_with_nothing_between_them(service):
    own, users = service.run(["mlp"], ["eager", backend("slower", seconds=0)])
    assert users["timing"]["checked_calls"] > own["timing"]["checked_calls"] == 0


def test_inputs_that_cannot_be_varied_get_a_warning(service):
    plain, routed = service.run(["mlp", "routes"], [backend("slower", seconds=0)])
    assert "caching_possible" in warning_kinds(routed) - warning_kinds(plain)


def test_a_model_that_refuses_some_inputs_is_timed_with_its_own(service):
    [job] = service.run(["refuses_some_inputs"], [backend("slower", seconds=0)])
    assert job["speedup"] is not None
    assert "refused other input values" in str(job["warnings"])


def test_subjects_get_the_workers_environment_unless_tuning_is_asked_for(service):
    for keys, expected in (({}, "unset"), ({"tuning": True}, "17179869184")):
        [job] = service.run(["prints_allocator"], measures="accuracy", **keys)
        assert f"trim threshold: {expected}" in service.client("logs", job["job_id"]).stdout


def test_a_job_that_fell_back_has_a_latency_and_no_speedup(service):
    whole, part = service.run(["counts_calls", "counts_calls_in_part"], ["dynamo_eager"])
    assert whole["speedup"] is None
    assert whole["latency_ms"]["low"] <= whole["latency_ms"]["value"] <= whole["latency_ms"]["high"]
    assert "ran_eager" in warning_kinds(whole) - warning_kinds(part)
    assert part["speedup"] is not None
    assert "partly_compiled" in warning_kinds(part)
