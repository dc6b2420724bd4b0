"""Writes the licences of every package that an installed tandem bundles into one file.

Usage: write_notices.py ENVIRONMENT NODE_MODULES OUTPUT LIBRARY...
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

# These packages install no library. tests/install checks both lists against the sources' imports.
HEADER_PACKAGES = ("cli11", "cpp-httplib", "libboost-headers", "nlohmann_json")
NPM_PACKAGES = ("@bufbuild/protobuf", "preact", "uplot")

# These packages have no licence file. Their licence is the first comment of the listed files.
LICENCE_IN_SOURCE = {
    "libsqlite": ["include/sqlite3.h"],
    "@bufbuild/protobuf": ["dist/esm/index.js", "dist/esm/wire/varint.js"],
}
# GCC's libraries come with their exception to the GPL, but not with the GPL itself.
PACKAGE_WITH_GPL = "ld_impl_linux-"


class NoticeError(Exception):
    pass


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def first_comment(path: Path) -> str:
    comment = re.match(r"/\*.*?\*/|(//[^\n]*\n)+", read(path), re.DOTALL)
    if comment is None or "copyright" not in comment[0].lower():
        raise NoticeError(f"{path} no longer starts with its licence")
    return comment[0]


def section(package: Any, folder: Path, files: Iterable[Path], facts: Iterable[str]) -> str:
    name = package["name"]
    texts = [read(path) for path in files if path.is_file()]
    texts += [first_comment(folder / path) for path in LICENCE_IN_SOURCE.get(name, ())]
    if not any(text.strip() for text in texts):
        raise NoticeError(f"{name} has no licence file")
    heading = [f"Package: {name} {package['version']}", f"Licence: {package['license']}", *facts]
    return "\n".join(["=" * 80, *heading, "=" * 80, *(f"\n{text.rstrip()}" for text in texts), ""])


class Environment:
    def __init__(self, prefix: Path) -> None:
        self._prefix = prefix.resolve()
        records = (json.loads(read(path)) for path in prefix.glob("conda-meta/*.json"))
        self._records = {record["name"]: record for record in records}
        self._owners = {file: name for name, r in self._records.items() for file in r["files"]}

    def owner(self, library: Path) -> str:
        file = str(library.resolve()).removeprefix(f"{self._prefix}/")
        if file not in self._owners:
            raise NoticeError(f"{library} belongs to no package of {self._prefix}")
        return str(self._owners[file])

    def _info(self, name: str) -> Path:
        """Returns the package's `info` folder, which every installer keeps in its package cache."""
        info = Path(self._records[name]["extracted_package_dir"], "info")
        if not info.is_dir():
            raise NoticeError(
                f"the licence of {name} was in {info}, which is gone; "
                f"delete {self._prefix} and run scripts/setup again"
            )
        return info

    def notice(self, name: str, libraries: list[str]) -> str:
        record, info = self._records[name], self._info(name)
        files = sorted(info.glob("licenses/**/*")) or [
            self._prefix / file for file in record["files"] if file.startswith("share/licenses/")
        ]
        if record["license"].startswith("GPL-3.0"):
            gpl_package = next(
                other for other in self._records if other.startswith(PACKAGE_WITH_GPL)
            )
            files.append((self._info(gpl_package) / "licenses/COPYING3").resolve(strict=True))
        about = json.loads(read(info / "about.json"))
        facts = [f"Source: {about['home']}"] if about.get("home") else []
        facts += [f"Library: {library}" for library in sorted(libraries)]
        return section(record, self._prefix, files, facts)


def npm_notice(folder: Path) -> str:
    package = json.loads(read(folder / "package.json"))
    return section(package, folder, sorted(folder.glob("LICEN[CS]E*")), ["In: the dashboard"])


def gather(environment: Environment, node_modules: Path, libraries: Iterable[Path]) -> str:
    bundled: dict[str, list[str]] = {name: [] for name in HEADER_PACKAGES}
    for library in libraries:
        bundled.setdefault(environment.owner(library), []).append(library.name)
    return "\n".join(
        [
            "tandem's own licence is in LICENSE. It bundles these packages, under theirs.\n",
            *(environment.notice(name, bundled[name]) for name in sorted(bundled)),
            *(npm_notice(node_modules / name) for name in NPM_PACKAGES),
        ]
    )


def main() -> None:
    prefix, node_modules, output, *libraries = map(Path, sys.argv[1:])
    try:
        output.write_text(gather(Environment(prefix), node_modules, libraries), encoding="utf-8")
    except (NoticeError, OSError) as error:
        sys.exit(f"tandem: cannot write the notices: {error}")


if __name__ == "__main__":
    main()
