"""`huggingface/NAME`: the Transformers architectures that huggingface.json configures.

An entry gives the model's `class` (by default its name), the settings that differ from that
class's default `config`, and the `length` of its token inputs; one without a length takes images.
"""

from __future__ import annotations

import functools
import importlib
import json
from pathlib import Path
from typing import Any

import torch

from tandem_runner.errors import UnsupportedError
from tandem_runner.models import weights
from tandem_runner.models.model import BuildRequest, Model, unknown_model

# Lower ids are mostly padding and other special tokens.
_FIRST_ORDINARY_TOKEN = 4


@functools.cache
def _catalogue() -> dict[str, dict[str, Any]]:
    return dict(json.loads(Path(__file__).with_name("huggingface.json").read_bytes()))


def _model_class(name: str) -> Any:
    if name not in _catalogue():
        raise unknown_model("huggingface", name, _catalogue())
    transformers = importlib.import_module("transformers")
    class_name = _catalogue()[name].get("class", name)
    if not hasattr(transformers, class_name):
        raise UnsupportedError(f"transformers {transformers.__version__} has no {class_name}")
    return getattr(transformers, class_name)


def preload(name: str) -> None:
    _model_class(name)


def _make_tokens(config: Any, shape: tuple[int, int]) -> dict[str, torch.Tensor]:
    names = ["input_ids", "decoder_input_ids"] if config.is_encoder_decoder else ["input_ids"]
    return {name: torch.randint(_FIRST_ORDINARY_TOKEN, config.vocab_size, shape) for name in names}


def _make_labels(module: Any, inputs: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    if "pixel_values" in inputs:
        module.config.problem_type = "single_label_classification"
        return {"labels": torch.randint(module.config.num_labels, (len(inputs["pixel_values"]),))}
    batch_size, length = inputs["input_ids"].shape
    if type(module).__name__.endswith("ForQuestionAnswering"):
        return {
            f"{end}_positions": torch.randint(length, (batch_size,)) for end in ("start", "end")
        }
    if getattr(module, "loss_type", "") is None:
        # The same default, without the warning that would break the graph.
        module.loss_type = "ForCausalLM"
    return {"labels": torch.randint(module.config.vocab_size, (batch_size, length))}


def names() -> list[str]:
    return list(_catalogue())


def build(name: str, request: BuildRequest) -> Model:
    model_class = _model_class(name)
    entry = _catalogue()[name]
    config = model_class.config_class(**entry.get("config", {}))
    # A single forward pass has no use for a cache of keys and values.
    config.use_cache = False
    module = weights.construct(lambda: model_class(config), request)
    if "length" in entry:
        inputs = _make_tokens(config, (request.batch_size_or(8), entry["length"]))
    else:
        shape = (config.num_channels, config.image_size, config.image_size)
        inputs = {"pixel_values": weights.make_images(module, shape, request)}
    if request.mode == "training":
        inputs.update(_make_labels(module, inputs))
    batch_size = len(next(iter(inputs.values())))
    version = importlib.import_module("transformers").__version__
    return Model(module, inputs, batch_size, {"transformers": version})
