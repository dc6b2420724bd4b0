"""Runs the plain.py processes that a part of the check needs, while no job is on the GPU."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from check_gpu.host import COMPILE_CACHE_VARIABLE, Host
from check_gpu.plan import PlainRun
from check_gpu.processes import Process, wait_until


def _start(host: Host, gpu: Any, plain: PlainRun, answer: Path) -> Process:
    paths = [str(Path(__file__).parents[1]), host.environment.get("PYTHONPATH", "")]
    cache = host.environment[COMPILE_CACHE_VARIABLE]
    variables = {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        # This process fills the cache that the jobs will read.
        COMPILE_CACHE_VARIABLE: "",
        "TORCHINDUCTOR_CACHE_DIR": cache,
        "TRITON_CACHE_DIR": os.path.join(cache, "triton"),
        # Inductor finds the Python environment's own compiler through PATH.
        "PATH": os.pathsep.join([os.path.dirname(host.python), host.environment.get("PATH", "")]),
    }
    index = gpu["device"].partition(":")[2]
    if gpu["kind"] == "cuda":
        # Select the GPU by id, because CUDA and nvidia-smi may number the GPUs differently.
        variables["CUDA_VISIBLE_DEVICES"], index = gpu["id"], "0"
    command = [host.python, "-m", "check_gpu.plain", index, json.dumps(plain.request), str(answer)]
    return host.start(f"plain-{plain.name}", *command, **variables)


def measure(host: Host, gpu: Any, plains: list[PlainRun], timeout: float) -> dict[str, Any]:
    """Returns each run's measurements by name, or {"failure": message} for a run that failed."""
    files = {plain.name: host.logs / f"plain-{plain.name}.json" for plain in plains}
    for file in files.values():
        file.unlink(missing_ok=True)
    processes = {plain.name: _start(host, gpu, plain, files[plain.name]) for plain in plains}

    def is_ready(process: Process) -> bool:
        return process.has_ended() or "ready" in process.output().splitlines()

    wait_until(lambda: all(map(is_ready, processes.values())), host.deadline, timeout)
    for process in processes.values():
        if not is_ready(process):
            process.stop()
    answers = {}
    for name, process in processes.items():
        process.close_input()
        wait_until(process.has_ended, host.deadline, timeout)
        found = files[name].exists()
        answers[name] = (
            json.loads(files[name].read_text()) if found else {"failure": process.describe_exit()}
        )
        process.stop()
    return answers
