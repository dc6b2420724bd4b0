"""Real workers on fake_runner.py, which says what the models "fake/..." do."""

import json
import shlex
import sys
from pathlib import Path

from harness import until

FAKE_RUNNER = Path(__file__).with_name("fake_runner.py")


class FakeFleet:
    """Adds to a Site. A batch is as in `site.submit(["fake/pass", "fake/hold-a"])`."""

    def __init__(self, site):
        self.site = site
        self.folder = site.folder / "fakes"
        self.folder.mkdir()

    def interpreter(self, worker="any", behaviour=""):
        """For --python NAME=PATH."""
        path = self.folder / f"python-{worker}-{behaviour}"
        if not path.exists():
            command = [sys.executable, "-IS", str(FAKE_RUNNER), str(self.folder), worker, behaviour]
            path.write_text(f"#!/bin/sh\nexec {shlex.join(command)}\n")
            path.chmod(0o755)
        return path

    def start_worker(self, name, *flags, behaviour=""):
        """With `behaviour`, it treats every job so. One of the same name resumes its state."""
        python = f"--python=default={self.interpreter(name, behaviour)}"
        return self.site.start_worker(name, python, f"--state-dir={self.state(name)}", *flags)

    def state(self, worker):
        return self.folder / f"state-{worker}"

    def spooled(self, worker):
        return list(self.state(worker).glob("spool/*.result"))

    def starts(self, model=None):
        """The attempts begun so far, in order: `model`, `worker`, `pid` and monotonic `time`."""
        path = self.folder / "starts"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [start for start in map(json.loads, lines) if model in (None, start["model"])]

    def await_starts(self, number=1, model=None):
        until(lambda: len(self.starts(model)) >= number)
        return self.starts(model)

    def await_workers(self, number=1):
        until(lambda: len(self.site.json("workers")["workers"]) >= number)

    def release(self, name=None):
        """Lets the jobs "fake/hold-NAME" go on, or all held jobs."""
        (self.folder / (f"release-{name}" if name else "release")).touch()
