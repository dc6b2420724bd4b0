"""Turns YAML, JSON or Python's values into a tree, as core/yaml_document.cc does.

Scalars stay text, as their field decides their type: a commit 0123 is no number.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from tandem._errors import InputError

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
# LibYAML's bindings would overflow the stack.
_MOST_DEPTH = 200


def is_null(node: Node) -> bool:
    return is_plain(node) and node.value in ("", "~", "null", "Null", "NULL")


def is_plain(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.style


def line_of(node: Node) -> int | None:
    return node.start_mark.line + 1 if node.start_mark else None


def text_node(text: str, like: Node | None = None) -> ScalarNode:
    return ScalarNode("", text, like.start_mark if like else None, style='"')


def tree_of_value(value: object, depth: int = 0) -> Node:
    if depth > _MOST_DEPTH:
        raise InputError("the batch is nested too deeply")
    if isinstance(value, (str, bytes, os.PathLike)):
        return text_node(os.fsdecode(value))
    if isinstance(value, Mapping):
        pairs = [(text_node(str(key)), tree_of_value(value[key], depth + 1)) for key in value]
        return MappingNode("", pairs)
    if isinstance(value, Iterable):
        return SequenceNode("", [tree_of_value(item, depth + 1) for item in value])
    return ScalarNode("", "null" if value is None else str(value))


def tree_of_file(name: str, content: bytes) -> Node | None:
    """None for a file with nothing in it."""
    try:
        # UTF-8, 16 or 32, with a byte-order mark or without.
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content[: error.start].count(b"\n") + 1
        raise InputError(f"{name}:{line}: is not UTF-8 text") from None
    text = re.sub(r"\r\n?", "\n", text)
    # Text from a web page is indented with no-break spaces.
    text = re.sub("(?m)^[ \t\u00a0-]+|[:,]\u00a0", lambda gap: gap[0].replace("\u00a0", " "), text)
    try:
        return _parse(name, text)
    except InputError:
        return _parse_with_tabs(name, _with_whole_escapes(text))


def _parse(name: str, text: str) -> Node | None:
    try:
        depth = 0
        for event in yaml.parse(text, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _MOST_DEPTH:
                line = event.start_mark.line + 1
                raise InputError(f"{name}:{line}: the file is nested too deeply")
        trees = [tree for tree in yaml.compose_all(text, _LOADER) if not is_null(tree)]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        start = error.context_mark
        context = f" ({error.context}, on line {start.line + 1})" if error.context and start else ""
        raise InputError(f"{name}:{line}: syntax error: {error.problem}{context}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{name}: syntax error: {str(error).splitlines()[0]}") from None
    if len(trees) > 1:
        raise InputError(
            f"{name}:{line_of(trees[1])}: a second document starts here, but a file holds one"
        )
    return trees[0] if trees else None


def _parse_with_tabs(name: str, text: str) -> Node | None:
    """Takes tabs for indentation where they can mean only one thing."""
    readings = {}
    for width in (2, 4, 8):
        spaced = _with_tab_stops(text, width)
        with suppress(InputError):
            tree = _parse(name, spaced)
            readings[repr(list(yaml.parse(spaced, _LOADER)))] = tree
    if len(readings) > 1:
        raise InputError(
            f"{name}: what this file means depends on the width of a tab; indent it with spaces"
        )
    return readings.popitem()[1] if readings else _parse(name, _with_tab_stops(text, 2))


def _with_tab_stops(text: str, width: int) -> str:
    return re.sub(r"(?m)^[ \t-]+", lambda margin: margin[0].expandtabs(width), text)


def _with_whole_escapes(text: str) -> str:
    """JSON writes a character beyond U+FFFF as two escapes, and YAML as one."""

    def join(escape: re.Match[str]) -> str:
        if not escape[1]:
            return escape[0]
        return rf"\U{ord(bytes.fromhex(escape[1] + escape[2]).decode('utf-16-be')):08x}"

    return re.sub(r"(?i)\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})|\\.", join, text)
