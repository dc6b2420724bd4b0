"""Tests that the simulator behaves as CUDA does, so that the other GPU tests can rely on it."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import until
from pytest import approx
from simulator.machine import Machine

SECONDS = 0.02
NVML_CHECK = {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}


class Experiments:
    """Calls the functions of samples/plain_pytorch.py, each in a process of its own."""

    def __init__(self, machine, process):
        self.machine, self._process = machine, process

    def run(self, name, *arguments):
        print(json.dumps([name, *arguments]), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        assert answer != "failed\n", f"{name} failed; see its standard error"
        assert self._process.stdout.readline() == "ended\n"
        return json.loads(answer)


@pytest.fixture(scope="module")
def _experiments(pytorch, tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("machine"), pytorch)
    with subprocess.Popen(
        [machine.python, Path(__file__).with_name("samples") / "plain_pytorch.py"],
        env=os.environ | {"PATH": f"{machine.bin}:{os.environ['PATH']}", "OMP_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield Experiments(machine, process)


@pytest.fixture
def plain(_experiments):
    _experiments.machine.reset()
    return _experiments


def test_a_timer_reads_too_little_unless_the_host_waits(plain):
    times = plain.run("time_with_waits", SECONDS)
    too_short = {name for name, seconds in times.items() if seconds < SECONDS / 10}
    assert too_short == {"nothing", "operator", "non-blocking copy", "other stream"}
    for name in times.keys() - too_short:
        assert SECONDS <= times[name] < 1.5 * SECONDS, name


def test_queued_work_is_not_ready(plain):
    assert plain.run("query_while_busy") == {
        "earlier event": True,
        "later event": False,
        "stream": False,
        "other stream": True,
    }


@pytest.mark.parametrize("stream", ["main", "joined", "side"])
def test_events_miss_a_side_stream_that_nothing_waits_for(plain, stream):
    times = plain.run("time_work", SECONDS, stream)
    assert times["events"] == approx(0 if stream == "side" else SECONDS, abs=1e-5)
    assert times["graph"] == approx(SECONDS, abs=1e-5)
    assert SECONDS <= times["synchronized"] < 1.5 * SECONDS


def test_streams_overlap_in_eager_and_in_a_graph(plain):
    assert plain.run("time_two_streams", 0.003, 0.005) == approx([0.005, 0.005], abs=1e-6)


@pytest.mark.parametrize("flush_seconds", [170e-6, 5e-3])
def test_kernels_take_the_time_that_the_settings_give(plain, flush_seconds):
    plain.machine.configure(kernel_seconds=1e-4, bytes_per_second=1e9, flush_seconds=flush_seconds)
    times = plain.run("time_kernels")
    assert times["negate 4 MiB"] == approx(1e-4 + (8 << 20) / 1e9, rel=1e-4)
    assert times["flush"] == approx(flush_seconds, rel=1e-4)
    # Writing 512 MiB would take the host tens of milliseconds.
    assert times["flush on the host"] < 2e-3
    assert times["left after the flush"] == 0


def test_a_graph_computes_when_it_is_replayed(plain):
    values = plain.run("replay_values")
    assert values["count after capture"] == 0
    assert values["y"] == [[1, 3, 5], [22, 24, 26]]
    assert values["noise"][0] != values["noise"][1]
    assert (plain.machine.count("graph_captures"), plain.machine.count("graph_launches")) == (1, 2)


@pytest.mark.parametrize(
    ("fault", "words"), [("item", "during capture"), ("side stream", "unjoined work")]
)
def test_a_capture_refuses_what_cuda_refuses(plain, fault, words):
    assert words in plain.run("capture_wrongly", fault)


def test_random_numbers_follow_the_cuda_generator(plain):
    first, second, again, host_is_untouched = plain.run("draw_numbers")
    assert first == again != second
    assert host_is_untouched


@pytest.mark.parametrize("kind", ["convolution", "attention", "recurrent"])
def test_training_gives_the_values_of_the_cpu(plain, kind):
    differences = plain.run("differences_from_cpu", kind)
    assert differences == approx(dict.fromkeys(differences, 0), abs=1e-3)


def test_an_operation_that_the_simulator_cannot_compute_is_an_error(plain):
    assert "on the same device" in plain.run("mix_devices")
    assert "not supported" in plain.run("run_cuda_only_kernel")


def test_processes_share_the_memory_of_the_card(plain):
    plain.machine.configure(memory_mib=80_000, context_mib=500)
    found = plain.run("allocate_beside_other_process", 50_000, 40_000)
    assert (found["free"], found["total"]) == (29_000, 80_000)
    assert found["both are listed"]
    assert "CUDA out of memory" in found["beside"]
    assert found["alone"] == ""
    assert found["resident MiB"] < 100
    assert plain.machine.query("memory.used") == "0"


def test_a_fork_cannot_use_cuda_once_it_has_started(plain):
    assert not plain.run("fork_can_use_cuda", "is_available", {})
    assert plain.run("fork_can_use_cuda", "is_available", NVML_CHECK)


def test_counting_mig_instances_starts_cuda(plain):
    plain.machine.configure(mig=True)
    listing = subprocess.check_output([plain.machine.bin / "nvidia-smi", "-L"], text=True)
    [instance] = re.findall(r"MIG 3g\.8gb .*\(UUID: (MIG-\S+)\)", listing)
    variables = NVML_CHECK | {"CUDA_VISIBLE_DEVICES": instance}
    assert not plain.run("fork_can_use_cuda", "is_available", variables)


def test_a_mask_chooses_among_several_cards(plain):
    plain.machine.configure(name="NVIDIA H200", cards=3)
    cards = [["NVIDIA H200", plain.machine.query("uuid", card)] for card in range(3)]
    assert len({uuid for _, uuid in cards}) == 3
    assert plain.run("describe_devices", "2,0") == [cards[2], cards[0]]
    assert plain.run("describe_devices", cards[1][1]) == [cards[1]]
    assert plain.run("describe_devices", "") == []


def test_nvidia_smi_shows_load(plain):
    machine = plain.machine
    fields = "clocks.current.sm,power.draw,clocks_event_reasons.active"
    counter = "clocks_event_reasons_counters.sw_power_cap"
    assert machine.query(fields) == "345, 70.00, 0x0000000000000001"

    machine.configure(idle_after_seconds=3600)
    plain.run("sleep", 1e-6)
    assert machine.query(fields) == "1980, 450.00, 0x0000000000000000"
    assert machine.query(counter) == "0"

    machine.configure(idle_after_seconds=3600, power_capped=True)
    plain.run("sleep", 0.001)
    assert machine.query(fields) == "1980, 700.00, 0x0000000000000004"
    assert machine.query(counter) == "1000"

    machine.configure(idle_after_seconds=0)
    until(lambda: machine.query(fields) == "345, 70.00, 0x0000000000000001")
