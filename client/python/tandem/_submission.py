"""Gathers what a batch names, as client/cli/batch_flags.cc does. The coordinator checks it."""

from __future__ import annotations

import os
from collections.abc import Iterator

from tandem import _git
from tandem._api import Message, new
from tandem._batch_file import BatchFile
from tandem._errors import InputError
from tandem._files import read_file

_MOST_MIB = 16


def request_for(batch: BatchFile) -> Message:
    request = new("SubmitBatchRequest", spec=batch.spec, files=_files_of(batch))
    spec = request.spec
    spec.ClearField("override_files")
    spec.ClearField("overrides")
    for shared in batch.shared_overrides:
        spec.overrides.extend(shared.spec.overrides)
    spec.overrides.extend(batch.spec.overrides)
    if name := spec.baseline.commit:
        # A branch moves, and builds are kept by name. CI's clones have only the remote's branches.
        spec.baseline.commit = (
            _git.resolve(name) or _git.resolve(f"refs/remotes/origin/{name}") or name
        )
    return request


def _named_files(spec: Message) -> Iterator[tuple[str, str]]:
    """Each a field, and the path that it names."""
    functions = {f"models[{i}]": model for i, model in enumerate(spec.models)}
    functions |= {f"backends[{i}]": backend.backend for i, backend in enumerate(spec.backends)}
    functions["baseline.backend"] = spec.baseline.backend
    for field, text in functions.items():
        path, _, function = text.strip().removeprefix("file:").rpartition(":")
        if text.strip().startswith("file:") and path and function:
            yield field, path
    for i, backend in enumerate(spec.backends):
        if backend.artifact and not backend.artifact.startswith("worker:"):
            yield f"backends[{i}].artifact", backend.artifact
    for i, path in enumerate(spec.files):
        yield f"files[{i}]", path


def _files_of(batch: BatchFile) -> list[Message]:
    contents: dict[str, bytes] = {}
    for field, name in _named_files(batch.spec):
        if name not in contents:
            contents[name] = read_file(batch.folder / name, _MOST_MIB, batch.locate(f"{field}: "))
        if sum(map(len, contents.values())) > _MOST_MIB << 20:
            raise InputError(f"files: together they exceed the limit of {_MOST_MIB} MiB")
    if not contents:
        return []
    # They keep their places relative to each other, so that one can import another.
    paths = {name: os.path.abspath(batch.folder / name) for name in contents}
    root = os.path.commonpath([os.path.dirname(path) for path in paths.values()])
    return [
        new("File", name=name, path=os.path.relpath(paths[name], root), content=content)
        for name, content in contents.items()
    ]
