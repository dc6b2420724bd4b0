"""Gives built-in models random weights under which a wrong result is visible.

With their initial weights, many networks give outputs near zero, or silence whole branches with a
zero scale, so almost any result would pass for correct.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from tandem_runner.models import dropout, shapes
from tandem_runner.models.model import BuildRequest, Inputs, bind
from tandem_runner.tensor_utils import tensors

_NEGLIGIBLE = 1e-4
_INITIALISERS = frozenset(
    {"uniform_", "normal_", "kaiming_uniform_", "erfinv_", "mul_", "add_", "clamp_"}
)


class _SkipInitialisers(TorchFunctionMode):
    """Skips weight initialisation. Unlike the meta device, it lets constructors compute values."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        target = args[0] if args else kwargs.get("tensor")
        if isinstance(target, torch.nn.Parameter) and func.__name__ in _INITIALISERS:
            return target
        return func(*args, **kwargs)


def _randomize_zero_parameters(module: torch.nn.Module) -> None:
    for name, parameter in module.named_parameters():
        if not parameter.is_floating_point() or parameter.numel() == 0:
            continue
        lowest, highest = parameter.aminmax()
        if max(-float(lowest), float(highest)) > _NEGLIGIBLE:
            continue
        if "bias" in name:
            parameter.normal_(std=0.02)
        elif parameter.squeeze().ndim > 1:
            parameter.normal_(std=parameter[0].numel() ** -0.5)
        else:
            parameter.uniform_(0.1, 0.3)


def _fit_statistics(norm: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
    """Sets a batch norm's statistics so that activations stay near 1.

    True statistics for each channel would make a random network chaotic. The network would amplify
    rounding until a correct result in half precision could not be told from a wrong one.
    """
    mean_square = float(inputs[0].square().mean()) or 1.0
    norm.get_buffer("running_mean").normal_(std=0.1 * mean_square**0.5)
    norm.get_buffer("running_var").uniform_(0.8 * mean_square, 1.2 * mean_square)


def _is_batch_norm(layer: torch.nn.Module) -> bool:
    return all(layer._buffers.get(name) is not None for name in ("running_mean", "running_var"))


def _rescale_once(size: float) -> Callable[..., Any]:
    """Returns a hook that scales a layer's weights, once, so that its output has the RMS `size`."""
    done = False

    def rescale(layer: Any, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> Any:
        nonlocal done
        if done or output.numel() == 0:
            return output
        done = True
        without_bias = output - layer.forward(torch.zeros_like(inputs[0]))
        layer.weight.mul_(size / (float(without_bias.square().mean().sqrt()) or size))
        return layer.forward(*inputs)

    return rescale


def construct(constructor: Callable[[], torch.nn.Module], request: BuildRequest) -> torch.nn.Module:
    with nullcontext() if request.needs_weights else _SkipInitialisers():
        module = constructor()
    if request.needs_weights and not request.pretrained:
        with torch.no_grad():
            _randomize_zero_parameters(module)
    dropout.turn_off(module)
    return module.eval()


def fit(
    module: torch.nn.Module,
    sample: Inputs,
    request: BuildRequest,
    output_sizes: Mapping[str, float] | None = None,
) -> None:
    """Runs a batch of one, to fit random weights to it and to try a shape that a user chose.

    `output_sizes` maps layer names to the root mean square that their outputs should have.
    """
    is_random = not request.pretrained
    needs_fitting = is_random and (output_sizes or any(map(_is_batch_norm, module.modules())))
    if not request.needs_weights or not (needs_fitting or request.shape):
        return
    # Run a copy that shares the tensors, so that hooks and caches stay off the real module.
    shared = {id(tensor): tensor for tensor in tensors.registered(module).values()}
    stand_in = copy.deepcopy(module, shared)
    if is_random:
        for layer in filter(_is_batch_norm, stand_in.modules()):
            layer.register_forward_pre_hook(_fit_statistics)
        for name, size in (output_sizes or {}).items():
            stand_in.get_submodule(name).register_forward_hook(_rescale_once(size))
    with torch.no_grad(), shapes.blame_shape(request):
        bind(stand_in, sample)()
