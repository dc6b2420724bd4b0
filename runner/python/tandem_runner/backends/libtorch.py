"""The native backends: each makes an artifact, then replaces this process with tandem-native.

docs/native.md describes the files that tandem-native reads.
"""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
import signal
import sys
import zipfile
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import Any, NoReturn

import torch
from torch.utils._pytree import tree_leaves

from tandem_runner.backends import exported, torchscript
from tandem_runner.backends.backend import Backend, Handover, Options, refuse_options
from tandem_runner.channel import Message
from tandem_runner.compiler import caches, compile_time, settings, startup
from tandem_runner.errors import NotFoundError, RunnerError, UnsupportedError, warning
from tandem_runner.loading import fixture
from tandem_runner.loading.workload import Workload
from tandem_runner.models.model import Inputs
from tandem_runner.native.executable import Executable
from tandem_runner.runtime import seeding
from tandem_runner.state.snapshots import BufferSnapshot
from tandem_runner.tensor_utils import components, storages, tensors

# The settings that runner/native/device.cc applies again.
_SWITCHES: dict[str, Callable[[], object]] = {
    "float32_matmul_precision": torch.get_float32_matmul_precision,
    "deterministic": lambda: [
        torch.are_deterministic_algorithms_enabled(),
        torch.is_deterministic_algorithms_warn_only_enabled(),
    ],
    "cudnn_tf32": lambda: torch.backends.cudnn.allow_tf32,
    "cudnn_benchmark": lambda: torch.backends.cudnn.benchmark,
    "cudnn_deterministic": lambda: torch.backends.cudnn.deterministic,
    "onednn_tf32": lambda: torch.backends.mkldnn.allow_tf32,
    "mkldnn": lambda: torch.backends.mkldnn.enabled,
}


class _Runner:
    """Collects the manifest for tandem-native, and then starts the program by exec."""

    def __init__(self, handover: Handover, kind: str) -> None:
        self._descriptor = handover.descriptor
        self.reply: Message = {"warnings": list(handover.prepare.get("warnings", ()))}
        self.manifest: Message = {
            "kind": kind,
            "start_seconds": perf_counter(),
            "load": handover.load,
            "prepare": handover.prepare,
            "reply": self.reply,
            "settings": _read_settings(handover.workload),
        }
        self.executable = Executable.find()
        self.executable.require_device(handover.workload.device.kind)

    def require_this_pytorch(self) -> None:
        self.executable.require_version(torch.__version__, "the job runs on")
        if message := self.executable.library_mismatch():
            self.reply["warnings"].append(warning("other_libtorch", message))

    def take_over(self) -> NoReturn:
        seeding.reseed()
        manifest = Path("native-manifest.json").resolve()
        manifest.write_text(json.dumps(self.manifest | {"seed": torch.initial_seed()}))
        with suppress(Exception):
            sys.stdout.flush()
        # Until tandem-native installs its handler, a request for stacks would kill it.
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        os.set_inheritable(self._descriptor, True)
        path = self.executable.path
        os.execv(path, [path, "--serve", str(self._descriptor), str(manifest)])


def _read_settings(workload: Workload) -> Message:
    switches = {}
    for name, read in _SWITCHES.items():
        # The old TF32 getters raise once a model has used the new setters.
        with suppress(RuntimeError):
            switches[name] = read()
    device = workload.device.torch_device.type
    return {"device": device, "threads": torch.get_num_threads(), "switches": switches}


def _refuse_amp(name: str, workload: Workload) -> None:
    if workload.precision.autocast_dtype is not None:
        raise UnsupportedError(f"{name} has no autocast, so it cannot run amp")


def _read_archive(path: str, what: str, ending: str) -> bytes:
    """Verifies a prebuilt artifact's checksums, which LibTorch skips, and returns one member."""
    if not os.path.isfile(path):
        raise NotFoundError(f"there is no file {path}")
    try:
        with zipfile.ZipFile(path) as archive:
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} has the wrong checksum")
            for name in archive.namelist():
                if name.endswith(ending):
                    return archive.read(name)
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, NotImplementedError) as error:
        raise RunnerError(f"{path} is truncated or damaged, or is not {what} ({error})") from error
    raise RunnerError(f"{path} is not {what}")


def _check_package(path: str, runner: _Runner, workload: Workload) -> None:
    what = "an AOTInductor package, as aoti_compile_and_package makes"
    metadata = json.loads(_read_archive(path, what, "_metadata.json"))
    # PyTorch does not record its version in a package, but the exporting script can.
    if version := metadata.get("TORCH_VERSION"):
        runner.executable.require_version(version, f"{path} was exported by")
    device = workload.device.torch_device.type
    if (made_for := metadata.get("AOTI_DEVICE_KEY", device).partition(":")[0]) != device:
        raise RunnerError(f"{path} was compiled for {made_for}, but the job runs on {device}")
    here = f"{sys.platform} on {platform.machine()}"
    there = "{AOTI_PLATFORM} on {AOTI_MACHINE}".format_map(
        {"AOTI_PLATFORM": sys.platform, "AOTI_MACHINE": platform.machine()} | metadata
    )
    if there != here:
        raise UnsupportedError(f"{path} was compiled for {there}, but this is {here}")
    if device == "cpu":
        needed = re.findall(r"(?:avx|amx)\w*", metadata.get("AOTI_CPU_ISA", "").lower())
        flags = Path("/proc/cpuinfo").read_text().replace("avx512f", "avx512").split()
        if lacking := [feature for feature in needed if feature not in flags]:
            raise UnsupportedError(f"{path} needs {' and '.join(lacking)}, which this CPU lacks")


def _check_module(path: str, runner: _Runner, workload: Workload) -> None:
    _read_archive(path, "a TorchScript module, as torch.jit.save makes", "/constants.pkl")


def _make_package(module: torch.nn.Module, inputs: Inputs, options: Options) -> Path:
    stamp = {"aot_inductor.metadata": {"TORCH_VERSION": str(torch.__version__)}}
    return exported.package(module, inputs, stamp | options)


def _save_module(module: torch.nn.Module, inputs: Inputs, options: Options) -> Path:
    def convert_into(path: Path) -> None:
        # Tracing runs the model, and the result shares its buffers.
        with compile_time.excluded():
            buffers = BufferSnapshot(module)
        converted = torchscript.convert(module, inputs, options)
        buffers.restore()
        converted.save(str(path))

    return caches.cached_file(".pt", convert_into)


def _write_inputs(workload: Workload, path: Path, *, flat: bool) -> Message:
    """Saves the inputs, and returns the call's arguments as JSON. AOTInductor needs them `flat`."""
    names = {id(tensor): f"(inputs)[{i}]" for i, tensor in enumerate(workload.input_tensors)}

    def encode(value: Any) -> Any:
        if id(value) in names and value.layout == torch.strided:
            return {"tensor": names[id(value)]}
        if isinstance(value, (tuple, list)):
            return [encode(item) for item in value]
        if isinstance(value, Mapping):
            return {"dict": [encode(pair) for pair in value.items()]}
        if value is None or isinstance(value, (bool, int, float, str)):
            return value
        kind = value.layout if torch.is_tensor(value) else type(value).__name__
        raise UnsupportedError(f"the native runner cannot take a {kind} as an input")

    def argument(value: Any) -> Any:
        return encode([*filter(torch.is_tensor, tree_leaves(value))] if flat else value)

    inputs = workload.inputs
    arguments, keywords = ((), inputs) if isinstance(inputs, dict) else (inputs, {})
    call = {
        "arguments": [argument(value) for value in arguments],
        "keywords": {name: argument(value) for name, value in keywords.items()},
    }
    views = components.of({names[id(tensor)]: tensor for tensor in workload.input_tensors})
    fixture.save(str(path), views)
    # These inputs are already cast.
    return call | {"keep_dtype": list(views)}


def _weight_bytes(module: torch.nn.Module) -> int:
    held = tensors.attributes(module) | tensors.registered(module)
    supported = {name: tensor for name, tensor in held.items() if components.is_supported(tensor)}
    return storages.total_bytes(components.of(supported).values())


def _run_model(
    handover: Handover,
    kind: str,
    make: Callable[[torch.nn.Module, Inputs, Options], Path],
    check_ready: Callable[[str, _Runner, Workload], None],
) -> NoReturn:
    workload, module = handover.workload, handover.workload.module
    if workload.kernel:
        raise UnsupportedError(f"libtorch_{kind} runs models; for an operator, use libtorch_eager")
    runner = _Runner(handover, kind)
    # Write the inputs apart from the fixture's weights, and before tracing can change them.
    inputs_file = Path("native-inputs").resolve()
    call = _write_inputs(workload, inputs_file, flat=kind == "aoti")

    if artifact := handover.prepare["backend"].get("artifact"):
        refuse_options(f"with a ready file, libtorch_{kind}", handover.options)
        check_ready(artifact, runner, workload)
        runner.manifest["check_inputs"] = kind == "aoti"
    else:
        runner.require_this_pytorch()
        start = compile_time.now()
        with torch.no_grad(), workload.precision.autocast():
            artifact = str(make(module, workload.inputs, handover.options))
        runner.reply |= {"compiles": True, "first_call_seconds": compile_time.now() - start}
        runner.reply["conditions"] = settings.describe() if kind == "aoti" else {}

    call |= {"artifact": artifact, "buffers": [name for name, _ in module.named_buffers()]}
    Path(f"{inputs_file}.call.json").write_text(json.dumps(call))
    shutil.copyfile(workload.shared_file("survey"), f"{inputs_file}.survey.json")
    runner.manifest["load"] = handover.load | {"fixture_file": str(inputs_file)}
    runner.manifest["weight_bytes"] = _weight_bytes(module)
    runner.take_over()


def _run_package(handover: Handover) -> NoReturn:
    _run_model(handover, "aoti", _make_package, _check_package)


def _run_module(handover: Handover) -> NoReturn:
    _refuse_amp("libtorch_jit", handover.workload)
    _run_model(handover, "jit", _save_module, _check_module)


def _run_operator(handover: Handover) -> NoReturn:
    kernel = handover.workload.kernel
    if kernel is None or kernel.dispatch is None:
        raise UnsupportedError(
            "libtorch_eager runs only op/ models; for others, use libtorch_aoti or libtorch_jit"
        )
    _refuse_amp("libtorch_eager", handover.workload)
    refuse_options("libtorch_eager", handover.options)
    if handover.prepare["backend"].get("artifact"):
        raise RunnerError("libtorch_eager takes no artifact")
    runner = _Runner(handover, "operator")
    runner.require_this_pytorch()
    runner.take_over()


BACKENDS = {
    "libtorch_aoti": Backend(
        "an AOTInductor package, called from C++",
        hand_over=_run_package,
        whole_graph=True,
        preload=startup.preload,
        modes=("inference",),
    ),
    "libtorch_jit": Backend(
        "a TorchScript module, called from C++",
        hand_over=_run_module,
        whole_graph=True,
        modes=("inference",),
    ),
    "libtorch_eager": Backend(
        "an op/ model's operator, called from C++ through the dispatcher",
        hand_over=_run_operator,
        compiles=False,
        modes=("inference", "training"),
    ),
}
