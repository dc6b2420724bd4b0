"""A backend for tandem is a function `(module, inputs)` that returns a callable like the module."""

import torch
from torch import nn


def trace(module: nn.Module, inputs: tuple[torch.Tensor, ...], freeze: bool = False) -> nn.Module:
    """The module and its inputs are already on the job's device and in its dtype."""
    traced = torch.jit.trace(module, inputs)
    return torch.jit.freeze(traced) if freeze else traced
