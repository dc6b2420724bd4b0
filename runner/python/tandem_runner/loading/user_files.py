"""Finds the function that `file:PATH:FUNCTION` names."""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from tandem_runner.errors import NotFoundError, RunnerError, suggest
from tandem_runner.loading import source_tree

PREFIX = "file:"


def split(name: str) -> tuple[Path, str]:
    path, _, function = name.removeprefix(PREFIX).rpartition(":")
    if not path or not function:
        raise NotFoundError(f"{name} names no function; write file:PATH:FUNCTION")
    return Path(path), function


def _module_name(path: Path) -> str:
    """Returns the file's natural module name, with underscores added if that name is taken."""
    name = re.sub(r"\W", "_", path.stem)
    while name in sys.modules or (
        (spec := importlib.util.find_spec(name)) is not None and spec.origin != str(path)
    ):
        name += "_"
    return name


@functools.cache
def _import(path: Path) -> ModuleType:
    if not path.is_file():
        neighbours = [neighbour.name for neighbour in path.parent.glob("*.py")]
        raise NotFoundError(f"there is no file {path.name}{suggest(path.name, neighbours)}")
    imported = sys.modules.get(path.stem)
    if imported is not None and getattr(imported, "__file__", None) == str(path):
        return imported
    name = _module_name(path)
    source_tree.add_folder(path.parent)
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.machinery.ModuleSpec(name, loader, origin=str(path))
    spec.has_location = True
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def find_function(name: str) -> Callable[..., Any]:
    path, function_name = split(name)
    module = _import(path.resolve())
    if not hasattr(module, function_name):
        functions = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        raise NotFoundError(
            f"{path.name} has no function {function_name}{suggest(function_name, functions)}"
        )
    function: Callable[..., Any] = getattr(module, function_name)
    if not callable(function):
        raise RunnerError(f"{function_name} in {path.name} is not a function")
    return function
