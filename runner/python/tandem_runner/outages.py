"""Recognises errors that are the fault of the worker's disk or of a server, and not of the job."""

from __future__ import annotations

import errno
import os
import shutil
from contextlib import suppress
from http import HTTPStatus
from urllib.error import HTTPError, URLError

# A compiler or a C++ library passes on only the text of a disk error.
_FULL_DISK_TEXTS = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))
# With less free space than this, a file may have been truncated without an error.
_FULL_DISK_BYTES = 16 << 20
# Listed by package and class name, as these libraries may not be installed.
_CONNECTION_ERRORS = {
    ("httpx", "TransportError"),
    ("requests", "ConnectionError"),
    ("requests", "Timeout"),
    ("huggingface_hub", "LocalEntryNotFoundError"),
}


def is_full_disk(error: BaseException) -> bool:
    if any(text in str(error) for text in _FULL_DISK_TEXTS):
        return True
    with suppress(KeyError, OSError):
        # A subject's temporary folder is on the same disk as its compiler caches.
        return shutil.disk_usage(os.environ["TMPDIR"]).free < _FULL_DISK_BYTES
    return False


def http_status(error: BaseException) -> int | None:
    if isinstance(error, HTTPError):
        return error.code
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status if isinstance(status, int) else None


def is_failed_download(error: BaseException) -> bool:
    """Returns whether a server was unreachable or temporarily unable to answer."""
    if (status := http_status(error)) is not None:
        busy = status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
        return busy or status >= HTTPStatus.INTERNAL_SERVER_ERROR
    classes = {(cls.__module__.partition(".")[0], cls.__name__) for cls in type(error).__mro__}
    return isinstance(error, URLError) or not classes.isdisjoint(_CONNECTION_ERRORS)
