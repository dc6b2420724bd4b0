"""`tandem/NAME`: models that no library offers."""

from __future__ import annotations

import dataclasses

import torch

from tandem_runner.errors import UnsupportedError
from tandem_runner.models import shapes, speedrun, weights
from tandem_runner.models.model import BuildRequest, Model, unknown_model

_SIZES = {
    "gpt2-speedrun": speedrun.Size(
        vocabulary=50304, layers=12, width=768, heads=6, length=1024, value_embeddings=3
    ),
    "gpt2-speedrun-tiny": speedrun.Size(
        vocabulary=1024, layers=2, width=128, heads=2, length=64, value_embeddings=1
    ),
}


def preload(name: str) -> None:
    pass


def names() -> list[str]:
    return list(_SIZES)


def build(name: str, request: BuildRequest) -> Model:
    if name not in _SIZES:
        raise unknown_model("tandem", name, _SIZES)
    if request.pretrained:
        raise UnsupportedError(f"tandem/{name} has no pretrained weights")
    if not torch.distributed.is_available():
        raise UnsupportedError(f"tandem/{name} needs a PyTorch built with torch.distributed")
    size = dataclasses.replace(_SIZES[name], length=shapes.length(request, _SIZES[name].length))
    module = weights.construct(lambda: speedrun.SpeedrunGpt(size), request)
    batch_size = request.batch_size_or(16)
    text = torch.randint(size.vocabulary, (batch_size, size.length + 1))
    return Model(module, (text[:, :-1].clone(), text[:, 1:].clone()), batch_size)
