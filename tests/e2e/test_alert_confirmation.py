import datetime
from functools import partial

from harness import until

COMMITS = [f"c{number:02}" for number in range(24)]


def measure(site, commits, *flags, models=("fake/pass",), days_ago=1):
    """One nightly run for each of these commits."""
    batch = site.batch(models, ["inductor"])
    batches = []
    for commit in commits:
        place = COMMITS.index(commit)
        time = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days_ago, seconds=-place)
        parent = [f"--parent={COMMITS[place - 1]}"] if place else []
        labels = [f"--commit={commit}", f"--commit-time={time.isoformat()}", *parent, *flags]
        batches.append(site.json("submit", batch, *labels)["batch_id"])
    for batch_id in batches:
        site.client("wait", batch_id)


def slow_down(fakes, commits, traits="slow-10"):
    for commit in commits:
        fakes.commit(commit, traits)


def alerts_once(site, condition):
    def ask():
        answer = site.json("changes")
        return answer["alerts"] and condition(answer["alerts"][0]) and answer

    return until(ask)


def announcements(server):
    return [line for line in server.log.read_text().splitlines() if "new alert" in line]


def test_an_alert_is_confirmed_announced_once_and_bisected(site, fakes):
    slow_down(fakes, COMMITS[8:])
    server = site.start_server("--auto-bisect=1")
    fakes.start_worker("builder", fakes.provision)
    measure(site, COMMITS[:12], models=["fake/pass-a", "fake/pass-b"])

    answer = alerts_once(site, lambda alert: alert["culprit"])
    [alert] = answer["alerts"]
    assert (alert["culprit"], alert["confirmation"]) == ("c08", "confirmed")
    paired = [change["paired_slowdown_percent"] for change in answer["changes"]]
    assert {round(estimate["value"]) for estimate in paired if estimate} == {10}
    assert "Commit c08 made" in site.client("changes").stdout
    assert len(announcements(server)) == 1

    server.terminate()
    server.wait()
    server = site.start_server("--auto-bisect=1")
    # A later alert shows that the server has looked at the first again.
    slow_down(fakes, COMMITS[16:], "slow-10+breaks-3")
    measure(site, COMMITS[12:20], models=["fake/pass-a", "fake/pass-b"])
    [later] = until(partial(announcements, server))
    assert "c16" in later
    [search] = site.json("bisections", "list")["bisections"]
    assert (search["bisection_id"], search["started_by"]) == (alert["bisection_id"], "tandem")


def test_a_slowdown_that_does_not_reproduce_is_not_announced(site, fakes):
    server = site.start_server("--auto-bisect=1")
    fakes.start_worker("builder", fakes.provision)
    measure(site, COMMITS[:8])
    # The host has become slower, whatever it runs.
    slow_down(fakes, COMMITS)
    measure(site, COMMITS[8:12])
    alerts_once(site, lambda alert: alert["confirmation"] == "not_reproduced")

    slow_down(fakes, COMMITS[16:], "slow-10+breaks-3")
    measure(site, COMMITS[12:20])
    [announcement] = until(partial(announcements, server))
    assert "c16" in announcement
    assert site.json("bisections", "list")["bisections"] == []


def test_an_alert_without_builds_is_announced_at_once_unless_it_is_old(site):
    server = site.start_server("--auto-bisect=1")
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
    [announcement] = until(partial(announcements, server))
    assert "new10" in announcement
    assert {alert["confirmation"] for alert in site.json("changes")["alerts"]} == {"unconfirmed"}
    assert "imported" in site.client("bisect", "--alert=new10", status=2).stderr


def test_an_alert_is_bisected_only_when_asked(site, fakes):
    slow_down(fakes, COMMITS[8:])
    server = site.start_server()
    fakes.start_worker("builder", fakes.provision)
    measure(site, COMMITS[:12])
    until(partial(announcements, server))
    [alert] = site.json("changes")["alerts"]
    assert (alert["confirmation"], alert["bisection_id"]) == ("confirmed", None)

    found = site.json("bisect", "--alert=c08", "--model=fake/*")
    assert (found["culprit"], found["good"]) == ("c08", "c05")
    assert site.json("changes")["alerts"][0]["bisection_id"] == found["bisection_id"]
