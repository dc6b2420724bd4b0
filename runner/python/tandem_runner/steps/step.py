"""A forward pass, and what the other kinds of step change about it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch

from tandem_runner.channel import Message
from tandem_runner.models.model import bind
from tandem_runner.outputs import Part
from tandem_runner.workload import Workload


class Step:
    # Which backends apply.
    mode = "inference"
    # Of Python, around the module's own `forward`.
    added_frames = 0
    # What is timed. `bind` sets it.
    call: Callable[[], object]

    def __init__(self, workload: Workload) -> None:
        self._workload = workload

    def bind(self, function: Callable[..., Any]) -> None:
        """`function` is the module with a backend applied."""
        self.call = bind(function, self._workload.inputs)

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """Surrounds applying a backend: with gradients on, it would build a backward pass."""
        with torch.set_grad_enabled(self.mode == "training"), self._workload.precision.autocast():
            yield

    def running(self) -> AbstractContextManager[object]:
        """Surrounds calls."""
        return self.preparing()

    def data(self) -> list[tuple[torch.Tensor, torch.dtype]]:
        """The tensors that a call works on, each with its dtype in the job."""
        return list(zip(self._workload.input_tensors, self._workload.input_dtypes))

    def outputs(self, returned: Any) -> list[tuple[str, object]]:
        """What a timed call returned, under the names that a check gives it."""
        return [("output", returned)]

    def side_effects(self) -> list[tuple[str, torch.Tensor, float]]:
        """The other results of the last timed call, each with the factor that it is scaled by."""
        return []

    def before_call(self) -> None:
        """Does, off the clock, what the next timed call needs to have happened."""

    def release(self) -> None:
        """Frees what the last timed call left behind."""

    def begin_check(self) -> Any:
        """One call, which is the one that compiles."""
        return self.call()

    def finish_check(self, begun: Any, *, single_call: bool) -> list[Part]:
        """With `single_call`, the check covers just what one timed call does."""
        return [Part("output", begun)]

    def end_check(self) -> None:
        """Undoes what a check changed, once its outputs have been written."""

    def run_model(self) -> object:
        """The part of a call that a compiler could take."""
        return self.call()

    def take_timings(self) -> Message:
        """More fields for the TimeReply of the calls since it was last asked."""
        return {}

    def conditions(self) -> dict[str, str]:
        return {}
