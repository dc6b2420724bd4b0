"""Measures a device's peak memory bandwidth and peak FLOPS."""

from __future__ import annotations

import functools
from collections.abc import Callable
from time import perf_counter

import torch

from tandem_runner.channel import Message
from tandem_runner.runtime.devices import Device

_TRIES = 5
_MAX_MATRIX_SIDE = 16384
# A matrix product that takes this long runs at the device's full speed.
_MIN_PRODUCT_SECONDS = 0.01
# Enough for two buffers or matrices of 1 GiB, with room to spare.
_NEEDED_GPU_GIB = 3


def _best_seconds(device: Device, work: Callable[[], object]) -> float:
    times = []
    for _ in range(_TRIES):
        device.synchronize()
        start = perf_counter()
        work()
        device.synchronize()
        times.append(perf_counter() - start)
    return min(times)


def _bytes_per_second(device: Device) -> float:
    """Measures memory bandwidth, with buffers too large for any cache."""
    size = (128 << 20) if device.kind == "cpu" else (1 << 30)
    values = torch.ones(size // 4, device=device.torch_device)
    copy = torch.empty_like(values)
    # Both ways read and write the whole buffer. Which is faster depends on the device.
    ways = (lambda: copy.copy_(values), values.neg_)
    return 2 * size / min(_best_seconds(device, way) for way in ways)


def _flops_per_second(device: Device, dtype: torch.dtype) -> float:
    best, side, seconds = 0.0, 128, 0.0
    while seconds < _MIN_PRODUCT_SECONDS and side <= _MAX_MATRIX_SIDE:
        matrix = torch.randn(side, side, dtype=dtype, device=device.torch_device)
        seconds = _best_seconds(device, functools.partial(torch.mm, matrix, matrix.t()))
        best = max(best, 2 * side**3 / seconds)
        side *= 2
    return best


def measure(device: Device, dtype: torch.dtype) -> Message:
    # Check first: the worker reads a failed allocation as the two sides not fitting together.
    if device.kind != "cpu" and device.api.mem_get_info()[0] < _NEEDED_GPU_GIB << 30:
        raise MemoryError(f"the GPU has less than {_NEEDED_GPU_GIB} GiB free")
    return {
        "bytes_per_second": _bytes_per_second(device),
        "flops_per_second": _flops_per_second(device, dtype),
    }
