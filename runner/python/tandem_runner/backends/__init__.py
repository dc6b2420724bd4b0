"""Finds backends by name. A built-in one is a module of this package, listed here."""

from __future__ import annotations

from typing import Any

from tandem_runner import user_files
from tandem_runner.backends import eager, from_file, inductor
from tandem_runner.backends.backend import Backend
from tandem_runner.errors import NotFoundError, suggest

_BUILT_IN = {
    "eager": eager.BACKEND,
    "inductor": inductor.BACKEND,
}


def preload(name: str) -> None:
    if name.startswith(user_files.PREFIX):
        from_file.preload()
    else:
        find(name).preload()


def find(name: str) -> Backend:
    if name.startswith(user_files.PREFIX):
        return from_file.load(name)
    if name not in _BUILT_IN:
        known = [*_BUILT_IN, "file:PATH:FUNCTION"]
        raise NotFoundError(f"there is no backend {name}{suggest(name, known)}")
    return _BUILT_IN[name]


def read_options(value: Any) -> Any:
    """Makes whole numbers integers again, since a Protobuf Struct has only doubles."""
    if isinstance(value, dict):
        return {key: read_options(item) for key, item in value.items()}
    if isinstance(value, list):
        return [read_options(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
