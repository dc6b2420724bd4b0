"""Models whose peak memory is known, and backends that record their own CUDA graphs."""

import itertools
import time

import torch

MIB = 1 << 20


def chain():
    """Holds its input of 4 MiB and two activations of 16 MiB at once."""
    layers = [torch.nn.Linear(i, o, bias=False) for i, o in ((8, 32), (32, 32), (32, 8))]
    return torch.nn.Sequential(*layers), (torch.randn(1 << 17, 8),)


@torch.library.custom_op("known::save", mutates_args=())
def _save(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return x + x, x.new_empty(64 * MIB, dtype=torch.uint8)


@torch.library.custom_op("known::use", mutates_args=())
def _use(gradient: torch.Tensor, saved: torch.Tensor) -> torch.Tensor:
    gradient.new_empty(32 * MIB, dtype=torch.uint8)
    return gradient + gradient


def _remember(ctx, inputs, output):
    ctx.save_for_backward(output[1])
    ctx.set_materialize_grads(False)


_save.register_fake(lambda x: (torch.empty_like(x), x.new_empty(64 * MIB, dtype=torch.uint8)))
_use.register_fake(lambda gradient, saved: torch.empty_like(gradient))
_save.register_autograd(
    lambda ctx, gradient, _: _use(gradient, *ctx.saved_tensors), setup_context=_remember
)


class _Saver(torch.nn.Linear):
    def forward(self, x):
        return _save(super().forward(x))[0]


def saver():
    """Saves 64 MiB for its backward pass, which takes 32 MiB more."""
    return _Saver(8, 8), (torch.randn(4, 8),)


def foldable():
    """Has 16 MiB of weights, of which freezing makes a changed copy."""
    layers = torch.nn.Conv1d(2048, 2048, 1), torch.nn.BatchNorm1d(2048)
    return torch.nn.Sequential(*layers), (torch.randn(2, 2048, 1),)


def recorded_once(module, inputs):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = module(*inputs)
    return lambda x: (graph.replay(), output)[1]


def recorded_in_every_call(module, inputs):
    return lambda x: recorded_once(module, (x,))(x).clone()


def slowly_recorded_in_the_second_call(module, inputs):
    """Like PyTorch's CUDA graphs, first records a graph that only holds the memory pool."""
    recorded, calls = [recorded_once(module, inputs)], itertools.count()

    def call(x):
        if next(calls) == 1:
            recorded.append(recorded_once(lambda x: (time.sleep(1), module(x))[1], inputs))
        return recorded[-1](x)

    return call
