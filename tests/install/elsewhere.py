"""Imitates another user's host, which has an installed tandem but no checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, TIMEOUT_SECONDS

BUILD_ENVIRONMENT = Path(sys.prefix)
MODEL = """
import torch
from torch import nn


def block():
    return nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 8)), (torch.randn(4, 32),)
"""
# Usage: ENVIRONMENT ALIAS CHECKOUT COMMAND...
HIDE = """
set -e
if [ -n "$2" ]; then mount --bind "$1" "$2"; fi
mount -t tmpfs hidden "$1"
mount -t tmpfs hidden "$3"
shift 3
exec "$@"
"""


def private_mounts():
    command = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*command, "true"], capture_output=True).returncode != 0:
        pytest.skip("hiding the checkout needs root, or user namespaces")
    return command


class Host:
    """A host with tandem on its PATH, an empty home folder and none of the tests' variables."""

    def __init__(self, home, top):
        self.home = home
        self.top = top
        self._wrapper = []
        self.environment = {
            "HOME": str(home),
            "PATH": f"{top}/bin:/usr/bin:/bin",
            "TANDEM_LOCK_DIR": str(home / "locks"),
            "CUDA_VISIBLE_DEVICES": "",
        }

    def activate(self, prefix):
        self.environment["PATH"] = f"{prefix}/bin:{self.environment['PATH']}"

    def hide_build(self, environment_at=""):
        """Hides the checkout and its environment. The environment reappears at `environment_at`."""
        self._wrapper = [*private_mounts(), "sh", "-c", HIDE, "sh"]
        self._wrapper += [BUILD_ENVIRONMENT, environment_at, ROOT]
        assert self.command("find", BUILD_ENVIRONMENT, ROOT, "-mindepth", "1").stdout == ""

    def command(self, *arguments, status=0):
        done = subprocess.run(
            [*self._wrapper, *arguments],
            cwd=self.home,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=4 * TIMEOUT_SECONDS,
        )
        assert done.returncode == status, done.stdout[-5000:] + done.stderr[-5000:]
        return done

    def batch(self, *backends):
        (self.home / "model.py").write_text(MODEL)
        spec = {"models": ["file:model.py:block"], "backends": backends, "devices": ["cpu"]}
        quick = {"threads": 1, "precision": 0.2, "max_seconds": 0.5}
        (self.home / "batch.json").write_text(json.dumps(spec | quick))
        return "batch.json"

    def run(self, *backends):
        done = self.command("tandem", "run", self.batch(*backends), "--json")
        return json.loads(done.stdout)["jobs"]

    def last_python_finding(self, *flags, status=0):
        """Returns the last finding of `tandem doctor` about the default Python."""
        report = json.loads(
            self.command("tandem", "doctor", "--json", *flags, status=status).stdout
        )
        return [found for found in report["findings"] if found["subject"] == "python default"][-1]


def verdicts(jobs):
    return [(job["status"], (job["accuracy"] or {}).get("verdict")) for job in jobs]
