"""`liger`: Liger Kernel's versions of the `kernel/` models."""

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
    refuse_options("liger", options)
    liger = importlib.import_module("liger_kernel.transformers.functional")
    if isinstance(module, kernels.CrossEntropy):
        return lambda x, targets: liger.liger_cross_entropy(x, targets, reduction="none")
    if isinstance(module, kernels.Softmax):
        return lambda x: liger.liger_softmax(x)
    if isinstance(module, kernels.RmsNorm):
        # In place, it would overwrite the gradient that the next call is given.
        return lambda x, weight: liger.liger_rms_norm(x, weight, kernels.EPSILON, in_place=False)
    if isinstance(module, kernels.LayerNorm) and isinstance(inputs, tuple):
        bias = torch.zeros_like(inputs[1])
        return lambda x, weight: liger.liger_layer_norm(x, weight, bias, kernels.EPSILON)
    raise UnsupportedError("liger is for kernel/ models alone")


BACKENDS = {
    "liger": Backend(
        "Liger Kernel, for kernel/ models",
        _apply,
        device_kinds=("cuda", "rocm", "xpu"),
        packages=("liger_kernel",),
    )
}
