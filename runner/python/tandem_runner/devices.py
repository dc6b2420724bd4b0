"""The one device that a subject runs on."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch

from tandem_runner import installation
from tandem_runner.errors import InfraError, UnsupportedError

TORCH_TYPES = {"cpu": "cpu", "cuda": "cuda", "rocm": "cuda", "xpu": "xpu"}


@dataclass(frozen=True)
class Device:
    kind: str
    torch_device: torch.device
    # Returns once all queued work is done.
    synchronize: Callable[[], None]

    def require(self, dtype: torch.dtype) -> None:
        """Raises UnsupportedError unless the device can compute in `dtype`."""
        api = torch.get_device_module(self.torch_device.type)
        supported = True
        with suppress(AttributeError):
            if dtype == torch.bfloat16:
                supported = api.is_bf16_supported()
            elif dtype == torch.float64:
                supported = api.get_device_properties().has_fp64
        if not supported:
            raise UnsupportedError(f"this {self.kind} device cannot compute in {dtype}")

    def configure(self, tf32: bool, deterministic: bool) -> None:
        """Sets TF32 either way: by default, convolutions use it and matrix products do not."""
        if self.kind != "cpu":
            torch.set_float32_matmul_precision("high" if tf32 else "highest")
            torch.backends.cudnn.allow_tf32 = tf32
        if deterministic:
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            torch.use_deterministic_algorithms(True)
            torch.backends.cudnn.deterministic = True

    def settings(self) -> dict[str, str]:
        """The switches that trade precision for speed."""
        readers: dict[str, Callable[[], object]] = {
            "float32_matmul_precision": torch.get_float32_matmul_precision,
            "deterministic": torch.are_deterministic_algorithms_enabled,
        }
        if self.kind == "cpu":
            onednn: Any = torch.backends.mkldnn
            readers["onednn_matmul_precision"] = lambda: onednn.matmul.fp32_precision
            readers["onednn_conv_precision"] = lambda: onednn.conv.fp32_precision
        if self.torch_device.type == "cuda":
            readers["cudnn_tf32"] = lambda: torch.backends.cudnn.allow_tf32
            readers["cudnn_benchmark"] = lambda: torch.backends.cudnn.benchmark
        settings = {}
        for name, read in readers.items():
            try:
                settings[name] = str(read()).lower()
            except RuntimeError:
                # Reading TF32 the old way raises once a model has set it the new way.
                settings[name] = "by operator"
            except AttributeError:
                continue
        return settings


def confirm_identity(kind: str, expected: str, api: Any) -> None:
    """A mask is only a request, and a job on another worker's GPU would spoil both timings."""
    if (count := api.device_count()) != 1:
        raise InfraError(f"PyTorch sees {count} {kind} devices, and should see only {expected}")
    properties = api.get_device_properties(0)
    found = expected
    # A MIG instance or a tile may answer with its card's identity, or with its own.
    if kind == "cuda" and expected.startswith("GPU-") and hasattr(properties, "uuid"):
        found = "GPU-" + str(properties.uuid).removeprefix("GPU-")
    elif kind == "rocm" and hasattr(properties, "pci_bus_id"):
        domain, _, function = expected.split(":")
        found = f"{domain}:{properties.pci_bus_id:02x}:{function}"
    if found.lower() != expected.lower():
        raise InfraError(f"PyTorch is on {found}, and the worker's device is {expected}")


def open_device(kind: str) -> Device:
    if kind not in installation.device_kinds():
        raise UnsupportedError(f"PyTorch {torch.__version__} was not built for {kind} devices")
    torch_device = torch.device(TORCH_TYPES[kind])
    if kind == "cpu":
        # Inductor's pool of Triton compilers would start up, unused, on the cores being timed.
        os.environ.setdefault("TORCH_WARM_POOL", "0")
        return Device(kind, torch_device, lambda: None)
    if not torch.accelerator.is_available():
        raise InfraError(f"PyTorch finds no {kind} device")
    # Pays for the device's context, and finds out whether another process has the device.
    torch.zeros(1, device=torch_device)
    if expected := os.environ.get("TANDEM_DEVICE"):
        confirm_identity(kind, expected, torch.get_device_module(torch_device.type))
    return Device(kind, torch_device, torch.accelerator.synchronize)
