"""What the client raises. A job that fails is no error: its status says so."""

from __future__ import annotations

from collections.abc import Sequence

from tandem._jobs import Job


class TandemError(Exception):
    """The base of all the others."""


class InputError(TandemError, ValueError):
    """A batch, a file or an argument is wrong."""


class NotFoundError(TandemError, LookupError):
    """The coordinator knows no such batch or commit."""


class AccessError(TandemError):
    """The token is missing, unknown or revoked, or its role may not do that."""


class ServiceError(TandemError):
    """The coordinator failed."""


class UnreachableError(ServiceError, ConnectionError):
    """The coordinator did not answer, or the TLS handshake failed."""


class WaitTimeoutError(TandemError, TimeoutError):
    """The batch had not ended in time, and goes on. `jobs` are as they were last seen."""

    def __init__(self, message: str, jobs: Sequence[Job] = ()) -> None:
        super().__init__(message)
        self.jobs = list(jobs)
