"""Tests that each cause of a misleading number gives a named warning or a failure."""

import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
from harness import backend, warning_kinds

pytestmark = pytest.mark.timed


@pytest.mark.parametrize(
    ("name", "phase", "words"),
    [
        ("wrong", "check", "float64 reference"),
        ("goes_stale", "timing", "the first call was right"),
        ("remembers", "timing", "with other inputs"),
    ],
)
def test_wrong_numbers_fail_and_get_no_speedup(service, name, phase, words):
    [job] = service.run(backends=[backend(name)], status=1)
    assert (job["status"], job["accuracy"]["verdict"], job["speedup"]) == ("failed", "fail", None)
    assert (job["error"]["kind"], job["error"]["phase"]) == ("accuracy", phase)
    assert words in job["error"]["message"]


def test_a_remembered_answer_is_caught_when_only_tokens_matter(service):
    [job] = service.run(["masked_tokens"], [backend("remembers")], status=1)
    assert job["accuracy"]["verdict"] == "fail"


def test_a_backend_gets_the_batchs_threads_and_no_more(service):
    assert service.run(backends=[backend("takes_more_threads")])[0]["status"] == "ok"


def test_tail_latency_is_that_of_single_calls(service):
    [job] = service.run(["spiky"], batch_size=64)
    assert job["latency_ms"]["p99"] >= 4 > 4 * job["latency_ms"]["value"]
    assert job["batch_size"] is None, "this model takes no batch size"


def test_a_reference_is_computed_once(service):
    jobs = service.run(backends=[backend("wrong")], batch_size=7, repeats=2, status=1)
    logs = [service.client("logs", job["job_id"]).stdout for job in jobs]
    assert ["reference load" in log for log in logs] == [True, False]


def test_an_override_can_loosen_the_tolerance(service):
    overrides = [{"match": {"backend": "wrong"}, "tolerance": 0.05}]
    assert service.run(backends=[backend("wrong")], overrides=overrides)[0]["status"] == "ok"


def test_all_zero_outputs_are_unverifiable(service):
    [job] = service.run(["zeros"])
    assert job["accuracy"]["verdict"] == "unverifiable"
    assert "unverifiable" in warning_kinds(job)


@pytest.mark.parametrize("name", ["sabotages", "spins_in_the_background"])
def test_a_backend_cannot_slow_its_baseline(service, name):
    [job] = service.run(["steady"], [backend(name)])
    assert job["speedup"]["low"] < 1.1
    assert job["baseline_latency_ms"]["value"] < 4


def test_fake_tensors_left_in_the_module_are_flagged_and_spare_the_baseline(service):
    clean, faulty = service.run(["steady_mlp"], ["eager", backend("leaves_fake_parameters")])
    assert "module_changed" in warning_kinds(faulty) - warning_kinds(clean)
    assert "FakeTensor" in str(faulty["warnings"])
    expected = pytest.approx(clean["baseline_latency_ms"]["value"], rel=0.25)
    assert faulty["baseline_latency_ms"]["value"] == expected


def test_a_known_slowdown_is_found_over_fresh_pairs(service):
    slower = backend("slower", seconds=0.002)
    [job] = service.run(["steady"], [slower], precision=0.02, max_seconds=20)
    assert job["speedup"]["value"] == pytest.approx(0.5, rel=0.1)
    assert job["timing"]["pairs"] >= 5
    assert job["warm_compile_seconds"] is not None


def test_a_backend_that_keeps_compiling_gets_its_warning(service):
    [job] = service.run(["mlp"], [backend("recompiles")], precision=0.03, max_seconds=2)
    assert "recompiled" in warning_kinds(job)


@pytest.mark.parametrize(
    ("model", "candidate", "keys", "sliced"),
    [
        ("mlp", "eager", {}, True),
        ("mlp", "eager", {"slicing": False}, False),
        ("steady", "eager", {}, False),
        ("waits_natively", "eager", {}, False),
        ("mlp", backend("rounds_differently"), {}, False),
    ],
)
def test_only_similar_programs_that_ignore_the_clock_are_sliced(
    service, model, candidate, keys, sliced
):
    jobs = service.run([model], [candidate], repeats=3, **keys)
    # Noise can make one job's sides differ in speed, so one sliced job of three is enough.
    assert any(job["timing"]["sliced"] for job in jobs) == sliced


def test_a_compiler_that_captured_nothing_gets_a_warning(service):
    [job] = service.run(["uncompilable"], ["inductor"])
    assert "ran_eager" in warning_kinds(job)


def test_running_out_of_time_gets_a_warning(service):
    [job] = service.run(precision=1e-6, max_seconds=0.3)
    assert not job["timing"]["precision_reached"]
    assert "imprecise" in warning_kinds(job)


def test_sides_that_do_not_fit_together_run_one_after_the_other(service):
    [job] = service.run(["fills_the_device"], max_seconds=0.1)
    assert job["timing"]["sequential"]
    assert "sequential" in warning_kinds(job)
    assert job["speedup"]["value"] == pytest.approx(1, rel=0.3)
    assert job["timing"]["checked_calls"] > 0


def test_shared_cores_are_noticed(service):
    with ExitStack() as neighbours:
        for core in os.sched_getaffinity(0):
            hog = f"import os\nos.sched_setaffinity(0, [{core}])\nwhile os.getppid() != 1: pass"
            neighbour = neighbours.enter_context(subprocess.Popen([sys.executable, "-c", hog]))
            neighbours.callback(neighbour.kill)
        [job] = service.run(["steady"])
    assert "shared_device" in warning_kinds(job)
