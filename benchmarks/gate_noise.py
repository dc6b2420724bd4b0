"""How often does `tandem gate` block a change that does nothing, and one that costs 10%?

Each change is a commit of a git repository, gated against its parent with real PyTorch.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from service import BINARY, ROOT, Json, Service, print_header, print_row, start_service

PACKAGE = '''\
"""Revision {revision}."""

import torch
from torch import nn


class Repeated(nn.Module):
    def __init__(self, block, extra=0):
        super().__init__()
        self.block, self.extra = block, extra

    def forward(self, x):
        return [self.block(x + step) for step in range(10 + self.extra)][:10]


def mlp():
    layers = nn.Linear(128, 512), nn.GELU(), nn.Linear(512, 128)
    return Repeated(nn.Sequential(*layers), {extra}), (torch.randn(32, 128),)


def convolution():
    layers = nn.Conv2d(8, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)
    return Repeated(nn.Sequential(*layers)), (torch.randn(1, 8, 32, 32),)


def transformer():
    return Repeated(nn.TransformerEncoderLayer(64, 4, 128)), (torch.randn(16, 1, 64),)


def recurrent():
    return Repeated(nn.GRUCell(128, 128)), (torch.randn(32, 128),)


def normalization():
    return Repeated(nn.Sequential(nn.LayerNorm(512), nn.Softmax(-1))), (torch.randn(128, 512),)
'''
MODELS = ["mlp", "convolution", "transformer", "recurrent", "normalization"]


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.revision = 0
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments: str) -> str:
        author = ["-c", "user.name=tandem", "-c", "user.email=tandem@example.com"]
        command = ["git", "-C", str(self.folder), *author, *arguments]
        return subprocess.check_output(command, text=True).strip()

    def commit(self, slower: bool) -> str:
        self.revision += 1
        (self.folder / "zoo.py").write_text(
            PACKAGE.format(revision=self.revision, extra=int(slower))
        )
        self.git("add", "zoo.py")
        self.git("commit", "--quiet", "--no-gpg-sign", f"--message=Revision {self.revision}")
        return self.git("rev-parse", "HEAD")


def tandem(service: Service, folder: Path, *arguments: str) -> Json:
    command = [str(BINARY), *arguments, "--json", "--server", service.address]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise SystemExit(done.stdout + done.stderr)
    return dict(json.loads(done.stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--changes", type=int, default=40)
    parser.add_argument("--slower-changes", type=int, default=5)
    parser.add_argument("--precision", type=float, default=0.03)
    parser.add_argument("--max-seconds", type=float, default=1)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        repository = Repository(folder)
        (folder / "models.py").write_text(f"from zoo import {', '.join(MODELS)}\n")
        batch = {
            "models": [f"file:models.py:{name}" for name in MODELS],
            "backends": ["eager", "torchscript"],
            "precision": options.precision,
            "max_seconds": options.max_seconds,
        }
        (folder / "batch.json").write_text(json.dumps(batch))
        provision = shlex.join([str(ROOT / "examples/provision/git-checkout.sh"), temporary])
        workers = [
            [f"--cores={core}", f"--provision={provision}"] for core in os.sched_getaffinity(0)
        ]
        counts: Counter[tuple[bool, str]] = Counter()
        with start_service(workers=workers) as service:
            repository.commit(slower=False)
            tandem(service, folder, "run", "batch.json")
            for slower in [False] * options.changes + [True] * options.slower_changes:
                repository.commit(slower)
                run = tandem(service, folder, "run", "batch.json")
                if any(job["status"] != "ok" for job in run["jobs"]):
                    raise SystemExit(f"a job failed: {run}")
                for way, flags in (("alone", ["--no-runs"]), ("paired", [])):
                    report = tandem(service, folder, "gate", run["batch_id"], *flags)
                    counts[slower, way] += not report["passed"]
                    blamed = [
                        (f["model"], f["backend"], *f["evidence"]) for f in report["findings"]
                    ]
                    print(repository.revision, way, blamed, file=sys.stderr)
                for evidence in report["evidence_batch_ids"]:
                    counts[slower, "runs"] += len(service.ask("status", evidence)["jobs"])
                if slower:
                    repository.git("reset", "--quiet", "--hard", "HEAD~")

    print_header("changes", "blocked, with builds", "paired runs for each", "blocked, without")
    for slower, total in ((False, options.changes), (True, options.slower_changes)):
        print_row(
            "10% more work in one model" if slower else "none",
            f"{counts[slower, 'paired']} of {total}",
            f"{counts[slower, 'runs'] / max(total, 1):.1f}",
            f"{counts[slower, 'alone']} of {total}",
        )


if __name__ == "__main__":
    main()
