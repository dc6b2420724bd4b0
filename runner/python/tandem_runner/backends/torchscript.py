"""`torchscript`: traces the model (or scripts it, with the option `script`), then freezes it."""

from __future__ import annotations

from typing import Any

import torch

from tandem_runner.backends.backend import Backend, Options, refuse_options
from tandem_runner.compiler.settings import parse_bool
from tandem_runner.errors import UnsupportedError
from tandem_runner.models.model import Inputs


def convert(module: torch.nn.Module, inputs: Inputs, options: Options) -> Any:
    if not hasattr(torch.jit, "trace"):
        raise UnsupportedError(f"PyTorch {torch.__version__} no longer makes TorchScript modules")
    options = dict(options)
    script = parse_bool("script", options.pop("script", False))
    freeze = parse_bool("freeze", options.pop("freeze", True))
    refuse_options("besides script and freeze, torchscript", options)
    if script:
        converted = torch.jit.script(module)
    else:
        example = {"example_kwarg_inputs" if isinstance(inputs, dict) else "example_inputs": inputs}
        # By default, tracing checks outputs with its own tolerances, and rejects dict outputs.
        converted = torch.jit.trace(module, check_trace=False, strict=False, **example)
    return torch.jit.freeze(converted) if freeze else converted


BACKENDS = {
    "torchscript": Backend(
        "torch.jit.trace and freeze", convert, whole_graph=True, modes=("inference",)
    )
}
