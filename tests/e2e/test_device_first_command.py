"""Tests that a command on a GPU host uses the GPU or says how to, and never falls back to the CPU.

tests/gpu/test_first_command.py tests the same with a real CUDA build of PyTorch.
"""

import re
import signal
import sys

import pytest
from fake_gpus import FakeGpus
from harness import ROOT, is_gone, until

QUICKSTART = ROOT / "examples/quickstart.yaml"
CUDA_PINS = "torch==2.13.0 torchvision==0.28.0 timm==1.0.27 transformers==5.17.0"


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def gpus(site):
    return FakeGpus(site, 2)


@pytest.fixture
def python_for_another_driver(site, fakes):
    """A Python whose PyTorch was built for CUDA but cannot run a kernel with this driver."""
    trial = '[ "$3" = device_trial ] && echo "The NVIDIA driver is too old" >&2 && exit 1'
    return write_script(site.folder / "python", f'{trial}\nexec {fakes.interpreter()} "$@"')


@pytest.fixture
def installer(site, gpus, fakes):
    """A fake PyTorch installer, set up as ./tandem does, on a host whose `python3` is unusable.

    The installer appends the arguments of each call to the file "installed".
    """
    record = f'printf "%s\\n" "$@" >>{site.folder}/installed'
    script = write_script(site.folder / "installer", f"{record}\necho {fakes.interpreter('pin')}")
    site.environment["TANDEM_PYTORCH_INSTALLER"] = str(script)
    site.environment["TANDEM_DEFAULT_PYTHON"] = str(fakes.interpreter("cpu"))
    write_script(gpus.folder / "python3", "exit 1")
    return script


def pythons_used(fakes):
    return {start["worker"] for start in fakes.starts()}


def test_the_quickstart_has_large_batches_and_cuda_graphs_on_a_gpu(site, gpus, fakes):
    done = site.client("run", QUICKSTART, f"--python=default={fakes.interpreter()}")
    assert "warning" not in done.stderr
    jobs = site.json("history")["results"]
    assert sorted((job["backend"], job["device"], job["batch_size"]) for job in jobs) == [
        *[("inductor", "h100", 64)] * 2,
        *[("inductor_cudagraphs", "h100", 64)] * 2,
    ]


def test_the_quickstart_has_two_small_jobs_on_the_cpu(site, gpus, fakes, installer):
    done = site.client("run", QUICKSTART, "--device=cpu")
    assert "inductor_cudagraphs is left out, as it requires a GPU" in done.stderr
    assert "warning" not in done.stderr
    assert done.stdout.endswith(": 2 ok\n")
    jobs = site.json("history")["results"]
    assert {(job["device"], job["batch_size"]) for job in jobs} == {("cpu", 1)}
    assert pythons_used(fakes) == {"cpu"}
    assert not (site.folder / "installed").exists()


def test_a_batch_whose_only_backend_requires_a_gpu_fails_on_the_cpu(site, fakes):
    flags = ["--backend=inductor_cudagraphs", f"--python=default={fakes.interpreter()}"]
    assert "requires the device gpu" in site.client("run", QUICKSTART, *flags, status=3).stderr


def test_a_cpu_build_of_pytorch_prints_the_install_command_and_no_results(site, gpus):
    done = site.client("run", site.batch(), status=3)
    assert f"{sys.executable} was not built for cuda" in done.stderr
    assert done.stderr.count(f"~/tandem-cu130/bin/python -m pip install {CUDA_PINS}\n") == 1
    assert "--device cpu" in done.stderr
    assert done.stdout == ""


def test_the_pins_are_those_of_the_checkouts_own_environment():
    own = (ROOT / "environment.yml").read_text().replace("pytorch-cpu", "torch")
    for pin in CUDA_PINS.split():
        assert re.search(rf"- {re.escape(pin.replace('==', '='))}\n", own)


def test_a_build_too_new_for_the_driver_suggests_an_older_build(
    site, gpus, python_for_another_driver
):
    for index in range(2):
        gpus.set(index, {"driver_version": "535.183.01"})
    flag = f"--python=default={python_for_another_driver}"
    said = site.client("run", site.batch(["fake/pass"]), flag, status=3).stderr
    assert "cannot run a kernel on the GPU (The NVIDIA driver is too old)" in said
    assert f"--torch-backend=cu126 {CUDA_PINS}" in said

    findings = site.json("doctor", flag, status=1)["findings"]
    [problem] = [one for one in findings if one["level"] == "problem"]
    assert problem["fix"].endswith(f"--torch-backend=cu126 {CUDA_PINS}")


def test_a_broken_driver_gives_no_results_unless_the_gpus_are_hidden(site, gpus, fakes):
    write_script(gpus.folder / "nvidia-smi", "echo 'Driver/library version mismatch'; exit 18")
    run = ["run", site.batch(["fake/pass"]), f"--python=default={fakes.interpreter()}"]
    site.environment["NVIDIA_VISIBLE_DEVICES"] = "all"
    said = site.client(*run, status=3).stderr
    assert "version mismatch; it needs the NVIDIA driver" in said
    assert fakes.starts() == []
    site.client(*run, "--device=cpu")
    site.environment["CUDA_VISIBLE_DEVICES"] = ""
    site.client(*run)


def test_the_launcher_prefers_the_active_python(site, gpus, fakes, installer):
    write_script(gpus.folder / "python3", f'exec {fakes.interpreter("active")} "$@"')
    [job] = site.run(["fake/pass"])
    assert (job["device"], pythons_used(fakes)) == ("h100", {"active"})
    assert not (site.folder / "installed").exists()


def test_the_launcher_installs_the_pinned_build_once_for_all_cards(
    site, gpus, fakes, installer, python_for_another_driver
):
    write_script(gpus.folder / "python3", f'exec {python_for_another_driver} "$@"')
    [job] = site.run(["fake/pass"])
    assert (job["device"], pythons_used(fakes)) == ("h100", {"pin"})
    assert (site.folder / "installed").read_text() == f"cu130\npip install {CUDA_PINS}\n"


def test_a_standing_worker_and_the_doctor_get_the_same_python(site, fakes, installer):
    assert f"{fakes.interpreter('pin')} has PyTorch" in site.client("doctor").stdout
    site.start_server()
    site.start("worker", "--server", site.address, "--device=cuda:0")
    site.run(["fake/pass"])
    assert pythons_used(fakes) == {"pin"}


def test_a_named_python_is_never_replaced(site, installer, python_for_another_driver):
    flag = f"--python=default={python_for_another_driver}"
    site.client("run", site.batch(["fake/pass"]), flag, status=3)
    assert not (site.folder / "installed").exists()


def test_a_failed_installation_prints_the_install_command(
    site, installer, python_for_another_driver
):
    write_script(installer, "echo 'no space left' >&2; exit 3")
    site.environment["TANDEM_DEFAULT_PYTHON"] = str(python_for_another_driver)
    said = site.client("run", site.batch(["fake/pass"]), status=3).stderr
    assert "no space left" in said
    assert f"pip install {CUDA_PINS}" in said


def test_an_interrupt_ends_the_installation(site, installer):
    started = site.folder / "started"
    write_script(installer, f"echo $$ >draft && mv draft {started} && exec sleep 600")
    run = site.start("run", site.batch(["fake/pass"]), *site.target)
    until(started.exists)
    run.send_signal(signal.SIGTERM)
    assert run.wait() == 128 + signal.SIGTERM
    assert is_gone(int(started.read_text()))


def test_a_batch_may_ask_for_a_card_by_its_name(site, gpus, fakes):
    gpus.set(1, {"name": "NVIDIA H200 NVL"})
    batch = site.batch(["fake/pass"], devices=["H200", "b200"])
    found, absent = site.json("run", batch, f"--python=default={fakes.interpreter()}")["jobs"]
    assert (found["conditions"]["device_id"], found["device"]) == ("GPU-1", "h200")
    assert "'b200' (they have: h200)" in absent["error"]["message"]
