"""Prints this environment's models or backends as JSON, for `tandem list`."""

from __future__ import annotations

import json
import sys

from tandem_runner import backends, errors, models
from tandem_runner.backends import registered
from tandem_runner.channel import Message


def _models() -> list[Message]:
    found = []
    for prefix, family in models.FAMILIES.items():
        try:
            found += [{"name": prefix + name} for name in family.names()]
        except (ImportError, errors.RunnerError) as error:
            print(f"tandem: cannot list the {prefix} models: {error}", file=sys.stderr)
    return found


def _backends() -> list[Message]:
    others = {name: registered.load(name) for name in registered.names(include_debug=False)}
    return [
        {
            "name": name,
            "summary": backend.summary,
            "modes": backend.modes,
            "devices": backend.device_kinds,
            "missing_package": backend.missing_package(),
        }
        for name, backend in sorted((others | backends.built_in()).items())
    ]


if __name__ == "__main__":
    answer, sys.stdout = sys.stdout, sys.stderr
    json.dump(_models() if sys.argv[1] == "models" else _backends(), answer)
    answer.flush()
