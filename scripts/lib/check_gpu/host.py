"""Starts the processes of one check-gpu command, in a temporary folder and environment."""

from __future__ import annotations

import json
import math
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from check_gpu.processes import CheckError, Process, wait_until

# networks.py reads this variable.
COMPILE_CACHE_VARIABLE = "CHECK_GPU_COMPILE_CACHE"


class Host:
    def __init__(self, tandem: str, python: str, folder: Path, deadline: float) -> None:
        self.tandem, self.python, self.folder, self.deadline = tandem, python, folder, deadline
        self.logs = folder / "logs"
        self.logs.mkdir()
        for name in ("workloads.py", "networks.py"):
            shutil.copy(Path(__file__).with_name(name), folder)
        user_connection = ("TANDEM_SERVER", "TANDEM_TOKEN", "TANDEM_TLS")
        self.environment = {
            k: v for k, v in os.environ.items() if not k.startswith(user_connection)
        } | {
            COMPILE_CACHE_VARIABLE: str(folder / "compiled"),
            # Start with an empty cache: a cached reference would not test the GPU's memory.
            "XDG_CACHE_HOME": str(folder / "cache"),
            "HF_HUB_OFFLINE": "1",
        }
        self._started: list[Process] = []

    def start(self, name: str, *command: str, **variables: str) -> Process:
        process = Process([*command], self.logs / name, self.folder, self.environment | variables)
        self._started.append(process)
        return process

    def stop_all(self) -> None:
        while self._started:
            self._started.pop().stop()

    def start_doctor(self, name: str, *flags: str) -> Process:
        flags += (f"--python=default={self.python}", f"--state-dir={self.folder}/doctor")
        return self.start(name, self.tandem, "doctor", "--json", *flags)

    def wait_for_json(self, process: Process) -> Any:
        """Waits for a tandem command, and returns its JSON."""
        wait_until(process.has_ended, self.deadline, math.inf)
        return json_of(process)

    def has_package(self, name: str) -> bool:
        code = f"import importlib.util as u; raise SystemExit(u.find_spec({name!r}) is None)"
        return subprocess.run([self.python, "-c", code], env=self.environment).returncode == 0


def json_of(process: Process) -> Any:
    try:
        return json.loads(process.output())
    except ValueError:
        raise CheckError(process.describe_exit()) from None


def choose_gpu(doctor: Any, wanted: str | None) -> Any:
    gpus = doctor["gpus"]
    if not gpus:
        raise CheckError("this host has no GPU, so nothing was measured; run tandem doctor")
    for gpu in gpus:
        if wanted in (None, gpu["device"], gpu["id"]):
            return gpu
    names = ", ".join(gpu["device"] for gpu in gpus)
    raise CheckError(f"--device: {wanted} is not a GPU of this host; choose from {names}")
