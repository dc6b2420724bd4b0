"""Defines the training step: forward pass and loss, backward pass, and plain SGD."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch

from tandem_runner.checking.outputs import Part
from tandem_runner.errors import RunnerError, UnsupportedError
from tandem_runner.loading.workload import Workload
from tandem_runner.models.model import bind
from tandem_runner.runtime import process_group, seeding
from tandem_runner.state.call_state import CallState
from tandem_runner.state.snapshots import TensorSnapshot
from tandem_runner.steps.loss import BUFFER_PREFIX, LossHook, hookable
from tandem_runner.steps.step import Step
from tandem_runner.tensor_utils import tensors

# CUDA graphs warm up in the first step, record in the second and replay in the third.
_CHECKED_STEPS = 3
# A step changes the loss, and at most the weights, by this fraction. That is enough to see, and too
# little to amplify rounding.
_CHANGE_PER_STEP = 0.01
_MAX_LOSS_SCALE = 2.0**15


def _norm(values: list[torch.Tensor]) -> float:
    norms = (tensors.stored_values(v.detach()).abs().float().norm() for v in values)
    return math.hypot(*map(float, norms))


def _gradient_of(parameter: torch.Tensor) -> torch.Tensor:
    if parameter.grad is None:
        return parameter.new_zeros(()).expand(parameter.shape)
    return parameter.grad


class TrainingStep(Step):
    mode = "training"
    added_frames = 1

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload)
        workload.module = hookable(workload.module)
        self._find_parameters()
        if not self._parameters:
            raise UnsupportedError("the model has no parameters to train")
        process_group.adapt(workload.module)

        def forward() -> Any:
            seeding.reseed()
            with self.preparing():
                return bind(workload.module, workload.inputs)()

        before = CallState(workload.module, workload.inputs)
        example = forward()
        before.restore_all()
        with self.preparing():
            self.hook = LossHook(workload.module, example, workload.model.loss)
            self._loss_gradient = torch.ones_like(self.hook(workload.module, example)[0])
        del example
        self.release()
        self.hook.install(workload.module)
        plan_file = workload.shared_file("training")
        if not plan_file.exists():
            plan_file.write_text(json.dumps(self._plan(forward)))
        self._learning_rate, self._loss_scale = json.loads(plan_file.read_text())
        self._loss_gradient *= self._loss_scale

    def _find_parameters(self) -> None:
        named = self._workload.module.named_parameters()
        self._named = {name: parameter for name, parameter in named if parameter.requires_grad}
        self._parameters: list[torch.Tensor] = list(self._named.values())

    def _plan(self, forward: Callable[[], Any]) -> tuple[float, float]:
        """Chooses the learning rate and the loss scale. Only the job's first subject does this."""
        losses = []
        before = CallState(self._workload.module, self._workload.inputs)

        def gradient_norm(scale: float) -> float:
            loss = forward()[0]
            loss.backward(self._loss_gradient * scale)
            losses.append(float(loss.detach()))
            norm = _norm([p.grad for p in self._parameters if p.grad is not None]) / scale
            before.restore_all()
            self.release()
            return norm

        needs_scaling = self._workload.precision.compute_dtype == torch.float16
        scale = _MAX_LOSS_SCALE if needs_scaling else 1.0
        while not math.isfinite(norm := gradient_norm(scale)) and scale > 1:
            scale /= 8
        if not 0 < norm < math.inf:
            return 0.0, 1.0
        loss_size = max(abs(losses[-1]), self.hook.scale)
        rate = _CHANGE_PER_STEP * min(_norm(self._parameters) / norm, loss_size / norm**2)
        # Lower the scale, so that later steps and other inputs do not overflow.
        return rate, max(scale / 8, 1.0)

    def running(self) -> AbstractContextManager[object]:
        return torch.enable_grad()

    def bind(self, function: Callable[..., Any]) -> None:
        self._forward = bind(function, self._workload.inputs)
        self._find_parameters()
        # Free any earlier copy of the weights before making the next copy.
        self._weights: list[TensorSnapshot] = []
        self._weights += map(TensorSnapshot, tensors.distinct(self._parameters))
        self.release()
        self.call = self._timed_step

    def release(self) -> None:
        for parameter in self._parameters:
            parameter.grad = None

    def _passes(self) -> Any:
        with self._workload.precision.autocast():
            returned = self._forward()
        if not (isinstance(returned, (tuple, list)) and returned and torch.is_tensor(returned[0])):
            raise RunnerError(
                "in training the backend must return what calling the module does: a tuple that "
                f"starts with the loss, not this {type(returned).__name__}"
            )
        returned[0].backward(self._loss_gradient)
        return returned

    def _update(self, learning_rate: float) -> None:
        pairs = [(p, p.grad) for p in self._parameters if p.grad is not None]
        if pairs:
            parameters, gradients = zip(*pairs)
            with torch.no_grad():
                torch._foreach_add_(parameters, gradients, alpha=-learning_rate / self._loss_scale)

    def _timed_step(self) -> object:
        """Runs one training step without changing the weights."""
        returned = self.run_model()
        # A rate of 0 costs the same work, and keeps the weights equal however many steps run.
        self._update(0.0)
        return returned

    def outputs(self, returned: Any) -> list[tuple[str, object]]:
        return [("loss[0]", returned[0]), *self._named_outputs(returned)]

    def _named_outputs(self, returned: Any) -> list[tuple[str, object]]:
        names = [*self.hook.names, *(f"output[{i}]" for i in range(len(returned)))]
        return list(zip(names, returned[1:]))

    def side_effects(self) -> list[tuple[str, torch.Tensor, float]]:
        return [
            (f"gradient.{name}", _gradient_of(parameter), self._loss_scale)
            for name, parameter in self._named.items()
        ]

    def run_model(self) -> object:
        self.release()
        return self._passes()

    def begin_check(self) -> Any:
        returned = self.run_model()
        if self._learning_rate and all(parameter.grad is None for parameter in self._parameters):
            raise RunnerError(
                "no parameter got a gradient: the backend must use the module's parameters, "
                "not copies"
            )
        self._update(self._learning_rate)
        return returned

    def gradients(self) -> dict[str, Part]:
        """Returns the gradients by parameter name."""
        return {
            name: Part(f"gradient.{name}", _gradient_of(p), {"group": "gradient"}, self._loss_scale)
            for name, p in self._named.items()
        }

    def finish_check(self, begun: Any, *, single_call: bool) -> list[Part]:
        losses = [begun[0].detach().clone()]
        for _ in range(0 if single_call else _CHECKED_STEPS - 1):
            begun = self.begin_check()
            losses.append(begun[0].detach().clone())
        buffers = self._workload.module.named_buffers()
        parts = [Part("loss", losses, {"least_scale": self.hook.scale})]
        parts += [Part(name, value) for name, value in self._named_outputs(begun)]
        parts += self.gradients().values()
        for group, named in (
            ("parameter", self._named),
            ("buffer", {name: b for name, b in buffers if not name.startswith(BUFFER_PREFIX)}),
        ):
            parts += [Part(f"{group}.{name}", v, {"group": group}) for name, v in named.items()]
        return parts

    def end_check(self) -> None:
        self.release()
        for weight in self._weights:
            weight.restore()

    def conditions(self) -> dict[str, str]:
        return {
            "loss": self.hook.kind,
            "optimizer": "sgd",
            "learning_rate": f"{self._learning_rate:.3g}",
            "loss_scale": f"{self._loss_scale:g}",
        }
