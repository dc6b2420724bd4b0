"""`inductor`: torch.compile, with the backend's options as its `options`."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import torch

from tandem_runner.backends.backend import Backend, Options
from tandem_runner.compiler import startup
from tandem_runner.errors import RunnerError, suggest
from tandem_runner.models.model import Inputs


def _checked(options: Options) -> Options:
    """PyTorch answers an unknown option by listing hundreds, and refuses 1 for 1.0."""
    try:
        defaults = importlib.import_module("torch._inductor.config").get_config_copy()
    except (ImportError, AttributeError):
        return options
    checked = {}
    for option, value in options.items():
        name = option.replace("-", "_")
        if name not in defaults:
            raise RunnerError(f"inductor has no option {option}{suggest(name, defaults)}")
        wants_float = isinstance(defaults[name], float) and type(value) is int
        checked[name] = float(value) if wants_float else value
    return checked


def _apply(module: torch.nn.Module, inputs: Inputs, options: Options) -> Callable[..., Any]:
    return torch.compile(module, options=_checked(options) if options else None)


BACKEND = Backend(_apply, must_capture=True, preload=startup.preload)
