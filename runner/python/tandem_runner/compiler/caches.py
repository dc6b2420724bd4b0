"""Points the compilers' caches at the folders that the worker chose."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import Any

from tandem_runner.compiler import toolchain


def set_environment(private_dir: str) -> None:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = private_dir
    os.environ["TRITON_CACHE_DIR"] = os.path.join(private_dir, "triton")


def adopt(private_dir: str, toolchain_dir: str) -> None:
    """In a subject, also replaces the paths that the fork server worked out on import."""
    set_environment(private_dir)
    with suppress(Exception):
        config: Any = sys.modules["torch._dynamo.config"]
        config.debug_dir_root = config.default_debug_dir_root()
    with suppress(Exception):
        package: Any = sys.modules["torch._dynamo.package"]
        package.DynamoCache.__init__(os.path.join(private_dir, "dynamo"))
    toolchain.share(toolchain_dir or os.path.join(private_dir, "toolchain"))
