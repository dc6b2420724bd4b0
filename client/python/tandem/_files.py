"""Reads the files that a user names."""

from __future__ import annotations

import os
from typing import Union

from tandem._errors import InputError

FilePath = Union[str, "os.PathLike[str]"]


def read_file(path: FilePath, most_mib: int, prefix: str = "") -> bytes:
    """`prefix` begins an error's message, and says what named the file."""
    try:
        with open(path, "rb") as file:
            content = file.read((most_mib << 20) + 1)
    except OSError as error:
        raise InputError(f"{prefix}cannot read {os.fspath(path)}: {error.strerror}") from None
    if len(content) > most_mib << 20:
        raise InputError(f"{prefix}{os.fspath(path)} is larger than {most_mib} MiB")
    return content
