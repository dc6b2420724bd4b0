"""`timm/NAME`: any architecture that timm registers."""

from __future__ import annotations

import importlib
from typing import Any

from tandem_runner.models import weights
from tandem_runner.models.model import BuildRequest, Model, unknown_model


def preload(name: str) -> None:
    importlib.import_module("timm")


def names() -> list[str]:
    return list(importlib.import_module("timm").list_models())


def build(name: str, request: BuildRequest) -> Model:
    timm = importlib.import_module("timm")
    if not timm.is_model(name):
        raise unknown_model("timm", name, timm.list_models())
    module: Any = weights.construct(lambda: timm.create_model(name, pretrained=False), request)
    images = weights.make_images(module, module.pretrained_cfg["input_size"], request)
    return Model(module, (images,), len(images), {"timm": timm.__version__})
