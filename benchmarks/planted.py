"""Backends with a known effect, which other benchmarks ask tandem to measure."""

from __future__ import annotations

from collections.abc import Callable
from time import thread_time
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


def slowed(module: torch.nn.Module, inputs: object, slowdown: float = 0) -> Callable[..., Any]:
    """Returns eager followed by a busy wait of `slowdown` times the call's duration."""
    on_cpu = next(module.parameters()).is_cpu

    def call(*args: Any, **kwargs: Any) -> Any:
        # Use CPU time, so that the wait behaves like work: it pauses while the process is stopped.
        start = thread_time()
        output = module(*args, **kwargs)
        if not on_cpu:
            torch.accelerator.synchronize()
        end = start + (thread_time() - start) * (1 + slowdown)
        while thread_time() < end:
            pass
        return output

    return call


def plain_attention(module: torch.nn.Module, inputs: object) -> Callable[..., Any]:
    """Returns a correct backend that rounds unlike eager, so that passing needs the reference."""

    def call(*args: Any, **kwargs: Any) -> Any:
        with sdpa_kernel(SDPBackend.MATH):
            return module(*args, **kwargs)

    return call
