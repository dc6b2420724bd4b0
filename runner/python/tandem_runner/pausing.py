"""Finds whether a call could gain from its process being stopped, as a sleep or a timeout would."""

from __future__ import annotations

import cProfile
import re
import resource
from collections.abc import Callable

# Matches cProfile's names of built-ins that wait or read a wall clock. CPU clocks are safe.
_SEES_TIME_PASS = re.compile(
    r"time\.(sleep|time|monotonic|perf_counter|clock_gettime)|select\.|'acquire' of|socket|now>"
)
# A page fault may block a call that otherwise never waits.
_TRIES = 3


def _blocks(call: Callable[[], object]) -> bool:
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
    call()
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw != before


def is_pausable(call: Callable[[], object]) -> bool:
    """Returns False if a call could progress while its process is stopped, as a sleep would."""
    profile = cProfile.Profile()
    try:
        profile.enable()
    except ValueError:
        # The model has a profiler of its own running.
        return False
    try:
        blocked = _blocks(call)
    finally:
        profile.disable()
    built_ins = [entry.code for entry in profile.getstats() if isinstance(entry.code, str)]
    if any(map(_SEES_TIME_PASS.search, built_ins)):
        return False
    return not (blocked and all(_blocks(call) for _ in range(_TRIES - 1)))
