"""Finds whether a call could gain from its process being stopped, as a sleep or a timeout would."""

from __future__ import annotations

import cProfile
import re
from collections.abc import Callable
from time import perf_counter, thread_time

# As the profiler names built-in functions. Clocks of CPU time stop with the process.
_SEES_TIME_PASS = re.compile(
    r"time\.(sleep|time|monotonic|perf_counter|clock_gettime)|select\.|'acquire' of|socket|now>"
)
_LEAST_BUSY = 0.5


def is_pausable(call: Callable[[], object]) -> bool:
    profile = cProfile.Profile()
    start, start_busy = perf_counter(), thread_time()
    try:
        profile.enable()
    except ValueError:
        # The model has a profiler of its own running.
        return False
    try:
        call()
    finally:
        profile.disable()
    # Native code's waits show only as time off the core.
    if thread_time() - start_busy < _LEAST_BUSY * (perf_counter() - start):
        return False
    built_ins = [entry.code for entry in profile.getstats() if isinstance(entry.code, str)]
    return not any(map(_SEES_TIME_PASS.search, built_ins))
