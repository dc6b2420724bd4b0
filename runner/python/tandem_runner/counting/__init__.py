"""Counts a job's instructions in a new process.

A forked subject would not do: its heap, and so its count, depends on the fork server's history.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path

from tandem_runner.channel import Message
from tandem_runner.counting import callgrind, hardware
from tandem_runner.errors import RunnerError, UnsupportedError


def count(request: Message) -> Message:
    """Answers a CountRequest with an Instructions message, or raises."""
    if hardware.is_available():
        method, launcher = "hardware", []
    elif callgrind.is_available():
        method, launcher = "callgrind", callgrind.prepare()
    else:
        raise UnsupportedError(
            "cannot count instructions: there are no hardware counters, and no valgrind on PATH"
        )
    Path("count-request").write_text(json.dumps(request, sort_keys=True))
    variables = {
        # Threads that wait for each other run a different number of instructions each time.
        "OMP_NUM_THREADS": "1",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        # Valgrind 3.27 mislocates a program behind a symbolic link, so the link is resolved below.
        # These two variables keep a virtual environment active despite that.
        "PYTHONEXECUTABLE": sys.executable,
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    python = os.path.realpath(sys.executable)
    status = subprocess.call(
        [*launcher, python, "-m", __name__, method, "count-request", "count-reply"],
        env={**os.environ, **variables},
        preexec_fn=hardware.fix_addresses,
    )
    if status != 0:
        raise RunnerError(f"the process that counts instructions ended with status {status}")
    reply: Message = json.loads(Path("count-reply").read_text())
    if failure := reply.get("failure"):
        error = RunnerError(failure["message"])
        error.kind = failure["kind"]
        raise error
    return {"method": method, **reply}
