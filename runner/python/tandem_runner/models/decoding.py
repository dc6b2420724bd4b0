"""Generates tokens with a Transformers model.

Each step picks a token, but feeds back a fixed token instead. Otherwise a near tie could send the
two sides of a job down different paths.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from tandem_runner.models import huggingface_inputs, shapes
from tandem_runner.models.model import BuildRequest

# About this many logits of each step are checked. All logits of the last step are checked.
_CHECKED_LOGITS = 512


def applies_to(module: Any) -> bool:
    return bool(
        module.main_input_name == "input_ids"
        and module.can_generate()
        and huggingface_inputs.takes(module, "past_key_values")
    )


@functools.cache
def _static_cache_class() -> Any:
    base: Any = importlib.import_module("transformers").StaticCache

    class AutocastStaticCache(base):  # type: ignore[misc]
        def update(self, keys: torch.Tensor, values: torch.Tensor, *rest: Any, **more: Any) -> Any:
            # Under autocast, rotary embeddings leave the keys wider than the values.
            return super().update(keys.to(values.dtype), values, *rest, **more)

    return AutocastStaticCache


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


@dataclass(frozen=True)
class _Prefilled:
    # The arguments of every later call, apart from the call's token.
    arguments: dict[str, Any]
    logits: torch.Tensor


class Generator:
    def __init__(self, module: Any, batch_size: int, request: BuildRequest) -> None:
        self._module = module
        self._has_encoder = bool(module.config.is_encoder_decoder)
        limit = huggingface_inputs.position_limit(module)
        self._prompt, new = shapes.prompt_and_new(request, limit, not self._has_encoder)
        self.later_tokens = batch_size * (new - 1)
        # The decoder starts from one token after an encoder, and otherwise from the prompt.
        self._prefix = 1 if self._has_encoder else self._prompt
        self._length = self._prefix + new - 1
        self._fed = "decoder_input_ids" if self._has_encoder else "input_ids"
        lengths = {"input_ids": self._prompt, self._fed: self._length}
        self.inputs = {
            name: huggingface_inputs.tokens(module, (batch_size, length))
            for name, length in lengths.items()
        }
        self._options: dict[str, Any] = {"use_cache": True}
        if huggingface_inputs.takes(module, "logits_to_keep"):
            self._options["logits_to_keep"] = 1
        # Older versions of Transformers must be told where in the cache to write.
        self._needs_positions = huggingface_inputs.takes(module, "cache_position")
        self._static_cache: Any = None

    def _arguments(self, start: int, stop: int) -> dict[str, Any]:
        fed = self.inputs[self._fed]
        arguments = {self._fed: _copy(fed[:, start:stop])}
        if self._needs_positions:
            arguments["cache_position"] = torch.arange(start, stop, device=fed.device)
        return arguments

    def _allocate_static_cache(self) -> Any:
        make = functools.partial(_static_cache_class(), config=self._module.config)
        cache = make(max_cache_len=self._length)
        arguments = self._arguments(0, 1)
        if self._has_encoder:
            transformers = importlib.import_module("transformers")
            cache = transformers.EncoderDecoderCache(cache, make(max_cache_len=self._prompt))
            arguments["input_ids"] = self.inputs["input_ids"]
        # A cache takes its shapes, device and dtype from its first use. Make that use eager, so
        # that the cache's tensors belong to no CUDA graph and keep their addresses.
        self._module(**arguments, **self._options, past_key_values=cache)
        return cache

    def _empty_cache(self) -> Any:
        """Returns the cleared static cache, or None if the model must make a dynamic cache."""
        if not getattr(self._module, "_can_compile_fullgraph", False):
            return None
        if self._static_cache is None:
            self._static_cache = self._allocate_static_cache()
        self._static_cache.reset()
        return self._static_cache

    def prefill(self, function: Callable[..., Any]) -> _Prefilled:
        arguments = {"input_ids": self.inputs["input_ids"], **self._arguments(0, self._prefix)}
        cache = self._empty_cache()
        output = function(**arguments, **self._options, past_key_values=cache)
        later = {
            **self._options,
            "past_key_values": output.past_key_values if cache is None else cache,
        }
        # Copy the outputs, since replaying a CUDA graph overwrites what earlier calls returned.
        if self._has_encoder:
            later["encoder_outputs"] = (_copy(output.encoder_last_hidden_state),)
        return _Prefilled(later, self._pick(output.logits[:, -1]))

    @staticmethod
    def _pick(logits: torch.Tensor) -> torch.Tensor:
        """Does the work of choosing a token, and returns the logits that are to be checked."""
        logits.argmax(-1)
        return _copy(logits[:, :: max(1, logits.shape[-1] // _CHECKED_LOGITS)])

    def decode(
        self, function: Callable[..., Any], prefilled: _Prefilled
    ) -> dict[str, torch.Tensor]:
        steps = [prefilled.logits]
        for position in range(self._prefix, self._length):
            output = function(**self._arguments(position, position + 1), **prefilled.arguments)
            logits = output.logits[:, -1]
            steps.append(self._pick(logits))
        return {"step_logits": torch.stack(steps, 1), "last_logits": _copy(logits)}
