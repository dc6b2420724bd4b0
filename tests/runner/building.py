"""Builds built-in models in the test's own process."""

from typing import Any

import torch
from tandem_runner import models
from tandem_runner.models.model import BuildRequest, Model, bind
from tandem_runner.runtime import seeding


def build(name: str, **fields: Any) -> Model:
    seeding.reseed()
    defaults = {"batch_size": None, "on_cpu": True, "needs_weights": True}
    model = models.build(name, BuildRequest(**(defaults | fields)))
    model.module.train(fields.get("mode") == "training")
    return model


def call(model: Model) -> Any:
    """Calls the model, and fails if the model draws a random number."""
    before = torch.get_rng_state()
    with torch.set_grad_enabled(model.module.training):
        output = bind(model.module, model.inputs)()
    assert torch.equal(torch.get_rng_state(), before)
    return output
