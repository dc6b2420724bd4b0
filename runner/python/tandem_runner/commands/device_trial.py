"""Tests a kind of device by running one kernel. On failure, exits with the reason.

A PyTorch for the right vendor can still be too new for the driver, or lack kernels for the card.
"""

from __future__ import annotations

import sys

import torch

from tandem_runner.runtime.devices import TORCH_TYPES

if __name__ == "__main__":
    try:
        torch.ones(1, device=TORCH_TYPES[sys.argv[1]]).add_(1).cpu()
    except Exception as error:
        # Keep the first line only: the rest is advice on debugging kernels.
        sys.exit(str(error).strip().partition("\n")[0] or type(error).__name__)
