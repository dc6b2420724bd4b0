"""Parses a batch's shapes, and interprets them for images, sequences and operators."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from tandem_runner.errors import RunnerError, UnsupportedError, to_failure
from tandem_runner.models.model import BuildRequest, Shape


def parse(text: str) -> Shape:
    """Parses a shape as batches write it: sizes joined by x."""
    return tuple(map(int, text.split("x"))) if text else ()


def _refusal(shape: Shape, reason: str) -> RunnerError:
    return RunnerError(f"this model cannot take the shape {'x'.join(map(str, shape))}: {reason}")


def cannot_generate() -> UnsupportedError:
    """Returns the error that skips a model before it can reject a PROMPTxNEW meant for others."""
    return UnsupportedError("only Hugging Face's language models can generate tokens")


def _requested(request: BuildRequest, ranks: tuple[int, ...], forms: str) -> Shape:
    shape = request.shape
    if shape and len(shape) not in ranks:
        raise _refusal(shape, f"give {forms}, without the batch size")
    if any(size < 1 for size in shape):
        raise _refusal(shape, "every size must be at least 1")
    return shape


def image(request: BuildRequest, default: Shape, any_channels: bool = False) -> Shape:
    """Returns the shape of one image or video. `default` is CxHxW, or CxTxHxW for a video."""
    if request.mode == "generation":
        raise cannot_generate()
    whole = "CxTxHxW" if len(default) == 4 else "CxHxW"
    shape = _requested(request, (1, 2, len(default)), f"{whole}, HxW or one side")
    if len(shape) == 1:
        shape *= 2
    shape = default[: len(default) - len(shape)] + shape
    if shape[0] != default[0] and not any_channels:
        raise _refusal(request.shape, f"it takes {default[0]} channels, which come first")
    return shape


def length(request: BuildRequest, default: int, limit: int | None = None) -> int:
    """Returns the length of a sequence of tokens."""
    if request.mode == "generation":
        raise cannot_generate()
    shape = _requested(request, (1,), "one number, the length of a sequence")
    if not shape:
        return min(default, limit or default)
    if limit and shape[0] > limit:
        raise _refusal(shape, f"it has only {limit} positions")
    if request.mode == "training" and shape[0] < 2:
        raise _refusal(shape, "training needs at least 2 tokens")
    return shape[0]


def prompt_and_new(request: BuildRequest, limit: int | None, one_sequence: bool) -> tuple[int, int]:
    """Returns the prompt's and the output's length. With `one_sequence`, both share `limit`."""
    shape = _requested(request, (1, 2), "PROMPTxNEW, as numbers of tokens")
    prompt, new = (32, 16) if request.on_cpu else (512, 128)
    if limit:
        prompt, new = min(prompt, limit // 2), min(new, limit // 2)
    prompt, new = shape + (prompt, new)[len(shape) :]
    if new < 2:
        raise _refusal(shape, "tokens per second needs at least 2 new tokens")
    if limit and (prompt + new - 1 if one_sequence else max(prompt, new)) > limit:
        raise _refusal(shape, f"it has only {limit} positions for the prompt and {new} new tokens")
    return prompt, new


def forbid(request: BuildRequest, reason: str) -> None:
    if request.shape:
        raise _refusal(request.shape, reason)


@contextmanager
def blame_shape(request: BuildRequest) -> Iterator[None]:
    """Blames errors on the requested shape.

    Use it around code that works with the default shape.
    """
    try:
        yield
    except (AssertionError, RuntimeError, ValueError) as error:
        if not request.shape or to_failure(error)["kind"] != RunnerError.kind:
            raise
        raise _refusal(request.shape, str(error)) from error


def check_dimensions(model: str, dimensions: str, request: BuildRequest) -> None:
    """Raises unless an operator's shape has the form `dimensions`, such as MxN."""
    if len(request.shape) != len(dimensions.split("x")):
        shape = "x".join(map(str, request.shape))
        raise UnsupportedError(f"{model} takes shapes of the form {dimensions}, not {shape}")
