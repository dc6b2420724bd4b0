"""Builds models by name. A family is a module of this package, listed here under its prefix."""

from __future__ import annotations

from tandem_runner import user_files
from tandem_runner.errors import NotFoundError, suggest
from tandem_runner.models import from_file, from_huggingface, from_timm, from_torchvision
from tandem_runner.models.model import BuildRequest, Family, Model

_FAMILIES: dict[str, Family] = {
    "timm/": from_timm,
    "torchvision/": from_torchvision,
    "huggingface/": from_huggingface,
    user_files.PREFIX: from_file,
}


def _split(model: str) -> tuple[Family, str]:
    for prefix, family in _FAMILIES.items():
        if model.startswith(prefix):
            return family, model.removeprefix(prefix)
    family_name, slash, _ = model.partition("/")
    hint = suggest(family_name + slash, _FAMILIES)
    if not slash:
        hint = f"; start it with one of {', '.join(_FAMILIES)}"
    raise NotFoundError(f"the model {model} is of no known family{hint}")


def preload(model: str) -> None:
    family, name = _split(model)
    family.preload(name)


def build(model: str, request: BuildRequest) -> Model:
    family, name = _split(model)
    return family.build(name, request)
