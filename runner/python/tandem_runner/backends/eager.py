"""`eager`: the module as it is."""

from __future__ import annotations

import torch

from tandem_runner.backends.backend import Backend, Options
from tandem_runner.errors import RunnerError
from tandem_runner.models.model import Inputs


def _apply(module: torch.nn.Module, inputs: Inputs, options: Options) -> torch.nn.Module:
    if options:
        raise RunnerError(f"eager has no options, but was given {', '.join(options)}")
    return module


BACKEND = Backend(_apply, compiles=False)
