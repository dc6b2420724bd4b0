"""Defines a GPT-2 with the changes that the training speedruns made popular."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import distributed, nn
from torch.nn import functional

_LOGIT_CAP = 30.0
_ROTARY_BASE = 1024.0
# The default epsilon depends on the dtype, so the reference would compute a different function.
_NORM_EPSILON = 1e-6


@dataclass(frozen=True)
class Size:
    vocabulary: int
    layers: int
    width: int
    heads: int
    length: int
    # Each value embedding feeds one of the first layers and one of the last layers.
    value_embeddings: int


def _norm(x: torch.Tensor) -> torch.Tensor:
    return functional.rms_norm(x, x.shape[-1:], eps=_NORM_EPSILON)


def _rotate(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos + second * sin, second * cos - first * sin], -1).type_as(x)


class _Block(nn.Module):
    def __init__(self, size: Size, mixes_values: bool) -> None:
        super().__init__()
        self.heads = size.heads
        self.qkv = nn.Linear(size.width, 3 * size.width, bias=False)
        self.attention_out = nn.Linear(size.width, size.width, bias=False)
        self.up = nn.Linear(size.width, 4 * size.width, bias=False)
        self.down = nn.Linear(4 * size.width, size.width, bias=False)
        self.input_mix = nn.Parameter(torch.tensor([0.9, 0.1]))
        self.value_mix = nn.Parameter(torch.tensor([0.5, 0.5])) if mixes_values else None

    def forward(
        self,
        x: torch.Tensor,
        embedded: torch.Tensor,
        extra_values: torch.Tensor | None,
        rotation: tuple[torch.Tensor, torch.Tensor],
    ) -> torch.Tensor:
        x = self.input_mix[0] * x + self.input_mix[1] * embedded
        q, k, v = self.qkv(_norm(x)).unflatten(-1, (3, self.heads, -1)).unbind(2)
        q, k = _rotate(_norm(q), *rotation), _rotate(_norm(k), *rotation)
        if self.value_mix is not None and extra_values is not None:
            v = self.value_mix[0] * v + self.value_mix[1] * extra_values.view_as(v)
        attended = functional.scaled_dot_product_attention(
            q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), is_causal=True
        )
        x = x + self.attention_out(attended.transpose(1, 2).flatten(2))
        hidden: torch.Tensor = self.down(self.up(_norm(x)).relu().square())
        return x + hidden


class SpeedrunGpt(nn.Module):
    cos: torch.Tensor
    sin: torch.Tensor

    def __init__(self, size: Size) -> None:
        super().__init__()
        # Ask first, so that a missing process group fails before any weights are drawn.
        self.world_size = distributed.get_world_size()
        self.embedding = nn.Embedding(size.vocabulary, size.width)
        tables = range(size.value_embeddings)
        self.value_embeddings = nn.ModuleList(
            nn.Embedding(size.vocabulary, size.width) for _ in tables
        )
        self.table_of_layer = [*tables, *[None] * (size.layers - 2 * len(tables)), *tables]
        self.blocks = nn.ModuleList(_Block(size, t is not None) for t in self.table_of_layer)
        self.skip_weights = nn.Parameter(torch.ones(size.layers // 2))
        self.head = nn.Linear(size.width, size.vocabulary, bias=False)
        frequencies = _ROTARY_BASE ** -torch.linspace(0, 1, size.width // size.heads // 2)
        angles = torch.outer(torch.arange(size.length), frequencies)[:, None]
        self.register_buffer("cos", angles.cos())
        self.register_buffer("sin", angles.sin())

    def forward(self, tokens: torch.Tensor, targets: torch.Tensor) -> dict[str, torch.Tensor]:
        x = embedded = _norm(self.embedding(tokens))
        values = [table(tokens) for table in self.value_embeddings]
        # As in a U-net, the second half of the layers gets the first half's outputs in reverse.
        half = len(self.blocks) // 2
        skips: list[torch.Tensor] = []
        for index, (block, table) in enumerate(zip(self.blocks, self.table_of_layer)):
            if index >= half:
                x = x + self.skip_weights[index - half] * skips.pop()
            x = block(x, embedded, None if table is None else values[table], (self.cos, self.sin))
            if index < half:
                skips.append(x)
        logits = self.head(_norm(x))
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        logits = _LOGIT_CAP * torch.tanh(logits / _LOGIT_CAP)
        losses = functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")
        # The mean is over the tokens of all ranks, whose gradients would then be averaged.
        count = (targets >= 0).sum()
        distributed.all_reduce(count)
        return {
            "loss": losses.sum() * self.world_size / count,
            # The loss alone cannot be checked: it stays near log(vocabulary) whatever goes wrong.
            "target_logits": logits.gather(-1, targets[..., None]).squeeze(-1),
        }
