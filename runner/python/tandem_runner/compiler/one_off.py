"""Keeps count of time spent on the process or the toolchain, which is not the model's to pay."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from tandem_runner.compiler import phases

_seconds = 0.0


def charged_clock() -> float:
    """Reads a clock that stands still during one-off work."""
    return perf_counter() - _seconds


@contextmanager
def uncharged() -> Iterator[None]:
    """Leaves the block out of compile time, as a one-off cost of the process or toolchain."""
    global _seconds
    start = charged_clock()
    try:
        yield
    finally:
        seconds = charged_clock() - start
        _seconds += seconds
        phases.excuse(seconds)
