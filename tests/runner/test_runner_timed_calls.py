"""Each timed call gets new, valid inputs and the state that the user made, and is sampled."""

import pytest
from driver import sample


def started(spawn, model, **load):
    subject = spawn(sample("timed", model))
    subject.load(**load)
    return subject, subject.prepare()


def test_new_inputs_keep_signs_zeros_padding_masks_and_positions(spawn):
    subject, reply = started(spawn, "echoes")
    floats, tokens, mask, positions = subject.values(reply).values()
    assert not reply["fixed_inputs"]
    calls = [list(call.values()) for call in subject.summaries(200)]
    for new_floats, new_tokens, new_mask, new_positions in calls:
        assert new_floats[0] == 0
        assert all(
            0.5 <= new / old < 1 for new, old in zip(new_floats[1:], floats[1:], strict=True)
        )
        assert (new_tokens[0], new_tokens[-3:]) == (101, [102, 0, 0])
        assert sorted(new_tokens) == sorted(tokens)
        assert [float(value) for value in new_mask] == mask
        assert new_positions == positions
    assert len({tuple(call[0]) for call in calls}) == 200
    assert len({tuple(call[1]) for call in calls}) == 200
    assert list(subject.check().values()) == [floats, tokens, mask, positions]


@pytest.mark.parametrize(("model", "mode"), [("draws", "inference"), ("mlp", "training")])
def test_a_draw_names_the_same_call_in_every_subject_and_in_a_check(spawn, model, mode):
    first, second = (started(spawn, model, mode=mode)[0] for _ in range(2))
    calls = first.summaries(4)
    assert calls[3:] == second.summaries(1, index=3)
    assert calls[2] != calls[3] != second.summaries(1, index=3, seed=8)[0]
    whole = second.check(draw={"seed": 7, "index": 3, "new_inputs": True})
    assert any(name.startswith("gradient") for name in calls[3]) == (mode == "training")
    for name, values in calls[3].items():
        assert set(values) <= set(whole[name]), name


def test_inputs_that_affect_control_flow_keep_their_values(spawn):
    subject, reply = started(spawn, "routes")
    assert "change the model's work" in reply["fixed_inputs"]
    first, second = subject.summaries(2)
    assert first == second


def test_other_inputs_still_get_new_values(spawn):
    subject, reply = started(spawn, "routes_beside_data")
    assert reply["fixed_inputs"]
    first, second = subject.summaries(2)
    assert first != second


@pytest.mark.parametrize(
    ("model", "sizes"), [("grows_its_input", [8, 1, 3]), ("grows_its_module", [4, 4, 1, 1])]
)
def test_state_that_grows_is_restored_before_each_call(spawn, model, sizes):
    for _ in range(2):
        subject, reply = started(spawn, model)
        assert subject.values(reply)["output"] == sizes
        assert [call["output"] for call in subject.summaries(5)] == [sizes] * 5
        assert subject.check()["output"] == sizes


def test_lazily_built_state_is_not_rebuilt(spawn):
    started(spawn, "grows_its_module")
    subject, _ = started(spawn, "grows_its_module")
    subject.summaries(5)
    assert subject.log().count("made the table") == 1


def test_an_iterator_is_consumed_on_the_clock(spawn):
    subject, reply = started(spawn, "yields")
    assert subject.values(reply) == {"output.parts[0]": [1, -1, 0.5], "output.parts[1]": [2, -2, 1]}
    assert subject.seconds(1) > 0.001
    assert subject.ask("inspect", measure_memory=True)["peak_memory_bytes"] > 4 << 22


@pytest.mark.parametrize(
    ("model", "backend", "answer"),
    [
        ("remembers_its_last_input", "eager", 2),
        ("remembers_its_last_input", sample("timed", "copies"), 2),
        ("assigns_a_buffer", "export", 1),
    ],
)
def test_every_call_starts_from_the_state_that_a_loop_would_have(spawn, model, backend, answer):
    for _ in range(2):
        subject = spawn(sample("timed", model), backend)
        assert subject.start()["output"] == [answer]
        assert [call["output"] for call in subject.summaries(3)] == [[answer]] * 3


def test_boxes_keep_their_corners_in_order(spawn):
    for call in started(spawn, "boxes")[0].summaries(50):
        left, top, right, bottom = call["output"][:4]
        assert left < right
        assert top < bottom


def test_a_matrix_that_keeps_its_values_is_named(spawn):
    assert "symmetric" in started(spawn, "solves")[1]["fixed_inputs"]


def test_precision_is_read_after_the_backend_has_acted(spawn):
    subject = spawn(sample("timed", "mlp"), sample("timed", "lowers_precision"))
    assert subject.load()["conditions"]["onednn_matmul_precision"] != "bf16"
    assert subject.prepare()["conditions"]["onednn_matmul_precision"] == "bf16"
