"""Tests how the sides and the reference share a GPU that is short of memory."""

import pytest
from harness import warning_kinds
from simulated_gpu import timed_work


@pytest.fixture
def run(warm_gpu):
    """Runs one job on a card of 500 MiB, and returns it with its log."""
    warm_gpu.machine.configure(memory_mib=500)

    def run(model, backend, **options):
        candidate = {"backend": timed_work(backend), "options": options}
        [job] = warm_gpu.run([timed_work(model)], [candidate], dtypes=["float32"], max_seconds=0.2)
        assert job["accuracy"]["verdict"] == "pass"
        assert job["speedup"]["value"] == pytest.approx(1, rel=0.5)
        return job, warm_gpu.client("logs", job["job_id"]).stdout

    return run


@pytest.mark.parametrize(
    "model",
    ["activations_take_40_percent", "weights_take_40_percent", "only_the_reference_is_large"],
)
def test_sides_stay_interleaved_when_only_the_reference_does_not_fit(run, model):
    job, log = run(model, "exact")
    assert job["accuracy"]["reference"] == "float64"
    assert not job["timing"]["sequential"]
    assert log.count("candidate compile") == 1


def test_sides_that_cannot_both_fit_are_foreseen_from_the_baselines_peak(run):
    job, log = run("takes_55_percent", "adds_work", seconds=0, where="main")
    assert job["timing"]["sequential"]
    assert job["pipelined"]["speedup"] is not None
    assert log.count("candidate compile") == 1


@pytest.mark.parametrize("without", ["fail", "go on"])
def test_a_candidate_that_lacks_memory_beside_the_baseline_runs_alone(run, without):
    job, _ = run("activations_take_40_percent", "needs_a_workspace", without=without)
    assert "sequential" in warning_kinds(job)


def test_a_sweep_stays_interleaved_when_the_card_is_too_full_to_measure_its_peak(warm_gpu):
    warm_gpu.machine.configure(memory_mib=2500)
    [job] = warm_gpu.run(["kernel/softmax"], ["eager"], shapes=["4x8"])
    assert "sequential" not in warning_kinds(job)
    assert any("3 GiB free" in warning["message"] for warning in job["warnings"])
