"""Records each submodule's outputs, to find the layer where a wrong result begins."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from tandem_runner.channel import Message
from tandem_runner.checking.outputs import Part
from tandem_runner.tensor_utils import nesting, tensors

_ROOT = "(the model)"


class Recorder:
    """Records through hooks, which keep the module's structure and signature for any backend."""

    def __init__(self, module: torch.nn.Module, *, return_records: bool) -> None:
        """Set `return_records` for a backend that drops side effects and keeps only outputs."""
        self._module = module
        self._records: list[tuple[str, torch.Tensor]] = []
        self._hooked: dict[int, torch.nn.Module] = {}
        self._returns_records = return_records
        self._types = {_ROOT: type(module).__name__}
        self.hook_submodules()
        if return_records:
            module.register_forward_pre_hook(lambda *_: self._records.clear())
            module.register_forward_hook(lambda _, __, output: self._keyed(output))

    def hook_submodules(self) -> None:
        """Hooks any new submodules. Call this again after a backend, which may replace some."""
        for name, submodule in self._module.named_modules():
            if name and id(submodule) not in self._hooked:
                self._hooked[id(submodule)] = submodule
                self._types[name] = type(submodule).__name__
                if not isinstance(submodule, torch.jit.ScriptModule):
                    submodule.register_forward_hook(self._hook_for(name))
        self._records.clear()

    def _hook_for(self, name: str) -> Callable[..., None]:
        records = self._records

        def record(module: object, arguments: object, output: object) -> None:
            for leaf in tree_leaves(output):
                if isinstance(leaf, torch.Tensor):
                    # Copy, because the next layer may work in place.
                    records.append((name, leaf.detach().clone()))

        return record

    def _keyed(self, output: object) -> dict[str, torch.Tensor]:
        own = [(_ROOT, tensor) for tensor in nesting.tensors_in("", output).values()]
        counts: Counter[str] = Counter()
        keyed = {}
        for name, tensor in self._records + own:
            keyed[f"{name}#{counts[name]}"] = tensor
            counts[name] += 1
        return keyed

    def _module_fields(self, name: str) -> Message:
        return {"module": name or _ROOT, "module_type": self._types.get(name or _ROOT, "")}

    def parts(self, output: Any, gradients: dict[str, Part]) -> list[Part]:
        keyed = output if self._returns_records else self._keyed(output)
        order = {name: index for index, (name, _) in enumerate(self._records)}
        self._records.clear()
        parts = [
            Part(f"output[{key!r}]", tensor, self._module_fields(key.rpartition("#")[0]))
            for key, tensor in keyed.items()
            if tensors.is_plain(tensor)
        ]
        owners = {name: name.rpartition(".")[0] for name in gradients}
        for name in sorted(gradients, key=lambda name: -order.get(owners[name], -1)):
            fields = {"group": "gradient", **self._module_fields(owners[name])}
            parts.append(replace(gradients[name], fields=fields))
        return parts
