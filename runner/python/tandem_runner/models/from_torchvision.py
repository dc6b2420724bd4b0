"""`torchvision/NAME`: the classification and segmentation models."""

from __future__ import annotations

import importlib

from tandem_runner.errors import UnsupportedError
from tandem_runner.models import weights
from tandem_runner.models.model import BuildRequest, Model, unknown_model

# Without this setting they warn that its default will change.
_ASK_ABOUT_INITIALISATION = ("googlenet", "inception_v3")


def preload(name: str) -> None:
    importlib.import_module("torchvision")


def names() -> list[str]:
    return list(importlib.import_module("torchvision").models.list_models())


def build(name: str, request: BuildRequest) -> Model:
    torchvision = importlib.import_module("torchvision")
    zoo = torchvision.models
    options: dict[str, object] = {"weights": None}
    if name in zoo.list_models(zoo.segmentation):
        # The default would download them.
        options["weights_backbone"] = None
    elif name in _ASK_ABOUT_INITIALISATION:
        options["init_weights"] = request.needs_weights
    elif name not in zoo.list_models():
        raise unknown_model("torchvision", name, zoo.list_models())
    elif name not in zoo.list_models(zoo):
        raise UnsupportedError(f"torchvision/{name} is not for classification or segmentation")
    module = weights.construct(lambda: zoo.get_model(name, **options), request)
    side = 299 if name == "inception_v3" else 224
    images = weights.make_images(module, (3, side, side), request)
    return Model(module, (images,), len(images), {"torchvision": torchvision.__version__})
