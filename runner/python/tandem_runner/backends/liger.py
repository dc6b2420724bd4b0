"""`liger`: Liger Kernel's versions of the `kernel/` models."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch

from tandem_runner.backends.backend import Backend, Options, refuse_options
from tandem_runner.compiler import compile_time, startup
from tandem_runner.errors import UnsupportedError
from tandem_runner.models import kernels
from tandem_runner.models.model import Inputs

if TYPE_CHECKING:
    from tandem_runner.loading.workload import Workload

# Liger's norms hold a whole row in one Triton block.
_MAX_NORM_WIDTH = 65536


def _check_case(workload: Workload) -> None:
    module, kernel = workload.module, workload.kernel
    if isinstance(module, kernels.CrossEntropy) and kernel and kernel.backward_only:
        raise UnsupportedError(
            "liger computes cross entropy's gradient in the forward pass; "
            "to time both passes, run kernel/cross_entropy in the mode training"
        )
    is_norm = isinstance(module, (kernels.RmsNorm, kernels.LayerNorm))
    if is_norm and workload.input_tensors[0].shape[-1] > _MAX_NORM_WIDTH:
        raise UnsupportedError(f"liger's norms take rows of at most {_MAX_NORM_WIDTH} elements")


def _apply(module: torch.nn.Module, inputs: Inputs, options: Options) -> Callable[..., Any]:
    refuse_options("liger", options)
    with compile_time.excluded():
        liger = importlib.import_module("liger_kernel.transformers.functional")
    if isinstance(module, kernels.CrossEntropy):
        return lambda x, targets: liger.liger_cross_entropy(x, targets, reduction="none")
    if isinstance(module, kernels.Softmax):
        return lambda x: liger.liger_softmax(x)
    if isinstance(module, kernels.RmsNorm):
        # In place, Liger would overwrite the upstream gradient that the next call needs.
        return lambda x, weight: liger.liger_rms_norm(x, weight, kernels.EPSILON, in_place=False)
    if isinstance(module, kernels.LayerNorm) and isinstance(inputs, tuple):
        bias = torch.zeros_like(inputs[1])
        return lambda x, weight: liger.liger_layer_norm(x, weight, bias, kernels.EPSILON)
    raise UnsupportedError("liger runs only kernel/ models")


BACKENDS = {
    "liger": Backend(
        "Liger Kernel, for kernel/ models",
        _apply,
        preload=startup.exclude_triton_driver_time,
        device_kinds=("cuda", "rocm", "xpu"),
        packages=("liger_kernel",),
        check_case=_check_case,
    )
}
