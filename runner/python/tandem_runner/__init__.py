"""Runs PyTorch for a tandem worker. proto/tandem/v1/runner.proto is the specification."""

import sys

# Check the version here, because an older Python cannot even parse the other modules.
if sys.version_info < (3, 9):  # noqa: UP036
    sys.exit(f"it is Python {sys.version.split()[0]}, but tandem needs 3.9 or later, with PyTorch")
