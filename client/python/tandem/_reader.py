"""Reads a tree into a BatchSpec, by reflection, as core/yaml_reader.cc and batch_file.cc do."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Iterator
from typing import Any

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from tandem._api import Message
from tandem._document import is_null, is_plain, line_of, text_node
from tandem._errors import InputError

# Aliases let a small file stand for a huge or endless tree.
_MOST_NODES = 200_000
_MOST_CHARACTERS = 4 << 20
_MOST_DEPTH = 16

# Each may be written as one text, with commas.
_LISTS_OF_NAMES = {
    *("models", "suite", "include", "exclude", "backends", "dtypes", "modes", "devices"),
    *("advisory_devices", "measures", "packages", "keep_dtype"),
}
# Up to a comma, but for those in the path of file:PATH:FUNCTION.
_NAME = re.compile(r"(\s*file:[^:]*(?<!file):[^,]*|[^,]*),")
_TRUTHS = dict.fromkeys(("true", "yes", "y", "on"), True) | dict.fromkeys(
    ("false", "no", "n", "off"), False
)
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*", re.IGNORECASE | re.ASCII)


class Reader:
    def __init__(self, file_name: str | None) -> None:
        # The line of each field, by a path such as "overrides[0].match.model".
        self.lines: dict[str, int | None] = {}
        self._file_name = file_name
        self._nodes = 0
        self._characters = 0

    def read(self, node: Node, path: str, message: Message) -> None:
        message.SetInParent()
        fields = message.DESCRIPTOR.fields_by_name
        if message.DESCRIPTOR.name == "Struct":
            message.update(self._options(node, path, 0))
        elif _is_scalar(node) and message.DESCRIPTOR.fields[0].name == "backend":
            self.lines[f"{path}.backend"] = line_of(node)
            message.backend = _text(node)
        else:
            seen = set()
            for key, value in self._entries(node, path):
                if not path and _text(key) == "$schema":
                    continue
                name = self._field_named(key, path, message)
                field_path = f"{path}.{name}" if path else name
                if name in seen:
                    raise self._error(key, path, f"the key '{name}' is repeated")
                if is_null(value):
                    raise self._error(key, field_path, "has no value")
                seen.add(name)
                self.lines[field_path] = line_of(key)
                self._read_field(value, field_path, fields[name], message)

    def _field_named(self, key: Node, path: str, message: Message) -> str:
        """In any case, with hyphens, and for a list in either number."""
        fields = message.DESCRIPTOR.fields_by_name
        name = _text(key).lower().replace("-", "_")
        if name in fields:
            return name
        other = name[:-1] if name.endswith("s") else name + "s"
        if other in fields and _is_list(message, other):
            return other
        close = difflib.get_close_matches(name, list(fields), 1)
        advice = f"did you mean '{close[0]}'?" if close else f"the keys are {', '.join(fields)}"
        raise self._error(key, path, f"unknown key '{_text(key)}'; {advice}")

    def _read_field(self, node: Node, path: str, field: Any, message: Message) -> None:
        target = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            for key, value in self._entries(node, path):
                target[_text(key)] = self._scalar(value, f"{path}.{key.value}", str)
        elif _is_list(message, field.name):
            for index, item in enumerate(_items(node, field.name)):
                self._read_item(item, f"{path}[{index}]", field, message)
        elif field.message_type:
            self.read(node, path, target)
        else:
            setattr(message, field.name, self._scalar(node, path, type(target)))

    def _read_item(self, node: Node, path: str, field: Any, message: Message) -> None:
        self._visit(node, path)
        self.lines[path] = line_of(node)
        items = getattr(message, field.name)
        if field.message_type:
            self.read(node, path, items.add())
        elif field.name == "batch_size" and _is_scalar(node) and node.value.lower() == "auto":
            message.auto_batch_size = True
        elif field.name == "models" and isinstance(node, MappingNode):
            settings = message.model_settings.add()
            self.read(node, path, settings)
            if not settings.model:
                raise self._error(node, path, "needs the key 'model'")
            items.append(settings.model)
        elif field.name == "shapes" and isinstance(node, SequenceNode):
            items.append("x".join(self._scalar(size, path, str) for size in node.value))
        else:
            items.append(self._scalar(node, path, str if field.type == field.TYPE_STRING else int))

    def _scalar(self, node: Node, path: str, kind: type) -> Any:
        self._visit(node, path)
        text = node.value if _is_scalar(node) else ""
        if kind is str and _is_scalar(node):
            return _text(node)
        if kind is bool and text.lower() in _TRUTHS:
            return _TRUTHS[text.lower()]
        whole = text.removesuffix(".0")
        if kind is int and re.fullmatch(r"\s*\+?[0-9]{1,10}\s*", whole) and int(whole) < 2**32:
            return int(whole)
        if kind is float and _NUMBER.fullmatch(text):
            return float(text)
        wanted = {str: "text", bool: "true or false", int: "a positive whole number"}
        raise self._expected(wanted.get(kind, "a number"), node, path)

    def _options(self, node: Node, path: str, depth: int) -> dict[str, Any]:
        entries = self._entries(node, path)
        return {_text(key): self._option(value, path, depth + 1) for key, value in entries}

    def _option(self, node: Node, path: str, depth: int) -> Any:
        self._visit(node, path)
        if depth > _MOST_DEPTH:
            raise self._error(node, path, f"is nested more than {_MOST_DEPTH} deep")
        if isinstance(node, MappingNode):
            return self._options(node, path, depth)
        if isinstance(node, SequenceNode):
            return [self._option(item, path, depth + 1) for item in node.value]
        if is_null(node):
            return None
        if is_plain(node) and _NUMBER.fullmatch(node.value) and math.isfinite(float(node.value)):
            return float(node.value)
        if is_plain(node) and node.value.lower() in ("true", "false"):
            return node.value.lower() == "true"
        return _text(node)

    def _entries(self, node: Node, path: str, depth: int = 0) -> list[tuple[Node, Node]]:
        """A mapping's own, and then those that it merges with "<<" and does not replace."""
        if not isinstance(node, MappingNode):
            raise self._expected("keys with values", node, path)
        if depth > _MOST_DEPTH:
            raise self._error(node, path, f"merges more than {_MOST_DEPTH} deep")
        entries: dict[str, tuple[Node, Node]] = {}
        merged: list[Node] = []
        for key, value in node.value:
            if not _is_scalar(key):
                raise self._expected("a key", key, path)
            self._visit(key, path)
            if key.value in entries:
                raise self._error(key, path, f"the key '{key.value}' is repeated")
            if is_plain(key) and key.value == "<<":
                merged += _items(value, "<<")
            else:
                entries[key.value] = key, value
        for source in merged:
            self._visit(source, path)
            for key, value in self._entries(source, path, depth + 1):
                entries.setdefault(key.value, (key, value))
        return list(entries.values())

    def _visit(self, node: Node, path: str) -> None:
        self._nodes += 1
        self._characters += len(node.value) if _is_scalar(node) else 0
        if self._nodes > _MOST_NODES or self._characters > _MOST_CHARACTERS:
            raise self._error(node, path, "the file is too large once its aliases are expanded")

    def _expected(self, wanted: str, node: Node, path: str) -> InputError:
        if isinstance(node, ScalarNode):
            found = "nothing" if is_null(node) else repr(node.value[:80])
        else:
            found = "a mapping" if isinstance(node, MappingNode) else "a list"
        return self._error(node, path, f"expected {wanted}, found {found}")

    def _error(self, node: Node, path: str, message: str) -> InputError:
        place = self._file_name and f"{self._file_name}:{line_of(node) or 1}"
        return InputError(": ".join(filter(None, (place, path, message))))


def _is_scalar(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not is_null(node)


def _is_list(message: Message, field: str) -> bool:
    # Protobuf's versions disagree on how a descriptor says so.
    return hasattr(getattr(message, field), "extend")


def _items(node: Node, field: str) -> Iterator[Node]:
    if isinstance(node, SequenceNode):
        yield from node.value
    elif _is_scalar(node) and field in _LISTS_OF_NAMES:
        names = _NAME.findall(_text(node) + ",")
        yield from (text_node(_uncurled(name.strip()), node) for name in names)
    else:
        yield node


def _text(node: Node) -> str:
    return _uncurled(node.value) if is_plain(node) else str(node.value)


def _uncurled(text: str) -> str:
    """Without the curly quotes that a word processor or a chat makes of straight ones."""
    quoted = re.fullmatch("\u201c[^\u201c]*\u201d|\u2018[^\u2018]*\u2019", text)
    return text[1:-1] if quoted else text
