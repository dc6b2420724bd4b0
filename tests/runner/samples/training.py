"""Models and backends for the tests of training."""

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import aot_export_module


def normalised():
    layers = [torch.nn.Linear(8, 8), torch.nn.BatchNorm1d(8), torch.nn.LayerNorm(8)]
    return torch.nn.Sequential(*layers), (torch.randn(16, 8),)


def faint_loss():
    return torch.nn.Linear(8, 8), (torch.randn(64, 8),), lambda y: y.float().mean() * 1e-6


def exports_jointly(module, inputs):
    _, signature = aot_export_module(module, inputs, trace_joint=True, output_loss_index=0)
    differentiated = set(signature.backward_signature.gradients_to_parameters.values())
    if differentiated == {name for name, _ in module.named_parameters()}:
        print("gradients for every parameter")
    return module


def announces_graphs(module, inputs):
    def compiler(kind):
        def announce(graph, example_inputs):
            print(kind, "graph")
            return make_boxed_func(graph)

        return announce

    backend = aot_autograd(fw_compiler=compiler("forward"), bw_compiler=compiler("backward"))
    return torch.compile(module, backend=backend)
