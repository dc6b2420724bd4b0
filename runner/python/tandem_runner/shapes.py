"""Shapes as batches write them: sizes joined by x."""

from __future__ import annotations

from tandem_runner import models
from tandem_runner.channel import Message
from tandem_runner.models.model import Shape


def parse(text: str) -> Shape:
    """Parses a shape as batches write it: sizes joined by x."""
    return tuple(map(int, text.split("x"))) if text else ()


def expand(request: Message) -> Message:
    """Answers a ListShapesRequest."""
    sets = models.shape_sets(request["model"], request.get("device_kind", "cpu") == "cpu")
    shapes = [
        shape
        for text in request.get("shapes") or ["short"]
        for shape in sets.get(text) or [parse(text)]
    ]
    return {"shapes": ["x".join(map(str, shape)) for shape in dict.fromkeys(shapes)]}
