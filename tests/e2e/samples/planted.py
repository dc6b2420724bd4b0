"""Models, and backends that each get one thing wrong."""

import dataclasses
import os

import torch
from torch import nn


def convnet(batch_size=4):
    """The convolution's bias is before a batch norm, so its gradient is truly zero."""
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Linear(288, 10)]
    return nn.Sequential(*layers, nn.Softmax(1)), (torch.randn(batch_size, 3, 8, 8),)


def a_million_outputs():
    return nn.Linear(8, 1000), (torch.randn(1000, 8),)


def tiny_outputs():
    module = nn.Linear(8, 8, bias=False)
    module.weight.data *= 1e-6
    return module, (torch.randn(4, 8),)


@dataclasses.dataclass
class Answer:
    values: dict
    extras: tuple


class Wrapped(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.linear = nn.Linear(8, 8)
        self.function = function

    def forward(self, x):
        return self.function(self.linear(x))


def _model_of(function):
    return lambda: (Wrapped(function), (torch.randn(64, 8),))


def _every_kind(y):
    values = {"complex": torch.complex(y, -y), "empty": y[:0], "mask": y > 0, "best": y.argmax(1)}
    return Answer(values, (y, None, 3, True))


def _entropy(y):
    return y + torch.tensor(list(os.urandom(y.numel()))).view(y.shape).to(y) / 100


def _without_float64(y):
    if y.dtype == torch.float64:
        raise RuntimeError("no float64 here")
    return y


def _breaks(y):
    y = y.sin()
    torch._dynamo.graph_break()
    return _uncaptured(y).cos()


@torch.compiler.disable
def _uncaptured(y):
    return y.tanh().exp()


def _reduces(y):
    total = y.detach().clone()
    torch.distributed.all_reduce(total)
    return y * torch.distributed.get_world_size() + total


two_outputs = _model_of(lambda y: (y, y.sin()))
every_kind = _model_of(_every_kind)
nondeterministic = _model_of(_entropy)
without_float64 = _model_of(_without_float64)
random = _model_of(lambda y: nn.functional.dropout(y, 0.5, training=True))
breaks = _model_of(_breaks)
distributed = _model_of(_reduces)
from_the_environment = _model_of(lambda y: y * float(os.environ["FACTOR"]))


def with_its_loss():
    return *two_outputs(), lambda output: output[1].square().mean()


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.ones(1))

    def forward(self, x):
        return x * self.calls.add_(1)


def counter():
    return Counter(), (torch.randn(8),)


def shaped(shape=(1,)):
    return nn.Tanh(), (torch.randn(shape),)


def holds_five(batch_size):
    if batch_size > 5:
        raise torch.OutOfMemoryError("CUDA out of memory")
    return convnet(batch_size)


def scales(module, inputs):
    return lambda *args: module(*args) * 1.01


def spoils_one_element(module, inputs):
    def call(x):
        output = module(x)
        output[567, 890] += 0.01
        return output

    return call


def gives_zeros(module, inputs):
    return lambda x: torch.zeros_like(module(x))


def gives_nan(module, inputs):
    return lambda x: module(x).index_fill(0, torch.tensor([1]), torch.nan)


def drops_an_output(module, inputs):
    return lambda x: module(x)[:-1]


def widens(module, inputs):
    return lambda x: module(x).double()


def spoils_a_gradient(module, inputs):
    module[4].weight.register_hook(lambda gradient: gradient * 1.02)
    return module


def forgets_a_buffer(module, inputs):
    module[1].momentum = 0
    return module


def spoils_a_layer(module, inputs):
    module[2].forward = lambda x: x.relu() + 0.01
    return torch.compile(module, backend="aot_eager")


def warms_up(module, inputs):
    module(*inputs)
    return module


def is_wrong_when_wide(module, inputs):
    return lambda x: module(x) + (x.shape[1] > 8)


def compiles_wrongly(module, inputs):
    return torch.compile(lambda x: module(x) * 1.01)
