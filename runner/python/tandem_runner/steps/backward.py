"""Defines the step that computes one operation's gradients, with or without its forward pass."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

import torch

from tandem_runner.checking.outputs import Part
from tandem_runner.loading.workload import Workload
from tandem_runner.runtime import cuda_graphs
from tandem_runner.steps.step import Step


class BackwardStep(Step):
    mode = "training"

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload)
        assert workload.kernel is not None
        self._output_gradient = workload.kernel.output_gradient
        self._backward_only = workload.kernel.backward_only
        self._leaves = {
            index: tensor.requires_grad_()
            for index, tensor in enumerate(workload.input_tensors)
            if tensor.is_floating_point()
        }
        self._kept_output: torch.Tensor | None = None
        if self._backward_only:
            # Otherwise a compiled backward pass may overwrite what the forward pass saved.
            with suppress(ImportError, AttributeError):
                config: Any = importlib.import_module("torch._functorch.config")
                config.donated_buffer = False

    def bind(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.call = self._backward_again if self._backward_only else self.run_model

    def running(self) -> AbstractContextManager[object]:
        return torch.enable_grad()

    def _forward(self) -> Any:
        with self._workload.precision.autocast():
            return self._function(*self._workload.inputs)

    def _backward(self, output: torch.Tensor) -> tuple[torch.Tensor, ...]:
        leaves = list(self._leaves.values())
        return torch.autograd.grad(output, leaves, self._output_gradient, self._backward_only)

    def _backward_again(self) -> object:
        if self._kept_output is None:
            self._kept_output = self._forward()
        return self._backward(self._kept_output)

    def before_call(self) -> None:
        # PyTorch replays a backward CUDA graph only after its forward graph, or else records again.
        if self._backward_only and cuda_graphs.exist():
            self._kept_output = None
            torch.compiler.cudagraph_mark_step_begin()
            with self.running():
                self._kept_output = self._forward()

    def run_model(self) -> object:
        output = self._forward()
        return output, self._backward(output)

    def data(self) -> list[tuple[torch.Tensor, torch.dtype]]:
        if not self._backward_only:
            return super().data()
        # The kept graph has saved the inputs, so only the output's gradient may change.
        assert self._output_gradient is not None
        return [(self._output_gradient, self._workload.precision.stored_dtype)]

    def outputs(self, returned: Any) -> list[tuple[str, object]]:
        output = [] if self._backward_only else [("output", returned[0])]
        gradients = returned if self._backward_only else returned[1]
        return output + [(f"gradient[{i}]", value) for i, value in zip(self._leaves, gradients)]

    def begin_check(self) -> Any:
        if not self._backward_only:
            return self.run_model()
        self._kept_output = None
        gradients = self._backward_again()
        # If timing repeats the backward pass, check a second pass, as the first may corrupt it.
        return self._kept_output, gradients if cuda_graphs.exist() else None

    def finish_check(self, begun: Any, *, single_call: bool) -> list[Part]:
        output, gradients = begun
        return [Part("output", output)] + [
            Part(f"gradient[{index}]", gradient, {"group": "gradient"})
            for index, gradient in zip(self._leaves, gradients or self._backward(output))
        ]

    def end_check(self) -> None:
        # Restoring the inputs invalidates the kept autograd graph. Warm-up builds a new one.
        self._kept_output = None
