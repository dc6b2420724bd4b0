"""What operators and kernels have in common."""

from __future__ import annotations

from collections.abc import Collection

from tandem_runner.errors import UnsupportedError
from tandem_runner.models.model import BuildRequest, unknown_model


def base_name(family: str, name: str, known: Collection[str]) -> str:
    """Returns an operator's or kernel's name without the suffix that selects a pass."""
    base = name.removesuffix("_forward").removesuffix("_backward")
    if base not in known:
        raise unknown_model(family, name, known)
    return base


def passes(name: str, request: BuildRequest) -> tuple[bool, bool]:
    """Returns whether the forward pass is timed, and whether the backward pass is timed."""
    if name.endswith("_backward"):
        return False, True
    return True, request.mode == "training" and not name.endswith("_forward")


def check_shape(model: str, dimensions: str, request: BuildRequest) -> None:
    """Raises unless an operator's shape has the form `dimensions`, such as MxN."""
    if len(request.shape) != len(dimensions.split("x")):
        shape = "x".join(map(str, request.shape))
        raise UnsupportedError(f"{model} takes shapes of the form {dimensions}, not {shape}")
