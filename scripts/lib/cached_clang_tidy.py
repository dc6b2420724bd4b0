"""Runs clang-tidy on the build's translation units, skipping any that passed and is unchanged."""

from __future__ import annotations

import argparse
import functools
import hashlib
import json
import re
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

# These replace GCC's warning options, which the build has already enforced.
CLANG_WARNINGS = ["-Wall", "-Wthread-safety", "-Wno-unknown-pragmas"]


@dataclass(frozen=True)
class Unit:
    """A translation unit, and a Clang command that compiles it."""

    source: Path
    directory: str
    arguments: list[str]

    def files(self) -> list[Path]:
        """Returns the unit's source, and the sources that it includes if it is a unity file."""
        included = re.findall(r'^#include "(.*\.cc)"$', self.source.read_text(), re.MULTILINE)
        return [self.source, *map(Path, included)]


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def gcc_header_options(compiler: str) -> list[str]:
    """Returns options that give Clang GCC's library headers but its own built-in headers."""
    command = [compiler, "-E", "-v", "-x", "c++", "/dev/null"]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    listing = report.split("#include <...> search starts here:\n")[1].split("End of search")[0]
    built_in = Path(output_of(compiler, "-print-file-name=include").strip()).resolve()
    options = ["-nostdlibinc"]
    option = "-isystem"
    for line in listing.splitlines():
        folder = Path(line.strip()).resolve()
        if folder == built_in:
            option = "-idirafter"
        else:
            options += [option, str(folder)]
    return options


def without_pch(options: list[str]) -> list[str]:
    """Drops precompiled headers: Clang cannot read GCC's, and they hide a missing #include."""
    if "-include" in options:
        index = options.index("-include")
        options = options[:index] + options[index + 2 :]
    return [option for option in options if option != "-fpch-preprocess"]


def load_units(build: Path, clang: Path) -> dict[Path, Unit]:
    """Maps each source file to the unit that compiles it."""
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        compiler, *options = shlex.split(entry["command"])
        kept = [option for option in without_pch(options) if not option.startswith("-W")]
        arguments = [str(clang), "--driver-mode=g++", *kept, *CLANG_WARNINGS]
        source = Path(entry["file"])
        # A generated source exists only after a build.
        if source.exists():
            unit = Unit(source, entry["directory"], arguments + gcc_header_options(compiler))
            units.update(dict.fromkeys(unit.files(), unit))
    return units


def write_database(units: list[Unit], folder: Path) -> Path:
    entries = [
        {"file": str(unit.source), "directory": unit.directory, "arguments": unit.arguments}
        for unit in units
    ]
    database = folder / "compile_commands.json"
    database.write_text(json.dumps(entries))
    return database


def scan_inputs(tools: Path, database: Path, jobs: int) -> dict[Path, list[str]]:
    """Maps each source to the files that it reads. Omits a source that fails to preprocess."""
    command = [
        str(tools / "clang-scan-deps"),
        f"-compilation-database={database}",
        "-format=experimental-full",
        *("-j", str(jobs)),
    ]
    scan = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True)
    return {
        Path(step["input-file"]): step["file-deps"]
        for unit in json.loads(scan.stdout or "{}").get("translation-units", [])
        for step in unit["commands"]
    }


@functools.cache
def file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def cache_key(unit: Unit, inputs: list[str], version: str, root: Path) -> str:
    """Hashes everything that decides clang-tidy's result, except the checkout's location."""
    candidates = [folder / ".clang-tidy" for folder in unit.source.parents]
    configs = [str(path) for path in candidates if path.is_relative_to(root) and path.exists()]
    # Skip unity files: they hold only absolute paths, which `inputs` already lists.
    paths = [path for path in [*configs, *inputs] if not path.endswith(".cxx")]
    files = [f"{path} {file_digest(path)}" for path in paths]
    text = "\n".join([version, *unit.arguments, *files])
    return hashlib.sha256(text.replace(str(root), "ROOT").encode()).hexdigest()


def check(tools: Path, database: Path, unit: Unit, marker: Path | None) -> tuple[bool, str]:
    """Returns whether the unit passed, and a report. Creates `marker` only on a pass."""
    started = time.monotonic()
    result = subprocess.run(
        [str(tools / "clang-tidy"), "--quiet", "-p", str(database.parent), str(unit.source)],
        check=False,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if result.returncode != 0:
        return False, f"failed\n{result.stdout}"
    if marker:
        marker.touch()
    return True, f"passed in {time.monotonic() - started:.0f} s"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", type=Path, required=True, help="the folder with clang-tidy")
    parser.add_argument("--build", type=Path, required=True, help="a configured build folder")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are remembered")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("sources", type=Path, nargs="+", help="relative to the checkout's root")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    root = Path.cwd()
    known = load_units(options.build, options.tools / "clang-22")
    chosen = (known[root / source] for source in options.sources if root / source in known)
    units = list({unit.source: unit for unit in chosen}.values())
    uncompiled = [source for source in options.sources if root / source not in known]
    for source in uncompiled:
        print(f"{source}: no CMake target compiles this file")

    options.cache.mkdir(parents=True, exist_ok=True)
    # Drop the end of the version text, which describes the host.
    version = output_of(str(options.tools / "clang-tidy"), "--version").split("Host CPU")[0]
    failures = len(uncompiled)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        database = write_database(units, Path(scratch))
        inputs = scan_inputs(options.tools, database, options.jobs)
        markers = {
            unit.source: options.cache / cache_key(unit, inputs[unit.source], version, root)
            for unit in units
            if unit.source in inputs
        }
        stale = [u for u in units if u.source not in markers or not markers[u.source].exists()]
        pending = {
            pool.submit(check, options.tools, database, unit, markers.get(unit.source)): unit
            for unit in stale
        }
        try:
            for done, future in enumerate(as_completed(pending), start=1):
                passed, report = future.result()
                failures += not passed
                name = pending[future].source.relative_to(root)
                print(f"[{done}/{len(pending)}] {name} {report}", flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    print(f"{len(pending)} checked, {len(units) - len(pending)} unchanged, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
