"""Measures the disk space and time that checking a large model takes.

Each case is a Llama with random weights, on one CPU thread. Each case is added to --results as it
ends, so a second run resumes from there. The largest cases need 13 GB of memory.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from service import BINARY, ROOT, Json, default_python, print_header, print_row

VOCABULARY = 32_000
# The width and the number of layers, by the rough number of parameters.
SIZES = {"100M": (768, 7), "500M": (1536, 13), "1B": (2048, 16)}
POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Case:
    size: str
    mode: str
    dtype: str
    tokens: int
    # If false, the backend is aot_eager, whose outputs equal eager's and need no reference.
    needs_reference: bool = False
    # Whether to time the model too, which starts several pairs of processes.
    timed: bool = False

    @property
    def name(self) -> str:
        words = [self.size, self.mode, self.dtype, str(self.tokens)]
        return "-".join(words + ["reference"] * self.needs_reference + ["timed"] * self.timed)

    @property
    def parameters(self) -> int:
        width, layers = SIZES[self.size]
        return 2 * VOCABULARY * width + layers * (13 * width + 2) * width + width

    @property
    def model_bytes(self) -> int:
        return self.parameters * self._number_bytes

    @property
    def output_bytes(self) -> int:
        """The size of the logits. Gradients do not count as outputs."""
        return self.tokens * VOCABULARY * self._number_bytes

    @property
    def _number_bytes(self) -> int:
        return 4 if self.dtype == "float32" else 2


CASES = [
    Case("100M", "inference", "float32", 32),
    Case("1B", "inference", "float32", 32),
    Case("100M", "inference", "bfloat16", 32, needs_reference=True),
    Case("1B", "inference", "bfloat16", 32, needs_reference=True),
    Case("100M", "inference", "float32", 512),
    Case("100M", "training", "float32", 8),
    Case("500M", "training", "float32", 8),
    Case("100M", "training", "float32", 8, timed=True),
    Case("100M", "training", "bfloat16", 4, needs_reference=True),
]


def write_batch(case: Case, folder: Path) -> Path:
    width, layers = SIZES[case.size]
    config = {
        "model_type": "llama",
        "vocab_size": VOCABULARY,
        "hidden_size": width,
        "intermediate_size": 3 * width,
        "num_hidden_layers": layers,
        "num_attention_heads": width // 64,
    }
    (folder / "config.json").write_text(json.dumps(config))
    other_rounding = f"file:{ROOT}/benchmarks/planted.py:plain_attention"
    batch = {
        "models": [f"huggingface/{folder}"],
        "backends": [other_rounding if case.needs_reference else "aot_eager"],
        "devices": ["cpu"],
        "modes": [case.mode],
        "dtypes": [case.dtype],
        "shapes": [str(case.tokens)],
        "measures": ["accuracy", "performance"] if case.timed else ["accuracy"],
        "batch_size": 1,
        "threads": 1,
        "timeout_seconds": 3600,
    }
    (folder / "batch.json").write_text(json.dumps(batch))
    return folder / "batch.json"


def held_files(pid: int, folder: Path) -> Iterator[str]:
    """Yields /proc links to files in `folder` that `pid`'s children hold, even deleted files."""
    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            for kind in ("fd", "map_files"):
                with suppress(OSError), os.scandir(f"/proc/{process.pid}/{kind}") as links:
                    for link in links:
                        with suppress(OSError):
                            if os.readlink(link).startswith(str(folder)):
                                yield link.path


def bytes_on_disk(pid: int, folder: Path) -> int:
    named = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    sizes = {}
    for path in [*named, *held_files(pid, folder)]:
        with suppress(OSError):
            status = os.stat(path)
            sizes[status.st_ino] = status.st_blocks * 512
    return sum(sizes.values())


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(case: Case) -> Json:
    """Runs a case. Its peak counts all that tandem writes: job files, caches and the database."""
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile() as output:
        folder = Path(name).resolve()
        environment = {"TANDEM_DEFAULT_PYTHON": str(default_python()), **os.environ}
        environment |= dict.fromkeys(["XDG_CACHE_HOME", "XDG_STATE_HOME", "TMPDIR"], str(folder))
        command = [str(BINARY), "run", str(write_batch(case, folder)), "--json", f"--db={name}/db"]
        cpu_before = cpu_seconds_of_children()
        run = subprocess.Popen(command, env=environment, stdout=output)
        peak = 0
        while run.poll() is None:
            peak = max(peak, bytes_on_disk(run.pid, folder))
            with suppress(subprocess.TimeoutExpired):
                run.wait(POLL_SECONDS)
        output.seek(0)
        [job] = json.load(output)["jobs"]
    if job["status"] != "ok" or job["accuracy"]["verdict"] != "pass":
        raise SystemExit(f"{case.name} did not pass: {job['error'] or job['accuracy']}")
    return {"peak_bytes": peak, "cpu_seconds": cpu_seconds_of_children() - cpu_before, "job": job}


def report(results: dict[Case, Json]) -> None:
    print_header(
        *("parameters", "mode", "dtype", "tokens", "reference", "model", "outputs"),
        *("peak scratch", "over the model", "job", "CPU time"),
    )
    for case, result in results.items():
        print_row(
            f"{case.parameters / 1e6:.0f} M",
            case.mode + (", timed" if case.timed else ""),
            case.dtype,
            case.tokens,
            result["job"]["accuracy"]["reference"] or "none",
            *(f"{size / 1e6:.0f} MB" for size in (case.model_bytes, case.output_bytes)),
            f"{result['peak_bytes'] / 1e6:.0f} MB",
            f"{result['peak_bytes'] / case.model_bytes:.2f}",
            f"{result['job']['seconds_spent']['total']:.0f} s",
            f"{result['cpu_seconds']:.0f} s",
        )


def main() -> None:
    cases = {case.name: case for case in CASES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    options = parser.parse_args()

    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    for name in options.cases:
        if name not in results:
            results[name] = measure(cases[name])
            options.results.write_text(json.dumps(results))
    report({case: results[name] for name, case in cases.items() if name in results})


if __name__ == "__main__":
    main()
