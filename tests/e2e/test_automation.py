"""Tests of webhooks and schedules."""

import json
import sqlite3
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import until

SECRET = "T0-B0-hush"


class Receiver(ThreadingHTTPServer):
    """Receives posts to /NAME/SECRET. Replies with each of `answers[NAME]` in turn, then 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.posts = defaultdict(list)
        self.answers = defaultdict(list)
        self.closing = threading.Event()

    def url(self, name):
        return f"http://127.0.0.1:{self.server_port}/{name}/{SECRET}"

    def await_posts(self, name, number=1):
        until(lambda: len(self.posts[name]) >= number)
        return self.posts[name]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        name = self.path.split("/")[1]
        assert self.headers["Content-Type"] == "application/json"
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answers = self.server.answers[name]
        status = answers.pop(0) if answers else 200
        self.server.posts[name].append(body | {"time": time.monotonic()})
        if status == "hang":
            self.server.closing.wait()
            return
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "4")
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=(0.05,)).start()
        yield receiver
        receiver.closing.set()
        receiver.shutdown()


@pytest.fixture
def git(site):
    repository = site.folder / "repository"
    repository.mkdir()

    def git(*arguments):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
        command = ["git", "-C", repository, *identity, *arguments]
        return subprocess.check_output(command, text=True).strip()

    git("init", "--quiet", "--initial-branch=main")
    git("commit", "--allow-empty", "--message=First")
    return git


def webhooks(site):
    return {hook["name"]: hook for hook in site.json("webhook", "list")["webhooks"]}


def test_a_finished_batch_is_posted_as_plain_text_and_the_url_stays_secret(site, fakes, receiver):
    server = site.start_server()
    fakes.start_worker("only")
    (site.folder / "url").write_text("\ufeff" + receiver.url("chat") + "\r\n")
    site.client("webhook", "add", "chat", "--url-file=url")
    site.client("webhook", "add", "gone", receiver.url("gone"))
    receiver.answers["gone"] = [404, 404]
    run = site.json("run", site.batch(["fake/fail", "fake/pass"], name="<!here> & co"), status=1)

    [post] = receiver.await_posts("chat")
    headline, failure = post["text"].split("\n")
    assert headline == f"Batch {run['batch_id']}, &lt;!here&gt; &amp; co: 1 failed, 1 ok"
    assert failure.endswith("fake/fail eager exception: told to fail")
    facts = post["tandem"]
    assert (facts["event"], facts["batch_id"], facts["failed"]) == ("batch", run["batch_id"], 1)

    until(lambda: webhooks(site)["gone"]["dropped"] == 1)
    refused = site.client("webhook", "test", "gone", status=3)
    assert "404" in refused.stderr
    assert site.json("webhook", "test", "chat")["delivered"]
    misplaced = site.client("webhook", "add", receiver.url("x"), "name", status=2)
    shown = [site.client(*command) for command in (["webhook", "list"], ["audit"])]
    for done in (refused, misplaced, *shown):
        assert SECRET not in done.stdout + done.stderr
    assert SECRET not in json.dumps(webhooks(site)) + server.log.read_text()


def test_messages_are_retried_in_order_and_a_dead_endpoint_delays_no_other(site, receiver):
    receiver.answers.update(a_hangs=["hang"], busy=[429])
    for name in ("a_hangs", "busy", "fine"):
        site.client("webhook", "add", name, receiver.url(name))
    batches = [site.submit(["fake/pass"]) for _ in range(2)]
    for batch in batches:
        site.client("cancel", batch)
    assert not receiver.posts

    server = site.start_server()
    receiver.await_posts("fine", 2)
    receiver.await_posts("a_hangs")
    until(lambda: webhooks(site)["busy"]["retry_time"] and webhooks(site)["fine"]["pending"] == 0)
    assert (webhooks(site)["a_hangs"]["pending"], len(receiver.posts["a_hangs"])) == (2, 1)
    server.kill()
    server.wait()
    site.start_server()

    for name in ("a_hangs", "busy"):
        first, again, second = receiver.await_posts(name, 3)
        assert first["tandem"] == again["tandem"]
        assert [post["tandem"]["batch_id"] for post in (again, second)] == batches
    assert again["time"] - first["time"] >= 4
    assert len(receiver.posts["fine"]) == 2


@pytest.mark.usefixtures("git")
@pytest.mark.parametrize("kind", ["webhook", "schedule"])
def test_a_restore_keeps_the_current_webhooks_and_schedules(site, receiver, kind):
    schedule = ["--cron=@daily", "--model=fake/pass", "--repo=repository"]
    details = schedule if kind == "schedule" else [receiver.url("any")]
    site.client(kind, "add", "old", *details)
    site.client("db", "backup", "copy.db")
    site.client(kind, "remove", "old")
    site.client(kind, "add", "new", *details)
    site.client("db", "restore", "copy.db")
    assert [one["name"] for one in site.json(kind, "list")[f"{kind}s"]] == ["new"]
    site.client(kind, "add", "old", *details)
    assert site.json("db", "check")["ok"]
    site.command("db", "restore", "copy.db", "--db=fresh.db")
    assert "old" in site.command(kind, "list", "--db=fresh.db").stdout


@pytest.mark.usefixtures("git")
def test_webhooks_and_repositories_are_for_admins(site, receiver):
    site.client("commits", "sync", "--repo=repository")
    add = ["schedule", "add", "--cron=@yearly"]
    site.client(*add, "admins", "--model=fake/pass", "--repo=repository")
    token = site.client("token", "create", "ci", "--role=submitter").stdout.strip()
    site.start_server("--require-tokens")
    site.environment["TANDEM_TOKEN"] = token
    for command in (
        ["webhook", "add", "mine", receiver.url("mine")],
        ["webhook", "list"],
        ["webhook", "test", "mine"],
        ["webhook", "remove", "mine"],
        [*add, "mine", "--model=fake/pass", "--repo=repository"],
        ["schedule", "remove", "admins"],
    ):
        assert "role admin" in site.client(*command, status=2).stderr
    site.client(*add, "mine", "--model=fake/pass")
    site.client("schedule", "fire", "admins")
    site.client("schedule", "remove", "mine")


@pytest.mark.parametrize("source", ["folder", "url", "synced"])
def test_a_schedule_runs_the_newest_commit_of_its_branch(site, git, source):
    repo = {
        "folder": ["--repo=repository"],
        "url": [f"--repo=file://{site.folder}/repository"],
        "synced": [],
    }[source]

    def sync():
        if source == "synced":
            site.client("commits", "sync", "--repo=repository")

    sync()
    add = ["schedule", "add", "nightly", site.batch(["fake/pass"]), "--cron=@daily", *repo]
    assert "'mian'" in site.client(*add, "--branch=mian", status=2).stderr
    added = site.json(*add)
    assert added["next_time"].endswith("T00:00:00Z")
    git("commit", "--allow-empty", "--message=Second")
    git("checkout", "--quiet", "-b", "topic")
    git("commit", "--allow-empty", "--message=Aside")
    sync()

    batch = site.json("schedule", "fire", "nightly")["batch_id"]
    [job] = site.json("status", batch)["jobs"]
    assert [job["commit"], job["parent"]] == git("rev-list", "main").split()
    assert (job["branch"], job["subject"], job["submitter"]) == (
        "main",
        "Second",
        "schedule/nightly",
    )
    [listed] = site.json("schedule", "list")["schedules"]
    assert (listed["last_batch_id"], listed["next_time"]) == (batch, added["next_time"])


def test_a_server_catches_up_on_a_missed_night_and_shows_what_failed(site, fakes, git):
    git("branch", "doomed")
    for branch in ("main", "doomed"):
        flags = ["--cron=@yearly", "--repo=repository", f"--branch={branch}"]
        site.client("schedule", "add", branch, site.batch(["fake/pass"]), *flags)
    git("branch", "--delete", "doomed")
    with closing(sqlite3.connect(site.database)) as database, database:
        database.execute("UPDATE schedules SET next_time = 0")
    site.start_server()
    fakes.start_worker("only")

    until(lambda: all(one["last_time"] for one in site.json("schedule", "list")["schedules"]))
    doomed, main = site.json("schedule", "list")["schedules"]
    assert "cannot find the branch 'doomed'" in doomed["last_error"]
    assert doomed["last_error"] in site.client("schedule", "list").stdout
    assert main["next_time"] > main["last_time"]
    site.client("wait", main["last_batch_id"])
    assert len(site.json("audit", "--action=submit")["entries"]) == 1
