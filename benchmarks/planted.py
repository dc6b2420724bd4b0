"""A backend that is eager, and then busy for a known share of the time that that took."""

from __future__ import annotations

from collections.abc import Callable
from time import thread_time
from typing import Any

import torch


def slowed(module: torch.nn.Module, inputs: object, slowdown: float = 0) -> Callable[..., Any]:
    on_cpu = next(module.parameters()).is_cpu

    def call(*args: Any, **kwargs: Any) -> Any:
        # CPU time, so that the extra behaves like work: it stands still while the process does.
        start = thread_time()
        output = module(*args, **kwargs)
        if not on_cpu:
            torch.accelerator.synchronize()
        end = start + (thread_time() - start) * (1 + slowdown)
        while thread_time() < end:
            pass
        return output

    return call
