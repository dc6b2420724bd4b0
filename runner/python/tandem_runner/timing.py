"""Takes one sample."""

from __future__ import annotations

import functools
import gc
from collections.abc import Callable
from itertools import repeat

# Bound on import, so that user code which patches `time` does not change our clock.
from time import perf_counter

import torch

from tandem_runner.channel import Message
from tandem_runner.devices import Device
from tandem_runner.snapshots import InputSnapshot

# With more in a sample, calls are so short that reading the clock after each would show.
_MOST_CALLS_TIMED_SINGLY = 200
# More than any GPU's last cache: an H100 has 50 MB, and an MI300X 256 MB.
_FLUSH_BYTES = 512 << 20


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


@functools.cache
def _flush_buffer(device: Device) -> torch.Tensor:
    return torch.empty(_FLUSH_BYTES, dtype=torch.int8, device=device.torch_device)


def _time_cold(
    call: Callable[[], object], calls: int, device: Device, inputs: InputSnapshot
) -> Message:
    """By the device's own clock, which can leave out the flush before each call."""
    events = [
        [torch.Event(device.torch_device, enable_timing=True) for _ in range(2)]
        for _ in range(calls)
    ]
    for start, end in events:
        inputs.restore_mutated()
        _flush_buffer(device).zero_()
        start.record()
        call()
        end.record()
    device.synchronize()
    call_seconds = [start.elapsed_time(end) / 1000 for start, end in events]
    return {"seconds": sum(call_seconds), "call_seconds": call_seconds}


def sample(
    call: Callable[[], object], calls: int, device: Device, inputs: InputSnapshot, *, cold: bool
) -> Message:
    """Times `calls` calls, on a GPU with `cold` caches if asked. Returns fields of a TimeReply."""
    gc.disable()
    try:
        if cold and device.kind != "cpu":
            return _time_cold(call, calls, device, inputs)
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
