"""`timm/NAME` or `timm/NAME.TAG`: any architecture that timm registers."""

from __future__ import annotations

import importlib
from typing import Any

import torch

from tandem_runner.errors import UnsupportedError
from tandem_runner.models import hub, shapes, weights
from tandem_runner.models.model import BuildRequest, Model, unknown_model


def preload(name: str) -> None:
    importlib.import_module("timm")


def names() -> list[str]:
    return list(importlib.import_module("timm").list_models())


def _settings(timm: Any, name: str) -> Any:
    """Returns timm's PretrainedCfg, which describes the inputs even of a model without weights."""
    if not timm.is_model(name):
        raise unknown_model("timm", name, names())
    architecture, dot, tag = name.partition(".")
    renamed = timm.models.get_deprecated_models().get(architecture)
    if renamed:
        name = renamed if "." in renamed else renamed + dot + tag
    try:
        return timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError:
        tagged = timm.list_models(f"{architecture}.*", include_tags=True)
        raise unknown_model("timm", name, tagged) from None


def build(name: str, request: BuildRequest) -> Model:
    timm = importlib.import_module("timm")
    settings = _settings(timm, name)
    shape = shapes.image(request, tuple(settings.input_size), any_channels=True)
    conditions = {"timm": timm.__version__}
    options: dict[str, Any] = {"pretrained": request.pretrained and request.needs_weights}
    if shape[0] != settings.input_size[0]:
        options["in_chans"] = shape[0]
    if settings.fixed_input_size and shape[1:] != tuple(settings.input_size[1:]):
        options["img_size"] = shape[1] if shape[1] == shape[2] else shape[1:]
    if request.pretrained and not settings.has_weights:
        raise UnsupportedError(f"timm has no pretrained weights for {name}")
    if request.pretrained and settings.hf_hub_id:
        revision, _ = hub.locate(settings.hf_hub_id, ask_hub=request.needs_weights)
        options["pretrained_cfg_overlay"] = {"hf_hub_id": f"{settings.hf_hub_id}@{revision}"}
        conditions["hub_revision"] = revision
    with hub.fetching(f"the weights of timm/{name}"), shapes.blame_shape(request):
        module = weights.construct(lambda: timm.create_model(name, **options), request)
    images = torch.randn(request.batch_size_or(32), *shape)
    weights.fit(module, (images[:1],), request)
    return Model(module, (images,), len(images), conditions)
