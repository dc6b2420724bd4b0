"""A model and its inputs, on their device and in their dtype."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tandem_runner import devices, fixture, models, nesting, process, seeding, tensors
from tandem_runner.channel import Message
from tandem_runner.errors import UnsupportedError
from tandem_runner.models.model import BuildRequest
from tandem_runner.precision import Precision
from tandem_runner.variation import vary


class Workload:
    def __init__(self, request: Message) -> None:
        """Carries out a LoadRequest."""
        mode = request.get("mode", "inference")
        if mode != "inference":
            raise UnsupportedError(f"the mode {mode} is not supported yet")
        self.device = devices.open_device(request.get("device_kind", "cpu"))
        self._precision = Precision(
            request.get("dtype", "float32"), request.get("widen", False), self.device
        )

        fixture_file = request["fixture_file"]
        has_fixture = os.path.exists(fixture_file)
        seeding.reseed()
        self._model = models.build(
            request["model"],
            BuildRequest(
                batch_size=int(request["batch_size"]) if "batch_size" in request else None,
                on_cpu=self.device.kind == "cpu",
                needs_weights=not has_fixture,
            ),
        )
        process.exit_if_forked()
        self.module, self.inputs = self._model.module, self._model.inputs
        self.module.eval()
        self.input_tensors = tensors.distinct(nesting.tensors_in("inputs", self.inputs).values())

        self._fixture_digest = ""
        if has_fixture:
            fixture.read_into(fixture_file, self.named_tensors())
        else:
            self._fixture_digest = fixture.write(fixture_file, self.named_tensors())
        self._move_and_cast()

    def _move_and_cast(self) -> None:
        everything = tensors.distinct(self.named_tensors().values())
        for tensor in everything:
            # Setting `data` keeps the object, and so every reference to it.
            tensor.data = self._precision.round(tensor.data)
        self._input_dtypes = [tensor.dtype for tensor in self.input_tensors]
        for tensor in everything:
            tensor.data = self._precision.widen(tensor.data).to(self.device.torch_device)
        # Some modules, such as RNNs, rearrange their weights when told that they have moved.
        self.module.to(self.device.torch_device)
        self.device.synchronize()

    def named_tensors(self) -> dict[str, torch.Tensor]:
        """Parameters, buffers, other tensors that the module keeps, and inputs."""
        found = {
            **tensors.attributes(self.module),
            **tensors.registered(self.module),
            **nesting.tensors_in("(inputs)", self.inputs),
        }
        return {name: tensor for name, tensor in found.items() if tensors.is_plain(tensor)}

    def describe(self) -> Message:
        """The LoadReply."""
        conditions = {**self._model.conditions, **self.device.settings()}
        if self._precision.autocast_dtype is not None:
            conditions["amp_dtype"] = str(self._precision.autocast_dtype).removeprefix("torch.")
        reply: Message = {"conditions": conditions, "fixture_digest": self._fixture_digest}
        if self._model.batch_size is not None:
            reply["batch_size"] = self._model.batch_size
        return reply

    def vary_inputs(self) -> None:
        vary(self.input_tensors, self._input_dtypes)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Surrounds compiling too: with gradients on, a compiler would build a backward pass."""
        with torch.no_grad(), self._precision.autocast():
            yield
