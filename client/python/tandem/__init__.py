"""A client for a tandem coordinator: submit a batch, wait for it, and read the history."""

from tandem._client import Client
from tandem._errors import (
    AccessError,
    InputError,
    NotFoundError,
    ServiceError,
    TandemError,
    UnreachableError,
    WaitTimeoutError,
)
from tandem._jobs import Job

__all__ = [
    "AccessError",
    "Client",
    "InputError",
    "Job",
    "NotFoundError",
    "ServiceError",
    "TandemError",
    "UnreachableError",
    "WaitTimeoutError",
]
