"""Runs the steps of the GitHub Action and of the GitLab job, as their CI runners would."""

import json
import os
import re
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from fake_github import FakeGitHub
from harness import BINARY, ROOT, TIMEOUT_SECONDS

ACTION = yaml.safe_load((ROOT / "deploy/github/action.yml").read_text())
GITLAB_JOB = yaml.safe_load((ROOT / "deploy/gitlab/gitlab-ci.yml").read_text())["tandem"]


class Repository:
    """A checkout of a change, one commit after the trunk, and a fleet that builds commits."""

    def __init__(self, site, fakes):
        self.site = site
        self.folder = site.folder / "checkout"
        (self.folder / "ci").mkdir(parents=True)
        (self.folder / "ci/expected.yaml").write_text("- {match: {model: fake/crash}, fails: true}")
        self.git("init", "--initial-branch=main")
        self.base = self.commit("base")
        self.git("update-ref", "refs/remotes/origin/main", "HEAD")
        self.git("checkout", "--detach")
        self.head = self.commit("change")
        site.start_server()
        fakes.start_worker("w", fakes.provision)

    def git(self, *arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.test"]
        command = ["git", *identity, *arguments]
        return subprocess.run(
            command, cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout.strip()

    def commit(self, subject):
        self.git("commit", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def set_models(self, *models):
        self.site.batch(models, ["inductor"]).replace(self.folder / "ci/batch.yaml")

    def shell(self, script, variables):
        path = {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
        return subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=self.folder,
            env=self.site.environment | path | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )


class ActionRun:
    """One attempt at a GitHub Actions job for pull request 7."""

    def __init__(self, repository, github, attempt=1, **inputs):
        self.repository = repository
        temporary = repository.site.folder / f"attempt-{attempt}"
        temporary.mkdir()
        self.summary, self._output = temporary / "summary", temporary / "output"
        given = {name: each.get("default") for name, each in ACTION["inputs"].items()} | {
            "server": repository.site.address,
            "batch": "ci/batch.yaml",
            "expected": "\n  ci/expected.yaml\n",
            "github-token": "ghs_actions",
        }
        self.context = {f"inputs.{name}": value for name, value in (given | inputs).items()} | {
            "github.event.pull_request.number": "7",
            "github.event.merge_group.base_sha": "",
            "github.event.repository.default_branch": "main",
        }
        self.variables = {
            "GITHUB_ACTION_PATH": str(ROOT / "deploy/github"),
            "GITHUB_API_URL": github.url,
            "GITHUB_BASE_REF": "main",
            "GITHUB_EVENT_NAME": "pull_request",
            "GITHUB_JOB": "gate",
            "GITHUB_OUTPUT": str(self._output),
            "GITHUB_REPOSITORY": "octo/repo",
            "GITHUB_RUN_ATTEMPT": str(attempt),
            "GITHUB_RUN_ID": "99",
            "GITHUB_STEP_SUMMARY": str(self.summary),
            "RUNNER_TEMP": str(temporary),
        }

    def expand(self, text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: self.context[found[1]], text)

    def step(self, name, status=0):
        [step] = [step for step in ACTION["runs"]["steps"] if step["id"] == name]
        self._output.write_text("")
        variables = {key: self.expand(value) for key, value in step["env"].items()}
        done = self.repository.shell(step["run"], self.variables | variables)
        assert done.returncode == status, done.stdout
        for line in self._output.read_text().splitlines():
            key, _, value = line.partition("=")
            self.context[f"steps.{name}.outputs.{key}"] = value
        return done.stdout

    def output(self, name):
        return self.expand(ACTION["outputs"][name]["value"])


@pytest.fixture
def repository(site, fakes):
    return Repository(site, fakes)


@pytest.fixture
def github():
    with closing(FakeGitHub()) as github:
        yield github


def test_the_action_blocks_a_new_failure_and_a_retry_joins_its_batch(repository, fakes, github):
    repository.set_models("fake/pass-a", "fake/pass-b", "fake/crash")
    fakes.commit(repository.head, {"fake/pass-a": "wrong"})
    name = "it's $(touch injected)"
    first = ActionRun(repository, github, name=name)
    first.step("submit")
    assert "::error title=new failure%3A fake/pass-a" in first.step("gate", status=1)

    assert first.output("outcome") == "blocked"
    report = json.loads(Path(first.output("reports"), "gate.json").read_text())
    assert (report["commit"], report["merge_base"]) == (repository.head, repository.base)
    assert [each["class"] for each in report["findings"]] == ["new_failure", "expected_failure"]
    assert first.summary.read_text() in github.bodies()[0]
    assert not (repository.folder / "injected").exists()

    starts = len(fakes.starts())
    ignore = f"--ignore={first.output('batch-id')}-1\n--reason=a fix is on its way"
    retry = ActionRun(repository, github, attempt=2, name=name, **{"gate-flags": ignore})
    retry.step("submit")
    retry.step("gate")
    assert (retry.output("batch-id"), len(fakes.starts())) == (first.output("batch-id"), starts)
    [body] = github.bodies()
    assert retry.output("outcome") == "passed" and "a fix is on its way" in body


def test_a_retry_after_a_cancelled_run_queues_only_what_had_not_ended(repository, fakes, github):
    repository.set_models("fake/crash", "fake/hold-a")
    first = ActionRun(repository, github)
    first.step("submit")
    fakes.await_starts(model="fake/hold-a")
    first.step("cancel")
    batch = first.output("batch-id")
    assert repository.site.statuses(batch) == ["failed", "cancelled"]

    fakes.release()
    retry = ActionRun(repository, github, attempt=2)
    assert "queued 1 job again" in retry.step("submit")
    retry.step("gate")
    jobs = repository.site.json("status", batch)["jobs"]
    assert [(job["status"], job["priority"]) for job in jobs][1] == ("ok", "normal")

    other = ActionRun(repository, github, attempt=3, name="another leg")
    other.step("submit")
    assert other.output("batch-id") != batch


def test_a_commit_from_the_merge_queue_joins_the_trunks_trends(repository, github):
    repository.set_models("fake/pass-a")
    for number, (event, ref) in enumerate([("merge_group", "queue/main/pr-7"), ("push", "main")]):
        if event == "push":
            repository.git("update-ref", "refs/remotes/origin/main", repository.head)
        run = ActionRun(repository, github, attempt=number, expected="")
        run.context["github.event.pull_request.number"] = ""
        run.variables |= {
            "GITHUB_EVENT_NAME": event,
            "GITHUB_REF_NAME": ref,
            "GITHUB_REF_TYPE": "branch",
            "GITHUB_RUN_ID": event,
        }
        run.step("submit")
        run.step("gate")
    [row] = repository.site.json("history", "--branch=main")["results"]
    assert (row["commit"], row["pull_request"]) == (repository.head, False)


def test_neither_system_runs_without_a_server(repository, github):
    repository.set_models("fake/pass-a")
    assert "TANDEM_SERVER" in ActionRun(repository, github, server="").step("submit", status=1)
    done = repository.shell("".join(GITLAB_JOB["script"]), {"TANDEM_SERVER": ""})
    assert done.returncode != 0 and "TANDEM_SERVER: is empty" in done.stdout


def test_the_gitlab_job_blocks_a_new_failure_and_a_retry_joins_its_batch(repository, fakes):
    repository.set_models("fake/pass-a", "fake/crash")
    fakes.commit(repository.head, {"fake/pass-a": "fail"})
    variables = GITLAB_JOB["variables"] | {
        "TANDEM_SERVER": repository.site.address,
        "TANDEM_TLS": "0",
        "CI_PROJECT_ID": "1",
        "CI_PIPELINE_ID": "2",
        "CI_JOB_NAME": "tandem",
        "CI_MERGE_REQUEST_IID": "7",
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": repository.base,
    }
    batches = set()
    for _ in range(2):
        done = repository.shell("".join(GITLAB_JOB["script"]), variables)
        assert done.returncode == 1, done.stdout
        batches.add((repository.folder / "tandem-batch-id").read_text())
    assert len(batches) == 1
    junit = repository.folder / GITLAB_JOB["artifacts"]["reports"]["junit"]
    assert 'type="new_failure"' in junit.read_text()


def test_a_retry_runs_a_job_that_had_no_worker(site, fakes):
    site.start_server()
    batch = site.batch(["fake/pass"], devices=["cpu"], queue_timeout_seconds=0.1)
    submit = ("submit", batch, "--idempotency-key=k", "--resume")
    batch_id = site.json(*submit)["batch_id"]
    site.client("gate", batch_id, "--wait", status=3)
    fakes.start_worker("w")
    fakes.await_workers()
    site.json(*submit)
    site.client("gate", batch_id, "--wait")


def test_a_retry_asks_again_for_unmet_requirements(site, fakes):
    site.start_server()
    needs = {"match": {"model": "fake/pass-a"}, "requires": {"device": "h100", "wait_seconds": 0.1}}
    skip = {"match": {"model": "fake/pass-b"}, "skip": True}
    fakes.start_worker("w")
    batch = site.batch(["fake/pass-a", "fake/pass-b"], overrides=[needs, skip])
    submit = ("submit", batch, "--idempotency-key=k", "--resume")
    site.client("gate", site.json(*submit)["batch_id"], "--wait", status=3)
    assert "queued 1 job again" in site.client(*submit).stderr
