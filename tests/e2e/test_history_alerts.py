"""Tests that the server confirms, announces and bisects alerts."""

import datetime

import pytest
from harness import until
from test_automation import receiver  # noqa: F401

COMMITS = [f"c{number:02}" for number in range(24)]


def measure(site, commits, models=("fake/pass",)):
    """Runs one nightly batch for each commit."""
    batch = site.batch(models, ["inductor"])
    batches = []
    for commit in commits:
        place = COMMITS.index(commit)
        time = datetime.datetime.now(datetime.UTC) - datetime.timedelta(1, seconds=-place)
        parent = [f"--parent={COMMITS[place - 1]}"] if place else []
        labels = [f"--commit={commit}", f"--commit-time={time.isoformat()}", *parent]
        batches.append(site.json("submit", batch, *labels)["batch_id"])
    for batch_id in batches:
        site.client("wait", batch_id)


def slow_down(fakes, commits, traits="slow-10"):
    for commit in commits:
        fakes.commit(commit, traits)


def await_alert(site, condition):
    def ask():
        answer = site.json("changes")
        return answer["alerts"] and condition(answer["alerts"][0]) and answer

    return until(ask)


@pytest.fixture
def await_webhook_events(site, receiver):  # noqa: F811
    """A function that waits for `number` webhook posts and returns each post's `tandem` object."""
    site.client("webhook", "add", "chat", receiver.url("chat"), "--events=alert,bisection")
    return lambda number: [post["tandem"] for post in receiver.await_posts("chat", number)]


def test_an_alert_is_confirmed_announced_once_and_bisected(site, fakes, await_webhook_events):
    slow_down(fakes, COMMITS[8:])
    server = site.start_server("--auto-bisect=1")
    fakes.start_worker("builder", fakes.provision)
    measure(site, COMMITS[:12], models=["fake/pass-a", "fake/pass-b"])

    answer = await_alert(site, lambda alert: alert["culprit"])
    [alert] = answer["alerts"]
    assert (alert["culprit"], alert["confirmation"]) == ("c08", "confirmed")
    paired = [change["paired_slowdown_percent"] for change in answer["changes"]]
    assert {round(estimate["value"]) for estimate in paired if estimate} == {10}
    assert "Commit c08 made" in site.client("changes").stdout
    announced, ended = await_webhook_events(2)
    assert (announced["commit"], announced["confirmation"]) == ("c08", "confirmed")
    assert (ended["event"], ended["culprit"]) == ("bisection", "c08")

    server.terminate()
    server.wait()
    site.start_server("--auto-bisect=1")
    # The next alert proves that the restarted server has rechecked the first alert.
    slow_down(fakes, COMMITS[16:], "slow-10+breaks-3")
    measure(site, COMMITS[12:20], models=["fake/pass-a", "fake/pass-b"])
    assert [facts["commit"] for facts in await_webhook_events(3)[2:]] == ["c16"]
    [search] = site.json("bisections", "list")["bisections"]
    assert (search["bisection_id"], search["started_by"]) == (alert["bisection_id"], "tandem")


def test_a_slowdown_that_does_not_reproduce_is_not_announced(site, fakes, await_webhook_events):
    site.start_server("--auto-bisect=1")
    fakes.start_worker("builder", fakes.provision)
    measure(site, COMMITS[:8])
    # Every commit is now slower, as if the host had slowed down.
    slow_down(fakes, COMMITS)
    measure(site, COMMITS[8:12])
    await_alert(site, lambda alert: alert["confirmation"] == "not_reproduced")

    slow_down(fakes, COMMITS[16:], "slow-10+breaks-3")
    measure(site, COMMITS[12:20])
    assert [facts["commit"] for facts in await_webhook_events(1)] == ["c16"]
    assert site.json("bisections", "list")["bisections"] == []


def test_an_alert_without_builds_is_announced_at_once_unless_it_is_old(site, await_webhook_events):
    site.start_server("--auto-bisect=1")
    now = datetime.datetime.now(datetime.UTC)
    for name, days_ago in [("old", 400), ("new", 1)]:
        table = site.folder / f"{name}.csv"
        rows = [
            f"{name}{place},{now - datetime.timedelta(days_ago, seconds=-place):%FT%TZ},"
            f"{name},latency_ms,{10 if place < 10 else 12}\n"
            for place in range(20)
        ]
        table.write_text("commit,commit_time,model,metric,value\n" + "".join(rows))
        site.client("import", table, "--format=series")
    assert [facts["commit"] for facts in await_webhook_events(1)] == ["new10"]
    assert {alert["confirmation"] for alert in site.json("changes")["alerts"]} == {"unconfirmed"}
    assert "imported" in site.client("bisect", "--alert=new10", status=2).stderr


def test_an_alert_is_bisected_only_when_asked(site, fakes, await_webhook_events):
    slow_down(fakes, COMMITS[8:])
    site.start_server()
    fakes.start_worker("builder", fakes.provision)
    measure(site, COMMITS[:12])
    await_webhook_events(1)
    [alert] = site.json("changes")["alerts"]
    assert (alert["confirmation"], alert["bisection_id"]) == ("confirmed", None)

    found = site.json("bisect", "--alert=c08", "--model=fake/*")
    assert (found["culprit"], found["good"]) == ("c08", "c05")
    assert site.json("changes")["alerts"][0]["bisection_id"] == found["bisection_id"]
