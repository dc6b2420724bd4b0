"""What a backend is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from tandem_runner.models.model import Inputs

Options = dict[str, Any]


@dataclass(frozen=True)
class Backend:
    # Returns a callable with the module's signature.
    apply: Callable[[torch.nn.Module, Inputs, Options], Callable[..., Any]]
    compiles: bool = True
    # Whether running without a graph from Dynamo means that it fell back to eager.
    must_capture: bool = False
    # Pays one-off costs in the fork server, so it may touch no device and start no thread.
    preload: Callable[[], None] = lambda: None
