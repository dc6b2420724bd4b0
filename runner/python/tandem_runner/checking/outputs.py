"""Writes a call's outputs to a file, for the worker to check."""

from __future__ import annotations

import enum
import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import BinaryIO

import torch

from tandem_runner.channel import Message
from tandem_runner.checking import sketches
from tandem_runner.errors import InfraError, RunnerError
from tandem_runner.tensor_utils import nesting, tensors

_MAX_LEAVES = 50_000
_MAX_TEXT_CHARACTERS = 200
_READABLE_DTYPES = re.compile(
    r"torch\.(bool|u?int(8|16|32|64)|bfloat16|float(16|32|64)|complex(64|128))"
)
_NUMBER_DTYPES = {
    bool: torch.bool,
    int: torch.int64,
    float: torch.float64,
    complex: torch.complex128,
}
_ADDRESS = re.compile(r"0x[0-9a-f]+")


@dataclass(frozen=True)
class Part:
    """A named output to check. The value may be nested."""

    name: str
    value: object
    # Extra fields for the Output message of each leaf.
    fields: Message = field(default_factory=dict)
    # The loss scale. Each leaf is divided by the scale as it is written.
    scaled_by: float = 1.0


def evaluate(name: str, value: object, types: set[type]) -> list[tuple[str, object]]:
    """Returns the leaves by name, with iterators consumed, and adds their types to `types`."""

    def children(container: object) -> list[tuple[nesting.Access, object]]:
        types.add(type(container))
        if isinstance(container, torch.Tensor) and container.is_nested:
            container = container.unbind()
        elif isinstance(container, Iterator):
            container = list(islice(container, _MAX_LEAVES + 1))
        return nesting.children(container)

    leaves = list(islice(nesting.walk(value, children), _MAX_LEAVES + 1))
    if len(leaves) > _MAX_LEAVES:
        raise RunnerError(f"the output has over {_MAX_LEAVES} parts; return tensors, not lists")
    return [(_bounded(nesting.name_of(name, path)), leaf) for path, leaf in leaves]


def as_tensor(leaf: object) -> torch.Tensor | None:
    if isinstance(leaf, torch.Tensor):
        return leaf
    # Integers beyond 64 bits and arrays of strings are compared as text.
    with suppress(OverflowError, RuntimeError, TypeError, ValueError):
        if type(leaf).__module__ == "numpy":
            return torch.as_tensor(leaf.copy())  # type: ignore[attr-defined]
        if type(leaf) in _NUMBER_DTYPES:
            return torch.tensor(leaf, dtype=_NUMBER_DTYPES[type(leaf)])
    return None


def readable(name: str, tensor: torch.Tensor) -> torch.Tensor:
    """Converts to a plain tensor in a dtype that the worker can read."""
    if tensor.is_meta or type(tensor).__name__ == "FakeTensor":
        raise RunnerError(f"{name} is a meta tensor or a FakeTensor, so it has no values")
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if not _READABLE_DTYPES.fullmatch(str(tensor.dtype)):
        tensor = tensor.to(torch.complex64 if tensor.is_complex() else torch.float32)
    if tensors.is_plain(tensor):
        return tensor
    plain = torch.empty(tensor.shape, dtype=tensor.dtype)
    plain.copy_(tensor)
    return plain


def _text(leaf: object) -> str:
    if leaf is None or isinstance(leaf, (str, bytes, int, enum.Enum)):
        return repr(leaf)
    if isinstance(leaf, (tuple, list, Mapping)):
        return "(recursive)" if leaf else "(empty)"
    if isinstance(leaf, Iterator):
        return "(empty)"
    if isinstance(leaf, (set, frozenset)):
        return "{" + ", ".join(sorted(map(_text, leaf))) + "}"
    return _ADDRESS.sub("...", repr(leaf))


def _bounded(text: str) -> str:
    if len(text) <= _MAX_TEXT_CHARACTERS:
        return text
    digest = hashlib.sha256(text.encode("utf-8", "backslashreplace")).hexdigest()
    return f"{text[:_MAX_TEXT_CHARACTERS]}... ({digest[:16]})"


def leaves_of(parts: list[Part]) -> list[Part]:
    """Flattens the parts into one part per leaf. This runs any work that an iterator deferred."""
    return [
        replace(part, name=name, value=leaf)
        for part in parts
        for name, leaf in evaluate(part.name, part.value, set())
    ]


def _write_leaf(file: BinaryIO, part: Part, sketcher: sketches.Sketcher) -> Message:
    message: Message = {"name": part.name, **part.fields}
    if (tensor := as_tensor(part.value)) is None:
        return message | {"text": _bounded(_text(part.value))}
    tensor = readable(part.name, tensor)
    if part.scaled_by != 1:
        wide = torch.promote_types(tensor.dtype, torch.float32)
        tensor = tensor.to(wide, copy=True).div_(part.scaled_by)
    message["dtype"] = str(tensor.dtype).removeprefix("torch.")
    message["shape"] = list(tensor.shape)
    message["offset"] = file.tell()
    if sketcher.applies_to(tensor):
        message["sketch_values"] = sketcher.write(file, tensor)
    else:
        file.write(tensors.raw_bytes(tensor))
    return message


def write(request: Message, leaves: list[Part], sampler: sketches.Sampler | None) -> list[Message]:
    """Returns an Output message for each leaf. `request` is a PrepareRequest or a CheckRequest."""
    path, max_bytes = request["outputs_file"], int(request.get("most_output_bytes", 0))
    found = (as_tensor(part.value) for part in leaves)
    counts = (sketches.count_numbers(tensor) for tensor in found if tensor is not None)
    try:
        sketcher = sketches.Sketcher(sketches.job_block_size(path, max_bytes, counts), sampler)
        with open(path, "wb") as file:
            return [_write_leaf(file, part, sketcher) for part in leaves]
    except OSError as error:
        raise InfraError(f"cannot store the model's outputs: {error}") from error
