"""Plants faults in the compiler, and counts how often `tandem explain --compiler` names them.

Each trial plants one kind of fault in a random part that the model uses. It then checks that the
override makes the job pass. Results are appended to a file, and a second run goes on from there.
"""

from __future__ import annotations

import argparse
import random
import tempfile
import time
from pathlib import Path

from service import (
    ROOT,
    Json,
    Service,
    append_json_line,
    git,
    print_header,
    print_row,
    read_json_lines,
    small_models,
    start_service,
)

MAX_COMPILATIONS = 20
FULL_SIZE_MODELS = ["timm/resnet18", "timm/vit_tiny_patch16_224"]
LOWERINGS = ["aten.add", "aten.mul", "aten.sub", "aten.rsqrt", "aten.relu", "aten.sigmoid"]
DECOMPOSITIONS = [
    "aten.native_layer_norm",
    "aten._native_batch_norm_legit_no_training",
    "aten.gelu",
    "aten.silu",
    "aten.t",
]
PASSES = [
    "post_grad.remove_noop_ops",
    "post_grad.reorder_for_locality",
    "joint_graph.constant_fold_uniform_value",
]
# The parts that each kind of fault may be planted in. compiler_faults.py defines the kinds.
FAULTS = {
    "wrong_kernel": ["aten.relu"],
    "wrong_lowering": LOWERINGS,
    "wrong_pass": PASSES,
    "wrong_decomposition": DECOMPOSITIONS,
    "raising_lowering": LOWERINGS,
    "aborting_pass": PASSES,
    "wrong_pattern": ["pattern.scale_products"],
    "slow_lowering": LOWERINGS,
}


def make_repository(folder: Path) -> None:
    """Makes two commits, of which only the second plants faults."""
    text = (ROOT / "benchmarks/compiler_faults.py").read_text()
    git(folder, "init", "--quiet")
    for version in (text.replace("ACTIVE = True", "ACTIVE = False"), text):
        (folder / "faults.py").write_text(version)
        git(folder, "add", "faults.py")
        git(folder, "commit", "--quiet", "--message=A build")


class Trials:
    def __init__(self, service: Service, repository: Path) -> None:
        self._service, self._repository = service, repository

    def _tandem(self, *arguments: str, batch: Json | None = None) -> Json:
        return self._service.command(*arguments, batch=batch, check=False, cwd=self._repository)

    def _run(self, batch: Json) -> Json:
        return dict(self._tandem("run", "-", batch=batch)["jobs"][0])

    def trace(self, model: str, fault: str, target: str) -> Json | None:
        """Returns None if the fault does not show, as when the model lacks the operator."""
        options = {"fault": fault, "target": target}
        backend = {"name": "faulty", "backend": "file:faults.py:planted", "options": options}
        batch = {"models": [model], "backends": [backend], "batch_size": 2, "threads": 1}
        is_slowdown = fault.startswith("slow")
        batch |= {"baseline": {"commit": "HEAD~"}} if is_slowdown else {"measures": "accuracy"}
        job = self._run(batch)
        if not (job["speedup"]["high"] < 0.9 if job["speedup"] else job["status"] == "failed"):
            return None
        start = time.monotonic()
        cause = self._tandem("explain", job["job_id"], "--compiler")["compiler_cause"] or {}
        seconds = time.monotonic() - start
        avoided = False
        if cause.get("override"):
            again = self._run(batch | {"overrides": [cause["override"]]})
            avoided = again["status"] == "ok" and (
                not is_slowdown or again["speedup"]["value"] > (1 + job["speedup"]["value"]) / 2
            )
        return options | {"model": model, "cause": cause, "avoided": avoided, "seconds": seconds}

    def run(self, number: int, fault: str, models: list[str], seed: int) -> Json:
        source = random.Random(f"{seed} {number}")
        first = number % len(models)
        for model in models[first:] + models[:first]:
            for target in source.sample(FAULTS[fault], len(FAULTS[fault])):
                if record := self.trace(model, fault, target):
                    return record | {"trial": number}
        raise SystemExit(f"{fault} shows in none of the models")


def is_success(record: Json) -> bool:
    cause = record["cause"]
    return bool(cause.get("name") == record["target"] and cause["compilations"] <= MAX_COMPILATIONS)


def report(records: list[Json]) -> None:
    print_header("model", "fault", "planted in", "found", "compilations", "avoided", "script", "s")
    for record in records:
        cause = record["cause"]
        print_row(
            *(record[key] for key in ("model", "fault", "target")),
            *(cause.get(key) for key in ("name", "compilations")),
            record["avoided"],
            cause.get("script_shows_fault"),
            round(record["seconds"]),
        )
    found = sum(map(is_success, records))
    print(f"\n{found} of {len(records)} were traced in at most {MAX_COMPILATIONS} compilations")


def main() -> None:
    small = small_models()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a file of JSON lines, to create or continue")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--models", nargs="+", default=small + FULL_SIZE_MODELS)
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=list(FAULTS))
    parser.add_argument("--seed", type=int, default=2026)
    options = parser.parse_args()

    done = {record["trial"] for record in read_json_lines(options.results)}
    if pending := sorted(set(range(options.trials)) - done):
        with start_service() as service, tempfile.TemporaryDirectory() as folder:
            make_repository(Path(folder))
            trials = Trials(service, Path(folder))
            for number in pending:
                fault = options.faults[number % len(options.faults)]
                record = trials.run(number, fault, options.models, options.seed)
                append_json_line(options.results, record)
    report(read_json_lines(options.results))


if __name__ == "__main__":
    main()
