"""Takes one sample."""

from __future__ import annotations

import gc
from collections.abc import Callable
from itertools import repeat

# Bound on import, so that user code which patches `time` does not change our clock.
from time import perf_counter

from tandem_runner.channel import Message
from tandem_runner.devices import Device
from tandem_runner.snapshots import InputSnapshot

# With more in a sample, calls are so short that reading the clock after each would show.
_MOST_CALLS_TIMED_SINGLY = 200


def _time_together(
    call: Callable[[], object], calls: int, synchronize: Callable[[], None]
) -> Message:
    loop = repeat(None, calls)
    synchronize()
    start = perf_counter()
    for _ in loop:
        call()
    synchronize()
    return {"seconds": perf_counter() - start, "start_seconds": start}


def _time_each(call: Callable[[], object], calls: int, synchronize: Callable[[], None]) -> Message:
    """Would keep an accelerator from overlapping one call with the next."""
    synchronize()
    marks = [perf_counter()]
    for _ in repeat(None, calls):
        call()
        synchronize()
        marks.append(perf_counter())
    return {
        "seconds": marks[-1] - marks[0],
        "start_seconds": marks[0],
        "call_seconds": [end - start for start, end in zip(marks, marks[1:])],
    }


def sample(
    call: Callable[[], object], calls: int, device: Device, inputs: InputSnapshot
) -> Message:
    """Times `calls` calls. Returns fields of a TimeReply."""
    gc.disable()
    try:
        if inputs.mutated:
            seconds = 0.0
            for _ in range(calls):
                inputs.restore_mutated()
                seconds += _time_together(call, 1, device.synchronize)["seconds"]
            return {"seconds": seconds}
        if device.kind == "cpu" and calls <= _MOST_CALLS_TIMED_SINGLY:
            return _time_each(call, calls, device.synchronize)
        return _time_together(call, calls, device.synchronize)
    finally:
        # The sample's garbage is all young, so this frees it without a full collection.
        gc.collect(1)
        gc.enable()
        inputs.note_mutations(compare_values=False)
