"""A batch as its user wrote it, which knows where each of its fields stands."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from yaml import MappingNode, Node

from tandem._api import new
from tandem._document import line_of, text_node, tree_of_file, tree_of_value
from tandem._errors import InputError
from tandem._files import FilePath, read_file
from tandem._reader import Reader

_MOST_MIB = 1


class BatchFile:
    def __init__(self, name: str | None, tree: Node) -> None:
        self.folder = Path(name).parent if name else Path()
        self.spec = new("BatchSpec")
        reader = Reader(name)
        # To locate the error if it is missing.
        reader.lines["models"] = line_of(tree)
        reader.read(tree, "", self.spec)
        self._name = name
        self._lines = reader.lines
        if name:
            self._note_origins(os.path.basename(name))

    @classmethod
    def of_dict(cls, keys: Mapping[str, object]) -> BatchFile:
        return cls(None, tree_of_value(keys))

    @classmethod
    def read(cls, path: FilePath) -> BatchFile:
        name = os.fspath(path)
        if (tree := tree_of_file(name, read_file(name, _MOST_MIB))) is None:
            raise InputError(f"{name}:1: the batch is empty; it needs 'models'")
        return cls(name, tree)

    @cached_property
    def shared_overrides(self) -> list[BatchFile]:
        files = []
        for index, name in enumerate(self.spec.override_files):
            path = str(self.folder / name)
            content = read_file(path, _MOST_MIB, self.locate(f"override_files[{index}]: "))
            if tree := tree_of_file(path, content):
                files.append(BatchFile(path, _as_batch(path, tree)))
        return files

    def locate(self, message: str) -> str:
        """Puts the file and the line before a message that begins with a field's path."""

        line = self._lines.get(message.partition(":")[0])
        return f"{self._name}:{line}: {message}" if line else message

    def locate_in_request(self, message: str) -> str:
        """The same for the coordinator's, which counts shared overrides first."""
        if found := re.fullmatch(r"overrides\[(\d+)\](.*)", message, re.DOTALL):
            index = int(found[1])
            for file in (*self.shared_overrides, self):
                if index < len(file.spec.overrides):
                    return file.locate(f"overrides[{index}]{found[2]}")
                index -= len(file.spec.overrides)
        return self.locate(message)

    def _note_origins(self, name: str) -> None:
        previous = None
        for index, override in enumerate(self.spec.overrides):
            line = self._lines[f"overrides[{index}]"]
            number = f" (number {index + 1})" if line == previous else ""
            override.origin = override.origin or f"{name}:{line}{number}"
            previous = line


def _as_batch(name: str, shared: Node) -> Node:
    """A shared file holds a list of overrides, one override, or the key `overrides`."""
    keys = [key for key, _ in shared.value] if isinstance(shared, MappingNode) else None
    if keys is None or any(str(key.value).lower() == "match" for key in keys):
        return MappingNode("", [(text_node("overrides", shared), shared)])
    for key in keys:
        if str(key.value).lower() not in ("overrides", "override", "$schema"):
            raise InputError(
                f"{name}:{line_of(key)}: a shared file holds only 'overrides', not '{key.value}'"
            )
    return shared
