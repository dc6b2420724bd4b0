"""Backends that a user could write, honest and otherwise."""

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._subclasses import FakeTensorMode


def scaled(module, inputs, factor=1):
    assert isinstance(factor, int)
    return lambda *args: module(*args) * factor


def as_list(module, inputs):
    return lambda **kwargs: list(module(**kwargs))


def remembers(module, inputs):
    answer = module(*inputs)
    return lambda *args: answer


def returns_nothing(module, inputs):
    return None


def refuses_backward(module, inputs):
    def forward(graph, example_inputs):
        return graph

    def partition(*args, **kwargs):
        raise AssertionError("a backward pass was built")

    return torch.compile(module, backend=aot_autograd(fw_compiler=forward, partition_fn=partition))


def leaves_fake_tensor(module, inputs):
    real = module(*inputs)
    module.weight = torch.nn.Parameter(FakeTensorMode().from_tensor(module.weight.detach()))
    return lambda *args: real


def edits_module(module, inputs):
    module.weight.data[1, 2] += 1e-6
    module.bias = None
    module.register_buffer("extra", torch.ones(1))
    return module
