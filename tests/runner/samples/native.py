"""Models for the native runner."""

from __future__ import annotations

import dataclasses
from collections import OrderedDict
from typing import Optional

import torch
from torch import nn


@dataclasses.dataclass
class Scores:
    best: torch.Tensor
    absent: Optional[torch.Tensor] = None  # noqa: UP045


torch.export.register_dataclass(Scores, serialized_type_name="native.Scores")


class Awkward(nn.Module):
    """Takes keywords, changes an input and a buffer, and returns every kind of container."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 3)
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x, total, scale=1):
        self.calls += 1
        total += 1
        y = self.linear(x) * scale
        return OrderedDict(
            z=(y, None, [total * self.calls]),
            scores=Scores(y.argmax(1)),
            empty=[],
            odd={"two words": y.sum(), 3: y > 0},
        )


def awkward(batch_size=2):
    return Awkward(), {"total": torch.ones(2), "scale": 3, "x": torch.randn(4, batch_size).t()}


def layers():
    module = nn.Sequential(OrderedDict(z=nn.Linear(16, 1024), a=nn.ReLU(), m=nn.Linear(1024, 2)))
    return module, (torch.randn(8, 16),)


class Echo(nn.Module):
    def forward(self, floats, pair, ascending):
        return {"floats": floats * 1, "ids": pair[0] + 0, "mask": ~pair[1], "up": ascending + 0}


def echo():
    pair = (torch.tensor([3, 1, 2]), torch.tensor([True, False, False]))
    floats = torch.randn(1, 3).expand(2, 3)
    return Echo(), {"ascending": torch.arange(3), "floats": floats, "pair": pair}


class Scripted(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(1))

    def forward(
        self,
        items: list[torch.Tensor],
        table: dict[str, torch.Tensor],
        shift: float,
        word: str = "a",
    ):
        self.calls = self.calls + 1
        return items[0] + table["k"] + shift, self.calls, len(items), shift, True, word + "'s", None


def scripted():
    return Scripted(), ([torch.ones(2), torch.ones(2)], {"k": torch.ones(2)}, 0.5)


class Noisy(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        self.calls.add_(1)
        return x.mul_(2) + torch.rand(2), self.calls.clone()


def noisy():
    return Noisy(), (torch.ones(2),)


class Greedy(nn.Module):
    def forward(self, x):
        return x.new_zeros([1 << 50])


def greedy():
    return Greedy(), (torch.ones(2),)


class Uninitialized(nn.Module):
    """Deterministic algorithms fill new memory with NaN."""

    def forward(self, x):
        return torch.empty_like(x)


def uninitialized():
    return Uninitialized(), (torch.ones(8),)


def sparse():
    return nn.Identity(), (torch.eye(2).to_sparse(),)
