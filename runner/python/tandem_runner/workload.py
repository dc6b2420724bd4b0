"""A model and its inputs, on their device and in their dtype."""

from __future__ import annotations

import json
import os
from pathlib import Path

import torch

from tandem_runner import devices, fixture, models, nesting, process, seeding, shapes, tensors
from tandem_runner.channel import Message
from tandem_runner.models.model import BuildRequest
from tandem_runner.precision import Precision
from tandem_runner.variation import vary


class Workload:
    def __init__(self, request: Message) -> None:
        """Carries out a LoadRequest."""
        self.request = request
        self.mode: str = request.get("mode", "inference")
        self.device = devices.open_device(request.get("device_kind", "cpu"))
        self.device.configure(request.get("tf32", False), request.get("deterministic", False))
        self.precision = Precision(
            request.get("dtype", "float32"), request.get("widen", False), self.device
        )

        fixture_file = request["fixture_file"]
        has_fixture = os.path.exists(fixture_file)
        seeding.reseed()
        self.model = models.build(
            request["model"],
            BuildRequest(
                batch_size=int(request["batch_size"]) if "batch_size" in request else None,
                on_cpu=self.device.kind == "cpu",
                needs_weights=not has_fixture,
                mode=self.mode,
                shape=shapes.parse(request.get("shape", "")),
                pretrained=request.get("pretrained", False),
            ),
        )
        process.exit_if_forked()
        self.module, self.inputs = self.model.module, self.model.inputs
        self.kernel = self.model.kernel
        self.module.train(self.mode == "training")
        self.input_tensors = tensors.distinct(nesting.tensors_in("inputs", self.inputs).values())

        self._fixture_digest = ""
        if has_fixture:
            fixture.read_into(fixture_file, self.named_tensors())
        else:
            self._describe_dispatch()
            self._fixture_digest = fixture.write(fixture_file, self.named_tensors())
        self._move_and_cast()

    def beside_fixture(self, topic: str) -> Path:
        """A JSON file in which the job's first subject leaves something for the others."""
        return Path(f"{self.request['fixture_file']}.{topic}.json")

    def _describe_dispatch(self) -> None:
        """A native subject has no Python with which to build the next case."""
        if self.kernel and self.kernel.dispatch:
            call = {
                **self.kernel.dispatch,
                "backward": self.kernel.upstream is not None,
                "backward_only": self.kernel.backward_only,
                "work": self._work(),
            }
            self.beside_fixture("call").write_text(json.dumps(call))

    def _move_and_cast(self) -> None:
        everything = tensors.distinct(self.named_tensors().values())
        for tensor in everything:
            # Setting `data` keeps the object, and so every reference to it.
            tensor.data = self.precision.round(tensor.data)
        self._input_dtypes = [tensor.dtype for tensor in self.input_tensors]
        for tensor in everything:
            tensor.data = self.precision.widen(tensor.data).to(self.device.torch_device)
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
        if isinstance(loss := self.model.loss, torch.nn.Module):
            found |= nesting.tensors_in(
                "(loss)", tensors.attributes(loss) | tensors.registered(loss)
            )
        if self.kernel and self.kernel.upstream is not None:
            found["(upstream)"] = self.kernel.upstream
        return {name: tensor for name, tensor in found.items() if tensors.is_plain(tensor)}

    def _work(self) -> Message:
        if self.kernel is None:
            return {}
        moved = self.kernel.elements * self.precision.stored_dtype.itemsize
        work = {"bytes": moved + self.kernel.other_bytes, "flops": self.kernel.flops}
        return {name: amount for name, amount in work.items() if amount}

    def describe(self) -> Message:
        """The LoadReply."""
        conditions = {**self.model.conditions, **self.device.settings()}
        if self.precision.autocast_dtype is not None:
            conditions["amp_dtype"] = str(self.precision.autocast_dtype).removeprefix("torch.")
        reply: Message = {"conditions": conditions, "fixture_digest": self._fixture_digest}
        if self.model.batch_size is not None:
            reply["batch_size"] = self.model.batch_size
        if self.kernel:
            reply["work"] = self._work()
        if self.model.generator and self.mode == "generation":
            reply["later_tokens"] = self.model.generator.later_tokens
        return reply

    def vary_inputs(self) -> None:
        vary(self.input_tensors, self._input_dtypes)
