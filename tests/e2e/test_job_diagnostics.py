"""Tests of graph breaks, coverage, recompilations, profiles and instruction counts."""

import json
from pathlib import Path

import pytest
from harness import ROOT, backend, planted


@pytest.mark.parametrize("mode", ["inference", "training"])
def test_a_graph_break_has_its_line_and_lowers_the_coverage(service, mode):
    broken, whole = service.run(
        [planted("breaks"), planted("convnet")],
        ["aot_eager"],
        modes=mode,
        batch_size=3,
        measures=["accuracy", "performance", "coverage"],
    )
    breaks = broken["diagnostics"]["graph_breaks"]
    [explicit] = [event for event in breaks if event["code"] == "torch._dynamo.graph_break()"]
    source = Path(explicit["file"]).read_text().splitlines()
    assert source[explicit["line"] - 1].strip() == explicit["code"]
    assert "graph_break" in explicit["reason"]
    coverage = broken["coverage"]
    # The uncaptured operators are tanh and exp, plus their backward operators in training.
    outside = coverage["total_operators"] - coverage["captured_operators"]
    assert outside == (2 if mode == "inference" else 4)
    assert 0 < coverage["time_share"] < 1

    assert whole["diagnostics"]["graph_breaks"] == []
    assert (whole["coverage"]["operator_share"], whole["coverage"]["time_share"]) == (1, 1)
    found = service.json("history", "--diagnostic", f"planted.py:{explicit['line']}")["results"]
    assert {result["model"] for result in found} == {planted("breaks")}


def test_coverage_can_be_measured_alone(service):
    jobs = service.run([planted("breaks")], ["eager", "inductor"], measures="coverage")
    assert [job["coverage"]["operator_share"] for job in jobs] == [0, 0.6]
    assert jobs[1]["speedup"] is None


def test_a_recompilation_names_its_guard(service):
    [job] = service.run(backends=[backend("recompiles")], precision=0.03, max_seconds=0.5)
    assert "tag == 'tag 0'" in job["diagnostics"]["recompiles"][0]["reason"]


def test_a_profile_of_each_side_is_kept(service, tmp_path):
    [job] = service.run(profile=True)
    fetched = service.json("artifacts", job["job_id"], "--output", tmp_path)["artifacts"]
    assert [file["name"] for file in fetched] == ["profile/baseline.json", "profile/candidate.json"]
    for file in fetched:
        events = json.loads(Path(file["path"]).read_text())["traceEvents"]
        assert "aten::gelu" in {event["name"] for event in events}


def test_a_failed_job_keeps_its_code_its_trace_and_its_diagnostics(service, tmp_path):
    settings = [{"inductor": {"triton.cudagraphs": True}}]
    [job] = service.run(backends=[planted("compiles_wrongly")], overrides=settings, status=1)
    service.client("artifacts", job["job_id"], "--output", tmp_path)
    assert any(
        "async_compile.cpp" in file.read_text() for file in tmp_path.glob("generated/**/*.py")
    )
    [trace] = tmp_path.glob("compiler-trace/*")
    assert "dynamo_output_graph" in trace.read_text()

    diagnostics = job["diagnostics"]
    assert "on the CPU" in diagnostics["cudagraph_skips"][0]["reason"]
    phases = diagnostics["phase_seconds"]
    assert set(phases) == {"dynamo", "aot_autograd", "inductor", "code_generation"}
    assert 0.5 < sum(phases.values()) / job["first_call_seconds"] < 1.05


def test_instructions_are_counted_separately_for_the_first_call(service):
    [job] = service.json("run", ROOT / "examples/instructions.yaml")["jobs"]
    counts = job["instructions"]
    assert counts["method"] in ("hardware", "callgrind")
    assert 1000 < counts["call"]["steady"] < counts["call"]["first"] / 2
    assert counts["compile"] is None
