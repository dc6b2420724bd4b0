"""Tests that reports show a batch's settings, and that a batch in which nothing ran fails."""

import json

from fake_fleet import FakeFleet
from harness import Site


def test_every_report_names_tuning(site: Site, fakes: FakeFleet) -> None:
    batch = site.batch(["fake/pass"], ["inductor"])
    [plain] = site.json("run", batch, "--commit=c0", *fakes.embedded)["jobs"]
    assert plain["settings"]["tuning"] is False
    assert "tuning: true" not in site.client("history").stdout

    site.client("run", batch, "--commit=c1", "--tuning", *fakes.embedded)
    flags = ["--commit=c2", "--parent=c1", "--tuning", *fakes.embedded]
    [job] = site.json("run", batch, *flags)["jobs"]
    assert job["settings"]["tuning"] is True
    for command in (
        ["status", job["batch_id"]],
        ["show", job["job_id"]],
        ["history"],
        ["compare", "c1", "c2"],
        ["summary", "c2"],
        ["gate", job["batch_id"]],
    ):
        assert "tuning: true" in site.client(*command).stdout, command
    for name in ("csv", "json", "pytorch-csv", "hud-v3"):
        assert "turns_v2_tuned" in site.client("export", "--commit=c2", f"--format={name}").stdout
    [row] = site.json("compare", "c0", "c1")["rows"]
    assert (row["verdict"], row["percent"]) == ("not_comparable", None)


def test_the_flag_keep_dtype_replaces_the_files_key(site: Site) -> None:
    batch = site.batch(["fake/pass"], ["inductor"], keep_dtype=[0], overrides=[{"keep_dtype": 3}])
    [job] = site.json("run", batch, "--dry-run", "--keep-dtype=1,mask")["jobs"]
    assert job["settings"]["keep_dtype"] == ["1", "3", "mask"]


def test_a_batch_in_which_nothing_ran_exits_with_status_3(site: Site, fakes: FakeFleet) -> None:
    def run(models: list[str], status: int, **keys: object) -> tuple[str, str]:
        batch = site.batch(models, ["inductor"], **keys)
        done = site.client("run", batch, "--json", *fakes.embedded, status=status)
        return json.loads(done.stdout)["batch_id"], done.stderr

    batch_id, said = run(["fake/skip"], 3)
    assert f"no job ran, and no override asked for that; job {batch_id}-1 was skipped" in said
    site.client("wait", batch_id, status=3)
    site.client("status", batch_id)
    run(["fake/skip", "fake/pass"], 0)
    run(["fake/pass"], 0, overrides=[{"skip": True}])
    run(["fake/pass", "fake/skip"], 3, overrides=[{"match": {"model": "*pass"}, "skip": True}])
