"""Models and backends that produce compiler diagnostics."""

import logging

import torch


class Loop(torch.nn.Module):
    def forward(self, x):
        for _ in range(2):
            if x.sum() > 0:
                x = x + 1
        return x


def breaks_in_a_loop():
    return Loop(), (torch.ones(4),)


def batch_norm():
    return torch.nn.BatchNorm1d(4), (torch.randn(3, 4),)


def captures(module, inputs):
    return torch.compile(module, backend="eager")


def moves_private_parts(module, inputs):
    compiled = captures(module, inputs)
    compiled(*inputs)
    del torch._dynamo.utils.guard_failures, torch._dynamo.utils.cumulative_time_spent_ns
    return module


def partitions(module, inputs):
    """Logs what Inductor's scheduler does for a GPU."""
    log = torch._inductor.scheduler.cudagraphs_log
    assert log.isEnabledFor(logging.DEBUG)
    log.debug("    %s: %s", "op1", "reason=DeviceCopy ops, ir=DeviceCopy, fx=device_put(x)")
    log.debug("         %s", 'File "m.py", line 12, in forward')
    skip = 'skipping cudagraphs due to mutated inputs. Found from : \n File "m.py", line 3, in f'
    torch._inductor.cudagraph_utils.log_cudagraph_skip_and_bump_counter(skip)
    return captures(module, inputs)
