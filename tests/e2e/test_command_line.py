"""Tests of the command line's flags, errors and exit statuses."""

import os
import pty
import re
import socket
import subprocess
from contextlib import suppress

import pytest
from harness import BINARY


def test_every_help_has_an_example_that_starts_with_its_command(site):
    listing = site.command("--help").stdout.split("SUBCOMMANDS:")[1].split("Examples:")[0]
    names = re.findall(r"^  (\w+) ", listing, re.MULTILINE)
    assert {"run", "server", "worker", "calibrate"} <= set(names)
    for name in names:
        assert f"Examples:\n  tandem {name}" in site.command(name, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["histroy"], "did you mean 'history'?"),
        (["run"], "--model"),
        (["run", "missing.yaml"], "missing.yaml"),
        (["run", "--model=a", "--dtype=flaot16"], "did you mean 'float16'?"),
        (["run", "--model=file:gone.py:f"], "gone.py"),
        (["run", "--model=a", "--python=x=/no/python"], "/no/python"),
        (["run", "--model=a", "--commit-time=noon"], "--commit-time"),
        (["run", "--model=a", "--db=."], "--db"),
        (["run", "--model=a", "--db=a", "--server=b:1"], "excludes"),
        (["status", "nothing"], "no database"),
        (["wait", "b", "--timeout=nan"], "--timeout"),
        (["history", "--limit=-1"], "--limit"),
        (["history", "--server=nowhere"], "HOST:PORT"),
        (["worker", "--server=127.0.0.1:1", "--device=cuda:9"], "no device 'cuda:9'"),
    ],
)
def test_bad_usage_is_explained_and_writes_nothing(site, arguments, words):
    done = site.command(*arguments, status=2)
    assert words in done.stderr
    assert done.stdout == ""
    assert list(site.folder.iterdir()) == []


def test_a_bad_batch_is_refused_whole(site):
    (site.folder / "b.yaml").write_text("models: [timm/resnet18]\ndtypes: [float32, bfloat61]\n")
    assert "b.yaml:2:" in site.client("run", "b.yaml", status=2).stderr
    assert not site.database.exists()


def test_a_dry_run_lists_the_jobs_and_flags_replace_keys(site):
    batch = site.batch(dtypes=["float16"], batch_size=3)
    flags = ["--model=timm/a", "--model=timm/b", "--dtype=fp32,amp", "--dry-run"]
    jobs = site.json("run", *flags, batch)["jobs"]
    assert [(job["model"], job["dtype"], job["batch_size"]) for job in jobs] == [
        (model, dtype, 3) for model in ("timm/a", "timm/b") for dtype in ("float32", "amp")
    ]
    assert not site.database.exists()


def test_the_commit_comes_from_git_unless_given(site):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        environment = site.environment | {"GIT_COMMITTER_DATE": "2026-01-02T03:04:05+01:00"}
        command = ["git", *identity, *arguments]
        return subprocess.check_output(command, cwd=site.folder, env=environment, text=True).strip()

    def commit_of(*flags):
        [job] = site.json("run", "--model=a", "--dry-run", *flags)["jobs"]
        return job["commit"], job["branch"], job["parent"], job["commit_time"]

    assert commit_of() == (None, None, None, None)
    git("init", "--quiet", "--initial-branch=trunk")
    for message in ("one", "two"):
        git("commit", "--quiet", "--allow-empty", "-m", message)
    head, parent = git("rev-parse", "HEAD", "HEAD~1").split()
    assert commit_of() == (head, "trunk", parent, "2026-01-02T02:04:05Z")
    assert commit_of("--commit=HEAD~1")[:3] == (parent, "trunk", None)
    given = ["--commit=r7", "--branch=b", "--parent=r6", "--commit-time=2025-05-06"]
    assert commit_of(*given) == ("r7", "b", "r6", "2025-05-06T00:00:00Z")


def test_a_checkout_that_git_refuses_to_read_is_reported(site):
    submit = ["submit", site.batch()]
    assert "--commit" in site.client(*submit, "--pull-request", status=2).stderr
    subprocess.run(["git", "init", "--quiet", site.folder], check=True)
    site.environment["GIT_TEST_ASSUME_DIFFERENT_OWNER"] = "1"
    site.environment["GIT_CONFIG_NOSYSTEM"] = "1"
    site.environment["GIT_CONFIG_GLOBAL"] = "/dev/null"
    assert "safe.directory" in site.client(*submit, "--branch=main", status=2).stderr
    assert "safe.directory" in site.client(*submit).stderr
    site.client(*submit, "--branch=main", "--commit=named")


def test_a_repeated_idempotency_key_returns_the_first_batch_and_queries_run_no_jobs(site):
    arguments = ["submit", site.batch(), "--idempotency-key=it's; DROP TABLE jobs"]
    batch_id = site.client(*arguments).stdout.strip()
    assert site.json(*arguments)["batch_id"] == batch_id
    assert site.json("workers") == {"workers": []}
    assert site.json("history") == {"results": []}
    assert site.statuses(batch_id) == ["queued"]
    assert "no batch" in site.client("status", "other", status=2).stderr


def test_without_a_server_a_job_for_a_missing_device_is_skipped(site):
    absent, present = site.run(devices=["h100", "cpu"])
    assert (absent["status"], present["status"]) == ("skipped", "ok")
    assert "'h100'" in absent["error"]["message"]


def test_a_python_without_pytorch_is_named(site):
    done = site.client("run", site.batch(), "--python=default=/bin/false", status=2)
    assert "/bin/false" in done.stderr


def test_an_unreachable_server_is_status_3(site):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert address in site.command("workers", "--server", address, status=3).stderr


def test_a_server_refuses_a_foreign_file_and_one_in_use(site, service):
    site.database.write_text("name,speedup\n")
    flags = ["--listen=127.0.0.1:0", "--db"]
    assert "not a tandem database" in site.command("server", *flags, site.database, status=2).stderr
    assert site.database.read_text() == "name,speedup\n"
    assert "already in use" in site.command("server", *flags, service.database, status=2).stderr


def test_db_attaches_to_a_server_and_leaves_the_jobs_to_its_workers(site, service):
    site.target = ["--db", service.database]
    assert site.run()[0]["worker"] == "shared"


def test_a_terminal_gets_a_live_progress_line(site, service):
    ours, theirs = pty.openpty()
    command = [BINARY, "run", site.batch(), *service.target]
    shown = b""
    with subprocess.Popen(command, env={"TERM": "xterm"}, stdout=theirs, stderr=theirs) as run:
        os.close(theirs)
        with suppress(OSError):
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert run.returncode == 0
    assert re.search(rb"\r\x1b\[K0:\d\d  0/1", shown)
