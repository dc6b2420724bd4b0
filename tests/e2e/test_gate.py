"""Tests each class of the gate's findings, on the fake runner."""

import pytest
from gated_project import A, B, evidence


def test_a_clean_change_passes_after_one_paired_run(project):
    project.run("base")
    batch = project.run("head", "pass", "--parent=base")
    assert project.gate(batch) == []
    runs = project.commits_run()
    report = project.site.json("gate", "--commit=he")
    assert (report["findings"], len(report["evidence_batch_ids"])) == ([], 1)
    assert project.commits_run() == runs


def test_new_failure(project):
    project.run("base", models=[A, B])
    batch = project.run("head", {B: "wrong"}, "--parent=base", models=[A, B], status=1)
    finding = project.finding(batch, status=1)
    assert finding["class"] == "new_failure"
    assert (finding["job_id"], finding["model"]) == (f"{batch}-2", B)
    assert (finding["backend"], finding["dtype"], finding["device"]) == (
        "inductor",
        "float32",
        "cpu",
    )
    assert "passes at the merge base base" in evidence(finding)


def test_regression_is_confirmed_by_a_paired_rerun(project):
    project.run("base")
    batch = project.run("head", "slow-10", "--parent=base", precision=0.01)
    finding = project.finding(batch, "--merge-base=base", status=1)
    assert finding["class"] == "regression"
    assert "2 paired runs" in evidence(finding)
    assert finding["slowdown_percent"]["value"] == pytest.approx(10, abs=0.5)
    assert len(project.site.json("history")["results"]) == 2
    assert project.gate(batch, "--threshold=0.2") == []


def test_a_slowdown_that_came_from_the_trunk_does_not_block(project):
    project.run("nightly", precision=0.01)
    project.run("base", "slow-10", "--parent=nightly", models=[B])
    batch = project.run("head", "slow-10", "--parent=base", precision=0.01)
    assert project.finding(batch, "--no-runs", status=1)["commits_back"] == 1
    assert project.gate(batch) == []


def test_broken_trunk_is_found_by_running_at_the_merge_base(project):
    project.run("nightly")
    project.run("base", {A: "crash"}, "--parent=nightly", models=[B])
    batch = project.run("head", "crash", "--parent=base", status=1)
    by_ancestor = project.finding(batch, "--no-runs", status=1)
    assert by_ancestor["class"] == "new_failure"
    assert "1 commit before the merge base" in evidence(by_ancestor)

    assert project.finding(batch)["class"] == "broken_trunk"
    runs = project.commits_run()
    assert project.finding("--commit=head")["class"] == "broken_trunk"
    assert project.commits_run() == runs


def test_flaky_on_evidence_from_the_trunk(project):
    base = project.run("base", "flaky", status=1)
    project.site.client("rerun", base, "--wait")
    batch = project.run("head", "flaky", "--parent=base", status=1)
    finding = project.finding(batch)
    assert finding["class"] == "flaky"
    assert "comes and goes on the trunk" in evidence(finding)

    always = project.run("worse", "fail", "--parent=base", status=1)
    assert project.finding(always, status=1)["class"] == "new_failure"


def test_flaky_on_evidence_about_the_worker(site, fakes):
    site.start_server()
    fakes.start_worker("good")
    site.client("run", site.batch([A]), "--commit=base")
    site.client("workers", "drain", "good")
    fakes.start_worker("bad", behaviour="fail")
    run = site.json("run", site.batch([A]), "--commit=head", "--parent=base", status=1)
    site.client("workers", "resume", "good")
    site.client("workers", "drain", "bad")
    site.client("rerun", run["batch_id"], "--wait")
    assert site.json("gate", run["batch_id"], status=1)["findings"][0]["class"] == "new_failure"

    site.client("workers", "quarantine", "bad", "--reason=its fan has stopped")
    [finding] = site.json("gate", run["batch_id"])["findings"]
    assert finding["class"] == "flaky"
    assert "its fan has stopped" in evidence(finding)


def test_a_change_that_fails_half_the_time_is_a_new_failure(project):
    project.run("base")
    batch = project.run("head", "flaky", "--parent=base", status=1)
    project.site.client("rerun", batch, "--wait")
    assert project.site.statuses(batch) == ["ok"]
    finding = project.finding(batch, status=1)
    assert finding["class"] == "new_failure"
    assert "1 of 2 runs" in evidence(finding)


def test_unstable(project):
    project.run("base")
    batch = project.run("head", "fail", "--parent=base", status=1)
    project.site.client("unstable", "add", f"--model={A}", "--reason=a race", "--expires=1d")
    finding = project.finding(batch)
    assert finding["class"] == "unstable"
    assert "a race" in evidence(finding)


def test_infra(project):
    batch = project.run("head", models=["fake/infra"], status=1)
    assert project.finding(batch, status=3)["class"] == "infra"


def test_cancelled_until_the_batch_is_sent_again(project):
    project.site.client("workers", "drain", "first")
    batch = project.site.json("submit", project.site.batch([A], ["inductor"]), "--commit=head")
    project.site.client("cancel", batch["batch_id"])
    assert project.finding("--commit=head", status=3)["class"] == "cancelled"
    project.site.client("workers", "resume", "first")
    project.run("head")
    assert project.gate("--commit=head") == []


def test_expected_failure(project):
    batch = project.run("head", "wrong", status=1)
    expected = project.expect(f"expectations:\n  - match: {{model: {A}}}\n    fails: true\n")
    finding = project.finding(batch, expected)
    assert finding["class"] == "expected_failure"
    assert "expected.yaml:" in evidence(finding)


def test_unexpected_pass_is_reported_and_updated(project):
    batch = project.run("head", "breaks-1")
    text = f"# Ours.\nexpectations:\n  - match: {{model: {A}}}\n    graph_breaks: 3  # attention\n"
    expected = project.expect(text)
    finding = project.finding(batch, expected)
    assert finding["class"] == "unexpected_pass"
    assert "expected.yaml:4" in evidence(finding)
    assert project.gate(batch, expected, "--update") == []
    assert (project.site.folder / "expected.yaml").read_text() == text.replace(": 3", ": 1")


def test_more_graph_breaks_are_a_regression_unless_the_trunk_has_them(project):
    expected = project.expect(f"expectations:\n  - match: {{model: {A}}}\n    graph_breaks: 1\n")
    project.fakes.commit("base", "breaks-2")
    same = project.run("same", "breaks-2", "--parent=base")
    more = project.run("more", "breaks-3", "--parent=base")
    assert project.finding(same, expected)["class"] == "broken_trunk"
    assert project.finding(more, expected, status=1)["class"] == "regression"


def test_a_new_graph_break_blocks_until_an_update_accepts_it(project):
    project.fakes.commit("base", "breaks-1")
    assert project.gate(project.run("same", "breaks-1", "--parent=base")) == []
    more = project.run("more", "breaks-2", "--parent=base")
    assert project.finding(more, status=1)["class"] == "regression"

    expected = project.expect("expectations:\n  - match: {model: other}\n    fails: true\n")
    assert project.gate(more, expected, "--update") == []
    assert "graph_breaks: 2" in (project.site.folder / "expected.yaml").read_text()


def test_missing_unless_the_device_is_advisory(project):
    site = project.site
    for advisory, status in (([], 3), (["ROCm"], 0)):
        batch = site.submit([A], devices=["cpu", "mi300"], advisory_devices=advisory)
        timeout = [] if advisory else ["--timeout=2"]
        findings = project.gate(batch, "--wait", *timeout, status=status)
        assert (findings[-1]["class"], findings[-1]["device"]) == ("missing", "mi300")
    assert project.finding("--commit=never-sent", status=3)["class"] == "missing"


def test_undetermined_blocks_until_it_is_ignored_on_record(project):
    project.fakes.commit("base", builds=False)
    batch = project.run("head", "fail", status=1)
    assert "--merge-base" in evidence(project.finding(batch, status=1))
    finding = project.finding(batch, "--merge-base=base", status=1)
    assert finding["class"] == "undetermined"
    assert "gave build" in evidence(finding)

    project.site.client("gate", batch, f"--ignore={batch}-1", status=2)
    project.site.client("gate", batch, "--ignore=other-1", "--reason=typo", status=2)
    project.gate(batch, f"--ignore={batch}-1", "--reason=the fix is next")
    assert project.finding(batch)["ignore_reason"] == "the fix is next"
    assert "the fix is next" in project.site.client("audit").stdout


def test_open_incidents_head_the_report(project):
    batch = project.run("head", "fail", status=1)
    project.site.client("incident", "open", "The H100 rack is down")
    report = project.site.client("gate", batch, status=1).stdout
    assert "The H100 rack is down" in report.splitlines()[0]


def test_a_malformed_file_is_refused_with_its_line(project):
    batch = project.run("head")
    expected = project.expect("expectations:\n  - match: {model: x}\n    graph_breaks: many\n")
    assert "expected.yaml:3" in project.site.client("gate", batch, expected, status=2).stderr
