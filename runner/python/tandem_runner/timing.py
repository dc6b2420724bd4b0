"""Takes one sample."""

from __future__ import annotations

import functools
from collections.abc import Callable
from time import perf_counter
from typing import Any

import torch

from tandem_runner.channel import Message
from tandem_runner.devices import Device

# More than any GPU's last cache: an H100 has 50 MB, and an MI300X 256 MB.
_FLUSH_BYTES = 512 << 20


@functools.cache
def _flush_buffer(device: Device) -> torch.Tensor:
    return torch.empty(_FLUSH_BYTES, dtype=torch.int8, device=device.torch_device)


class Timer:
    """Make it before the backend is applied, so that patching a clock does not reach it."""

    def __init__(self, device: Device, *, cold: bool) -> None:
        """With `cold`, a GPU starts each call with empty caches, and times it by its own clock."""
        self._device = device
        self._cold = cold and device.kind != "cpu"
        self._clock, self._event_class = perf_counter, torch.Event
        # The last call's result. The next call frees it on the clock, as a user's loop would.
        self._returned: object = None

    def release(self) -> None:
        self._returned = None

    def sample(
        self,
        call: Callable[[], object],
        calls: int,
        before: Callable[[int], None],
        collect: Callable[[object], tuple[Any, bool]],
        after: Callable[[int, Any], None],
    ) -> Message:
        """Returns fields of a TimeReply.

        `before` and `after` run off the clock. `collect` turns a result into what `after` takes,
        and says whether its own time is part of the call's.
        """
        clock, synchronize = self._clock, self._device.synchronize
        starts, durations = [], []
        for number in range(calls):
            before(number)
            synchronize()
            events = self._flush_and_record() if self._cold else None
            start = clock()
            self._returned = None
            self._returned = call()
            if events:
                events[1].record()
            synchronize()
            end = clock()
            collected, is_charged = collect(self._returned)
            seconds = events[0].elapsed_time(events[1]) / 1000 if events else end - start
            if is_charged:
                synchronize()
                seconds += clock() - end
            after(number, collected)
            del collected
            starts.append(start)
            durations.append(seconds)
        return {"durations": durations, "starts": [] if self._cold else starts}

    def _flush_and_record(self) -> list[Any]:
        """Returns the call's two events, of which the first is recorded."""
        events = [
            self._event_class(self._device.torch_device, enable_timing=True) for _ in range(2)
        ]
        _flush_buffer(self._device).zero_()
        events[0].record()
        return events
