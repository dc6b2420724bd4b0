"""Builds ResNet-50, BERT and a 1 B Llama with random weights, for tandem and for plain.py.

The batch sizes are large enough to make the models GPU-bound. Host speed varies by a few percent
between processes, so a single host-bound process would be a poor standard to compare with.
"""

from __future__ import annotations

import importlib
import os
from typing import Any

import torch
from torch import Tensor, nn

Model = tuple[nn.Module, dict[str, Any]]


def _share_compiled_code() -> None:
    """Reuses plain.py's compiler cache, so that a job runs the same kernels and starts sooner."""
    if folder := os.environ.get("CHECK_GPU_COMPILE_CACHE"):
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = folder
        os.environ["TRITON_CACHE_DIR"] = os.path.join(folder, "triton")
        # Nothing needs compiling, so do not wait for a pool of compiler processes to start.
        inductor: Any = importlib.import_module("torch._inductor.config")
        inductor.compile_threads = 1


def _resnet(blocks: list[int], batch: int, side: int) -> Model:
    from torchvision.models.resnet import Bottleneck, ResNet

    _share_compiled_code()
    module = ResNet(Bottleneck, blocks)
    for block in module.modules():
        if isinstance(block, Bottleneck):
            # Keeps the activations well within the range of float16.
            nn.init.constant_(block.bn3.weight, 0.25)
    return module.eval(), {"x": torch.randn(batch, 3, side, side)}


def _bert(batch: int, length: int, **sizes: int) -> Model:
    from transformers import BertConfig, BertForQuestionAnswering

    _share_compiled_code()
    config = BertConfig(use_cache=False, **sizes)
    tokens = torch.randint(4, config.vocab_size, (batch, length))
    return BertForQuestionAnswering(config).eval(), {"input_ids": tokens}


def _repeated(values: Tensor, shape: torch.Size) -> Tensor:
    """Fills a tensor by repeating `values`: drawing a billion numbers would take ten seconds."""
    result = torch.empty(shape, dtype=values.dtype)
    for piece in result.view(-1).split(len(values)):
        piece.copy_(values[: len(piece)])
    return result


def _llama(batch: int, length: int, **sizes: int) -> Model:
    from transformers import LlamaConfig, LlamaForCausalLM

    _share_compiled_code()
    config = LlamaConfig(use_cache=False, **sizes)
    with torch.device("meta"):
        module = LlamaForCausalLM(config)
    # A prime length makes the rows of a matrix differ. Using the jobs' dtype makes loading faster.
    values = (0.02 * torch.randn(1_000_003)).half()
    weights = {
        name: _repeated(values.roll(7919 * number), weight.shape)
        if weight.dim() > 1
        else torch.ones(weight.shape)
        for number, (name, weight) in enumerate(module.state_dict().items())
        if name != "lm_head.weight"
    }
    module.load_state_dict(weights, strict=False, assign=True)
    module.lm_head.weight = module.model.embed_tokens.weight
    module.model.rotary_emb = type(module.model.rotary_emb)(config)
    tokens = torch.randint(4, config.vocab_size, (batch, length))
    return module.eval(), {"input_ids": tokens, "logits_to_keep": 1}


def resnet50() -> Model:
    return _resnet([3, 4, 6, 3], batch=64, side=224)


def bert() -> Model:
    return _bert(batch=32, length=512)


def llama() -> Model:
    """Builds a model with the sizes of Llama 3.2 1B."""
    return _llama(
        batch=8,
        length=512,
        vocab_size=128256,
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=16,
        num_attention_heads=32,
        num_key_value_heads=8,
    )


_SMALL = {
    "vocab_size": 256,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}


def small_resnet50() -> Model:
    return _resnet([1, 1, 1, 1], batch=1, side=8)


def small_bert() -> Model:
    return _bert(batch=2, length=16, **_SMALL)


def small_llama() -> Model:
    return _llama(batch=2, length=16, **_SMALL)
