"""Installs conda-forge packages on a machine that has Python but no conda tool.

Usage: rattler_install.py PACKAGE_CACHE PREFIX SPEC...
"""

from __future__ import annotations

import asyncio
import os
import signal
import sys
from pathlib import Path

import rattler


async def install(package_cache: Path, prefix: Path, specs: list[str]) -> None:
    print("Resolving packages", flush=True)
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=package_cache / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    print(f"Downloading and linking {len(records)} packages", flush=True)
    await rattler.install(
        records,
        target_prefix=prefix,
        cache_dir=package_cache,
        execute_link_scripts=True,
        show_progress=False,
    )


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    package_cache, prefix, *specs = sys.argv[1:]
    status = 0
    try:
        asyncio.run(install(Path(package_cache), Path(prefix), specs))
    except Exception as error:  # rattler's exceptions share no narrower base.
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
        status = 1
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(status)


if __name__ == "__main__":
    main()
