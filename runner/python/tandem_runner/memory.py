"""Finds the most memory that a model's tensors take during a call."""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate

import torch

from tandem_runner import components, legacy_profiler, storages
from tandem_runner.workload import Workload


def _peak_on_cpu(workload: Workload, call: Callable[[], object]) -> int | None:
    """The CPU allocator keeps no statistics, but reports each block to a profiler."""
    resident = storages.total_bytes(components.of(workload.held_tensors()).values())
    _, events = legacy_profiler.record(call, shapes=False, memory=True)
    if events is None:
        return None
    sizes = (event.cpu_memory_usage() for event in events if event.kind() == "memory_alloc")
    return resident + int(max(accumulate(sizes, initial=0)))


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
