"""Takes one sample."""

from __future__ import annotations

import gc
from collections.abc import Callable
from itertools import repeat

# Bound on import, so that user code which patches `time` does not change our clock.
from time import perf_counter

from tandem_runner.snapshots import InputSnapshot


def _time_together(
    call: Callable[[], object], calls: int, synchronize: Callable[[], None]
) -> float:
    loop = repeat(None, calls)
    synchronize()
    start = perf_counter()
    for _ in loop:
        call()
    synchronize()
    return perf_counter() - start


def sample(
    call: Callable[[], object], calls: int, synchronize: Callable[[], None], inputs: InputSnapshot
) -> float:
    """Returns the seconds that `calls` calls took."""
    gc.disable()
    try:
        if not inputs.mutated:
            return _time_together(call, calls, synchronize)
        seconds = 0.0
        for _ in range(calls):
            inputs.restore_mutated()
            seconds += _time_together(call, 1, synchronize)
        return seconds
    finally:
        # The sample's garbage is all young, so this frees it without a full collection.
        gc.collect(1)
        gc.enable()
        inputs.note_mutations(compare_values=False)
