"""Starts real workers that run fake_runner.py, whose docstring lists the models "fake/..."."""

import json
import shlex
import sys
from pathlib import Path

from harness import until

FAKE_RUNNER = Path(__file__).with_name("fake_runner.py")
FAKE_PROVISION = Path(__file__).with_name("fake_provision.py")


class FakeFleet:
    """Fake workers for a Site. They run jobs such as `site.submit(["fake/pass"])`."""

    def __init__(self, site):
        self.site = site
        self.folder = site.folder / "fakes"
        self.folder.mkdir()
        self._commits = {}

    def interpreter(self, worker="any", behaviour=""):
        """Returns the path of a fake Python, to pass as --python NAME=PATH."""
        path = self.folder / f"python-{worker}-{behaviour}"
        if not path.exists():
            command = [sys.executable, "-IS", str(FAKE_RUNNER), str(self.folder), worker, behaviour]
            # The script exits with 0, silently, when asked to run a single module of the runner.
            path.write_text(f'#!/bin/sh\n[ -z "$3" ] || exit 0\nexec {shlex.join(command)}\n')
            path.chmod(0o755)
        return path

    @property
    def provision(self):
        """The flag that lets a worker, or an embedded command, build commits."""
        command = [sys.executable, "-IS", str(FAKE_PROVISION), str(self.folder)]
        return f"--provision={shlex.join(command)}"

    @property
    def embedded(self):
        """The flags for an embedded command whose workers are fake and build commits."""
        return [f"--python=default={self.interpreter()}", self.provision]

    def commit(self, commit, models="pass", *, builds=True, held=False, size=0):
        """Sets how a commit's build behaves. A commit that was never set builds and passes.

        `models` gives the traits of every model, such as "slow-5+breaks-2", or is a dict of traits
        by model, with "*" for the rest. A `held` build waits for `release(commit)`. `size` is the
        build's size in bytes.
        """
        models = {"*": models} if isinstance(models, str) else models
        self._commits[commit] = {"models": models, "builds": builds, "held": held, "bytes": size}
        draft = self.folder / "commits.draft"
        draft.write_text(json.dumps(self._commits))
        draft.replace(self.folder / "commits.json")

    def builds(self):
        """Returns each call of the provision command: `commit`, `dir`, `pid`, `uid` and `time`."""
        return self._records("builds")

    def subjects(self):
        """Returns each started subject: `model`, `side`, `commit` ("" if no build) and `time`."""
        return self._records("subjects")

    def _records(self, name):
        path = self.folder / name
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return list(map(json.loads, lines))

    def start_worker(self, name, *flags, behaviour=""):
        """Starts a worker, which reuses the state folder of an earlier worker of that name.

        A `behaviour` applies to every job that the worker runs, whatever the job's model.
        """
        python = f"--python=default={self.interpreter(name, behaviour)}"
        return self.site.start_worker(name, python, f"--state-dir={self.state(name)}", *flags)

    def state(self, worker):
        return self.folder / f"state-{worker}"

    def spooled(self, worker):
        return list(self.state(worker).glob("spool/*.result"))

    def starts(self, model=None):
        """Returns the started attempts in order: `model`, `worker`, `pid` and monotonic `time`."""
        return [start for start in self._records("starts") if model in (None, start["model"])]

    def await_starts(self, number=1, model=None):
        until(lambda: len(self.starts(model)) >= number)
        return self.starts(model)

    def await_workers(self, number=1):
        until(lambda: len(self.site.json("workers")["workers"]) >= number)

    def release(self, name=None):
        """Lets the jobs "fake/hold-NAME" continue, or all held jobs if no name is given."""
        (self.folder / (f"release-{name}" if name else "release")).touch()
