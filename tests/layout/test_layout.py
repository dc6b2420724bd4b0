"""Tests the rules of docs/architecture.md that neither the compiler nor the linker enforces."""

import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# The headers that each folder may include, besides its own.
MAY_USE = {
    "base": (),
    # embedded_file.h holds one plain struct, so it brings no I/O into core.
    "core": ("base/embedded_file.h",),
    "server/store": ("base/", "core/"),
    "server": ("base/", "core/"),
    "worker": ("base/", "core/"),
    "client/cli": ("base/", "core/", "server/", "worker/"),
    "runner/native": (),
}
OURS = ("base/", "benchmarks/", "client/", "core/", "runner/", "server/", "tests/", "worker/")
LINKED_TOGETHER = ("base", "core", "server", "worker", "client/cli")


def lines_of(*folders):
    """Yields ("path:number", line) for each line of C++ in the folders."""
    for folder in folders:
        paths = sorted(path for path in (ROOT / folder).rglob("*") if path.suffix in (".cc", ".h"))
        assert paths, f"{folder} has no C++"
        for path in paths:
            name = path.relative_to(ROOT)
            for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
                yield f"{name}:{number}", line


def places_of(pattern, *folders):
    return [place for place, line in lines_of(*folders) if re.search(pattern, line)]


@pytest.mark.parametrize("folder", MAY_USE)
def test_each_folder_includes_only_the_layers_below_it(folder):
    allowed = (f"{folder}/", *MAY_USE[folder])
    wrong = []
    for place, line in lines_of(folder):
        header = line.removeprefix("#include ").strip('"<>')
        if header.startswith((*OURS, "../")) and not header.startswith(allowed):
            wrong.append(f"{place}: {header}")
    assert wrong == []


def test_core_has_no_clock_files_threads_or_network():
    headers = r"fstream|iostream|thread|unistd\.h|sys/|grpc|.*\.grpc\.pb|absl/(log/|time/clock)"
    assert places_of(rf"#include [<\"]({headers})|absl::Now\(|_clock::now\(", "core") == []


def test_sql_is_in_the_store_alone():
    pattern = r"<sqlite3\.h>|\"\(?\s*(SELECT|INSERT|UPDATE|DELETE|PRAGMA) "
    places = places_of(pattern, *LINKED_TOGETHER)
    assert places
    assert [place for place in places if not place.startswith("server/store/")] == []


def test_only_the_native_runner_includes_libtorch():
    pattern = r"#include [<\"](torch|ATen|c10)/"
    assert places_of(pattern, "runner/native")
    assert places_of(pattern, *LINKED_TOGETHER) == []


def test_no_name_is_defined_twice():
    """The linker would silently use one definition's code for both (an ODR violation)."""
    definition = r"(?:struct|class|enum class) ([\w:]+)[^;]*\{|inline constexpr .*?(\w+) ="
    places = defaultdict(list)
    namespaces = []
    for place, line in lines_of(*LINKED_TOGETHER):
        if opened := re.match(r"namespace ([\w:]*) ?\{", line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif "" not in namespaces and (found := re.match(definition, line)):
            places["::".join([*namespaces, found[1] or found[2]])].append(place)
    assert "tandem::Scheduler" in places
    assert {name: found for name, found in places.items() if len(found) > 1} == {}
