"""Valgrind's Callgrind, which counts by emulation where the processor will not."""

from __future__ import annotations

import ctypes
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from tandem_runner.errors import UnsupportedError

_LIBRARY = "callgrind-requests.so"
_DUMPS = "callgrind.out"
# Callgrind takes requests only as a sequence of machine instructions, which these macros give.
_SOURCE = """
#include <valgrind/callgrind.h>
void instrument(void) { CALLGRIND_START_INSTRUMENTATION; }
void begin(void) { CALLGRIND_ZERO_STATS; CALLGRIND_TOGGLE_COLLECT; }
void end(void) { CALLGRIND_TOGGLE_COLLECT; CALLGRIND_DUMP_STATS; }
"""
_TOTAL = re.compile(rb"^totals: (\d+)", re.MULTILINE)


def is_available() -> bool:
    return shutil.which("valgrind") is not None


def prepare() -> list[str]:
    """Builds the requests in the working directory, and returns the start of a command."""
    valgrind = Path(shutil.which("valgrind") or "")
    compiler = next(filter(None, map(shutil.which, ("gcc", "cc", "clang"))), None)
    headers = valgrind.resolve().parents[1] / "include"
    flags = ["-shared", "-fPIC", "-O1", "-xc", "-", "-idirafter", str(headers), "-o", _LIBRARY]
    if compiler is None or subprocess.run([compiler, *flags], input=_SOURCE.encode()).returncode:
        raise UnsupportedError("counting with Callgrind needs a C compiler and valgrind's headers")
    return [
        str(valgrind),
        "--quiet",
        "--tool=callgrind",
        # Imports then run about ten times faster.
        "--instr-atstart=no",
        "--collect-atstart=no",
        "--dump-line=no",
        "--read-inline-info=no",
        "--vgdb=no",
        f"--callgrind-out-file={_DUMPS}",
    ]


class Counter:
    """Of this thread, in a process that `prepare` gave the command for."""

    def __init__(self, starting_folder: Path) -> None:
        self._folder = starting_folder
        requests = ctypes.PyDLL(str(starting_folder / _LIBRARY))
        self._begin, self._end = requests.begin, requests.end
        requests.instrument()

    def count(self, work: Callable[[], object]) -> int:
        self._begin()
        work()
        self._end()
        total = 0
        for dump in self._folder.glob(f"{_DUMPS}.*"):
            total += sum(map(int, _TOTAL.findall(dump.read_bytes())))
            dump.unlink()
        return total
