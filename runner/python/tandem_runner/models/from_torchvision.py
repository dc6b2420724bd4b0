"""`torchvision/NAME`: classification, segmentation, video, optical flow and detection."""

from __future__ import annotations

import importlib
import socket
from typing import Any

import torch

from tandem_runner.errors import UnsupportedError
from tandem_runner.models import detection, hub, shapes, weights
from tandem_runner.models.model import BuildRequest, Model, Shape, unknown_model

# These models warn about a changing default unless `init_weights` is given.
_NEED_INIT_WEIGHTS = ("googlenet", "inception_v3")
_VIDEO_FRAMES = 16
_DOWNLOAD_TIMEOUT_SECONDS = 20


def preload(name: str) -> None:
    importlib.import_module("torchvision")


def names() -> list[str]:
    zoo = importlib.import_module("torchvision").models
    return list(zoo.list_models(exclude="quantized_*"))


def _task(zoo: Any, name: str) -> str:
    for task in ("segmentation", "video", "optical_flow", "detection"):
        if name in zoo.list_models(getattr(zoo, task)):
            return task
    if name in zoo.list_models(zoo):
        return "classification"
    if name in zoo.list_models():
        raise UnsupportedError(
            f"torchvision/{name} is quantized: its packed weights can be neither cast nor shared"
        )
    raise unknown_model("torchvision", name, names())


def _defaults(zoo: Any, name: str, task: str, request: BuildRequest) -> tuple[Shape, int]:
    """Returns the default shape of an item, and the default batch size on an accelerator."""
    if task == "video":
        sides = zoo.get_model_weights(name).DEFAULT.transforms().crop_size
        return (3, _VIDEO_FRAMES, *sides), 8
    if task == "optical_flow":
        return ((3, 128, 160) if request.on_cpu else (3, 368, 496)), 4
    if task == "detection":
        return detection.default_shape(name, request), 2
    side = 299 if name == "inception_v3" else 224
    return (3, side, side), 32


def _options(name: str, task: str, shape: Shape, request: BuildRequest) -> dict[str, object]:
    if request.pretrained:
        return {"weights": "DEFAULT", "progress": False}
    options: dict[str, object] = {"weights": None}
    if task in ("segmentation", "detection"):
        # By default, torchvision would download the backbone's weights.
        options["weights_backbone"] = None
    elif name in _NEED_INIT_WEIGHTS:
        options["init_weights"] = request.needs_weights
    elif name.startswith("vit_"):
        options["image_size"] = shape[-1]
    return options


def _construct(
    zoo: Any, name: str, options: dict[str, object], request: BuildRequest
) -> torch.nn.Module:
    before = socket.getdefaulttimeout()
    # torch.hub sets no timeout, and would wait for minutes on a network that drops packets.
    socket.setdefaulttimeout(_DOWNLOAD_TIMEOUT_SECONDS)
    try:
        with hub.fetching(f"the weights of torchvision/{name}"), shapes.blame_shape(request):
            return weights.construct(lambda: zoo.get_model(name, **options), request)
    finally:
        socket.setdefaulttimeout(before)


def build(name: str, request: BuildRequest) -> Model:
    torchvision = importlib.import_module("torchvision")
    zoo = torchvision.models
    task = _task(zoo, name)
    default_shape, default_batch_size = _defaults(zoo, name, task, request)
    conditions = {"torchvision": torchvision.__version__}
    if request.pretrained:
        checkpoint = zoo.get_model_weights(name).DEFAULT
        conditions["weights"] = checkpoint.name
        if name.startswith("vit_"):
            default_shape = (3, *checkpoint.meta["min_size"])
    shape = shapes.image(request, default_shape)
    batch_size = request.batch_size_or(default_batch_size)
    module = _construct(zoo, name, _options(name, task, shape, request), request)
    if task == "detection":
        module, images = detection.prepare(name, module, (batch_size, *shape), request)
        return Model(module, (images,), batch_size, conditions)
    inputs = [torch.randn(batch_size, *shape) for _ in range(2 if task == "optical_flow" else 1)]
    weights.fit(module, tuple(images[:1] for images in inputs), request)
    return Model(module, tuple(inputs), batch_size, conditions)
