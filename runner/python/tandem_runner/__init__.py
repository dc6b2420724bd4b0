"""Runs PyTorch for a tandem worker. proto/tandem/v1/runner.proto specifies the protocol.

`fork_server` forks a `subject` for each side of a job. The subject builds a workload (`loading`,
`models`), and applies one of the `backends` to get a `program`, which it then checks and times.
"""

import sys

# Check the version here, because an older Python cannot even parse the other modules.
if sys.version_info < (3, 9):  # noqa: UP036
    sys.exit(f"it is Python {sys.version.split()[0]}, but tandem needs 3.9 or later, with PyTorch")
