"""YAML leaves `off` and `no` among a batch's options as text, which Python takes for true."""

from __future__ import annotations

from typing import Any

from tandem_runner.errors import RunnerError

TRUTH_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def truth(name: str, value: Any) -> Any:
    """Parses a boolean option. YAML leaves `off` and `no` as text, which Python treats as true."""
    if not isinstance(value, str):
        return value
    if value.lower() not in TRUTH_WORDS:
        raise RunnerError(f"{name} takes true or false, not {value!r}")
    return TRUTH_WORDS[value.lower()]
