"""A fake liger_kernel.transformers.functional, with the two quirks that tandem must handle."""

import torch
from torch.nn import functional


class _CrossEntropy(torch.autograd.Function):
    """Overwrites the logits with their gradient, and saves them."""

    @staticmethod
    def forward(ctx, logits, targets):
        losses = functional.cross_entropy(logits, targets, reduction="none")
        if logits.requires_grad:
            logits.data.copy_(logits.softmax(-1) - functional.one_hot(targets, logits.shape[-1]))
            ctx.save_for_backward(logits.detach())
        return losses

    @staticmethod
    def backward(ctx, gradient):
        return ctx.saved_tensors[0] * gradient[:, None], None


def liger_cross_entropy(logits, targets, reduction):
    return _CrossEntropy.apply(logits, targets)


def liger_layer_norm(x, weight, bias, eps):
    if x.shape[-1] > 65536:
        raise RuntimeError("the row is wider than a Triton block")
    return functional.layer_norm(x, weight.shape, weight, bias, eps)
