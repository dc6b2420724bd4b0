"""Models with many outputs or many weights."""

from __future__ import annotations

import torch
from torch import nn


class EveryKind(nn.Module):
    """Returns one output of each kind. The first spans two chunks and is not row-major."""

    def forward(self, x):
        few = x[:8]
        masks = few.masked_fill(few > 2, float("-inf")).masked_fill(few < -2, -1e4)
        return x.t(), masks, few.double(), torch.complex(few, -few), few > 0, few.long(), x[0]


def every_kind():
    return EveryKind(), (torch.randn(1100, 1000),)


def empty_weights():
    """Returns a model that takes 256 MiB once its weights have values."""
    module = nn.ParameterList(torch.empty(1 << 22) for _ in range(16))
    return module, (torch.ones(1),)
