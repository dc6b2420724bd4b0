"""The client's exceptions. A failed job raises nothing: its status shows the failure."""

from __future__ import annotations

from collections.abc import Sequence

from tandem._jobs import Job


class TandemError(Exception):
    """The base class of the client's exceptions."""


class InputError(TandemError, ValueError):
    """A batch, a file or an argument is wrong."""


class NotFoundError(TandemError, LookupError):
    """The coordinator knows no such batch or commit."""


class AccessError(TandemError):
    """The token is missing, unknown or revoked, or its role does not allow the call."""


class ServiceError(TandemError):
    """The coordinator failed."""


class UnreachableError(ServiceError, ConnectionError):
    """The coordinator did not answer, or the TLS handshake failed."""


class WaitTimeoutError(TandemError, TimeoutError):
    """The wait timed out, and the batch keeps running. `jobs` has the jobs' last known state."""

    def __init__(self, message: str, jobs: Sequence[Job] = ()) -> None:
        super().__init__(message)
        self.jobs = list(jobs)
