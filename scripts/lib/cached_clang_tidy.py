"""Runs clang-tidy in parallel, skipping files that have passed with the very same inputs."""

from __future__ import annotations

import argparse
import functools
import hashlib
import json
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path

from shared_headers import Headers, costly_headers, share

# These replace GCC's warning options, which the build has already enforced.
CLANG_WARNINGS = ["-Wall", "-Wthread-safety", "-Wno-unknown-pragmas"]


@dataclass(frozen=True)
class Unit:
    """One source file, with a command that Clang can compile it with."""

    source: Path
    directory: str
    arguments: list[str]

    def options(self) -> tuple[str, ...]:
        """The command without "-o OBJECT -c SOURCE"."""
        index = self.arguments.index("-o")
        return (*self.arguments[:index], *self.arguments[index + 4 :])


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def gcc_header_options(compiler: str) -> list[str]:
    """Makes Clang read the libraries' headers that GCC reads, but its own built-in ones."""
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
    """Clang cannot read GCC's precompiled headers, and they would hide a missing #include."""
    if "-include" in options:
        index = options.index("-include")
        options = options[:index] + options[index + 2 :]
    return [option for option in options if option != "-fpch-preprocess"]


def load_units(build: Path, clang: Path) -> dict[Path, Unit]:
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        compiler, *options = shlex.split(entry["command"])
        kept = [option for option in without_pch(options) if not option.startswith("-W")]
        arguments = [str(clang), "--driver-mode=g++", *kept, *CLANG_WARNINGS]
        source = Path(entry["file"])
        units[source] = Unit(source, entry["directory"], arguments + gcc_header_options(compiler))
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
    """Maps each source to all the files it reads. One that fails to preprocess is left out."""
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


def precompile(options: tuple[str, ...], headers: Headers, source: Path) -> list[str]:
    """Returns the options that use the result."""
    source.write_text("".join(f"#include <{name}>\n" for name in sorted(headers)))
    flags = ["-x", "c++-header", "-fpch-instantiate-templates"]
    subprocess.run([*options, *flags, str(source), "-o", f"{source}.pch"], check=True)
    return ["-include-pch", f"{source}.pch"]


def with_shared_headers(
    units: list[Unit], inputs: dict[Path, list[str]], folder: Path, pool: ThreadPoolExecutor
) -> list[Unit]:
    alike = defaultdict(list)
    for unit in units:
        alike[unit.options()].append((unit, costly_headers(inputs.get(unit.source, []))))
    groups = defaultdict(list)
    for options, members in alike.items():
        given = share(need for _, need in members)
        for unit, need in members:
            groups[options, given[need]].append(unit)
    precompiled = {
        (options, headers): pool.submit(precompile, options, headers, folder / f"{number}.h")
        for number, (options, headers) in enumerate(groups)
        if headers
    }
    return [
        replace(unit, arguments=unit.arguments + precompiled[key].result()) if key[1] else unit
        for key, members in groups.items()
        for unit in members
    ]


@functools.cache
def file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def cache_key(unit: Unit, inputs: list[str], version: str, root: Path) -> str:
    """Hashes all that decides the verdict, apart from where the checkout is."""
    candidates = [folder / ".clang-tidy" for folder in unit.source.parents]
    configs = [str(path) for path in candidates if path.is_relative_to(root) and path.exists()]
    files = [f"{path} {file_digest(path)}" for path in [*configs, *inputs]]
    text = "\n".join([version, *unit.arguments, *files])
    return hashlib.sha256(text.replace(str(root), "ROOT").encode()).hexdigest()


def check(tools: Path, database: Path, unit: Unit, marker: Path | None) -> tuple[bool, str]:
    """Returns whether the file passed and what to report. Only a pass leaves the marker."""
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
    units = [known[root / source] for source in options.sources if root / source in known]
    strays = [source for source in options.sources if root / source not in known]
    for source in strays:
        print(f"{source}: no CMake target compiles this file")

    options.cache.mkdir(parents=True, exist_ok=True)
    # Only the first lines: the rest describes the host.
    version = output_of(str(options.tools / "clang-tidy"), "--version").split("Host CPU")[0]
    failures = len(strays)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        database = write_database(units, Path(scratch))
        inputs = scan_inputs(options.tools, database, options.jobs)
        markers = {
            unit.source: options.cache / cache_key(unit, inputs[unit.source], version, root)
            for unit in units
            if unit.source in inputs
        }
        stale = [u for u in units if u.source not in markers or not markers[u.source].exists()]
        stale = with_shared_headers(stale, inputs, Path(scratch), pool)
        write_database(stale, Path(scratch))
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
    print(f"{len(pending)} checked, {len(units) - len(pending)} unchanged, {failures} at fault")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
