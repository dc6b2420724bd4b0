"""A model for tandem is a function that returns `(module, inputs)`."""

import torch
from torch import nn


class GatedMlp(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(2 * width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        gate, value = self.up(self.norm(x)).chunk(2, dim=-1)
        return x + self.down(nn.functional.silu(gate) * value)


def build(batch_size: int = 1) -> tuple[nn.Module, tuple[torch.Tensor]]:
    """Returns the module and its inputs: a tuple of arguments or a dict of keywords.

    Build everything in float32 on the CPU. tandem sets the seed, the device and the dtype.
    """
    return GatedMlp(width=128), (torch.randn(batch_size, 32, 128),)
