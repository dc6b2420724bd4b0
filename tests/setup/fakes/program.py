"""A fake tandem program, which prints how it was started."""

import json
import os
import sys
from pathlib import Path

descriptors = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
report = {
    "arguments": sys.argv[1:],
    "cwd": os.getcwd(),
    "descriptors": descriptors,
    "environment": dict(os.environ),
    "pid": os.getpid(),
    "stdin": sys.stdin.read(),
}
print(json.dumps(report))
sys.exit(int(os.environ.get("PROGRAM_STATUS", "0")))
