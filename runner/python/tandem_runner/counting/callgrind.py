"""Counts instructions with Valgrind's Callgrind, for hosts without hardware counters."""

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
# Callgrind accepts requests only as special machine instructions, which these macros emit.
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
    """Builds the request library in the working directory, and returns a command prefix."""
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
        # Imports run about ten times faster without instrumentation.
        "--instr-atstart=no",
        "--collect-atstart=no",
        "--dump-line=no",
        "--read-inline-info=no",
        "--vgdb=no",
        f"--callgrind-out-file={_DUMPS}",
    ]


class Counter:
    """Counts this thread's instructions. The process must run under the command from `prepare`."""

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
