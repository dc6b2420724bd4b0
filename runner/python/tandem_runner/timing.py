"""Times the calls of one sample. docs/method.md gives the reasoning."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import torch

from tandem_runner.channel import Message
from tandem_runner.runtime.devices import Device
from tandem_runner.tensor_utils import tensors

# This exceeds any GPU's last-level cache: an H100 has 50 MB, and an MI300X 256 MB.
_FLUSH_BYTES = 512 << 20
# Two waits for an idle GPU differ by less than this.
_MIN_WAIT_SECONDS = 20e-6


@functools.cache
def _flush_buffer(device: Device) -> torch.Tensor:
    return tensors.off_heap([_FLUSH_BYTES], torch.int8, device.torch_device)


@dataclass(frozen=True)
class Calls:
    """The calls of one sample. `before` and `after` take the call's number."""

    count: int
    # The number of initial calls whose times are discarded.
    lead_in: int
    before: Callable[[int], None]
    call: Callable[[], object]
    # Turns a result into the argument of `after`, and says whether to add its own time to the
    # call's.
    collect: Callable[[object], tuple[Any, bool]]
    after: Callable[[int, Any], None]


class Timer:
    """Times calls. Create it before applying the backend, so that a patched clock has no effect."""

    def __init__(self, device: Device, *, cold: bool) -> None:
        """With `cold`, each GPU call starts with empty caches and is timed by the GPU's clock."""
        self._device = device
        self._cold = cold and device.kind != "cpu"
        self._clock = perf_counter
        if device.kind != "cpu":
            self._start = torch.Event(device.torch_device, enable_timing=True)
            self._end = torch.Event(device.torch_device, enable_timing=True)
        # The last call's result. The next call frees it while timed, as a user's loop would.
        self._returned: object = None
        self._used_other_streams = True
        self._launch_bound_calls = 0

    def release(self) -> None:
        self._returned = None

    def sample(self, calls: Calls) -> Message:
        """Times each call separately. `before` and `after` are not timed.

        Returns fields of a TimeReply.
        """
        clock, synchronize, call = self._clock, self._device.synchronize, calls.call
        starts, durations = [], []
        self._launch_bound_calls = 0
        for number in range(calls.count):
            calls.before(number)
            synchronize()
            if self._cold:
                seconds = self._time_cold(call, counts=number >= calls.lead_in)
                end = clock()
            else:
                start = clock()
                self._returned = None
                self._returned = call()
                synchronize()
                end = clock()
                seconds = end - start
                starts.append(start)
            collected, is_charged = calls.collect(self._returned)
            if is_charged:
                synchronize()
                seconds += clock() - end
            calls.after(number, collected)
            del collected
            durations.append(seconds)
        return {
            "durations": durations,
            "starts": starts,
            "launch_bound_calls": self._launch_bound_calls,
        }

    def pipelined_sample(self, calls: Calls) -> Message:
        """Times calls without waiting for the GPU between them. Only the last call reaches `after`.

        The events are queued behind the lead-in, so the time to fill the pipeline is left out.
        """
        self._device.synchronize()
        start, collected = self._clock(), None
        for number in range(calls.count):
            if number == calls.lead_in:
                self._start.record()
            calls.before(number)
            collected = self._returned = None
            self._returned = calls.call()
            collected, _ = calls.collect(self._returned)
        self._end.record()
        other_streams = self._wait_for_other_streams()
        seconds = (self._clock() - start) / calls.count
        # Use the events only if other streams had little work, as events cover one stream.
        if other_streams < seconds / 100:
            seconds = self._between_events() / (calls.count - calls.lead_in)
        calls.after(calls.count - 1, collected)
        return {"durations": [seconds] * calls.count}

    def _time_cold(self, call: Callable[[], object], *, counts: bool) -> float:
        # The host launches the call while the GPU is flushing, so the events hold only GPU time.
        _flush_buffer(self._device).zero_()
        # But work on another stream could hide under the flush. The lead-in looks for such work.
        if self._used_other_streams or not counts:
            self._device.synchronize()
        self._returned = None
        self._start.record()
        self._returned = call()
        self._end.record()
        self._launch_bound_calls += counts and self._start.query()
        other_streams = self._wait_for_other_streams()
        self._used_other_streams = other_streams > 0
        return self._between_events() + other_streams

    def _between_events(self) -> float:
        return float(self._start.elapsed_time(self._end)) / 1000

    def _wait_for_other_streams(self) -> float:
        """Returns how long the GPU went on working after it had reached the last event."""
        clock, synchronize = self._clock, self._device.synchronize
        self._end.synchronize()
        reached = clock()
        synchronize()
        idle = clock()
        # A second wait shows what waiting itself costs.
        synchronize()
        seconds = (idle - reached) - (clock() - idle)
        return seconds if seconds > _MIN_WAIT_SECONDS else 0.0
