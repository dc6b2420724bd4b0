"""Helpers that the tests of the gate share."""

A, B = "fake/pass-a", "fake/pass-b"


class Project:
    """A server with one worker that builds commits."""

    def __init__(self, site, fakes):
        self.site, self.fakes = site, fakes
        site.start_server()
        self.worker = fakes.start_worker("first", fakes.provision)
        fakes.await_workers()

    def run(self, commit, traits="pass", *flags, models=(A,), status=0, **keys):
        self.fakes.commit(commit, traits)
        batch = self.site.batch(models, ["inductor"], **keys)
        return self.site.json("run", batch, f"--commit={commit}", *flags, status=status)["batch_id"]

    def gate(self, *arguments, status=0):
        report = self.site.json("gate", *arguments, status=status)
        assert report["passed"] == (status == 0)
        return report["findings"]

    def finding(self, *arguments, status=0):
        [finding] = self.gate(*arguments, status=status)
        return finding

    def expect(self, text):
        path = self.site.folder / "expected.yaml"
        path.write_text(text)
        return f"--expected={path}"

    def commits_run(self):
        return [one["commit"] for one in self.fakes.subjects() if one["side"] == "candidate"]


def evidence(finding):
    return " ".join(finding["evidence"])
