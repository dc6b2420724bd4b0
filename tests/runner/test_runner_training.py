"""Tests the training step: its loss, its gradients and its graphs."""

import pytest
from driver import sample


def test_timing_leaves_the_weights_where_they_were(spawn):
    subject = spawn(sample("training", "normalised"))
    first = subject.start(mode="training")
    assert first["loss[0]"] > first["loss[1]"] > first["loss[2]"]
    subject.ask("time", calls=50)
    assert subject.check() == first


def test_a_layer_norm_at_the_end_still_gets_a_gradient(spawn):
    values = spawn(sample("training", "normalised")).start(mode="training")
    assert max(map(abs, values["gradient.0.weight"])) > 0.01


def test_float16_gradients_that_would_vanish_are_scaled(spawn):
    model = sample("training", "faint_loss")
    half = spawn(model).start(mode="training", dtype="float16")
    exact = spawn(model).start(mode="training", dtype="float16", widen=True)
    largest = max(map(abs, exact["gradient.weight"]))
    assert largest < 1e-6
    assert half["gradient.weight"] == pytest.approx(exact["gradient.weight"], abs=largest / 50)


def test_a_real_models_joint_graph_exports_through_the_loss_hook(spawn):
    subject = spawn("timm/test_vit", sample("training", "exports_jointly"))
    subject.start(mode="training")
    assert "gradients for every parameter" in subject.log()


@pytest.mark.parametrize(("mode", "backward_graphs"), [("inference", 0), ("training", 1)])
def test_only_training_builds_a_backward_graph(spawn, mode, backward_graphs):
    subject = spawn(sample("training", "normalised"), sample("training", "announces_graphs"))
    subject.start(mode=mode)
    assert subject.log().count("forward graph") == 1
    assert subject.log().count("backward graph") == backward_graphs
