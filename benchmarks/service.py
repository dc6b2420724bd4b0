"""Shared by the benchmarks: starts a private server and worker, and prints Markdown tables."""

from __future__ import annotations

import functools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BINARY = ROOT / "build/bin/tandem"

Json = dict[str, Any]


@dataclass(frozen=True)
class Service:
    address: str
    server_pid: int
    worker_pid: int

    def command(
        self,
        *arguments: str,
        batch: Json | None = None,
        check: bool = True,
        cwd: Path | None = None,
    ) -> Json:
        """Runs a tandem command and returns its JSON. With `check`, a failed job raises."""
        command = [str(BINARY), *arguments, "--json", "--server", self.address]
        ended = subprocess.run(
            command,
            input=json.dumps(batch),
            stdout=subprocess.PIPE,
            text=True,
            check=check,
            cwd=cwd,
        )
        return dict(json.loads(ended.stdout))

    def run(self, batch: Json, check: bool = True) -> list[Json]:
        return list(self.command("run", "-", batch=batch, check=check)["jobs"])


def build_tandem() -> None:
    """Brings BINARY up to date, by running the launcher."""
    subprocess.run([ROOT / "tandem", "--version"], check=True, stdout=subprocess.DEVNULL)


@functools.cache
def default_python() -> Path:
    command = [str(ROOT / "scripts/setup"), "--no-build", "--print-prefix"]
    return Path(subprocess.check_output(command, text=True).strip(), "bin/python")


@contextmanager
def start_service(device: str = "cpu") -> Iterator[Service]:
    """Builds tandem, and runs a server and one worker with their own database and caches."""
    build_tandem()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        address = f"unix:{folder}/socket"
        # Run BINARY below: with this XDG_CACHE_HOME, the launcher would set everything up again.
        environment = {
            "TANDEM_DEFAULT_PYTHON": str(default_python()),
            **os.environ,
            "XDG_CACHE_HOME": folder,
        }

        def start(*arguments: str) -> subprocess.Popen[bytes]:
            daemon = subprocess.Popen(
                [BINARY, *arguments], env=environment, stderr=subprocess.DEVNULL
            )
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)
            return daemon

        server = start("server", "--db", f"{folder}/db", "--listen", address)
        flags = ["--server", address, "--device", device, "--state-dir", f"{folder}/worker"]
        worker = start("worker", *flags)
        service = Service(address, server.pid, worker.pid)
        while not service.command("workers")["workers"]:
            if worker.poll() is not None:
                raise SystemExit(f"no worker could start on {device}")
            time.sleep(0.2)
        yield service


def write_fake_python(path: Path, worker: str) -> None:
    """Writes an interpreter that runs the tests' fake runner, with its state beside `path`."""
    script = ROOT / "tests/e2e/fake_runner.py"
    runner = [sys.executable, "-IS", str(script), str(path.parent), worker, ""]
    path.write_text(f"#!/bin/sh\nexec {shlex.join(runner)}\n")
    path.chmod(0o755)


def small_models() -> list[str]:
    """Returns the architectures of false_alarms.yaml."""
    return re.findall(r"(?m)^  - (\S+/\S+)$", (ROOT / "benchmarks/false_alarms.yaml").read_text())


def git(folder: Path, *arguments: str) -> str:
    author = ["-c", "user.name=tandem", "-c", "user.email=tandem@example.com"]
    return subprocess.check_output(["git", "-C", folder, *author, *arguments], text=True)


def read_json_lines(path: Path) -> list[Json]:
    """Returns the file's records, or none if the file does not exist."""
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def append_json_line(path: Path, record: Json) -> None:
    with path.open("a") as file:
        print(json.dumps(record), file=file)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print_row(*["---"] * len(titles))
