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
) -> dict[str, float]:
    loop = repeat(None, calls)
    synchronize()
    start = perf_counter()
    for _ in loop:
        call()
    synchronize()
    return {"seconds": perf_counter() - start, "start_seconds": start}


def sample(
    call: Callable[[], object], calls: int, synchronize: Callable[[], None], inputs: InputSnapshot
) -> dict[str, float]:
    """Times `calls` calls. Returns fields of a TimeReply."""
    gc.disable()
    try:
        if not inputs.mutated:
            return _time_together(call, calls, synchronize)
        seconds = 0.0
        for _ in range(calls):
            inputs.restore_mutated()
            seconds += _time_together(call, 1, synchronize)["seconds"]
        return {"seconds": seconds}
    finally:
        # The sample's garbage is all young, so this frees it without a full collection.
        gc.collect(1)
        gc.enable()
        inputs.note_mutations(compare_values=False)
