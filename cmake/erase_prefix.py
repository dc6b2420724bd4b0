"""Overwrites the build environment's path in binaries with a path that cannot exist.

Usage: erase_prefix.py PREFIX BINARY...

Otherwise OpenSSL would load its configuration and modules from the build environment's path on
every host, where any user might own that path.
"""

import os
import sys
from pathlib import Path


def main() -> None:
    prefix = os.fsencode(sys.argv[1])
    impossible_path = b"/dev/null".ljust(len(prefix), b"/")
    if len(impossible_path) != len(prefix):
        sys.exit(f"tandem: the path {sys.argv[1]} is too short to overwrite")
    for binary in map(Path, sys.argv[2:]):
        if prefix in (content := binary.read_bytes()):
            binary.write_bytes(content.replace(prefix, impossible_path))


if __name__ == "__main__":
    main()
