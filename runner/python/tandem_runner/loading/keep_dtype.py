"""Implements `keep_dtype`, which names the inputs that a job must not cast."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch

from tandem_runner import errors
from tandem_runner.models.model import Inputs

_FLOAT32 = re.compile(r"\b(float|float32|FloatTensor)\b", re.IGNORECASE)
_16_BITS = re.compile(r"\b(Half|HalfTensor|b?float16|BFloat16Type)\b", re.IGNORECASE)
_MISMATCH_WITHOUT_NAMES = re.compile(r"same (d|scalar )?type|mixed dtype|dtype mismatch")
# Leaves room for the advice in a Failure's message.
_MAX_CAUSE_CHARACTERS = 3000


class Argument(NamedTuple):
    """One input of a model."""

    # The input's position or keyword, or both if the signature of `forward` gives the other.
    names: tuple[str, ...]
    value: Any

    def __str__(self) -> str:
        return self.names[0] + "".join(f" ({name})" for name in self.names[1:])


def _positional_parameters(module: torch.nn.Module) -> list[str]:
    try:
        parameters = inspect.signature(module.forward).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def arguments(module: torch.nn.Module, inputs: Inputs) -> list[Argument]:
    parameters = _positional_parameters(module)
    if isinstance(inputs, dict):
        return [
            Argument((str(parameters.index(key)), key) if key in parameters else (key,), value)
            for key, value in inputs.items()
        ]
    return [Argument((str(i), *parameters[i : i + 1]), value) for i, value in enumerate(inputs)]


def select(known: Sequence[Argument], names: Sequence[str]) -> list[Argument]:
    """Returns the arguments that the job's `keep_dtype` names. Raises for an unknown name."""
    for name in names:
        if not any(name in argument.names for argument in known):
            raise errors.RunnerError(
                f"keep_dtype names {name}, but this model's inputs are: "
                f"{', '.join(map(str, known)) or 'none'}. The batch's keep_dtype applies to every "
                "model; to set it for some models only, put it in an override"
            )
    return [argument for argument in known if set(argument.names) & set(names)]


def _is_dtype_mismatch(text: str) -> bool:
    return bool(
        (_FLOAT32.search(text) and _16_BITS.search(text)) or _MISMATCH_WITHOUT_NAMES.search(text)
    )


@contextmanager
def suggest_on_mismatch(cast: Sequence[Argument]) -> Iterator[None]:
    """Adds advice on `keep_dtype` to a dtype mismatch. `cast` holds the inputs that were cast."""
    try:
        yield
    except errors.RunnerError:
        raise
    except Exception as error:
        summaries = list(errors.summaries(error))
        if not cast or not any(map(_is_dtype_mismatch, summaries)):
            raise
        cause = errors.shortened(summaries[0], _MAX_CAUSE_CHARACTERS).removesuffix(".")
        raise errors.RunnerError(
            f"{cause}. These inputs were cast to the job's dtype: "
            f"{', '.join(map(str, cast))}. If one must stay in float32, name it in keep_dtype"
        ) from error
