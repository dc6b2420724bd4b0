"""Tests scripts/check-gpu with a fake runner. tests/gpu/test_check_gpu.py uses real PyTorch."""

import json
import signal
import subprocess
import tarfile

import pytest
from fake_gpus import FakeGpus
from harness import BINARY, ROOT, TIMEOUT_SECONDS, is_gone, until


class Check:
    def __init__(self, site, fakes):
        self.site, self.fakes = site, fakes
        self.archive = site.folder / "check-gpu.tar.gz"

    def start(self, *arguments, behaviour="pass"):
        python = self.fakes.interpreter(behaviour=behaviour)
        return subprocess.Popen(
            [ROOT / "scripts/check-gpu", f"--tandem={BINARY}", f"--python={python}", *arguments],
            cwd=self.site.folder,
            env=self.site.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *arguments, status, behaviour="pass"):
        process = self.start(*arguments, behaviour=behaviour)
        output, _ = process.communicate(timeout=TIMEOUT_SECONDS)
        assert process.returncode == status, output
        return output

    def files(self):
        with tarfile.open(self.archive) as tar:
            return {
                member.name.removeprefix("check-gpu/"): tar.extractfile(member).read().decode()
                for member in tar
            }

    def starts(self):
        path = self.fakes.folder / "starts"
        return [*map(json.loads, path.read_text().splitlines())] if path.exists() else []


@pytest.fixture
def check(site, fakes):
    FakeGpus(site, 1)
    return Check(site, fakes)


def test_a_host_without_a_gpu_is_refused(site, fakes):
    check = Check(site, fakes)
    assert "this host has no GPU" in check.run(status=2)
    assert not check.archive.exists()


def test_the_cpu_an_unknown_part_and_a_damaged_archive_are_refused(check):
    assert "choose from cuda:0" in check.run("--device=cpu", status=2)
    assert "there is no part or step timers" in check.run("timers", status=2)
    check.archive.write_text("notes")
    assert "is not an archive of results" in check.run(status=2)
    assert check.archive.read_text() == "notes"


def test_a_python_that_cannot_run_jobs_ends_the_command_and_fails_no_step(check):
    assert "worker ended with status" in check.run("--python=/bin/false", status=2)
    assert [name for name in check.files() if name.endswith("record.json")] == []


def test_commands_add_to_one_archive_and_do_not_repeat_a_step(check):
    assert "**incomplete**: 0.000% RMS; 1 of 1" in check.run("noise/1", status=0)
    output = check.run("noise/[12]", status=0)
    assert "2 of 20 steps ran" in output
    assert len(check.starts()) == 2
    assert output.endswith(check.files()["table.md"])
    assert "cannot share results" in check.run("--quick", status=2)

    check.run("noise/3", "--output=other.tar.gz", status=0)
    report = check.run("noise", "--report", check.archive, "other.tar.gz", status=3)
    assert "3 of 20 steps ran" in report

    assert "no result from noise/1" in check.run("noise/1", "--again", status=1, behaviour="fail")


def test_a_wrong_answer_fails_its_row_and_leaves_its_logs(check):
    output = check.run("slowdown/1", status=1, behaviour="wrong")
    assert "| **failed**: no result from slowdown/1" in output
    files = check.files()
    assert "running file:" in files["slowdown/1/attempt-1.log"]
    assert json.loads(files["slowdown/1/show.json"])["error"]["kind"] == "accuracy"
    [worker_log] = (text for name, text in files.items() if name.endswith("/worker.log"))
    assert "the worker is ready" in worker_log


def test_a_stopped_command_keeps_its_results_and_ends_its_job(check):
    check.run("noise/1", status=0)
    process = check.start("noise", behaviour="hold")
    until(lambda: len(check.starts()) == 2)
    process.send_signal(signal.SIGTERM)
    output, _ = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == 3, output
    assert "19 steps have not run" in output
    files = check.files()
    assert "noise/1/record.json" in files
    assert "noise/2/batch.json" in files
    assert "noise/2/record.json" not in files
    until(lambda: is_gone(check.starts()[1]["pid"]))


def test_a_command_without_time_measures_nothing(check):
    assert "20 steps have not run" in check.run("noise", "--minutes=0.1", status=3)
    assert check.starts() == []
