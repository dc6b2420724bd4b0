"""Measures compile time, by phase and without one-off costs that do not depend on the model."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import perf_counter
from typing import Any

# Dynamo's timers, by phase. Each phase includes the phases after it, except that a backward pass is
# compiled outside Dynamo.
_TIMERS = {
    "dynamo": ("entire_frame_compile", "entire_backward_compile"),
    "aot_autograd": ("backend_compile", "entire_backward_compile"),
    "inductor": ("inductor_compile",),
    "code_generation": ("code_gen",),
}
# The timers that have a different name in Dynamo's stack of events.
_EVENTS = {"entire_frame_compile": "dynamo"}

_excluded_ns: Counter[str] = Counter()
_excluded_seconds = 0.0


def _exclude_from_phases(seconds: float) -> None:
    """Subtracts one-off work from the Dynamo timers that are running."""
    with suppress(Exception):
        running = sys.modules["torch._dynamo.utils"].get_chromium_event_logger().get_stack()
        for timer in {timer for timers in _TIMERS.values() for timer in timers}:
            if timer in running or _EVENTS.get(timer) in running:
                _excluded_ns[timer] += int(seconds * 1e9)


def phase_seconds() -> dict[str, float]:
    """Returns the seconds spent so far in each phase. No phase includes another."""
    spent = sys.modules["torch._dynamo.utils"].cumulative_time_spent_ns
    nested = [
        sum(spent.get(timer, 0) - _excluded_ns[timer] for timer in timers) / 1e9
        for timers in _TIMERS.values()
    ]
    return {
        phase: max(outer - inner, 0.0)
        for phase, outer, inner in zip(_TIMERS, nested, [*nested[1:], 0.0])
    }


def now() -> float:
    """Reads a clock that stands still during one-off work."""
    return perf_counter() - _excluded_seconds


@contextmanager
def excluded() -> Iterator[None]:
    """Leaves the block out of compile time, as a one-off cost of the process or toolchain."""
    global _excluded_seconds
    start = now()
    try:
        yield
    finally:
        seconds = now() - start
        _excluded_seconds += seconds
        _exclude_from_phases(seconds)


def _logging() -> Any:
    return sys.modules["torch._logging._internal"]


def write_trace_to(folder: str) -> None:
    """Writes the compiler's structured trace, which tlparse reads, as TORCH_TRACE would."""
    with suppress(KeyError, AttributeError):
        handler = _logging().LOG_TRACE_HANDLER
        handler.root_dir = handler.root_dir or folder
        # Add the handler again: with no folder, it removed itself at the first record.
        _logging().trace_log.addHandler(handler)


def trace_seconds() -> float:
    """Returns the time spent so far on writing the structured trace."""
    with suppress(KeyError, AttributeError):
        return float(sum(_logging().structured_logging_overhead.values()))
    return 0.0
