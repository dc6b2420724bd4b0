"""Builds built-in models in the test's own process."""

from typing import Any

import torch
from tandem_runner import models, seeding
from tandem_runner.models.model import BuildRequest, Model, bind


def build(name: str, **fields: Any) -> Model:
    seeding.reseed()
    defaults = {"batch_size": None, "on_cpu": True, "needs_weights": True}
    model = models.build(name, BuildRequest(**(defaults | fields)))
    model.module.train(fields.get("mode") == "training")
    return model


def call(model: Model) -> Any:
    """Fails if the model draws a random number."""
    before = torch.get_rng_state()
    with torch.set_grad_enabled(model.module.training):
        output = bind(model.module, model.inputs)()
    assert torch.equal(torch.get_rng_state(), before)
    return output
