"""What every family of models is asked for, and gives."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol, Union

import torch

from tandem_runner.errors import NotFoundError, suggest

Inputs = Union[tuple[Any, ...], dict[str, Any]]
Shape = tuple[int, ...]


def bind(function: Callable[..., Any], inputs: Inputs) -> Callable[[], Any]:
    """A call with these inputs that adds no Python frame."""
    if isinstance(inputs, dict):
        return functools.partial(function, **inputs)
    return functools.partial(function, *inputs)


@dataclass(frozen=True)
class BuildRequest:
    batch_size: int | None
    on_cpu: bool
    # False when a fixture will replace the weights.
    needs_weights: bool
    # inference, training or generation.
    mode: str = "inference"
    # Of one item of the batch; empty for the model's own.
    shape: Shape = ()
    pretrained: bool = False
    # PyTorch's name for the job's device, for a family that must build its models there.
    device_type: str = "cpu"

    def batch_size_or(self, on_accelerator: int) -> int:
        # Batch norm cannot train on one value for each channel.
        on_cpu = 2 if self.mode == "training" else 1
        return self.batch_size or (on_cpu if self.on_cpu else on_accelerator)


class Generator(Protocol):
    """The loop around a language model. `function` is the module, with a backend applied."""

    @property
    def later_tokens(self) -> int:
        """How many `decode` makes, over the whole batch."""

    def prefill(self, function: Callable[..., Any]) -> Any:
        """Reads the prompts and picks their first tokens."""

    def decode(self, function: Callable[..., Any], prefilled: Any) -> Any:
        """Makes the other tokens, and returns what is to be checked."""


@dataclass(frozen=True)
class Kernel:
    """Marks a model that is one operation, which has no optimizer and may be loaded again."""

    name: str
    # The least that a call computes, and moves: elements in the job's dtype, and other bytes.
    flops: float | None
    elements: float
    other_bytes: float = 0
    # The gradient of the output, if there is a backward pass.
    upstream: torch.Tensor | None = None
    # Only that pass is timed.
    backward_only: bool = False
    # For the native runner: `operator`, `overload` and `arguments`.
    dispatch: dict[str, Any] | None = None


@dataclass(frozen=True)
class Model:
    """In float32, and on the CPU unless `is_placed`."""

    module: torch.nn.Module
    inputs: Inputs
    batch_size: int | None
    conditions: dict[str, str] = field(default_factory=dict)
    # From the module's output to a scalar. If it is a module, its tensors move with the model's.
    loss: Callable[[Any], torch.Tensor] | None = None
    # Needed for the mode generation.
    generator: Generator | None = None
    kernel: Kernel | None = None
    # It was built on the job's device, so an input or attribute that is on the CPU stays there.
    is_placed: bool = False


class Family(Protocol):
    def preload(self, name: str) -> None:
        """Imports what `build` needs. Runs in the fork server: no device, thread or user code."""

    def names(self) -> Iterable[str]:
        """For `tandem list models`."""

    def build(self, name: str, request: BuildRequest) -> Model: ...


def unknown_model(family: str, name: str, known: Iterable[str]) -> NotFoundError:
    return NotFoundError(f"there is no model {family}/{name}{suggest(name, known, family + '/')}")
