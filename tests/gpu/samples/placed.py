"""Models with tensors that must stay on the CPU."""

import torch
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence


class _Packs(torch.nn.Linear):
    def forward(self, x, rows, lengths):
        """`rows` must be on the GPU, and `lengths` on the CPU."""
        assert rows.device == x.device
        return super().forward(pack_padded_sequence(x[rows], lengths, batch_first=True).data)


class _Unpacks(torch.nn.Linear):
    def forward(self, packed):
        return PackedSequence(super().forward(packed.data), packed.batch_sizes).data


def with_lengths():
    return _Packs(16, 16), (torch.randn(3, 9, 16), torch.tensor([2, 0, 1]), torch.tensor([9, 5, 2]))


def with_packed_sequence():
    packed = pack_padded_sequence(torch.randn(3, 9, 16), [9, 5, 2], batch_first=True)
    return _Unpacks(16, 16), (packed,)
