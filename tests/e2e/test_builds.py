"""Tests of workers that build commits, and of jobs that compare two builds."""

import os
import pwd
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest
from fake_fleet import FAKE_PROVISION, FAKE_RUNNER
from harness import ROOT, is_gone, until

SYSTEM_PYTHON = "/usr/bin/python3"


@pytest.fixture(autouse=True)
def own_cache(site):
    site.environment["XDG_CACHE_HOME"] = str(site.folder / "cache")


def run(site, *flags, models=("fake/pass",), status=0, **keys):
    batch = site.batch(models, ["inductor"], **keys)
    return site.json("run", batch, *flags, status=status)["jobs"]


def submit(site, commit, models=("fake/pass",), **keys):
    return site.json("submit", site.batch(models, **keys), f"--commit={commit}")["batch_id"]


def await_activity(site, batch_id, words):
    until(lambda: words in (site.json("status", batch_id)["jobs"][0]["activity"] or ""))


def built(fakes):
    return [build["commit"] for build in fakes.builds()]


def sides(fakes):
    return {(subject["side"], subject["commit"]) for subject in fakes.subjects()}


def script(site, body):
    path = site.folder / "build it.sh"
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return f"--provision={path}"


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    command = ["git", "-C", folder, *identity, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def test_both_sides_run_in_the_batchs_commit_which_is_built_once(site, fakes):
    first, second = run(site, "--commit=head", *fakes.embedded, models=["fake/pass", "fake/pass-b"])
    assert (first["build"], first["baseline"]["commit"]) == ("head", "head")
    assert first["seconds_spent"]["provisioning"] > 0
    assert second["seconds_spent"]["provisioning"] is None
    assert "building head" in site.client("logs", first["job_id"]).stdout
    run(site, "--commit=head", *fakes.embedded)
    assert built(fakes) == ["head"]
    assert sides(fakes) == {("baseline", "head"), ("candidate", "head")}

    [named] = run(site, "--commit=other", "--environment=default", *fakes.embedded)
    assert (named["commit"], named["build"]) == ("other", None)
    assert built(fakes) == ["head"]


def test_two_commits_are_compared_and_the_job_can_be_reproduced(site, fakes):
    git(site.folder, "init", "-q")
    for subject in ("base", "head"):
        git(site.folder, "commit", "-q", "--allow-empty", "-m", subject)
    base, head = git(site.folder, "rev-parse", "HEAD~1", "HEAD").split()
    fakes.commit(head, "slow-25")
    [job] = run(site, "--baseline-commit=HEAD~1", *fakes.embedded)
    assert job["speedup"]["value"] == pytest.approx(0.8, rel=0.01)
    assert job["baseline"] == {"backend": "inductor", "environment": "default", "commit": base}
    assert (job["build"], job["conditions"]["baseline_torch_git"]) == (head, base)
    report = site.client("status", job["batch_id"]).stdout
    assert f"PyTorch fake (the build of {head[:10]})" in report
    assert f"compared with inductor in PyTorch fake (the build of {base[:10]})" in report
    assert site.json("explain", job["job_id"])["reproduce"].endswith(" --provision CMD")

    [again] = site.json("reproduce", job["job_id"], *fakes.embedded)["jobs"]
    assert (again["build"], again["baseline"]) == (head, job["baseline"])
    assert again["speedup"]["value"] == pytest.approx(0.8, rel=0.01)
    assert built(fakes) == [base, head]


def test_compare_tells_series_apart_by_their_baselines(site, fakes):
    old = f"--python=old={fakes.interpreter()}"
    for commit in ("one", "two"):
        run(site, f"--commit={commit}", *fakes.embedded)
    run(site, "--commit=one", "--baseline-commit=base", *fakes.embedded)
    run(site, "--commit=two", "--baseline-environment=old", old, *fakes.embedded)
    rows = site.json("compare", "one", "two")["rows"]
    assert {row["compared_with"]: row["verdict"] for row in rows} == {
        "eager": "no_clear_change",
        "inductor at base": "missing_in_head",
        "inductor in old": "missing_in_base",
    }
    assert "inductor at base" in site.client("compare", "one", "two").stdout


def test_a_branch_is_built_by_its_id_or_not_at_all(site, fakes):
    git(site.folder, "init", "-q", "-b", "topic")
    git(site.folder, "commit", "-q", "--allow-empty", "-m", "base")
    git(site.folder, "update-ref", "refs/remotes/origin/main", "HEAD")
    [job] = run(site, "--baseline-commit=main", "--dry-run")
    assert job["baseline"]["commit"] == git(site.folder, "rev-parse", "HEAD")
    example = [ROOT / "examples/provision/git-checkout.sh", site.folder, "topic", site.folder / "d"]
    refused = subprocess.run(example, capture_output=True, text=True)
    assert (refused.returncode, "topic is a branch" in refused.stderr) == (1, True)


def test_the_reference_comes_from_the_baselines_build(site, fakes):
    fakes.commit("head", "all-wrong")
    [job] = run(site, "--commit=head", *fakes.embedded, baseline={"commit": "base"}, status=1)
    assert job["accuracy"]["verdict"] == "fail"
    assert sides(fakes) == {("baseline", "base"), ("candidate", "head"), ("reference", "base")}


def test_a_commit_against_a_named_environment(site, fakes):
    old = f"--python=old={fakes.interpreter()}"
    [job] = run(site, "--commit=head", "--baseline-environment=old", old, *fakes.embedded)
    assert job["baseline"] == {"backend": "inductor", "environment": "old", "commit": None}
    assert sides(fakes) == {("baseline", ""), ("candidate", "head")}
    assert "(the environment old)" in site.client("status", job["batch_id"]).stdout


@pytest.mark.parametrize("side", ["baseline", "candidate"])
def test_a_failed_build_is_tried_once_and_again_for_a_rerun(site, fakes, side):
    site.start_server()
    fakes.start_worker("one", fakes.provision)
    fakes.commit(side, builds=False)
    jobs = run(site, "--commit=candidate", "--baseline-commit=baseline", repeats=7, status=1)
    for job in jobs:
        error = job["error"]
        assert (error["kind"], error["side"], error["phase"]) == ("build", side, "build")
        assert f"{side} does not compile" in error["log_tail"]
        assert job["attempts"] == 1
    assert f"{side} does not compile" in site.client("logs", jobs[-1]["job_id"]).stdout
    assert built(fakes).count(side) == 1

    fakes.commit(side)
    site.client("rerun", jobs[0]["batch_id"], "--failed")
    until(lambda: site.statuses(jobs[0]["batch_id"]) == ["ok"] * 7)
    assert built(fakes).count(side) == 2


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("true", "did not create the program DIR/bin/python"),
        ("kill -9 $$", "was killed by SIGKILL"),
        ("yes | head -c 3000000; echo last words; exit 7", "exited with status 7"),
        ('mkdir "$2/bin"; ln -s /bin/false "$2/bin/python"', "cannot be used"),
    ],
)
def test_every_way_to_fail_is_a_failed_build(site, fakes, body, complaint):
    [job] = run(site, "--commit=head", fakes.embedded[0], script(site, body), status=1)
    assert (job["error"]["kind"], job["error"]["side"]) == ("build", "candidate")
    assert complaint in job["error"]["message"]
    if "last words" in body:
        log = site.client("logs", job["job_id"]).stdout
        assert "last words" in log
        assert len(log) < 500_000


def test_provision_exit_status_75_is_retried_as_an_infra_error(site, fakes):
    provision = script(site, "echo tried >>tries; exit 75")
    [job] = run(site, "--commit=head", fakes.embedded[0], provision, status=1)
    assert (job["error"]["kind"], job["attempts"]) == ("infra", 3)
    assert (site.folder / "tries").read_text().split() == ["tried"] * 3


@pytest.mark.parametrize("end", ["timeout", "cancel", "kill"])
def test_no_process_outlives_a_build(site, fakes, end):
    site.start_server()
    pids = site.folder / "pids"
    provision = script(site, "setsid sleep 600 & echo $$ $! >draft; mv draft pids; wait")
    timeout = f"--build-timeout-seconds={2 if end == 'timeout' else 600}"
    worker = fakes.start_worker("one", provision, timeout)
    batch_id = submit(site, "head")
    until(pids.exists)
    if end == "timeout":
        [job] = site.json("wait", batch_id, status=1)["jobs"]
        assert job["error"]["kind"] == "build"
        assert "--build-timeout-seconds" in job["error"]["message"]
    elif end == "cancel":
        site.client("cancel", batch_id)
    else:
        worker.kill()
    until(lambda: all(is_gone(int(pid)) for pid in pids.read_text().split()))


def test_a_hosts_workers_share_a_build_and_keep_their_leases_meanwhile(site, fakes):
    site.start_server("--lease-seconds=1")
    for name in ("one", "two"):
        fakes.start_worker(name, fakes.provision)
    fakes.await_workers(2)
    fakes.commit("head", held=True)
    batch_id = submit(site, "head", repeats=2, timeout_seconds=2)
    doing = {"building head", "waiting for another worker to build head"}
    until(lambda: {job["activity"] for job in site.json("status", batch_id)["jobs"]} == doing)
    site.client("wait", batch_id, "--timeout=2.5", status=3)
    fakes.release("head")
    assert [job["attempts"] for job in site.json("wait", batch_id)["jobs"]] == [1, 1]
    assert built(fakes) == ["head"]


def test_a_killed_workers_partial_build_is_not_used(site, fakes):
    site.start_server()
    fakes.commit("head", held=True)
    worker = fakes.start_worker("one", fakes.provision)
    batch_id = submit(site, "head")
    half = Path(until(fakes.builds)[0]["dir"])
    until((half / "bin/python").exists)
    worker.kill()
    worker.wait()
    fakes.commit("head")
    fakes.start_worker("one", fakes.provision)
    site.json("wait", batch_id)
    assert built(fakes) == ["head", "head"]
    assert not half.exists()


def test_a_build_and_another_commands_measurement_take_turns(site, fakes):
    def start(name, model, *flags):
        site.target = ["--db", site.folder / f"{name}.db"]
        batch_id = submit(site, name, [model])
        return batch_id, site.start("wait", batch_id, *flags, *site.target)

    fakes.commit("builder", held=True)
    _, first = start("first", "fake/hold-a", fakes.embedded[0])
    fakes.await_starts()
    building, builder = start("builder", "fake/pass", *fakes.embedded)
    await_activity(site, building, "waiting for free cores")
    assert built(fakes) == []

    fakes.release("a")
    until(fakes.builds)
    measuring, last = start("last", "fake/pass-last", fakes.embedded[0])
    await_activity(site, measuring, "waiting for a build on the same cores")
    assert fakes.starts("fake/pass-last") == []
    fakes.release("builder")
    assert [process.wait() for process in (first, builder, last)] == [0, 0, 0]


def test_builds_and_their_fork_servers_are_bounded(site, fakes):
    site.start_server()
    cache = site.folder / "builds"
    limit = ["--build-cache-gb=0.0045", f"--build-cache-dir={cache}"]
    worker = fakes.start_worker("one", fakes.provision, *limit)
    for commit in "abcdef":
        fakes.commit(commit, size=1_000_000)
        run(site, f"--commit={commit}", "--baseline-commit=a")
    assert [b["commit"] for b in fakes.builds() if Path(b["dir"]).exists()] == list("adef")
    assert all(Path(build["dir"]).is_relative_to(cache) for build in fakes.builds())
    # One fork server for the default environment, and three for builds.
    assert len(psutil.Process(worker.pid).children()) == 4
    run(site, "--commit=b")
    assert built(fakes) == list("abcdefb")


def test_a_commit_that_looks_like_an_option_a_path_or_shell_code_is_refused(site, fakes):
    site.start_server()
    fakes.start_worker("one", fakes.provision)
    for commit in ("--help", "../x", "a b", "$(true)"):
        [job] = run(site, f"--commit={commit}", status=1)
        assert job["error"]["kind"] == "build"
        assert "cannot be built" in job["error"]["message"]
        refused = site.client("run", site.batch(), f"--baseline-commit={commit}", status=2)
        assert "baseline.commit" in refused.stderr
    assert built(fakes) == []


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--provision=./missing.sh"], "there is no program ./missing.sh"),
        (["--build-cache-gb=1"], "requires --provision"),
        (["--baseline-commit", ""], "--baseline-commit: is empty"),
        (["--baseline-commit=a", "--baseline-environment=b"], "excludes"),
        (["--verify-commit"], "there is no commit"),
    ],
)
def test_a_bad_flag_is_refused(site, flags, complaint):
    assert complaint in site.client("run", site.batch(), *flags, status=2).stderr


def test_a_job_that_needs_a_build_never_silently_runs_without_one(site, fakes):
    plain = fakes.embedded[0]
    refused = site.client("run", site.batch(), "--baseline-commit=base", plain, status=2)
    assert "builds it with --provision" in refused.stderr
    batch_id = submit(site, "head", baseline={"commit": "base"})
    [job] = site.json("wait", batch_id, plain, status=3)["jobs"]
    assert job["status"] == "skipped"
    assert "--provision" in job["error"]["message"]

    [job] = run(site, "--commit=head", *fakes.embedded)
    warned = site.client("reproduce", job["job_id"], plain).stderr
    assert "it ran in the build of head, but without --provision" in warned
    rerun = site.client("rerun", job["batch_id"], "--wait", plain, status=3)
    assert "can build the commit 'head'" in rerun.stdout


def test_verify_commit(site, fakes):
    assert run(site, "--commit=head", *fakes.embedded, verify_commit=True)[0]["status"] == "ok"
    [job] = run(site, "--commit=head", "--verify-commit", fakes.embedded[0], status=1)
    assert (job["error"]["kind"], job["error"]["side"]) == ("wrong_commit", "candidate")
    assert job["speedup"] is None


def test_a_worker_that_builds_needs_no_environment_of_its_own(site, fakes):
    site.environment["TANDEM_DEFAULT_PYTHON"] = "/bin/false"
    assert run(site, "--commit=head", fakes.provision)[0]["status"] == "ok"


@pytest.mark.skipif(
    os.geteuid() != 0 or not os.path.exists(SYSTEM_PYTHON),
    reason="needs root, and a Python that any user can run",
)
def test_a_build_has_the_jobs_user_and_none_of_the_workers_secrets(public_folder, site, fakes):
    public = public_folder
    fakes.folder = public / "fakes"
    fakes.folder.mkdir()
    shutil.chown(fakes.folder, "nobody")
    shutil.copy(FAKE_RUNNER, public)
    provision = f"{SYSTEM_PYTHON} {shutil.copy(FAKE_PROVISION, public)} {fakes.folder}"
    site.start_server()
    site.environment |= {"TANDEM_DEFAULT_PYTHON": "/bin/false", "PIP_RETRIES": "1"}
    site.environment |= {"PIP_PASSWORD": "secret", "AWS_SECRET_ACCESS_KEY": "secret"}
    folders = [f"--state-dir={public}/state", f"--build-cache-dir={public}/builds"]
    site.start_worker("one", "--run-as=nobody", f"--provision={provision}", *folders)
    fakes.commit("head", held=True)
    batch_id = submit(site, "head")
    [build] = until(fakes.builds)
    assert build["uid"] == pwd.getpwnam("nobody").pw_uid
    seen = psutil.Process(build["pid"]).environ()
    assert (seen["PIP_RETRIES"], seen["TANDEM_DEFAULT_PYTHON"]) == ("1", "/bin/false")
    assert "secret" not in seen.values()
    fakes.release("head")
    assert site.json("wait", batch_id)["jobs"][0]["build"] == "head"


LAYER = """
import torch

class Layer(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x) * {factor}
"""
MODEL = """
import torch
from mine import Layer

def build():
    return Layer(16, 16), (torch.randn(4, 16),)
"""


def test_a_wrong_result_in_a_commit_of_a_real_package_fails(site):
    repository = site.folder / "repository"
    (repository / "mine").mkdir(parents=True)
    git(repository, "init", "-q")
    commits = []
    for factor in ("1", "1.0", "1.01"):
        (repository / "mine/__init__.py").write_text(LAYER.format(factor=factor))
        git(repository, "add", ".")
        git(repository, "commit", "-q", "-m", f"Scale by {factor}")
        commits.append(git(repository, "rev-parse", "HEAD"))
    base, harmless, wrong = commits
    (site.folder / "model.py").write_text(MODEL)
    # Put the working tree on the path: the jobs must still import from their builds.
    site.environment["PYTHONPATH"] = str(repository)
    site.start_server()
    site.start_worker("one", f"--provision={ROOT}/examples/provision/git-checkout.sh {repository}")
    batch = site.batch([f"file:{site.folder}/model.py:build"], baseline={"commit": base})

    [job] = site.json("run", batch, f"--commit={harmless}")["jobs"]
    assert (job["accuracy"]["verdict"], job["build"]) == ("pass", harmless)
    assert job["speedup"]["value"] > 0
    [job] = site.json("run", batch, f"--commit={wrong}", status=1)["jobs"]
    assert (job["accuracy"]["verdict"], job["accuracy"]["reference"]) == ("fail", "float64")
