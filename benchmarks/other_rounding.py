"""A backend that is right but rounds unlike eager, so that only the reference can pass it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


def plain_attention(module: torch.nn.Module, inputs: object) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        with sdpa_kernel(SDPBackend.MATH):
            return module(*args, **kwargs)

    return call
