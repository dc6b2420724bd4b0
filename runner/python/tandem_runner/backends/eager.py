"""`eager`: runs the module unchanged."""

from __future__ import annotations

import torch

from tandem_runner.backends.backend import Backend, Options, refuse_options
from tandem_runner.models.model import Inputs


def _apply(module: torch.nn.Module, inputs: Inputs, options: Options) -> torch.nn.Module:
    refuse_options("eager", options)
    return module


BACKENDS = {"eager": Backend("PyTorch with no compiler", _apply, compiles=False)}
