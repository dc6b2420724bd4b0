"""`op/NAME`: one ATen operator, over a grid of shapes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import torch
from torch import randint, randn

from tandem_runner.errors import UnsupportedError
from tandem_runner.models import shapes
from tandem_runner.models.model import BuildRequest, Kernel, Model, Shape, base_name, timed_passes

# Maps each form of shape to its short and its long set of shapes.
_Grids = dict[str, tuple[list[Shape], list[Shape]]]
_GRIDS_ON_CPU: _Grids = {
    "MxN": (
        [(64, 64), (256, 1024), (1024, 1024)],
        [*product((1, 32, 512, 4096), (64, 768, 1000, 4096))],
    ),
    "MxKxN": (
        [(64, 64, 64), (1, 1024, 1024), (256, 512, 512)],
        [*product((1, 128, 2048), (256, 2048), (256, 1000, 2048))],
    ),
    "BxMxKxN": (
        [(8, 32, 32, 32), (12, 128, 64, 128), (4, 256, 256, 256)],
        [*product((4, 48), (64, 512), (64, 128), (64, 512))],
    ),
    "NxCxL": ([(1, 32, 128), (8, 64, 512)], [*product((1, 16), (32, 256), (128, 1024))]),
    "NxCxHxW": (
        [(1, 32, 28, 28), (1, 64, 56, 56), (8, 128, 14, 14)],
        [(n, c, s, s) for n in (1, 16) for c, s in ((32, 112), (64, 56), (256, 14), (512, 7))],
    ),
    "BxHxSxD": (
        [(1, 4, 64, 32), (2, 12, 128, 64), (1, 8, 512, 64)],
        [*product((1, 4), (12,), (128, 512, 2048), (64, 128))],
    ),
}
# These are large enough that a call takes a GPU several times as long as a kernel launch.
_GRIDS_ON_GPU: _Grids = {
    "MxN": (
        [(4096, 4096), (65536, 768), (2048, 32768)],
        [*product((16384, 32768), (768, 1000, 2048, 4096)), *product((512, 2048), (32768, 50257))],
    ),
    "MxKxN": (
        [(1, 8192, 8192), (2048, 4096, 4096), (8192, 8192, 8192)],
        [*product((16, 2048, 8192), (4096, 8192), (4096, 5000, 14336))],
    ),
    "BxMxKxN": (
        [(384, 512, 64, 512), (64, 1024, 1024, 128), (16, 2048, 2048, 2048)],
        [*product((128, 256), (512, 1024), (64, 256), (256, 512))],
    ),
    "NxCxL": (
        [(64, 256, 1024), (32, 512, 4096)],
        [*product((32, 64), (256, 512), (2048, 4096))],
    ),
    "NxCxHxW": (
        [(64, 32, 112, 112), (128, 64, 56, 56), (512, 256, 14, 14)],
        [
            (n * times, c, s, s)
            for times in (1, 2)
            for n, c, s in ((64, 32, 112), (128, 64, 56), (512, 256, 14), (512, 512, 7))
        ],
    ),
    "BxHxSxD": (
        [(32, 12, 512, 64), (4, 16, 2048, 64), (1, 16, 4096, 128)],
        [(8192 // s, 16, s, d) for s, d in product((128, 512, 2048, 4096), (64, 128))],
    ),
}


@dataclass(frozen=True)
class _Operator:
    # The operator's name and overload in torch.ops.aten.
    overload: str
    dimensions: str
    # Makes the operator's arguments from a shape's sizes.
    arguments: Callable[..., list[Any]]
    # Counts the arithmetic from a shape's sizes. Only compute-bound operators set it.
    flops: Callable[..., float] | None = None
    # If true, the operator reads only as many elements of its first argument as it writes.
    gathers: bool = False


def _on_matrix(overload: str, *constants: Any) -> _Operator:
    return _Operator(overload, "MxN", lambda m, n: [randn(m, n), *constants])


def _on_images(
    overload: str, rest: Callable[[int], list[Any]], flops: Callable[..., float] | None = None
) -> _Operator:
    """Defines an image operator. `rest` makes the other arguments from the channel count."""
    return _Operator(overload, "NxCxHxW", lambda n, c, h, w: [randn(n, c, h, w), *rest(c)], flops)


def _flops(*sizes: int) -> float:
    """Counts one multiplication and one addition for each combination of indices."""
    return 2 * math.prod(sizes)


def _conv3x3_flops(n: int, c: int, h: int, w: int) -> float:
    return _flops(n, c, h, w, c, 3, 3)


def _weights(*shape: int) -> torch.Tensor:
    return randn(shape) / math.sqrt(math.prod(shape[1:]))


def _filters(channels: int, inputs: int) -> list[Any]:
    """Returns a 3x3 convolution's weight, bias, stride and padding."""
    return [_weights(channels, inputs, 3, 3), None, [1, 1], [1, 1]]


def _batch_norm_arguments(channels: int) -> list[Any]:
    weight, bias = randn(channels), randn(channels)
    running_mean = running_var = None
    training, momentum, eps, cudnn_enabled = True, 0.1, 1e-5, True
    return [weight, bias, running_mean, running_var, training, momentum, eps, cudnn_enabled]


# Arguments are positional, in the order of the operator's schema in torch.ops.aten.
_OPERATORS = {
    "matmul": _Operator("matmul", "MxKxN", lambda m, k, n: [randn(m, k), randn(k, n)], _flops),
    "addmm": _Operator(
        "addmm", "MxKxN", lambda m, k, n: [randn(n), randn(m, k), randn(k, n)], _flops
    ),
    "linear": _Operator(
        "linear", "MxKxN", lambda m, k, n: [randn(m, k), _weights(n, k), randn(n)], _flops
    ),
    "bmm": _Operator("bmm", "BxMxKxN", lambda b, m, k, n: [randn(b, m, k), randn(b, k, n)], _flops),
    "conv1d": _Operator(
        "conv1d",
        "NxCxL",
        lambda n, c, length: [randn(n, c, length), _weights(c, c, 3), None, [1], [1]],
        lambda n, c, length: _flops(n, c, length, c, 3),
    ),
    "conv2d": _on_images("conv2d", lambda c: _filters(c, c), _conv3x3_flops),
    "conv2d_depthwise": _on_images("conv2d", lambda c: [*_filters(c, 1), [1, 1], c]),
    "conv_transpose2d": _on_images(
        "conv_transpose2d.input", lambda c: _filters(c, c), _conv3x3_flops
    ),
    "attention": _Operator(
        "scaled_dot_product_attention",
        "BxHxSxD",
        lambda *shape: [randn(shape) for _ in range(3)],
        lambda b, h, s, d: 2 * _flops(b, h, s, s, d),
    ),
    "layer_norm": _Operator(
        "layer_norm", "MxN", lambda m, n: [randn(m, n), [n], randn(n), randn(n)]
    ),
    "rms_norm": _Operator("rms_norm", "MxN", lambda m, n: [randn(m, n), [n], randn(n), 1e-6]),
    "group_norm": _on_images("group_norm", lambda c: [math.gcd(c, 8), randn(c), randn(c)]),
    "batch_norm": _on_images("batch_norm", _batch_norm_arguments),
    "max_pool2d": _on_images("max_pool2d", lambda c: [[2, 2], [2, 2]]),
    "avg_pool2d": _on_images("avg_pool2d", lambda c: [[2, 2], [2, 2]]),
    "softmax": _on_matrix("softmax.int", 1),
    "log_softmax": _on_matrix("log_softmax.int", 1),
    "sum": _on_matrix("sum.dim_IntList", [1]),
    "mean": _on_matrix("mean.dim", [0]),
    "var": _on_matrix("var.dim", [1]),
    "amax": _on_matrix("amax", [1]),
    "argmax": _on_matrix("argmax", 1),
    "cumsum": _on_matrix("cumsum", 1),
    "index_select": _Operator(
        "index_select", "MxN", lambda m, n: [randn(m, n), 0, randint(m, (m,))], gathers=True
    ),
    "gather": _Operator(
        "gather", "MxN", lambda m, n: [randn(m, n), 1, randint(n, (m, n))], gathers=True
    ),
    "embedding": _Operator(
        "embedding", "MxN", lambda m, n: [randn(2048, n), randint(2048, (m,))], gathers=True
    ),
    "index_add": _Operator(
        "index_add", "MxN", lambda m, n: [randn(m, n), 0, torch.randperm(m), randn(m, n)]
    ),
    "add": _Operator("add.Tensor", "MxN", lambda m, n: [randn(m, n), randn(m, n)]),
    "mul": _Operator("mul.Tensor", "MxN", lambda m, n: [randn(m, n), randn(m, n)]),
    "div": _Operator("div.Tensor", "MxN", lambda m, n: [randn(m, n), torch.rand(m, n) + 1]),
    **{name: _on_matrix(name) for name in ("relu", "gelu", "silu", "sigmoid", "tanh", "exp")},
}


# The gradients of these operators are views of the output's gradient, so no data moves.
_FREE_BACKWARD = ("add.Tensor", "sum.dim_IntList")


class _Call(torch.nn.Module):
    """Takes the operator's tensors, and supplies its other arguments."""

    def __init__(self, operator: Callable[..., torch.Tensor], arguments: list[Any]) -> None:
        super().__init__()
        self._operator = operator
        self._tensor_positions = [
            i for i, argument in enumerate(arguments) if torch.is_tensor(argument)
        ]
        self._constants = [None if torch.is_tensor(a) else a for a in arguments]

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        arguments: list[Any] = self._constants.copy()
        for position, tensor in zip(self._tensor_positions, tensors):
            arguments[position] = tensor
        return self._operator(*arguments)


def preload(name: str) -> None:
    pass


def names() -> list[str]:
    return list(_OPERATORS)


def _find(name: str) -> _Operator:
    return _OPERATORS[base_name("op", name, _OPERATORS)]


def shape_sets(name: str, on_cpu: bool) -> dict[str, list[Shape]]:
    grids = _GRIDS_ON_CPU if on_cpu else _GRIDS_ON_GPU
    return dict(zip(("short", "long"), grids[_find(name).dimensions]))


def _elements_moved(
    operator: _Operator, inputs: tuple[torch.Tensor, ...], output: torch.Tensor
) -> tuple[int, int]:
    """Returns the elements that the forward pass moves, and those that the backward pass moves."""
    floats = sum(tensor.numel() for tensor in inputs if tensor.is_floating_point())
    written = output.numel() if output.is_floating_point() else 0
    backward = 0 if operator.overload in _FREE_BACKWARD else written + floats
    return (written if operator.gathers else floats) + written, backward


def build(name: str, request: BuildRequest) -> Model:
    operator = _find(name)
    shapes.check_dimensions(f"op/{name}", operator.dimensions, request)
    forward, backward = timed_passes(name, request)
    packet, _, overload = operator.overload.partition(".")
    arguments = operator.arguments(*request.shape)
    module = _Call(getattr(getattr(torch.ops.aten, packet), overload or "default"), arguments)
    inputs = tuple(filter(torch.is_tensor, arguments))
    with torch.no_grad():
        # Use meta tensors: only the output's shape is needed, and GPU shapes take a CPU minutes.
        output = module(*(inputs if request.on_cpu else (tensor.to("meta") for tensor in inputs)))
    if backward and not output.is_floating_point():
        raise UnsupportedError(f"op/{name} has no backward pass")

    moved_forward, moved_backward = _elements_moved(operator, inputs, output)
    indices = [tensor for tensor in (*inputs, output) if not tensor.is_floating_point()]
    forward_passes, backward_passes = int(forward), int(backward)
    # A backward pass does twice the forward arithmetic, as it finds a gradient for both factors.
    flops_factor = forward_passes + 2 * backward_passes
    # The native runner looks tensors up by these names (runner/native/inputs.h).
    keys = iter(f"(inputs)[{index}]" for index in range(len(inputs)))
    kernel = Kernel(
        name,
        flops=operator.flops(*request.shape) * flops_factor if operator.flops else None,
        elements=forward_passes * moved_forward + backward_passes * moved_backward,
        other_bytes=(forward_passes + backward_passes) * sum(tensor.nbytes for tensor in indices),
        output_gradient=randn(output.shape) if backward else None,
        backward_only=not forward,
        dispatch={
            "operator": f"aten::{packet}",
            "overload": overload,
            "arguments": [{"tensor": next(keys)} if torch.is_tensor(a) else a for a in arguments],
        },
    )
    return Model(module, inputs, None, kernel=kernel)
