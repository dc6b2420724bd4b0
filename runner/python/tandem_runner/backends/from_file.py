"""`file:PATH:FUNCTION`: a user's function `(module, inputs)` that returns a callable."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from tandem_runner.backends.backend import Backend, Options
from tandem_runner.errors import RunnerError
from tandem_runner.loading import user_files
from tandem_runner.models.model import Inputs


def load(name: str) -> Backend:
    function = user_files.find_function(name)

    def apply(module: torch.nn.Module, inputs: Inputs, options: Options) -> Callable[..., Any]:
        result: Callable[..., Any] = function(module, inputs, **options)
        if not callable(result):
            _, function_name = user_files.split(name)
            raise RunnerError(
                f"{function_name} must return a callable, not a {type(result).__name__}"
            )
        return result

    return Backend("a user's function", apply)
