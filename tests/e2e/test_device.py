"""Tests that workers lock and monitor their devices, and that `doctor` finds a host's faults."""

import json
import os
import signal

import psutil
import pytest
from fake_gpus import FakeGpus
from harness import is_gone, until, warning_kinds

CORES = sorted(os.sched_getaffinity(0))
needs_two_cores = pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")


@pytest.fixture
def gpus(site):
    return FakeGpus(site, 2)


@pytest.fixture
def worker(site, fakes):
    """Starts a server, and returns the first arguments of a worker command on the same host."""
    site.start_server()
    return ["worker", "--server", site.address, f"--python=default={fakes.interpreter()}"]


def await_log(process, text):
    until(lambda: text in process.log.read_text() or process.poll() is not None)
    assert text in process.log.read_text()


def start_ready(site, *arguments):
    process = site.start(*arguments)
    await_log(process, "the worker is ready")
    return process


def test_a_second_worker_on_a_core_is_refused_until_the_first_dies(site, worker):
    first = start_ready(site, *worker, "--device=cpu", "--name=first")
    refusal = site.command(*worker, "--device=cpu", f"--cores={CORES[-1]}", status=2).stderr
    assert f"core {CORES[-1]} is held by the worker first (process {first.pid} " in refusal
    first.kill()
    start_ready(site, *worker, "--device=cpu")


def test_each_gpu_takes_one_worker(site, gpus, worker):
    start_ready(site, *worker, "--device=cuda:0", "--name=first")
    start_ready(site, *worker, "--device=cuda:1")
    site.environment["CUDA_VISIBLE_DEVICES"] = "1,0"
    refusal = site.command(*worker, "--device=cuda:1", status=2).stderr
    assert "held by the worker first" in refusal


@needs_two_cores
def test_an_embedded_run_avoids_a_workers_cores_while_others_are_free(site, fakes, worker):
    run = ["run", site.batch(["fake/pass"]), worker[-1], "--db=own.db", "--json"]
    others = ",".join(map(str, CORES[1:]))
    start_ready(site, *worker, "--device=cpu", f"--cores={others}")
    [job] = json.loads(site.command(*run).stdout)["jobs"]
    assert job["conditions"]["device_id"] == str(CORES[0])

    start_ready(site, *worker, "--device=cpu", f"--cores={CORES[0]}")
    assert "no core is free" in site.command(*run).stderr


def test_an_embedded_run_takes_a_free_gpu_or_waits_for_one(site, gpus, worker):
    run = ["run", site.batch(["fake/pass"]), worker[-1], "--db=own.db", "--json"]
    first = start_ready(site, *worker, "--device=cuda:0", "--name=first")
    [job] = json.loads(site.command(*run).stdout)["jobs"]
    assert job["conditions"]["device_id"] == "GPU-1"

    start_ready(site, *worker, "--device=cuda:1")
    waiting = site.start(*run)
    await_log(waiting, "cuda:0 is held by the worker first")
    assert waiting.poll() is None
    first.terminate()
    assert waiting.wait() == 0


@needs_two_cores
def test_all_devices_get_confined_workers_that_are_replaced(site, gpus, fakes, worker):
    parent = site.start(*worker, "--all-devices", "--name=rig", "--lock-clocks")
    batch_id = site.submit(["fake/hold-a", "fake/hold-b"])
    subjects = [psutil.Process(start["pid"]) for start in fakes.await_starts(2)]
    assert {one.environ()["CUDA_VISIBLE_DEVICES"] for one in subjects} == {"GPU-0", "GPU-1"}
    assert set(subjects[0].cpu_affinity()).isdisjoint(subjects[1].cpu_affinity())
    for one in subjects:
        assert int(one.environ()["TORCHINDUCTOR_COMPILE_THREADS"]) <= len(one.cpu_affinity())

    psutil.Process(parent.pid).children()[0].kill()
    until(lambda: parent.log.read_text().count("the worker is ready") == 3)
    fakes.release()
    jobs = site.json("wait", batch_id)["jobs"]
    assert {job["worker"] for job in jobs} <= {"rig-cuda:0", "rig-cuda:1"}
    assert sorted(job["attempts"] for job in jobs) == [1, 2]
    tree = [child.pid for child in psutil.Process(parent.pid).children(recursive=True)]
    parent.terminate()
    assert parent.wait() == 0
    assert all(map(is_gone, tree))
    assert set(gpus.clock_commands()[-2:]) == {"GPU-0 -rgc", "GPU-1 -rgc"}


@needs_two_cores
def test_gpu_workers_that_are_started_one_by_one_keep_to_their_own_cores(site, gpus, fakes, worker):
    for device in ("cuda:0", "GPU-1"):
        site.start(*worker, f"--device={device}")
    site.submit(["fake/hold-a", "fake/hold-b"], tuning=True)
    first, second = [psutil.Process(start["pid"]) for start in fakes.await_starts(2)]
    assert set(first.cpu_affinity()).isdisjoint(second.cpu_affinity())
    variables = first.environ()
    assert int(variables["TORCHINDUCTOR_COMPILE_THREADS"]) <= len(first.cpu_affinity())
    assert "MALLOC_TRIM_THRESHOLD_" in variables
    assert "OMP_PROC_BIND" not in variables


def test_the_all_devices_parent_exits_when_its_workers_do(site, gpus, worker):
    site.command(*worker, "--all-devices", "--exit-when-idle=0")
    broken = site.command(*worker[:-1], "--all-devices", "--python=default=/bin/false", status=2)
    assert "no worker could run on cuda:0, cuda:1" in broken.stderr


def test_a_killed_workers_clock_is_unlocked_by_the_next(site, gpus, worker):
    first = start_ready(site, *worker, "--device=cuda:1", "--lock-clocks", "1200")
    [job] = site.run(["fake/pass"])
    assert (job["conditions"]["locked_clock"], job["conditions"]["driver"]) == ("1200", "590.48.01")
    first.kill()
    for _ in range(2):
        site.command(*worker, "--device=cuda:1", "--exit-when-idle=0")
    assert gpus.clock_commands() == ["GPU-1 -lgc 1200,1200", "GPU-1 -rgc"]

    gpus.set(1, {"locked_out": True})
    assert (
        "permission" in site.command(*worker, "--device=cuda:1", "--lock-clocks", status=2).stderr
    )


def test_a_result_has_the_state_of_its_gpu(site, gpus, fakes, worker):
    site.start(*worker, "--device=cuda:0")
    batch_id = site.submit(["fake/hold"])
    fakes.await_starts()
    hot = {"clocks_event_reasons.active": "0x24", "temperature.gpu": "88", "processes": [1, 2, 3]}
    gpus.set(0, hot)
    fakes.release()
    [job] = site.json("wait", batch_id)["jobs"]
    before, after = job["device_before"], job["device_after"]
    assert (before["temperature_celsius"], before["foreign_processes"]) == (59, 0)
    assert (before["memory_clock_mhz"], before["throttled_by"]) == (None, [])
    assert (after["throttled_by"], after["foreign_processes"]) == (["power cap", "heat"], 3)
    assert warning_kinds(job) >= {"throttled", "shared_device"}
    assert "1980 MHz, 88 °C, 632 W" in site.client("explain", job["job_id"]).stdout


def test_a_job_moves_off_a_gpu_that_becomes_unhealthy(site, gpus, fakes, worker):
    sick = site.start(*worker, "--device=cuda:0", "--name=sick")
    batch_id = site.submit(["fake/hold"])
    fakes.await_starts()
    gpus.set(0, {"ecc.errors.uncorrected.volatile.total": "1"})
    start_ready(site, *worker, "--device=cuda:1", "--name=well")
    fakes.release()
    [job] = site.json("wait", batch_id)["jobs"]
    assert (job["worker"], job["attempts"]) == ("well", 2)
    assert "1 uncorrectable error" in site.client("logs", job["job_id"], "--attempt=1").stdout
    await_log(sick, "state=quarantined")
    gpus.set(0)
    await_log(sick, "the device is healthy again")


def test_an_embedded_run_skips_an_unhealthy_gpu_and_fails_if_all_are(site, gpus, fakes):
    run = ["run", site.batch(["fake/pass"]), f"--python=default={fakes.interpreter()}"]
    gpus.set(0, {"remapped_rows.failure": "Yes"})
    assert site.json(*run)["jobs"][0]["conditions"]["device_id"] == "GPU-1"
    gpus.set(1, {"remapped_rows.failure": "Yes"})
    assert "could not be remapped" in site.client(*run, status=3).stderr


def test_an_idle_worker_leaves_after_its_jobs(site, worker):
    batch_id = site.submit(["fake/pass-1", "fake/pass-2"])
    site.command(*worker, "--device=cpu", "--exit-when-idle=0", "--host=node7")
    jobs = site.json("status", batch_id)["jobs"]
    assert {(job["status"], job["worker"]) for job in jobs} == {("ok", "node7-cpu")}


@pytest.mark.parametrize("device", ["--device=cpu", "--all-devices"])
@pytest.mark.parametrize(("signals", "status"), [(1, "ok"), (2, "queued")])
def test_a_second_signal_ends_the_grace_period(site, fakes, worker, device, signals, status):
    daemon = site.start(*worker, device, "--grace-seconds=600")
    batch_id = site.submit(["fake/hold", "fake/hold-next"])
    fakes.await_starts()
    daemon.send_signal(signal.SIGTERM)
    processes = 2 if device == "--all-devices" else 1
    until(lambda: daemon.log.read_text().count("stopping after the current job") == processes)
    if signals == 2:
        daemon.send_signal(signal.SIGTERM)
    else:
        fakes.release()
    assert daemon.wait() == 0
    assert site.statuses(batch_id) == [status, "queued"]


def test_the_doctor_gives_each_fault_its_fix(site, gpus, fakes, worker):
    doctor = ["doctor", worker[-1]]
    report = site.json(*doctor)
    assert [gpu["pci_address"] for gpu in report["gpus"]] == ["ffff:00:00.0", "ffff:01:00.0"]
    assert ("ok", "coordinator") in {(one["level"], one["subject"]) for one in report["findings"]}

    gpus.set(0, {"compute_mode": "Exclusive_Process"})
    gpus.set(1, {"gpu_recovery_action": "Reset"})
    site.target = ["--server", f"unix:{site.folder}/nobody-listens"]
    report = site.json(*doctor, "--python=broken=/bin/false", status=1)
    problems = [one for one in report["findings"] if one["level"] == "problem"]
    assert [one["subject"] for one in problems] == ["cuda:1", "python broken", "coordinator"]
    assert all(one["fix"] for one in problems)
    assert "fix: sudo nvidia-smi -i GPU-0 -c DEFAULT" in site.client(*doctor, status=1).stdout
