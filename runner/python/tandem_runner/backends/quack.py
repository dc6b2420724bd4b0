"""`quack`: Quack's versions of the `kernel/` models."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import torch

from tandem_runner.backends.backend import Backend, Options, refuse_options
from tandem_runner.errors import UnsupportedError
from tandem_runner.models import kernels
from tandem_runner.models.model import Inputs


def _apply(module: torch.nn.Module, inputs: Inputs, options: Options) -> Callable[..., Any]:
    refuse_options("quack", options)
    quack = importlib.import_module("quack")
    if isinstance(module, kernels.CrossEntropy):
        # Quack returns float32 losses for logits of any dtype.
        return lambda x, targets: quack.cross_entropy(x, targets, reduction="none").to(x.dtype)
    if isinstance(module, kernels.Softmax):
        return lambda x: quack.softmax(x)
    if isinstance(module, kernels.RmsNorm):
        return lambda x, weight: quack.rmsnorm(x, weight, eps=kernels.EPSILON)
    if isinstance(module, kernels.LayerNorm):
        if torch.is_grad_enabled():
            raise UnsupportedError("quack's layer norm does not work with autograd")
        layernorm = importlib.import_module("quack.rmsnorm").layernorm_fwd
        return lambda x, weight: layernorm(x, weight.float(), eps=kernels.EPSILON)
    raise UnsupportedError("quack runs only kernel/ models")


BACKENDS = {
    "quack": Backend(
        "Quack, for kernel/ models", _apply, device_kinds=("cuda",), packages=("quack",)
    )
}
