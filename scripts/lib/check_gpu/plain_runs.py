"""Runs plain.py, while no job is on the GPU."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from check_gpu.host import COMPILE_CACHE_VARIABLE, Host
from check_gpu.plan import Plain
from check_gpu.processes import Process, wait_until


def _start(host: Host, gpu: Any, plain: Plain, answer: Path) -> Process:
    paths = [str(Path(__file__).parents[1]), host.environment.get("PYTHONPATH", "")]
    cache = host.environment[COMPILE_CACHE_VARIABLE]
    variables = {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        # This process fills the cache that the jobs will read.
        COMPILE_CACHE_VARIABLE: "",
        "TORCHINDUCTOR_CACHE_DIR": cache,
        "TRITON_CACHE_DIR": os.path.join(cache, "triton"),
        # Inductor looks for the environment's own compiler there.
        "PATH": os.pathsep.join([os.path.dirname(host.python), host.environment.get("PATH", "")]),
    }
    index = gpu["device"].partition(":")[2]
    if gpu["kind"] == "cuda":
        # CUDA may number the cards in another order than nvidia-smi.
        variables["CUDA_VISIBLE_DEVICES"], index = gpu["id"], "0"
    command = [host.python, "-m", "check_gpu.plain", index, json.dumps(plain.request), str(answer)]
    return host.start(f"plain-{plain.name}", *command, **variables)


def measure(host: Host, gpu: Any, plains: list[Plain], most_seconds: float) -> dict[str, Any]:
    """Returns each request's answer, or its `failure`."""
    files = {plain.name: host.logs / f"plain-{plain.name}.json" for plain in plains}
    for file in files.values():
        file.unlink(missing_ok=True)
    processes = {plain.name: _start(host, gpu, plain, files[plain.name]) for plain in plains}

    def is_ready(process: Process) -> bool:
        return process.has_ended() or "ready" in process.output().splitlines()

    wait_until(lambda: all(map(is_ready, processes.values())), host.deadline, most_seconds)
    for process in processes.values():
        if not is_ready(process):
            process.stop()
    answers = {}
    for name, process in processes.items():
        process.close_input()
        wait_until(process.has_ended, host.deadline, most_seconds)
        found = files[name].exists()
        answers[name] = (
            json.loads(files[name].read_text()) if found else {"failure": process.ending()}
        )
        process.stop()
    return answers
