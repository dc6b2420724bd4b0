"""Tests the environment variables and the user that a job's processes get."""

import os
import pwd
import shutil

import psutil
import pytest
from fake_fleet import FAKE_RUNNER
from harness import is_gone, until

SYSTEM_PYTHON = "/usr/bin/python3"
VARIABLES = {
    "HF_HOME": "/models",
    "https_proxy": "http://proxy.example:3128",
    "http_proxy": "http://me:hunter2@proxy.example:3128",
    "HF_TOKEN": "hub-secret",
    "AWS_SECRET_ACCESS_KEY": "cloud-secret",
    "DATASETS": "/data",
}


def variables_of_a_job(fakes):
    seen = psutil.Process(fakes.await_starts()[0]["pid"]).environ()
    assert not [name for name in seen if name.startswith(("TANDEM_TOKEN", "TANDEM_KEPT"))]
    return {name for name, value in VARIABLES.items() if seen.get(name) == value}


def test_a_workers_jobs_get_only_what_is_allowed(site, fakes):
    site.start_server()
    site.environment |= VARIABLES
    fakes.start_worker("one", "--pass-env=DATASETS")
    site.submit(["fake/hold"])
    assert variables_of_a_job(fakes) == {"HF_HOME", "https_proxy", "DATASETS"}


def test_an_embedded_run_gets_all_but_tandems_credentials(site, fakes):
    site.environment |= VARIABLES | {"TANDEM_TOKEN": "ours"}
    python = f"--python=default={fakes.interpreter()}"
    site.start("run", site.batch(["fake/hold"]), python, *site.target)
    assert variables_of_a_job(fakes) == set(VARIABLES)


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("--pass-env=TANDEM_TOKEN", "never get tandem's credentials"),
        ("--run-as=no-such-user", "there is no such user"),
        ("--lock-clocks", "is for GPUs"),
        ("--lock-clocks=fast", "megahertz"),
    ],
)
def test_a_bad_flag_is_refused(site, flag, complaint):
    server = f"--server=unix:{site.folder}/unused"
    assert complaint in site.command("worker", server, "--device=cpu", flag, status=2).stderr


@pytest.mark.skipif(
    os.geteuid() != 0 or not os.path.exists(SYSTEM_PYTHON),
    reason="needs root, and a Python that any user can run",
)
def test_jobs_can_run_as_another_user(public_folder, site, fakes):
    fakes.folder = public_folder / "fakes"
    fakes.folder.mkdir()
    shutil.chown(fakes.folder, "nobody")
    runner = shutil.copy(FAKE_RUNNER, public_folder)
    python = public_folder / "python"
    python.write_text(f"#!/bin/sh\nexec {SYSTEM_PYTHON} -IS {runner} {fakes.folder} one ''\n")
    python.chmod(0o755)
    site.start_server()
    flags = ["--run-as=nobody", f"--python=default={python}"]

    hidden = site.start_worker("hidden", *flags)
    assert hidden.wait() == 2
    assert "nobody cannot reach" in hidden.log.read_text()

    worker = site.start_worker("one", *flags, f"--state-dir={public_folder}/state")
    batch_id = site.submit(["fake/hold-a", "fake/hold-b"], overrides=[{"env": {"CHOSEN": "1"}}])
    subject = psutil.Process(fakes.await_starts()[0]["pid"])
    nobody = pwd.getpwnam("nobody")
    assert (set(subject.uids()), set(subject.gids())) == ({nobody.pw_uid}, {nobody.pw_gid})
    assert subject.environ()["HOME"] == nobody.pw_dir
    reaper = subject.parent().parent()
    assert reaper.uids().effective == 0
    assert "CHOSEN" in subject.environ()
    assert "CHOSEN" not in reaper.environ()

    fakes.release("a")
    pid = fakes.await_starts(2)[1]["pid"]
    assert site.statuses(batch_id) == ["ok", "running"]
    worker.kill()
    until(lambda: is_gone(pid))
