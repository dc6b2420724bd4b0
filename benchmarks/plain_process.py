"""Times a model as a user's own script would, sharing no code with tandem.

Usage: plain_process.py MODEL MODE BACKEND THREADS

The script builds the model, makes ten calls and prints "ready". It then reads numbers of seconds
from standard input. For each, it runs a loop for that long and prints the mean time of a call.
"""

from __future__ import annotations

import importlib
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

_TOKENS, _VOCABULARY = 128, 4096
_TRANSFORMERS: dict[str, tuple[str, dict[str, Any]]] = {
    "bert-tiny": (
        "BertForMaskedLM",
        {
            "hidden_size": 128,
            "intermediate_size": 512,
            "num_attention_heads": 2,
            "num_hidden_layers": 2,
            "hidden_dropout_prob": 0,
            "attention_probs_dropout_prob": 0,
        },
    ),
    "gpt2-tiny": (
        "GPT2LMHeadModel",
        {"n_embd": 128, "n_head": 2, "n_layer": 2, "bos_token_id": 0, "eos_token_id": 0},
    ),
}


def build(model: str, training: bool) -> tuple[torch.nn.Module, dict[str, torch.Tensor]]:
    """Builds the model and its inputs, at the sizes that tandem uses on a CPU."""
    family, name = model.split("/")
    batch = 2 if training else 1
    if family == "timm":
        module = importlib.import_module("timm").create_model(name)
        inputs = {"x": torch.randn(batch, *module.pretrained_cfg["input_size"])}
    else:
        class_name, sizes = _TRANSFORMERS[name]
        kind = getattr(importlib.import_module("transformers"), class_name)
        module = kind(kind.config_class(vocab_size=_VOCABULARY, use_cache=False, **sizes))
        names = ["input_ids", "labels"] if training else ["input_ids"]
        inputs = {name: torch.randint(4, _VOCABULARY, (batch, _TOKENS)) for name in names}
    return module.train(training), inputs


def make_step(model: str, training: bool, backend: str) -> Callable[[], object]:
    module, inputs = build(model, training)
    function = module if backend == "eager" else torch.compile(module, backend=backend)
    if not training:
        torch.set_grad_enabled(False)
        return lambda: function(**inputs)
    optimizer = torch.optim.SGD(module.parameters(), lr=0, foreach=True)

    def step() -> None:
        optimizer.zero_grad()
        output = function(**inputs)
        (output.square().mean() if torch.is_tensor(output) else output.loss).backward()
        optimizer.step()

    return step


def main(model: str, mode: str, backend: str, threads: str) -> None:
    torch.set_num_threads(int(threads))
    step = make_step(model, mode == "training", backend)
    for _ in range(10):
        step()
    print("ready", flush=True)
    for line in sys.stdin:
        step()
        calls, start = 0, time.perf_counter()
        while (seconds := time.perf_counter() - start) < float(line):
            step()
            calls += 1
        print(seconds / calls, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
