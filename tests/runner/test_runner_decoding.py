"""Tests the loop that generates tokens."""

import pytest
import torch
from building import build, call
from tandem_runner.checking import variation
from tandem_runner.errors import RunnerError


def generate(model, function=None):
    function = model.module if function is None else function
    with torch.no_grad():
        return model.generator.decode(function, model.generator.prefill(function))


@pytest.mark.parametrize("static_cache", [True, False])
@pytest.mark.parametrize("name", ["bart", "gpt2", "llama", "t5"])
def test_each_step_gives_the_logits_of_one_pass_over_all_the_tokens(name, static_cache):
    model = build(f"huggingface/{name}-tiny", mode="generation", shape=(6, 4), batch_size=2)
    model.module._can_compile_fullgraph = static_cache
    assert model.generator.later_tokens == 6
    first = generate(model)
    inputs = list(model.inputs.values())
    variation.vary(inputs, [tensor.dtype for tensor in inputs])
    second, expected = generate(model), call(model).logits
    assert not torch.equal(first["step_logits"], second["step_logits"])
    torch.testing.assert_close(second["step_logits"], expected[:, -4:, ::8])
    torch.testing.assert_close(second["last_logits"], expected[:, -1])


@pytest.mark.parametrize("name", ["llama", "t5"])
def test_one_graph_reads_the_prompt_and_one_makes_every_later_token(name):
    graphs = []

    def count(graph, inputs):
        graphs.append(graph)
        return graph.forward

    torch.compiler.reset()
    model = build(f"huggingface/{name}-tiny", mode="generation", shape=(6, 5))
    compiled = torch.compile(model.module, backend=count, fullgraph=True)
    for _ in range(2):
        torch.testing.assert_close(generate(model, compiled), generate(model))
    assert len(graphs) == 2


def test_the_cache_suits_autocast():
    model = build("huggingface/llama-tiny", mode="generation", shape=(4, 2))
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(
            generate(model)["last_logits"], call(model).logits[:, -1], rtol=0, atol=0.02
        )


@pytest.mark.parametrize(
    ("shape", "reason"),
    [((1000, 26), "only 1024 positions"), ((8, 1), "at least 2"), ((3, 8, 8), "PROMPTxNEW")],
)
def test_impossible_numbers_of_tokens_are_explained(shape, reason):
    with pytest.raises(RunnerError, match=reason):
        build("huggingface/gpt2-tiny", mode="generation", shape=shape)
