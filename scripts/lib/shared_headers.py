"""Chooses sets of headers to precompile, as parsing them is most of clang-tidy's time.

A file gets only headers that it reads anyway, so a missing #include still fails.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

Headers = frozenset[str]

# Each with the rough cost of parsing it, beside the others.
COSTS = {
    "absl/log/log.h": 1,
    "absl/status/status_macros.h": 1,
    "absl/status/statusor.h": 4,
    "absl/strings/str_format.h": 1,
    "absl/strings/str_join.h": 1,
    "ATen/core/Tensor.h": 8,
    "ATen/ATen.h": 8,
    "CLI/CLI.hpp": 3,
    "filesystem": 1,
    "gmock/gmock.h": 3,
    "google/protobuf/util/time_util.h": 1,
    "grpcpp/grpcpp.h": 4,
    "nlohmann/json.hpp": 2,
    "tandem/v1/batch.pb.h": 8,
    "tandem/v1/client.pb.h": 1,
    "tandem/v1/gate.pb.h": 1,
    "tandem/v1/history.pb.h": 1,
    "tandem/v1/job.pb.h": 1,
    "tandem/v1/result.pb.h": 1,
    "tandem/v1/runner.pb.h": 1,
    "tandem/v1/worker.pb.h": 1,
}
# Precompiling a set costs about as much as parsing it this often.
COST_OF_PRECOMPILING = 2


def costly_headers(inputs: list[str]) -> Headers:
    return frozenset(name for name in COSTS if any(path.endswith(f"/{name}") for path in inputs))


def cost(headers: Headers) -> int:
    return sum(COSTS[name] for name in headers)


def share(needs: Iterable[Headers]) -> dict[Headers, Headers]:
    """Maps what each file reads to the subset that is worth precompiling for it, if any."""
    files = Counter(needs)
    given: dict[Headers, Headers] = dict.fromkeys(files, frozenset())

    def improved_by(shared: Headers) -> list[Headers]:
        return [need for need in files if shared <= need and cost(shared) > cost(given[need])]

    def gain(shared: Headers) -> int:
        saved = sum(files[n] * (cost(shared) - cost(given[n])) for n in improved_by(shared))
        return saved - COST_OF_PRECOMPILING * cost(shared)

    candidates = {one & other for one in files for other in files}
    while gain(best := max(candidates, key=gain)) > 0:
        given.update(dict.fromkeys(improved_by(best), best))
    return given
