"""Makes random inputs and labels for a Transformers model."""

from __future__ import annotations

import inspect
import re
from typing import Any

import torch

from tandem_runner.errors import UnsupportedError
from tandem_runner.models import shapes, weights
from tandem_runner.models.model import BuildRequest, Shape

# Lower ids are mostly padding and other special tokens.
_FIRST_ORDINARY_TOKEN = 4
_LANGUAGE_MODEL = re.compile(r"(LM|LMHeadModel|ConditionalGeneration|EncoderDecoderModel)$")
_POSITION_LIMITS = ("max_position_embeddings", "max_target_positions")


def takes(module: Any, argument: str) -> bool:
    return argument in inspect.signature(module.forward).parameters


def tokens(module: Any, shape: Shape) -> torch.Tensor:
    vocabulary = module.config.get_text_config().vocab_size
    return torch.randint(min(_FIRST_ORDINARY_TOKEN, vocabulary - 1), vocabulary, shape)


def position_limit(module: Any) -> int | None:
    for name, layer in module.named_modules():
        # RoBERTa and similar models number positions from just after the padding token.
        if name.endswith(".position_embeddings") and getattr(layer, "padding_idx", None):
            return int(layer.num_embeddings - layer.padding_idx - 1)
    config = module.config.get_text_config()
    limits = [getattr(config, name, None) or 0 for name in _POSITION_LIMITS]
    return max(limits) if max(limits) > 0 else None


def _images(module: Any, batch_size: int, request: BuildRequest) -> dict[str, Any]:
    config = getattr(module.config, "encoder", module.config)
    size: Any = getattr(config, "image_size", 224)
    sides = (size, size) if isinstance(size, int) else size
    default = (getattr(config, "num_channels", 3), *sides)
    shape = shapes.image(request, default)
    inputs: dict[str, Any] = {"pixel_values": torch.randn(batch_size, *shape)}
    if shape != default and takes(module, "interpolate_pos_encoding"):
        inputs["interpolate_pos_encoding"] = True
    return inputs


def _labels(module: Any, batch_size: int, length: int) -> dict[str, torch.Tensor]:
    """Returns random labels, or none if the model has no loss that takes class numbers."""
    name, config = type(module).__name__, module.config
    if name.endswith("ForQuestionAnswering"):
        start, end = torch.randint(length, (2, batch_size))
        return {"start_positions": start.clone(), "end_positions": end.clone()}
    if name.endswith(("ForSequenceClassification", "ForImageClassification")):
        if config.num_labels == 1:
            config.problem_type = "regression"
            return {"labels": torch.randn(batch_size)}
        config.problem_type = "single_label_classification"
        return {"labels": torch.randint(config.num_labels, (batch_size,))}
    if name.endswith("ForTokenClassification"):
        return {"labels": torch.randint(config.num_labels, (batch_size, length))}
    if not _LANGUAGE_MODEL.search(name):
        return {}
    if getattr(module, "loss_type", "") is None:
        # Set the default explicitly, to avoid a warning that would break the graph.
        module.loss_type = "ForCausalLM"
    return {"labels": tokens(module, (batch_size, length))}


def _prepare_to_classify(config: Any, input_ids: torch.Tensor) -> None:
    """Sets up the padding or end token by which a decoder finds the last token to classify."""
    if getattr(config, "pad_token_id", None) is None:
        config.pad_token_id = 0
    if config.is_encoder_decoder:
        input_ids[:, -1] = config.eos_token_id


def make(
    module: Any, batch_size: int, default_length: int | None, request: BuildRequest
) -> dict[str, Any]:
    config, kind = module.config, module.main_input_name
    limit = position_limit(module)
    default_length = default_length or (128 if request.on_cpu else 512)
    if kind == "pixel_values":
        length = min(default_length, limit or default_length)
        inputs = _images(module, batch_size, request)
    elif kind == "input_ids":
        length = shapes.length(request, default_length, limit)
        inputs = {kind: tokens(module, (batch_size, length))}
        if type(module).__name__.endswith("ForSequenceClassification"):
            _prepare_to_classify(config, inputs[kind])
    elif config.model_type == "whisper":
        length = shapes.length(request, default_length, limit)
        frames = 2 * config.max_source_positions
        inputs = {kind: torch.randn(batch_size, config.num_mel_bins, frames)}
    else:
        raise UnsupportedError(f"{type(module).__name__} takes {kind}, not tokens or images")
    if takes(module, "decoder_input_ids"):
        inputs["decoder_input_ids"] = tokens(module, (batch_size, length))
    if kind == "pixel_values":
        first = {key: v[:1] if torch.is_tensor(v) else v for key, v in inputs.items()}
        weights.fit(module, first, request)
    if request.mode == "training":
        inputs.update(_labels(module, batch_size, length))
    return inputs
