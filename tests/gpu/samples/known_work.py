"""Models whose time on the simulated GPU is known, in eager and inside a CUDA graph."""

import functools

import torch

# The simulated card's clock.
CYCLES_PER_SECOND = 1_980_000_000


@functools.cache
def _side_stream():
    return torch.cuda.Stream()


def _work(x, seconds, stream):
    """Returns 2x, and keeps the device busy for `seconds`. The backward pass takes as long.

    `stream` is "main", "joined" (a side stream that the main stream waits for) or "side" (a side
    stream that nothing waits for). A graph capture requires the wait, so there "side" is "joined".
    """
    cycles = round(seconds * CYCLES_PER_SECOND)
    if stream == "main":
        torch.cuda._sleep(cycles)
        return x + x
    main, side = torch.cuda.current_stream(), _side_stream()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        torch.cuda._sleep(cycles)
    if stream == "joined" or torch.cuda.is_current_stream_capturing():
        main.wait_stream(side)
    return x + x


def _shape_of_work(x, seconds, stream):
    return torch.empty_like(x)


def _remember(ctx, inputs, output):
    _, ctx.seconds, ctx.stream = inputs


def _backward(ctx, gradient):
    return work(gradient, ctx.seconds, ctx.stream), None, None


# torch.library.custom_op would import Dynamo in every process, which takes seconds.
if not hasattr(torch.ops.known, "work"):
    torch.library.define("known::work", "(Tensor x, float seconds, str stream) -> Tensor")
    torch.library.impl("known::work", "CUDA", _work)
    torch.library.register_fake("known::work", _shape_of_work)
    torch.library.register_autograd("known::work", _backward, setup_context=_remember)
work = torch.ops.known.work.default


class Work(torch.nn.Module):
    """A model for which Inductor generates no kernel, so every backend computes real values."""

    def __init__(self, seconds, stream):
        super().__init__()
        self.seconds, self.stream = seconds, stream

    def forward(self, x):
        return work(x, self.seconds, self.stream)


def model_of(seconds, stream="main"):
    return lambda: (Work(seconds, stream), (torch.randn(8),))


main_stream_20ms = model_of(0.02)
side_stream_20ms = model_of(0.02, "side")
joined_stream_20ms = model_of(0.02, "joined")
