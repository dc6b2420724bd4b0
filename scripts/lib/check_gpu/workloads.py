"""Models and backends whose true time or memory is known, for tandem to measure.

A model takes its sizes from `shape`, because a batch file has no other way to pass them.
"""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

Model = tuple[nn.Module, tuple[Tensor, ...]]
Call = Callable[..., Any]


class Double(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return 2 * x


def double() -> Model:
    return Double(), (torch.randn(1024),)


class Sleeper(Double):
    def __init__(self, cycles: int) -> None:
        super().__init__()
        self.cycles = cycles

    def forward(self, x: Tensor) -> Tensor:
        torch.cuda._sleep(self.cycles)
        return super().forward(x)


def sleeper(shape: tuple[int]) -> Model:
    """Keeps the GPU busy for `shape[0]` million cycles."""
    return Sleeper(shape[0] * 10**6), (torch.randn(1024),)


def _sleep_launcher(place: str, cycles: int) -> Callable[[], None]:
    def on_main_stream() -> None:
        torch.cuda._sleep(cycles)

    if place == "main-stream":
        return on_main_stream
    if place == "graph":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            on_main_stream()
        return graph.replay
    side = torch.cuda.Stream()

    def on_side_stream() -> None:
        # The main stream never waits for this work, so a timer on that stream alone misses it.
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            on_main_stream()

    return on_side_stream


def sleeping(module: nn.Module, inputs: object, place: str, megacycles: int) -> Call:
    """Returns a backend with the module's output, which sleeps on the GPU in the given place."""
    answer = Double() if isinstance(module, Sleeper) else module
    sleep = _sleep_launcher(place, int(megacycles) * 10**6)

    def call(*args: Tensor) -> Any:
        sleep()
        return answer(*args)

    return call


def two_products(shape: tuple[int, int, int]) -> Model:
    """Builds a model with one large intermediate, rows x wide, which no compiler fuses away."""
    rows, narrow, wide = shape
    layers = nn.Linear(narrow, wide, bias=False), nn.Linear(wide, narrow, bias=False)
    return nn.Sequential(*layers), (torch.randn(rows, narrow),)


def linear_layers(shape: tuple[int, int]) -> Model:
    count, width = shape
    layers = (nn.Linear(width, width, bias=False) for _ in range(count))
    return nn.Sequential(*layers), (torch.randn(8, width),)


class Repeater(nn.Module):
    """Does the same work 100 times, so that doing it once more takes 1% longer."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = nn.Sequential(nn.Linear(width, width), nn.GELU())

    def forward(self, x: Tensor, times: int = 100) -> Any:
        for _ in range(times):
            y = self.layer(x)
        return y


def repeater(shape: tuple[int, int]) -> Model:
    return Repeater(shape[1]), (torch.randn(shape),)


def one_percent_slower(module: Repeater, inputs: object) -> Call:
    return functools.partial(module, times=101)


@functools.cache
def _resident(percent: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Allocates `percent` of the GPU's memory in float32, or twice that in a float64 reference.

    The tensor stays allocated between calls, as weights would, but takes no disk space.
    """
    total = torch.get_device_module(device.type).get_device_properties(device).total_memory
    block = torch.empty(total * percent // 100 // 4, dtype=dtype, device=device)
    # A call reads only this view, which keeps the whole block allocated.
    return block[: len(block) // 256].fill_(1)


class Large(nn.Module):
    def __init__(self, percent: int) -> None:
        super().__init__()
        self.percent = percent

    def forward(self, x: Tensor, offset: float = 2.0**14) -> Tensor:
        ones = _resident(self.percent, x.dtype, x.device)
        # In float32, adding and subtracting the offset loses 14 bits of precision.
        return (x * ones.amax() + offset) - offset


def large(shape: tuple[int]) -> Model:
    """Builds a model that takes `shape[0]` percent of the GPU's memory."""
    return Large(shape[0]), (torch.randn(4096),)


def more_exact(module: Large, inputs: object) -> Call:
    """Returns a backend more exact than eager, so that only the float64 reference can pass it."""
    return functools.partial(module, offset=0.0)


def larger(module: Large, inputs: object, percent: int) -> Call:
    """Returns a backend that takes more memory, and hides running out behind its own error."""
    replacement = Large(int(percent))

    def call(x: Tensor) -> Any:
        try:
            return replacement(x)
        except torch.OutOfMemoryError:
            raise RuntimeError("the backend could not set up its workspace") from None

    return call


class Hog(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        held = []
        while True:
            held.append(torch.empty(1 << 30, dtype=torch.uint8, device=x.device))


def hog() -> Model:
    return Hog(), (torch.randn(4),)


def slow_to_launch(module: nn.Module, inputs: object) -> Call:
    """Returns a backend that leaves the GPU waiting for the host."""

    def call(*args: Tensor) -> Any:
        end = time.perf_counter() + 0.002
        while time.perf_counter() < end:
            pass
        return module(*args)

    return call


def refusing_one_core(module: nn.Module, inputs: object) -> Call:
    """Returns a backend that fails if its process has several cores but a call is bound to one."""
    given = len(os.sched_getaffinity(0))

    def call(*args: Tensor) -> Any:
        if given > 1 and len(cores := os.sched_getaffinity(0)) == 1:
            raise RuntimeError(f"the call was bound to core {min(cores)}, of {given}")
        return module(*args)

    return call


class Zeta(nn.Module):
    def forward(self, x: Tensor) -> Any:
        return torch.special.zeta(x, x)


def zeta() -> Model:
    """Builds a model with no operator that TensorRT can convert."""
    return Zeta(), (2 + torch.rand(1024),)
