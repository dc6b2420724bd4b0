"""Tracks the recording of CUDA graphs, whether by a compiler or by the user's code.

A replay allocates nothing, so only the recording shows how much memory a graph uses.
"""

from __future__ import annotations

import functools
import weakref
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from tandem_runner.compiler import compile_time
from tandem_runner.runtime import device_memory

_GRAPH_CLASSES = ("CUDAGraph", "XPUGraph")

Pool = tuple[int, ...]


@dataclass
class Totals:
    """Counts the recordings of the whole process."""

    recordings: int = 0
    # Kept apart from `compile_time.now`, because most graphs are recorded after the first call.
    seconds: float = 0.0


totals = Totals()
# Maps each live graph to its pool and the pool's peak bytes during recording, or to None if the
# allocator did not report them.
_graphs: weakref.WeakKeyDictionary[Any, tuple[Pool, int] | None] = weakref.WeakKeyDictionary()


def _bytes_by_pool(api: Any) -> Counter[Pool]:
    used: Counter[Pool] = Counter()
    for segment in api.memory_snapshot():
        used[tuple(segment["segment_pool_id"])] += segment["allocated_size"]
    return used


def _watch_memory(api: Any, graph: Any, recording: ExitStack) -> None:
    in_pools, allocated = _bytes_by_pool(api), api.memory_allocated()
    device_memory.reset_peak(api)

    @recording.callback
    def note_peak() -> None:
        with suppress(Exception):
            pool = tuple(graph.pool())
            _graphs[graph] = pool, in_pools[pool] + api.max_memory_allocated() - allocated


def _watch_class(api: Any, graph_class: Any) -> None:
    begin, end = graph_class.capture_begin, graph_class.capture_end
    # PyTorch records one graph at a time.
    recording = ExitStack()

    @functools.wraps(begin)
    def capture_begin(graph: Any, *arguments: Any, **keywords: Any) -> None:
        _graphs[graph] = None
        totals.recordings += 1
        with ExitStack() as beginning:
            beginning.enter_context(compile_time.excluded())
            with suppress(Exception):
                _watch_memory(api, graph, beginning)
            beginning.callback(_add_seconds_since, perf_counter())
            begin(graph, *arguments, **keywords)
            recording.push(beginning.pop_all())

    @functools.wraps(end)
    def capture_end(graph: Any) -> None:
        with recording:
            end(graph)

    graph_class.capture_begin, graph_class.capture_end = capture_begin, capture_end


def _add_seconds_since(start: float) -> None:
    totals.seconds += perf_counter() - start


@functools.cache
def watch(api: Any) -> None:
    """Hooks the graph classes of `api`, the device's module, such as torch.cuda."""
    for name in _GRAPH_CLASSES:
        if hasattr(api, name):
            _watch_class(api, getattr(api, name))


def exist() -> bool:
    return bool(_graphs)


def replay_bytes(api: Any) -> int | None:
    """Returns the bytes that replays use but the allocator counts as free, or None if unknown."""
    peaks: Counter[Pool] = Counter()
    for recorded in list(_graphs.values()):
        if recorded is None:
            return None
        pool, peak = recorded
        peaks[pool] = max(peaks[pool], peak)
    return sum((peaks - _bytes_by_pool(api)).values()) if peaks else 0
