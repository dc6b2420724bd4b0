"""Tests which work a sample's time includes, and which it leaves out."""

import time

import pytest
from driver import HERE, Server, Subject, sample

pytestmark = pytest.mark.timed

MIB = 1 << 20


def test_the_device_is_synchronised_at_both_ends(tmp_path):
    work_seconds, backlog_seconds = 0.01, 0.5
    server = Server(tmp_path, [str(HERE / "samples/asynchronous_device.py")])
    model = sample("asynchronous_device", "build")
    # Spawn as eager, so that this server need not import Inductor.
    subject = Subject(server, tmp_path / "subject", model, "eager")
    try:
        subject.load(device_kind="xpu")
        backend = {"backend": sample("asynchronous_device", "with_backlog")}
        reply = subject.ask("prepare", backend=backend, outputs_file=str(subject.outputs_file))
        assert reply["first_call_seconds"] >= work_seconds
        assert subject.values(reply) == subject.check() == {"output": [1]}
        assert 2 * work_seconds <= subject.seconds(2) < backlog_seconds
    finally:
        subject.kill()
        server.close()


def test_a_gpus_cache_is_flushed_before_each_call_of_a_kernel_and_outside_its_time(tmp_path):
    server = Server(tmp_path, [str(HERE / "samples/asynchronous_device.py")])
    subject = Subject(server, tmp_path / "subject", "kernel/softmax", "eager")
    try:
        subject.load(device_kind="xpu", shape="2x2")
        backend = {"backend": sample("asynchronous_device", "with_queued_work")}
        subject.ask("prepare", backend=backend, outputs_file=str(subject.outputs_file))
        assert 0.02 <= subject.seconds(2) < 0.5
        assert subject.log().count("flushed") == 2
    finally:
        subject.kill()
        server.close()


def test_mutated_inputs_are_restored_before_each_call(spawn):
    subject = spawn(sample("models", "mutates_inputs"))
    first = subject.start()
    subject.ask("time", calls=3)
    subject.ask("inspect", measure_memory=True)
    assert subject.check() == first


def test_restoring_inputs_is_not_timed(spawn):
    subject = spawn(sample("models", "mutates_large_input"))
    subject.start()

    def share_timed():
        start = time.perf_counter()
        return subject.seconds(10) / (time.perf_counter() - start)

    assert min(share_timed() for _ in range(5)) < 0.3


def test_garbage_is_collected_as_in_a_users_process(spawn):
    subject = spawn(sample("models", "makes_cycles"))
    subject.start()
    subject.ask("time", calls=50)
    assert subject.log().count("collecting") > 50
    assert "not collecting" not in subject.log()


def test_a_model_cannot_replace_the_clock(spawn):
    subject = spawn(sample("models", "stops_the_clock"))
    subject.start()
    reply = subject.ask("time", calls=5)
    assert sum(reply["durations"]) >= 0.01
    assert not reply["compiled"]


def test_peak_memory_is_the_models_own_and_is_found_quietly(spawn):
    subject = spawn(sample("models", "needs_memory"))
    subject.load()
    assert not subject.prepare()["compiles"]
    assert subject.ask("inspect") == {}
    reply = subject.ask("inspect", measure_memory=True)
    assert reply == {"peak_memory_bytes": pytest.approx(13 * MIB, rel=0.01)}
    assert subject.log() == ""
