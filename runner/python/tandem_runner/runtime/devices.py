"""Opens and configures the one device that a subject runs on."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch

from tandem_runner.errors import InfraError, UnsupportedError
from tandem_runner.runtime import cuda_graphs, installation

TORCH_TYPES = {"cpu": "cpu", "cuda": "cuda", "rocm": "cuda", "xpu": "xpu"}


def api_of(kind: str) -> Any:
    """Returns PyTorch's module for the kind of device, such as torch.cuda."""
    return torch.get_device_module(TORCH_TYPES[kind])


@dataclass(frozen=True)
class Device:
    kind: str
    torch_device: torch.device
    # Returns once all queued work is done.
    synchronize: Callable[[], None]

    @property
    def api(self) -> Any:
        return api_of(self.kind)

    def require(self, dtype: torch.dtype) -> None:
        """Raises UnsupportedError unless the device can compute in `dtype`."""
        supported = True
        with suppress(AttributeError):
            if dtype == torch.bfloat16:
                supported = self.api.is_bf16_supported()
            elif dtype == torch.float64:
                supported = self.api.get_device_properties().has_fp64
        if not supported:
            raise UnsupportedError(f"this {self.kind} device cannot compute in {dtype}")

    def configure(self, tf32: bool, deterministic: bool, cudnn_benchmark: bool) -> None:
        """Applies the job's settings. TF32 is always set, as its default varies by operator."""
        if self.kind != "cpu":
            torch.set_float32_matmul_precision("high" if tf32 else "highest")
            torch.backends.cudnn.allow_tf32 = tf32
            torch.backends.cudnn.benchmark = cudnn_benchmark
        if self.kind == "xpu":
            onednn: Any = torch.backends.mkldnn
            onednn.allow_tf32 = tf32
        if deterministic:
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            torch.use_deterministic_algorithms(True)
            torch.backends.cudnn.deterministic = True

    def settings(self) -> dict[str, str]:
        """Returns the current values of the settings that trade precision for speed."""
        readers: dict[str, Callable[[], object]] = {
            "float32_matmul_precision": torch.get_float32_matmul_precision,
            "deterministic": torch.are_deterministic_algorithms_enabled,
        }
        onednn: Any = torch.backends.mkldnn
        if self.kind == "cpu":
            readers["onednn_matmul_precision"] = lambda: onednn.matmul.fp32_precision
            readers["onednn_conv_precision"] = lambda: onednn.conv.fp32_precision
        if self.kind == "xpu":
            readers["onednn_tf32"] = lambda: onednn.allow_tf32
        if self.torch_device.type == "cuda":
            readers["cudnn_tf32"] = lambda: torch.backends.cudnn.allow_tf32
            readers["cudnn_benchmark"] = lambda: torch.backends.cudnn.benchmark
        settings = {}
        for name, read in readers.items():
            try:
                settings[name] = str(read()).lower()
            except RuntimeError:
                # The old TF32 getters raise once a model has used the new setters.
                settings[name] = "by operator"
            except AttributeError:
                continue
        return settings

    def start_libraries(self) -> None:
        """Loads a GPU's libraries, such as cuBLAS and cuDNN, so that no timed call does."""
        if self.kind == "cpu":
            return
        # Ignore failures: a model that needs the library will report the same error itself.
        with suppress(RuntimeError):
            matrix = torch.ones(8, 8, device=self.torch_device)
            torch.nn.functional.linear(matrix @ matrix, matrix, matrix[0])
            torch.nn.functional.conv2d(matrix[None, None], matrix[None, None, :3, :3])
        self.synchronize()

    def free_workspaces(self) -> None:
        """Frees cuBLAS's workspaces, so that they add only to the peak of calls that need them."""
        # A CUDA graph may have recorded a workspace's address.
        if self.torch_device.type == "cuda" and not cuda_graphs.exist():
            with suppress(AttributeError):
                torch._C._cuda_clearCublasWorkspaces()


@functools.cache
def patch_amdsmi_count() -> None:
    """Makes PyTorch ask HIP if amdsmi counts no GPU, which happens when amdsmi is loaded twice."""
    cuda: Any = torch.cuda
    with suppress(AttributeError):
        count = cuda._device_count_amdsmi
        cuda._device_count_amdsmi = lambda: count() or -1


def confirm_identity(kind: str, expected: str, api: Any) -> None:
    """Raises InfraError unless PyTorch sees only the worker's device.

    The runtime may ignore a device mask, and a job on another worker's GPU would spoil the timings
    of both workers.
    """
    if (count := api.device_count()) != 1:
        raise InfraError(f"PyTorch sees {count} {kind} devices, but should see only {expected}")
    properties = api.get_device_properties(0)
    found = expected
    # MIG instances and tiles are not checked: they may report the identity of the whole card.
    if kind == "cuda" and expected.startswith("GPU-") and hasattr(properties, "uuid"):
        found = "GPU-" + str(properties.uuid).removeprefix("GPU-")
    elif kind == "rocm" and hasattr(properties, "pci_bus_id"):
        domain, _, function = expected.split(":")
        found = f"{domain}:{properties.pci_bus_id:02x}:{function}"
    if found.lower() != expected.lower():
        raise InfraError(f"PyTorch opened {found}, but the worker's device is {expected}")


def open_device(kind: str) -> Device:
    if kind not in installation.device_kinds():
        raise UnsupportedError(f"PyTorch {torch.__version__} was not built for {kind} devices")
    torch_device = torch.device(TORCH_TYPES[kind])
    if kind == "cpu":
        # Inductor's pool of Triton compilers would start up, unused, on the cores being timed.
        os.environ.setdefault("TORCH_WARM_POOL", "0")
        return Device(kind, torch_device, lambda: None)
    patch_amdsmi_count()
    if not torch.accelerator.is_available():
        raise InfraError(f"PyTorch finds no {kind} device")
    try:
        # Create the device's context now. This fails if another process holds the device.
        torch.zeros(1, device=torch_device)
    except RuntimeError as error:
        if "in forked subprocess" in str(error):
            raise InfraError(f"the fork server has opened the {kind} device: {error}") from error
        raise
    if expected := os.environ.get("TANDEM_DEVICE"):
        confirm_identity(kind, expected, api_of(kind))
    cuda_graphs.watch(api_of(kind))
    return Device(kind, torch_device, torch.accelerator.synchronize)
