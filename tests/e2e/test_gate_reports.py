"""Tests of the gate's reports, as files and as a comment on a pull request."""

import json
import shlex
import socket
import ssl
import threading
from contextlib import closing
from xml.etree import ElementTree

import pytest
from fake_fleet import FakeFleet
from fake_github import APP, FakeGitHub
from harness import Site
from test_auth import make_certificate


@pytest.fixture(scope="module")
def judged(tmp_path_factory, worker_cache):
    """A server with a batch that is `blocked` and one that has `passed`."""
    with closing(Site(tmp_path_factory.mktemp("judged"), worker_cache)) as site:
        site.start_server()
        FakeFleet(site).start_worker("w")
        batch = site.batch(["fake/pass", "fake/wrong-<a>&@all", "fake/crash"], ["inductor"])
        site.blocked = site.json("run", batch, "--commit=a", status=1)["batch_id"]
        site.passed = site.json("run", site.batch(["fake/pass"]), "--commit=b")["batch_id"]
        yield site


@pytest.fixture
def github():
    with closing(FakeGitHub()) as github:
        yield github


@pytest.fixture
def comment(judged, github, monkeypatch):
    def comment(*flags, status=1, **variables):
        variables = {
            "GITHUB_API_URL": github.url,
            "GITHUB_TOKEN": "ghs_actions",
            "GH_TOKEN": "",
            "GITHUB_REPOSITORY": "octo/repo",
            "GITHUB_REF": "refs/pull/7/merge",
            "GITHUB_EVENT_PATH": "",
        } | variables
        with monkeypatch.context() as patch:
            patch.setattr(judged, "environment", judged.environment | variables)
            batch = judged.blocked if status else judged.passed
            return judged.client("gate", batch, "--github-comment", *flags, status=status)

    return comment


def test_every_form_is_written_while_standard_output_is_one_document(judged, tmp_path):
    files = [tmp_path / "new" / name for name in ("gate.md", "junit.xml", "gate.json")]
    flags = [f"--markdown={files[0]}", f"--junit={files[1]}", f"--json-file={files[2]}"]
    done = judged.client("gate", judged.blocked, *flags, "--github-annotations", "--json", status=1)

    report = json.loads(done.stdout)
    assert report == json.loads(files[2].read_text())
    assert not report["passed"]
    first = report["findings"][0]
    assert (first["backend"], first["dtype"], first["device"]) == ("inductor", "float32", "cpu")
    assert f"`{first['rerun']}`" in files[0].read_text()
    assert done.stderr.count("::error title=") == 2
    cases = ElementTree.parse(files[1]).findall("*/testcase")
    assert {case.get("classname"): [child.tag for child in case] for case in cases} == {
        "fake/pass": [],
        "fake/wrong-<a>&@all": ["failure"],
        "fake/crash": ["failure"],
    }


def test_the_rerun_command_works_as_printed_without_a_server(site, fakes):
    fakes.commit("a", "flaky")
    batch = site.batch(["fake/pass"], ["inductor"])
    batch_id = site.json("run", batch, "--commit=a", *fakes.embedded, status=1)["batch_id"]
    [finding] = site.json("gate", batch_id, "--no-runs", *fakes.embedded, status=1)["findings"]
    site.command(*shlex.split(finding["rerun"])[1:])
    assert site.statuses(batch_id) == ["ok"]


def test_an_unwritable_report_path_is_refused_before_any_output(judged, tmp_path):
    done = judged.client("gate", judged.blocked, f"--junit={tmp_path}", status=2)
    assert "--junit" in done.stderr and "is a folder" in done.stderr and not done.stdout


def test_our_one_comment_is_found_on_a_later_page_and_updated(comment, github):
    for number in range(205):
        github.add_comment("bob", f"remark {number}")
    comment()
    [blocked] = github.bodies()
    assert "blocked by 2 findings" in blocked
    github.comments[3]["body"] = blocked
    github.comments[4] |= {"body": blocked, "user": {"login": "other[bot]", "type": "Bot"}}

    comment(status=0)
    comment(status=0)
    [passed] = github.bodies()
    assert "tandem gate: passed" in passed
    assert github.comments[3]["body"] == github.comments[4]["body"] == blocked
    assert github.writes() == [("POST", 201), ("PATCH", 200)]


def test_each_name_and_each_user_has_a_comment(comment, github):
    for status in (1, 0):
        comment(status=status)
        comment("--report-name=rocm", status=status)
        comment(status=status, GITHUB_TOKEN="ghp_ann")
    assert [each["user"]["login"] for each in github.comments] == [APP, APP, "ann"]
    assert all(": passed" in each["body"] for each in github.comments)


@pytest.mark.parametrize("remaining", [0, 1])
def test_the_primary_rate_limit_is_waited_out(comment, github, remaining):
    github.remaining = remaining
    assert "for GitHub's rate limit" in comment().stderr
    assert (len(github.bodies()), github.too_early) == (1, 0)


def test_a_secondary_rate_limit_is_waited_out(comment, github):
    github.retry_after = 1
    comment()
    assert (github.writes(), github.too_early) == ([("POST", 403), ("POST", 201)], 0)


def test_a_long_rate_limit_does_not_hold_up_the_verdict(comment, github):
    github.remaining, github.reset_seconds = 0, 3000
    assert "rate limit lasts for another" in comment(status=0).stderr
    assert len(github.requests) == 1


def test_a_lost_response_makes_no_second_comment(comment, github):
    github.lose_answer = True
    assert "warning" not in comment().stderr
    assert len(github.bodies()) == 1


@pytest.mark.parametrize("status", [0, 1])
def test_a_forks_token_leaves_the_verdict_as_it_is(comment, github, status):
    done = comment(status=status, GITHUB_TOKEN="ghs_fork")
    assert "pull-requests: write" in done.stderr
    assert ("tandem gate: blocked" if status else "tandem gate: passed") in done.stdout
    assert not github.comments


def test_a_renamed_repository_is_followed(comment, github):
    comment(GITHUB_REPOSITORY="octo/old-name")
    assert github.writes() == [("POST", 307), ("POST", 201)]


@pytest.mark.parametrize("repository", ["octo/repo", "octo/old-name"])
def test_the_token_follows_no_link_to_another_origin(comment, github, repository):
    for _ in range(101):
        github.add_comment("bob", "remark")
    with closing(FakeGitHub()) as elsewhere:
        github.links_lead_to = elsewhere.url
        assert "the token is sent nowhere else" in comment(GITHUB_REPOSITORY=repository).stderr
    assert not elsewhere.requests and not github.writes()


def test_a_refused_token_is_not_printed(comment):
    done = comment(GITHUB_TOKEN="ghs_expired")
    assert "401: Bad credentials" in done.stderr
    assert "ghs_expired" not in done.stdout + done.stderr


def test_the_pull_request_may_come_from_the_event(comment, github, tmp_path):
    on_trunk = {"GITHUB_REF": "refs/heads/main"}
    assert "--pull-request" in comment(status=2, **on_trunk).stderr
    assert "GITHUB_TOKEN" in comment(status=2, GITHUB_TOKEN="").stderr
    (tmp_path / "event").write_text('{"pull_request": {"number": 7}}')
    comment(**on_trunk, GITHUB_EVENT_PATH=str(tmp_path / "event"))
    assert len(github.bodies()) == 1


def test_the_servers_certificate_must_be_trusted(comment, tmp_path):
    certificate, key = make_certificate(tmp_path, "github")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with closing(FakeGitHub(tls)) as github:
        assert "verification failed" in comment(GITHUB_API_URL=github.url).stderr
        assert not github.requests
        comment(GITHUB_API_URL=github.url, SSL_CERT_FILE=str(certificate))
        assert len(github.bodies()) == 1


def test_a_proxy_is_asked_for_a_tunnel_and_never_sees_the_token(comment):
    asked = []

    def refuse_tunnels():
        for _ in range(3):
            with proxy.accept()[0] as client:
                asked.append(client.recv(4096))
                client.sendall(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        threading.Thread(target=refuse_tunnels, daemon=True).start()
        setting = f"http://me:p%40ss@127.0.0.1:{proxy.getsockname()[1]}"
        comment(
            GITHUB_API_URL="https://github.invalid", https_proxy=setting, no_proxy="", NO_PROXY=""
        )
    assert asked[0].startswith(b"CONNECT github.invalid:443 ")
    assert b"Proxy-Authorization: Basic bWU6cEBzcw==" in asked[0]
    assert b"ghs_actions" not in asked[0]
