"""Finds a model on the Hugging Face hub or in the local cache, and fails fast if neither has it."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tandem_runner.errors import (
    InfraError,
    NotFoundError,
    RunnerError,
    http_status,
    is_failed_download,
)

_CONFIG = "config.json"
_TIMEOUT_SECONDS = 10


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _explain(repository: str, endpoint: str, error: Exception) -> RunnerError:
    status = http_status(error)
    kind = type(error).__name__
    if kind == "HFValidationError":
        return NotFoundError(f"{repository} is not a name on the hub: {_first_line(error)}")
    if kind == "GatedRepoError":
        return NotFoundError(
            f"{repository} is gated: set HF_TOKEN on the worker to a token that has access"
        )
    if kind.endswith("EntryNotFoundError") and not is_failed_download(error):
        return NotFoundError(f"{repository} on {endpoint} has no {_CONFIG}")
    if status in (401, 403, 404):
        return NotFoundError(
            f"there is no model {repository} on {endpoint} (HTTP {status}); "
            "if it is private, set HF_TOKEN on the worker"
        )
    cause = f"{endpoint} cannot be reached: {_first_line(error)}"
    if kind == "OfflineModeIsEnabled":
        cause = "HF_HUB_OFFLINE is set"
    return RunnerError(f"{repository} is not in the worker's Hugging Face cache, and {cause}")


def locate(repository: str, ask_hub: bool) -> tuple[str, bool]:
    """Returns the model's revision, and whether the hub has just answered.

    Without `ask_hub`, a cached revision is used, so that all of a job's processes get the same one.
    """
    hub = importlib.import_module("huggingface_hub")
    cached = None
    try:
        found = hub.try_to_load_from_cache(repository, _CONFIG)
        cached = Path(found).parent.name if isinstance(found, str) else None
        if cached and not ask_hub:
            return cached, False
        # Ask for metadata first: a download retries for half a minute if there is no network.
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, _CONFIG), timeout=_TIMEOUT_SECONDS)
        return Path(hub.hf_hub_download(repository, _CONFIG)).parent.name, True
    except Exception as error:  # Its class depends on the version's HTTP library.
        if cached:
            return cached, False
        raise _explain(repository, hub.constants.ENDPOINT, error) from error


@contextmanager
def fetching(what: str, hub_is_offline: bool = False) -> Iterator[None]:
    """Reports an OSError as a failed download. With `hub_is_offline`, the error is the worker's."""
    try:
        yield
    except OSError as error:
        kind = InfraError if hub_is_offline else RunnerError
        raise kind(f"cannot get {what}: {_first_line(error)}") from error
