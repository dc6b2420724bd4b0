"""Tests how scripts/check-gpu judges its records, and that a faulty tandem would be caught."""

import itertools
import re

import pytest
from check_gpu import plan, table
from harness import ROOT

STEPS = plan.steps(quick=False)
MANUAL = (ROOT / "docs/devices.md").read_text()
SLEEP = {"ms_per_megacycle": 0.5}


def record(plain=None, **fields):
    job = {
        "status": "ok",
        "accuracy": {"verdict": "pass", "reference": None},
        "conditions": {"torch": "2.11.0"},
        "warnings": [],
        **dict.fromkeys(("error", "fallback", "diagnostics")),
    }
    gpu = {"name": "H100", "driver": "580"}
    return {"job": job | fields, "plain": plain, "gpu": gpu, "quick": False}


def verdict(row, records):
    """Returns the row's verdict for a plan that has only the steps in `records`."""
    return table.judge(row, [step for step in STEPS if step.name in records], records).verdict


def speedups(part, values, half_width):
    return {
        f"{part}/{number}": record(
            speedup={"value": v, "low": v - half_width, "high": v + half_width}
        )
        for number, v in enumerate(values, 1)
    }


@pytest.mark.parametrize(
    ("ms", "pipelined_ms", "expected"),
    [(10.19, 9.81, "met"), (10.21, 10, "missed"), (10, 0.01, "missed")],
)
def test_known_work_must_match_both_the_waited_and_the_pipelined_time(ms, pipelined_ms, expected):
    found = record(
        SLEEP,
        latency_ms={"value": ms},
        baseline_latency_ms={"value": 10},
        pipelined={"ms": pipelined_ms, "baseline_ms": 10},
    )
    assert verdict("known-work", {"timer/model-side-stream": found}) == expected


def test_a_sweep_that_ignores_a_stream_or_counts_its_flush_buffer_misses():
    def sweep(ms, extra_bytes=0):
        peak = (512 << 10) + extra_bytes
        case = {"latency_ms": {"value": ms}, "baseline_peak_memory_bytes": peak}
        return {"timer/sweep-side-stream": record(SLEEP, cases=[case])}

    assert verdict("known-work", sweep(4.01)) == verdict("peak-memory", sweep(4.01)) == "met"
    assert verdict("known-work", sweep(0.006)) == "missed"
    assert verdict("peak-memory", sweep(4, 512 << 20)) == "missed"


@pytest.mark.parametrize(("mebibytes", "expected"), [(3900, "met"), (31, "missed")])
def test_a_peak_under_cuda_graphs_must_hold_the_intermediates(mebibytes, expected):
    found = record(baseline_peak_memory_bytes=3903 << 20, peak_memory_bytes=mebibytes << 20)
    assert verdict("peak-memory", {"memory/peak": found}) == expected


@pytest.mark.parametrize(
    ("sequential", "reference", "expected"),
    [(False, "float64", "met"), (True, "float64", "missed"), (False, None, "missed")],
)
def test_the_large_model_must_take_turns_and_need_its_reference(sequential, reference, expected):
    accuracy = {"verdict": "pass", "reference": reference}
    found = record(timing={"sequential": sequential}, accuracy=accuracy)
    assert verdict("in-turns", {"memory/40-percent": found}) == expected


@pytest.mark.parametrize(
    ("values", "half_width", "expected"),
    [
        ([1.001] * 18 + [1.003] * 2, 0.002, "met"),
        ([1.001] * 17 + [1.003] * 3, 0.002, "missed"),
        ([1.0021, 0.9979] * 10, 0.01, "missed"),
        ([1] * 19, 0.002, "incomplete"),
        ([1.01] * 3, 0.002, "incomplete"),
    ],
)
def test_noise_needs_a_small_error_honest_intervals_and_all_its_jobs(values, half_width, expected):
    assert table.judge("noise", STEPS, speedups("noise", values, half_width)).verdict == expected


@pytest.mark.parametrize(("unclear", "expected"), [(1, "met"), (2, "missed")])
def test_a_slowdown_counts_only_if_its_interval_is_below_one(unclear, expected):
    records = speedups("slowdown", [0.99] * (10 - unclear) + [0.996] * unclear, 0.005)
    assert table.judge("slowdown", STEPS, records).verdict == expected


def against_loops(ms=4, pipelined_ms=3):
    loops = {
        "eager": {"waited_ms": 10, "pipelined_ms": 9},
        "inductor": {"waited_ms": 4, "pipelined_ms": 3},
    }
    return record(
        loops,
        backend="inductor",
        speedup={"value": 10 / ms},
        latency_ms={"mean": ms},
        baseline_latency_ms={"mean": 10},
        pipelined={"ms": pipelined_ms, "baseline_ms": 9, "speedup": {"value": 9 / pipelined_ms}},
    )


def test_a_model_is_compared_with_the_loop_that_waits_as_it_does():
    name = "models/bert-inductor"
    assert verdict("models", {name: against_loops()}) == "met"
    assert verdict("models", {name: against_loops(ms=3)}) == "missed"
    assert verdict("models", {name: against_loops(pipelined_ms=3.1)}) == "missed"
    assert verdict("1 s", {"lengths-bert/bert-inductor-1s": against_loops(ms=3)}) == "measured"


def test_a_row_is_not_met_before_all_its_steps_have_run_but_can_be_missed():
    name = "models/bert-inductor"
    assert table.judge("models", STEPS, {name: against_loops()}).verdict == "incomplete"
    assert table.judge("models", STEPS, {name: against_loops(ms=3)}).verdict == "missed"


@pytest.mark.parametrize(
    "change",
    [
        {"status": "skipped", "error": {"message": "no runner"}},
        {"accuracy": {"verdict": "unverifiable", "explanation": "noise"}},
        {"fallback": "no graph"},
        {"diagnostics": {"cudagraph_skips": [{"reason": "a tensor on the CPU"}]}},
        {"pipelined": None},
        {"accuracy": {"verdict": "fail"}},
    ],
)
def test_a_job_that_did_not_measure_the_right_program_fails_its_row(change):
    found = against_loops()
    found["job"] |= change
    assert verdict("models", {"models/bert-inductor": found}) == "failed"


def test_a_plain_process_that_failed_fails_the_row():
    found = against_loops() | {"plain": {"failure": "it crashed"}}
    assert verdict("models", {"models/bert-inductor": found}) == "failed"


@pytest.mark.parametrize(
    ("ms", "peak", "expected"),
    [(0.102, 3e12, "met"), (0.104, 3e12, "missed"), (0.1, 2e12, "missed")],
)
def test_a_kernel_must_agree_with_do_bench_at_a_possible_bandwidth(ms, peak, expected):
    case = {
        "latency_ms": {"value": ms},
        "baseline_latency_ms": {"value": 0.2},
        "throughput": {"bytes_per_second": 2.7e12},
    }
    found = record(
        {"softmax": {"eager": 0.2, "inductor": 0.1}},
        model="kernel/softmax",
        backend="inductor",
        cases=[case],
        device_peak={"bytes_per_second": peak},
    )
    assert verdict("kernels", {"kernels/softmax": found}) == expected


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("short-kernel", {"seconds_spent": {"timing": 4}}, {"seconds_spent": {"timing": 9}}),
        (
            "slow-launch",
            {"cases": [{"warnings": [{"kind": "launch_bound"}]}]},
            {"cases": [{"warnings": []}]},
        ),
        (
            "backward-graphs",
            {"cases": [{"warnings": [], "speedup": {"value": 0.8}}]},
            {"cases": [{"warnings": [], "speedup": {"value": 0.01}}]},
        ),
        ("liger-wide", {"status": "skipped"}, {"status": "failed"}),
        ("tensorrt", {"speedup": None}, {"speedup": {"value": 1}}),
    ],
)
def test_a_known_fault_is_noticed(name, good, bad):
    assert verdict("faults", {f"faults/{name}": record(**good)}) == "met"
    assert verdict("faults", {f"faults/{name}": record(**bad)}) == "missed"


def test_a_step_that_does_not_apply_is_counted_and_not_measured():
    absent = {"faults/tensorrt": {"inapplicable": "torch_tensorrt is not installed"}}
    assert verdict("faults", absent) == "not measured"
    records = absent | {"faults/liger-wide": record()}
    outcome = table.judge("faults", [step for step in STEPS if step.name in records], records)
    assert outcome == table.Outcome("met", "1 of 1 checks hold; 1 of 2 steps ran")


def test_a_quick_run_says_that_it_does_not_validate_the_gpu():
    records = speedups("noise", [1], 0.01)
    assert "does not validate the GPU" not in table.markdown(STEPS, records)
    records["noise/1"]["quick"] = True
    assert "does not validate the GPU" in table.markdown(STEPS, records)


def test_the_manual_has_each_row_and_its_target():
    for line in table.markdown(STEPS, {}).splitlines():
        assert line.removesuffix(" not measured |") in MANUAL


def test_each_part_is_expected_to_fit_in_a_command_and_is_in_the_manual():
    for name, part in itertools.groupby(STEPS, lambda step: step.part):
        minutes = plan.expected_seconds(list(part)) / 60
        assert minutes < 9
        [row] = re.findall(rf"^\| .*`{name}`.*? \| (\d\S*)", MANUAL, re.MULTILINE)
        assert name.startswith("lengths") or row == f"{minutes:.1f}"
