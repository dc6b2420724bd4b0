"""`tensorrt`: Torch-TensorRT, with the backend's options as its settings."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import torch

from tandem_runner.backends.backend import Backend, Options
from tandem_runner.compiler import startup
from tandem_runner.models.model import Inputs


def _apply(module: torch.nn.Module, inputs: Inputs, options: Options) -> Callable[..., Any]:
    # Registers the backend. It opens the GPU, so the fork server cannot import it.
    importlib.import_module("torch_tensorrt")
    defaults = {
        # By default it computes in TF32 or float32, whatever the job's dtype ...
        "use_explicit_typing": True,
        "disable_tf32": torch.get_float32_matmul_precision() == "highest",
        # ... and runs eagerly when an engine cannot be built.
        "pass_through_build_failures": True,
    }
    return torch.compile(module, backend="tensorrt", dynamic=False, options=defaults | options)


BACKENDS = {
    "tensorrt": Backend(
        "Torch-TensorRT, through torch.compile",
        _apply,
        must_capture=True,
        preload=startup.preload,
        modes=("inference",),
        device_kinds=("cuda",),
        packages=("torch_tensorrt",),
    )
}
