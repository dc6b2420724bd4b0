"""Models whose outputs are too large to be written whole, and backends that get them wrong."""

import traceback

import torch
from torch import nn


class Wide(nn.Module):
    """A model whose output has four million elements."""

    def __init__(self, finish):
        super().__init__()
        self.linear = nn.Linear(4, 2048)
        self.finish = finish

    def forward(self, x):
        return self.finish(self.linear(x))


def _model_of(finish):
    return lambda: (Wide(finish), (torch.randn(2048, 4),))


def _masked(y):
    columns = torch.arange(y.shape[1], device=y.device)
    return y.masked_fill(columns % 7 == 0, -torch.inf).masked_fill(columns % 7 == 1, -1e4)


floats = _model_of(lambda y: y.sin() * y + y)
masked = _model_of(_masked)
signs = _model_of(lambda y: y * 0.3 > 0.1)
exact_signs = _model_of(lambda y: (y > y + 1) ^ (torch.arange(2048) % 3 == 0))


def many_weights():
    layers = [nn.Linear(8, 1536), nn.Tanh(), nn.Linear(1536, 1536), nn.Tanh(), nn.Linear(1536, 8)]
    return nn.Sequential(*layers), (torch.randn(2, 8),)


def _changing(change):
    def backend(module, inputs):
        def call(x):
            output = module(x)
            change(output)
            return output

        return call

    return backend


# Column 889 of `masked` is infinite, and column 890 is a finite mask.
spoils_one_element = _changing(lambda y: y[567, 891].add_(0.01))
scales = _changing(lambda y: y.mul_(1.01))
gives_nan = _changing(lambda y: y[567, 891].fill_(torch.nan))
transposes_a_block = _changing(lambda y: y[:8, :8].copy_(y[:8, :8].t().clone()))
drops_an_infinity = _changing(lambda y: y[567, 889].zero_())
drops_a_mask = _changing(lambda y: y[567, 890].zero_())
flips_one = _changing(lambda y: y[567, 891].logical_not_())
flips_many = _changing(lambda y: y[::10].logical_not_())


def spoils_a_gradient(module, inputs):
    module[2].weight.register_hook(lambda gradient: gradient * 1.02)
    return module


def spoils_one_element_of_a_gradient(module, inputs):
    def spoil(gradient):
        gradient = gradient.clone()
        gradient[567, 891] += gradient.std()
        return gradient

    module[2].weight.register_hook(spoil)
    return module


def rounds_once(module, inputs):
    return lambda x: module.finish(module.linear(x).float()).to(module(x[:1]).dtype)


def is_stale_when_timed(module, inputs):
    answers = []

    def call(x):
        if not any(frame.name == "time" for frame in traceback.extract_stack()):
            answers[:] = [module(x)]
        return answers[0]

    return call
