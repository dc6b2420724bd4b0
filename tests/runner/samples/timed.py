"""Models whose inputs or state need care between timed calls."""

import copy
import random

import torch
from torch import nn


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def echoes():
    tokens = torch.tensor([[101, *range(40, 20, -2), 102, 0, 0]])
    mask = torch.zeros(4, 4).masked_fill(torch.ones(4, 4).triu(1).bool(), -torch.inf)
    inputs = torch.tensor([0.0, -2.0, 3.0, 1.0]), tokens, mask, torch.arange(12)
    return Function(lambda *given: [x.clone() for x in given]), inputs


def routes():
    return Function(lambda x: x[x > 0.7].exp()), (torch.rand(256),)


def routes_beside_data():
    return Function(lambda x, gate: x * gate[gate > 0.7].sum()), (torch.randn(8), torch.rand(256))


def draws():
    return Function(lambda x: x + torch.rand(4) + random.random()), (torch.randn(4),)


def _append_to_input(x, cache):
    cache["keys"] = torch.cat([cache["keys"], x])
    cache["seen"].append(1)
    cache[len(cache)] = None
    return torch.tensor([len(cache["keys"]), len(cache["seen"]), len(cache)])


def grows_its_input():
    return Function(_append_to_input), (torch.randn(4), {"keys": torch.randn(4), "seen": []})


class Growing(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("keys", torch.zeros(0))
        self.history, self.position, self.table = [], 0, None

    def forward(self, x):
        if self.table is None:
            print("made the table")
            self.table = torch.ones(4)
        self.keys = torch.cat([self.keys, x])
        self.values = torch.cat([getattr(self, "values", x[:0]), x])
        self.history.append(x)
        self.position += 1
        return torch.tensor([len(self.keys), len(self.values), len(self.history), self.position])


def grows_its_module():
    return Growing(), (torch.randn(4),)


def _yield_slowly(x):
    for factor in (1, 2):
        torch.ones(1 << 22).exp_()
        yield x * factor


def yields():
    return Function(lambda x: {"parts": _yield_slowly(x)}), (torch.tensor([1.0, -1.0, 0.5]),)


def mlp():
    return nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 2)), (torch.randn(4, 8),)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))
        self.last = None

    def forward(self, x):
        self.calls = self.calls + 1
        answer = torch.zeros(1) if self.last is None else self.calls.view(1)
        self.last = x + 1
        return answer


def remembers_its_last_input():
    return Recurrent(), (torch.randn(4),)


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        self.calls = self.calls + 1
        return self.calls * (x[:1] != 0)


def assigns_a_buffer():
    return Counting(), (torch.randn(4),)


def copies(module, inputs):
    return copy.deepcopy(module)


def boxes():
    return Function(torch.clone), (torch.tensor([[100.0, 90, 120, 110], [9, 8, 10, 9]]),)


def solves():
    root = torch.randn(4, 4)
    return Function(torch.linalg.solve), (root + root.T, torch.randn(4))


def lowers_precision(module, inputs):
    torch.backends.mkldnn.matmul.fp32_precision = "bf16"
    return module
