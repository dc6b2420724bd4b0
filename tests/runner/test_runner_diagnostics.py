"""Tests the compiler's diagnostics and the hardware counter."""

import pytest
from driver import sample
from tandem_runner.counting import hardware


def inspected(spawn, backend, **request):
    subject = spawn(sample("diagnostics", "breaks_in_a_loop"), sample("diagnostics", backend))
    subject.start()
    return subject.ask("inspect", **request)


def test_a_break_that_loses_a_whole_function_is_reported(spawn):
    reply = inspected(spawn, "captures")
    [event, *_] = reply["diagnostics"]["graph_breaks"]["events"]
    assert event["code"] == "if x.sum() > 0:"
    assert "Data-dependent" in event["reason"]
    assert reply["graph_breaks"] >= 1


def test_diagnostics_that_a_new_pytorch_has_moved_become_warnings(spawn):
    reply = inspected(spawn, "moves_private_parts", measure_coverage=True)
    assert not {"recompiles", "phase_seconds"} & reply["diagnostics"].keys()
    assert "coverage" not in reply
    assert [warning["kind"] for warning in reply["warnings"]] == ["unavailable"] * 2
    assert "graph_breaks" in reply["diagnostics"]


def test_cuda_graph_skips_and_partitions_are_read_from_inductors_log(spawn):
    diagnostics = inspected(spawn, "partitions")["diagnostics"]
    [event] = diagnostics["cudagraph_partitions"]["events"]
    assert (event["reason"], event["file"], event["line"]) == ("DeviceCopy ops", "m.py", 12)
    [event] = diagnostics["cudagraph_skips"]["events"]
    assert (event["reason"], event["file"], event["line"]) == ("mutated inputs", "m.py", 3)


def test_a_decomposition_can_be_turned_off(spawn):
    subject = spawn(sample("diagnostics", "batch_norm"), "inductor")
    subject.load()
    reply = subject.ask(
        "prepare",
        backend={"backend": "inductor"},
        outputs_file=str(subject.outputs_file),
        compiler={"disable_decompositions": ["aten._native_batch_norm_legit_no_training", "none"]},
    )
    [warning] = reply["warnings"]
    assert "no decomposition of none" in warning["message"]
    code = "".join(file.read_text() for file in subject.cache_dir.glob("*/*.py"))
    assert "= torch.ops.aten._native_batch_norm_legit_no_training" in code


def test_a_perf_event_counts_only_the_work_that_it_is_given():
    """Counts the kernel's task clock, since few virtual machines have an instruction counter."""
    try:
        counter = hardware.Counter((1, 1))
    except OSError:
        pytest.skip("perf events are not allowed here")
    much = counter.count(lambda: sum(range(3_000_000)))
    assert 0 < min(counter.count(lambda: None) for _ in range(5)) < much / 100
    counter.close()
