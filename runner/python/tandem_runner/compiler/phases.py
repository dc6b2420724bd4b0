"""Measures compile time, by phase and without one-off costs that do not depend on the model."""

from __future__ import annotations

import sys
from collections import Counter
from contextlib import suppress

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

_excused: Counter[str] = Counter()


def excuse(seconds: float) -> None:
    """Subtracts one-off work from the Dynamo timers that are running."""
    with suppress(Exception):
        running = sys.modules["torch._dynamo.utils"].get_chromium_event_logger().get_stack()
        for timer in {timer for timers in _TIMERS.values() for timer in timers}:
            if timer in running or _EVENTS.get(timer) in running:
                _excused[timer] += int(seconds * 1e9)


def totals() -> dict[str, float]:
    """Returns the seconds spent so far in each phase. No phase includes another."""
    spent = sys.modules["torch._dynamo.utils"].cumulative_time_spent_ns
    nested = [
        sum(spent.get(timer, 0) - _excused[timer] for timer in timers) / 1e9
        for timers in _TIMERS.values()
    ]
    return {
        phase: max(outer - inner, 0.0)
        for phase, outer, inner in zip(_TIMERS, nested, [*nested[1:], 0.0])
    }
