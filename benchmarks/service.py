"""A server and workers of this checkout's tandem, with a database and caches of their own."""

from __future__ import annotations

import functools
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
LAUNCHER = ROOT / "tandem"
BINARY = ROOT / "build/bin/tandem"
MODELS = ["timm/mobilenetv2_100", "huggingface/bert-tiny"]

Json = dict[str, Any]


@dataclass(frozen=True)
class Service:
    address: str
    server_pid: int
    worker_pid: int

    def ask(self, *arguments: str, batch: Json | None = None) -> Json:
        """Fails if a job does."""
        command = [str(BINARY), *arguments, "--json", "--server", self.address]
        output = subprocess.check_output(command, input=json.dumps(batch), text=True)
        return dict(json.loads(output))

    def run(self, batch: Json) -> list[Json]:
        return list(self.ask("run", "-", batch=batch)["jobs"])


@functools.cache
def default_python() -> Path:
    command = [str(ROOT / "scripts/setup"), "--no-build", "--print-prefix"]
    return Path(subprocess.check_output(command, text=True).strip(), "bin/python")


@contextmanager
def start_service(device: str = "cpu", workers: Sequence[list[str]] = ([],)) -> Iterator[Service]:
    """Each of `workers` is one worker's further flags."""
    subprocess.run([LAUNCHER, "--version"], check=True, stdout=subprocess.DEVNULL)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        address = f"unix:{folder}/socket"
        # Set-up finds its own cache through XDG_CACHE_HOME too, so the launcher is not used below.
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
        common = ["worker", "--server", address, "--device", device]
        started = [
            start(*common, "--state-dir", f"{folder}/{number}", *flags)
            for number, flags in enumerate(workers)
        ]
        service = Service(address, server.pid, started[0].pid)
        while len(service.ask("workers")["workers"]) < len(started):
            if any(worker.poll() is not None for worker in started):
                raise SystemExit(f"no worker could start on {device}")
            time.sleep(0.2)
        yield service


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print_row(*["---"] * len(titles))
