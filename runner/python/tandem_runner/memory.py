"""Finds the most memory that a model's tensors take during a call."""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import torch

from tandem_runner import components, storages
from tandem_runner.workload import Workload


def _peak_on_cpu(workload: Workload, call: Callable[[], object]) -> int | None:
    """The CPU allocator keeps no statistics, but reports each block to a profiler.

    This uses the old profiler, as Kineto is slow to start, prints, and opens any GPU.
    """
    autograd: Any = torch._C._autograd
    try:
        profiler: Any = torch._C._profiler
        shapes = stacks = flops = modules = False
        memory = True
        config = profiler.ProfilerConfig(
            profiler.ProfilerState.CPU,
            *(shapes, memory, stacks, flops, modules),
            profiler._ExperimentalConfig(),
        )
        autograd._enable_profiler_legacy(config)
    except Exception:
        return None
    resident = storages.total_bytes(components.of(workload.held_tensors()).values())
    try:
        call()
    finally:
        threads = autograd._disable_profiler_legacy()
    try:
        events = [event for thread in threads for event in thread if event.kind() == "memory_alloc"]
        events.sort(key=lambda event: event.start_us())
        sizes: list[int] = [event.cpu_memory_usage() for event in events]
    except Exception:
        return None
    return resident + max(accumulate(sizes, initial=0))


def _peak_on_accelerator(workload: Workload, call: Callable[[], object]) -> int | None:
    # torch.accelerator has these functions only from PyTorch 2.9.
    api = torch.get_device_module(workload.device.torch_device.type)
    if not hasattr(api, "max_memory_allocated"):
        return None
    workload.device.synchronize()
    api.reset_peak_memory_stats()
    call()
    workload.device.synchronize()
    return int(api.max_memory_allocated())


def peak_bytes(workload: Workload, call: Callable[[], object]) -> int | None:
    measure = _peak_on_cpu if workload.device.kind == "cpu" else _peak_on_accelerator
    return measure(workload, call)
