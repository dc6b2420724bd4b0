"""Reads the files and the times that callers pass as arguments."""

from __future__ import annotations

import os
from datetime import date, datetime, time, timedelta, timezone
from typing import Union

from tandem._errors import InputError

FilePath = Union[str, "os.PathLike[str]"]
# A string is in ISO 8601. A time without a zone is in UTC.
Time = Union[date, datetime, str]

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def read_file(path: FilePath, max_mib: int, prefix: str = "") -> bytes:
    """Returns a file's content. `prefix` starts an error's message, to say what named the file."""
    try:
        with open(path, "rb") as file:
            content = file.read((max_mib << 20) + 1)
    except OSError as error:
        raise InputError(f"{prefix}cannot read {os.fspath(path)}: {error.strerror}") from None
    if len(content) > max_mib << 20:
        raise InputError(f"{prefix}{os.fspath(path)} is larger than {max_mib} MiB")
    return content


def first_microsecond(argument: str, when: Time) -> int:
    """Returns the start of `when`, in microseconds since 1970."""
    moment = _parse(argument, when)
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    moment = moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)
    return (moment - _EPOCH) // timedelta(microseconds=1)


def microsecond_after(argument: str, when: Time) -> int:
    """Returns the first microsecond after `when`. A date without a time covers its whole day."""
    is_day = not isinstance(_parse(argument, when), datetime)
    return first_microsecond(argument, when) + (86_400_000_000 if is_day else 1)


def _parse(argument: str, when: Time) -> date:
    if not isinstance(when, str):
        return when
    try:
        if len(when) <= len("2026-03-01"):
            return date.fromisoformat(when)
        return datetime.fromisoformat(when.replace("Z", "+00:00"))
    except ValueError:
        raise InputError(
            f"{argument}: '{when}' is not a time such as 2026-03-01 or 2026-03-01T12:00:00Z"
        ) from None
