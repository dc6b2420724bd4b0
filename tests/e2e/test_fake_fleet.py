"""Tests of the fake runner itself, which the fleet's tests and benchmarks depend on."""


def test_the_model_chooses_the_outcome(site, fakes):
    site.start_server()
    fakes.start_worker("one")
    names = ["pass", "sleep-0.05-a", "fail", "crash", "wrong", "skip"]
    jobs = site.run([f"fake/{name}" for name in names], ["inductor"], status=1)
    assert [job["status"] for job in jobs] == ["ok", "ok", "failed", "failed", "failed", "skipped"]
    assert [job["error"]["kind"] for job in jobs[2:5]] == ["exception", "crash", "accuracy"]
    assert round(jobs[0]["speedup"]["value"], 3) == 2
    assert len(fakes.starts()) == len(names)


def test_a_variable_overrules_the_worker_which_overrules_the_model(site, fakes):
    site.start_server()
    fakes.start_worker("broken", behaviour="fail")
    override = {"match": {"model": "fake/pass-held"}, "env": {"FAKE_RUNNER": "hold-a"}}
    batch_id = site.submit(["fake/pass", "fake/pass-held"], overrides=[override])
    fakes.await_starts(2)
    assert site.statuses(batch_id) == ["failed", "running"]
    fakes.release("a")
    assert site.json("wait", batch_id, status=1)["jobs"][1]["status"] == "ok"
