"""Models for the accuracy tests, and backends that each have one planted fault."""

import copy
import dataclasses
import os

import torch
import torch.utils.checkpoint
from tandem_runner.errors import UnsupportedError
from torch import nn


def convnet(batch_size=4):
    """Returns a net whose convolution feeds a batch norm, so its bias has a gradient of zero."""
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


class Slotted:
    __slots__ = ("value",)

    def __init__(self, value):
        self.value = value


def _checkpointed(y):
    return torch.utils.checkpoint.checkpoint(torch.sin, y, use_reentrant=True)


branches = _model_of(lambda y: y.sin() if y.abs().sum() > 0 else y)
slotted = _model_of(Slotted)
checkpointed = _model_of(_checkpointed)
noisy = _model_of(lambda y: y + 0.05 * torch.randn_like(y))
zeros_and_a_count = _model_of(lambda y: (y * 0, 4))
two_outputs = _model_of(lambda y: (y, y.sin()))
every_kind = _model_of(_every_kind)
nondeterministic = _model_of(_entropy)
without_float64 = _model_of(_without_float64)
random = _model_of(lambda y: nn.functional.dropout(y, 0.5, training=True))
breaks = _model_of(_breaks)
distributed = _model_of(_reduces)
from_the_environment = _model_of(lambda y: y * float(os.environ["FACTOR"]))


def data_parallel():
    module, inputs = two_outputs()
    return nn.parallel.DistributedDataParallel(module), inputs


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


class Remembering(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("last", torch.zeros(8))

    def forward(self, x, cache):
        self.last.copy_(x)
        cache.add_(x)
        return x.sin()


def remembering():
    return Remembering(), (torch.randn(8), torch.randn(8))


def forgets_its_state(module, inputs):
    return lambda x, cache: (cache.add_(x), x.sin())[1]


def forgets_its_cache(module, inputs):
    return lambda x, cache: module(x, cache.clone())


def spoils_a_slot(module, inputs):
    return lambda x: Slotted(module(x).value * 1.01)


def is_wrong_with_smaller_inputs(module, inputs):
    size = inputs[0].norm()
    return lambda x: module(x) * (1.01 if x.norm() == size else 1.05)


def copies(module, inputs):
    return copy.deepcopy(module)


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


def refuses_when_wide(module, inputs):
    if inputs[0].shape[1] > 8:
        raise UnsupportedError("the rows are too wide")
    return module


def compiles_wrongly(module, inputs):
    return torch.compile(lambda x: module(x) * 1.01)
