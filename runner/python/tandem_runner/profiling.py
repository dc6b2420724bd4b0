"""Runs calls under PyTorch's profilers."""

from __future__ import annotations

from collections.abc import Callable

import torch

from tandem_runner.devices import Device

CALLS = 3


def record(device: Device, call: Callable[[], object]) -> torch.profiler.profile:
    kinds = {"CPU", device.torch_device.type.upper()}
    activities = [getattr(torch.profiler.ProfilerActivity, kind) for kind in kinds]
    profile = torch.profiler.profile(activities=activities)
    with profile:
        for _ in range(CALLS):
            call()
            device.synchronize()
    return profile


def export(device: Device, call: Callable[[], object], path: str) -> None:
    """Writes a Chrome trace."""
    record(device, call).export_chrome_trace(path)
