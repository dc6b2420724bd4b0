"""Tests of jobs in training mode."""

import pytest
from harness import planted


def test_a_step_compiles_to_one_graph_in_every_dtype(service):
    dtypes = ["float32", "float16", "bfloat16", "amp"]
    jobs = service.run([planted("convnet")], ["aot_eager"], modes="training", dtypes=dtypes)
    for job in jobs:
        assert (job["accuracy"]["verdict"], job["graphs"], job["graph_breaks"]) == ("pass", 1, 0)
        assert job["speedup"]["value"] > 0
        assert (float(job["conditions"]["loss_scale"]) > 1) == (job["dtype"] == "float16")


@pytest.mark.parametrize(
    ("model", "loss"),
    [
        ("huggingface/bert-tiny", "own"),
        (planted("with_its_loss"), "supplied"),
        (planted("two_outputs"), "projection"),
    ],
    ids=lambda value: value[-12:],
)
def test_the_loss_is_the_models_own_where_it_has_one(service, model, loss):
    [job] = service.run([model], ["aot_eager"], modes="training", measures="accuracy")
    assert (job["accuracy"]["verdict"], job["graphs"], job["conditions"]["loss"]) == (
        "pass",
        1,
        loss,
    )


@pytest.mark.parametrize("mode", ["inference", "training"])
def test_a_model_that_needs_a_process_group_gets_a_fake_one(service, mode):
    [job] = service.run([planted("distributed")], modes=mode, measures="accuracy")
    assert (job["accuracy"]["verdict"], job["conditions"]["process_group"]) == ("pass", "fake")


@pytest.mark.parametrize("model", ["data_parallel", "checkpointed"])
def test_a_model_that_allows_only_a_plain_backward_trains(service, model):
    [job] = service.run([planted(model)], modes="training", measures="accuracy")
    assert job["accuracy"]["verdict"] == "pass"


def test_a_backend_that_trains_a_copy_of_the_model_fails(service):
    [job] = service.run(backends=[planted("copies")], modes="training", status=1)
    assert "not copies" in job["error"]["message"]


def test_the_loss_adds_no_break_and_no_recompilation(service):
    modes = ["inference", "training"]
    jobs = service.run([planted("branches")], ["aot_eager"], modes=modes, measures="accuracy")
    assert [(job["graph_breaks"], job["recompiles"]) for job in jobs] == [(1, 0), (1, 0)]
    assert jobs[1]["diagnostics"]["recompiles"] == []


def test_a_model_with_nothing_to_train_is_skipped(service):
    [job] = service.run(["steady"], modes="training", status=3)
    assert (job["status"], job["error"]["message"]) == (
        "skipped",
        "the model has no parameters to train",
    )
