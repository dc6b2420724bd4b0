"""Starts the coordinators that the browser tests visit, and fills them with results.

Prints one line of JSON, which world.ts describes. Stops everything when standard input closes.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from fake_fleet import FakeFleet
from harness import ROOT, Site

MARKUP = "<img src=x onerror=window.pwned=1><script>window.pwned=1</script>"
FORMULA = "=HYPERLINK(A1)"
SLOWED, BROKEN, FLAKY, WRONG = (f"fake/pass-{name}" for name in ("resnet", "vit", "gpt", "bert"))
COMMITS, CULPRIT, COMMITS_PER_NIGHT = 34, 17, 3
CULPRIT_SUBJECT = "Pad every convolution's input"


def serve(site, *flags):
    server = site.start_server("--http=127.0.0.1:0", *flags)
    return "http://" + re.search(r"serving HTTP on (\S+)\n", server.log.read_text())[1]


def make_trunk(site):
    """Creates and syncs a git repository. Returns its commits, oldest first."""
    repo = site.folder / "repo"
    repo.mkdir()

    def git(*arguments, **options):
        command = ["git", "-C", repo, *arguments]
        return subprocess.run(command, check=True, text=True, capture_output=True, **options).stdout

    script = ""
    for number in range(COMMITS):
        subject = {CULPRIT: CULPRIT_SUBJECT, COMMITS - 1: MARKUP}.get(number, f"Change {number}")
        when = int(time.time()) - (COMMITS - number) * 8 * 3600
        script += f"commit refs/heads/main\ncommitter A <a@example.com> {when} +0000\n"
        script += f"data {len(subject)}\n{subject}\n"
    git("init", "--initial-branch=main")
    git("fast-import", input=script)
    site.client("commits", "sync", "--repo", repo)
    return git("rev-list", "--reverse", "main").split()


def run(site, models, commit, *flags, backends=("inductor",), **keys):
    """Runs a batch to its end, whether it passes or fails, and returns its id."""
    batch = site.batch(models, backends, dtypes=["float32"], **keys)
    return wait(site, site.json("submit", batch, "--commit", commit, *flags)["batch_id"])


def wait(site, batch_id):
    process = site.start("wait", batch_id, *site.target)
    assert process.wait() in (0, 1), process.log.read_text()
    return batch_id


def run_nightlies(site, fakes, trunk):
    """Slows one model between two nights. On the last night, one breaks and one is flaky."""
    for commit in trunk[CULPRIT:]:
        fakes.commit(commit, {SLOWED: "slow-20"})
    fakes.commit(trunk[-1], {SLOWED: "slow-20", BROKEN: "crash", FLAKY: "flaky"})
    for commit in trunk[:-1:COMMITS_PER_NIGHT]:
        run(site, [SLOWED], commit, "--branch=main", name="nightly", backends=["inductor", "eager"])
    models = [SLOWED, BROKEN, FLAKY, WRONG]
    run(site, models, trunk[-1 - COMMITS_PER_NIGHT], "--branch=main", name="nightly")
    last = run(site, models, trunk[-1], "--branch=main", name="nightly")
    site.client("rerun", last, "--job", f"{last}-3")
    return wait(site, last)


def run_pull_request(site, fakes, merge_base):
    commit = "f" * 40
    fakes.commit(commit, {SLOWED: "slow-20", BROKEN: "crash", WRONG: "wrong"})
    flags = ["--pull-request", "--branch=fuse-attention", "--parent", merge_base]
    return run(site, [SLOWED, BROKEN, WRONG], commit, *flags, name="pull request")


def submit_real_jobs(site, commit):
    """Runs PyTorch for what the fake runner lacks: a sweep's peak, a graph break and traces."""

    def submit(model, backend, **keys):
        batch = site.batch([model], [backend], environment="real", max_seconds=0.2, **keys)
        return site.json("submit", batch, "--commit", commit, "--branch=main")["batch_id"]

    breaking = f"file:{ROOT}/tests/runner/samples/diagnostics.py:breaks_in_a_loop"
    return {
        "sweep": submit("op/matmul", "eager", shapes=["32x32x32", "64x64x64", "128x128x128"]),
        "compiled": submit(breaking, "dynamo_eager", profile=True),
    }


def import_odd_names(site, trunk):
    table = site.folder / "odd.csv"
    rows = [f"{commit},2024-01-01,{FORMULA},speedup,1.5\n" for commit in trunk[:2]]
    table.write_text("commit,commit_time,model,metric,value\n" + "".join(rows))
    site.client("import", table, "--project=imported")


def import_an_upgrade(site: Site) -> None:
    """Imports a model timed by the old method, then by the new one, then fallen back to eager."""
    table = site.folder / "upgrade.csv"
    table.write_text(
        "commit,commit_time,model,backend,method,status,speedup,latency_ms,metrics\n"
        "old,2024-01-01,m,inductor,turns,ok,1.06,10,\n"
        "new,2024-01-02,m,inductor,turns_v2,ok,0.78,13,\n"
        'eager,2024-01-03,m,inductor,turns_v2,ok,,10,"{""ran_eager"": 1}"\n'
    )
    site.client("import", table, "--project=upgraded")


def start_open_coordinator(site):
    """Starts a coordinator without tokens, where only its origin checks keep other sites out."""
    fakes = FakeFleet(site)
    url = serve(site)
    fakes.start_worker("builder", fakes.provision)
    site.start_worker("pytorch", f"--python=real={sys.executable}")
    fakes.await_workers(2)
    trunk = make_trunk(site)
    batches = submit_real_jobs(site, trunk[-1])
    batches["nightly"] = run_nightlies(site, fakes, trunk)
    batches["red"] = run_pull_request(site, fakes, trunk[-1])
    batches["markup"] = run(site, [f"fake/fail-{MARKUP}"], trunk[-1], "--branch=main", name=MARKUP)
    for batch_id in batches.values():
        wait(site, batch_id)
    import_odd_names(site, trunk)
    import_an_upgrade(site)
    site.client("incident", "open", "The second rack is down")
    site.client("changes")
    return {
        "url": url,
        "server": site.address,
        "fakes": str(fakes.folder),
        "trunk": trunk,
        "culprit": {"id": trunk[CULPRIT], "subject": CULPRIT_SUBJECT},
        "models": {"slowed": SLOWED, "broken": BROKEN, "flaky": FLAKY, "wrong": WRONG},
        "batches": batches,
        "markup": MARKUP,
        "formula": FORMULA,
    }


def start_guarded_coordinator(site):
    """Starts a coordinator with tokens and no worker, so that its batch stays queued."""
    tokens = {
        role: site.client("token", "create", f"some-{role}", "--role", role).stdout.strip()
        for role in ("reader", "submitter")
    }
    batch_id = site.json("submit", site.batch(["fake/pass"]), "--project=guarded")["batch_id"]
    url = serve(site, "--require-tokens")
    return {"url": url, "batch": batch_id, "database": str(site.database), **tokens}


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def site(name):
            (folder / name).mkdir()
            return stack.enter_context(closing(Site(folder / name, folder / "cache")))

        world = start_open_coordinator(site("open")) | {
            "guarded": start_guarded_coordinator(site("guarded"))
        }
        stack.callback((Path(world["fakes"]) / "release").touch)
        print(json.dumps(world), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
