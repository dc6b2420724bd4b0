"""Tests how outputs are flattened, and the untimed calls that check them."""

import pytest
from driver import sample

LINEAR = sample("models", "linear")
ECHO = sample("models", "echo")


def test_any_nesting_is_flattened(spawn):
    found = spawn(sample("models", "many_outputs")).start()
    assert len(found.pop("output['odd \\ud800']")) < 300
    assert found == {
        "output.nested[0][0]": [1, 2],
        "output.nested[1]": "None",
        "output.record.score": [0.5],
        "output.record.label": "'cat'",
        "output.point[0]": [True],
        "output.point[1]": [7],
        "output.transposed": [0, 2, 1, 3],
        "output.expanded": [1, 1],
        "output.sparse": [1, 0, 0, 1],
        "output.conjugate": [1, -2],
        "output.empty": [],
        "output.float8": [1.5],
        "output.opaque": "<object object at ...>",
        "output.loop[0]": "(recursive)",
        "output.huge": str(1 << 70),
    }


def test_tuples_and_lists_have_the_same_names(spawn):
    assert spawn(ECHO).start() == spawn(ECHO, sample("backends", "as_list")).start()


def test_a_key_value_cache_has_the_same_structure_in_the_reference(spawn):
    model = sample("models", "returns_cache")
    baseline, reference = spawn(model).start(), spawn(model).start(widen=True)
    assert any("past_key_values" in name and len(baseline[name]) == 24 for name in baseline)
    assert list(reference) == list(baseline)
    for name, values in baseline.items():
        assert reference[name] == pytest.approx(values, abs=1e-5)


def test_a_check_starts_where_the_first_call_did(spawn):
    subject = spawn(sample("models", "stateful"))
    first = subject.start()
    subject.ask("time", calls=3)
    assert subject.check() == first


def test_varied_floats_keep_their_signs_and_match_in_the_reference(spawn):
    subject, reference = spawn(ECHO), spawn(ECHO)
    first = subject.start(dtype="bfloat16")
    reference.start(dtype="bfloat16", widen=True)
    varied = subject.check(vary_inputs=True)
    assert varied == reference.check(vary_inputs=True)
    assert not set(varied["output[0]"]) & set(first["output[0]"])
    assert sorted(x > 0 for x in varied["output[0]"]) == sorted(x > 0 for x in first["output[0]"])
    assert varied["output[1]"] == first["output[1]"][::-1]
    assert subject.check() == first


def test_integers_vary_but_offsets_do_not(spawn):
    subject = spawn(sample("models", "integers"))
    subject.start()
    assert subject.check(vary_inputs=True) == {"output[0]": [2, 1, 3], "output[1]": [0, 2]}


def test_varied_inputs_expose_a_backend_that_remembers(spawn):
    honest, cheat = spawn(LINEAR), spawn(LINEAR, sample("backends", "remembers"))
    assert honest.start() == cheat.start()
    assert honest.check(vary_inputs=True) != cheat.check(vary_inputs=True)


def test_options_reach_a_users_backend(spawn):
    plain = spawn(LINEAR).start()["output"]
    subject = spawn(LINEAR, sample("backends", "scaled"))
    subject.load()
    reply = subject.prepare(factor=2.0)
    assert subject.values(reply)["output"] == [2 * value for value in plain]
    assert reply["compiles"]
    assert subject.ask("inspect") == {}


@pytest.mark.parametrize(
    ("backend", "expected"),
    [
        ("scaled", {}),
        ("leaves_fake_tensor", {"weight": "was replaced by a FakeTensor"}),
        (
            "edits_module",
            {"weight": "has other values", "bias": "was removed", "extra": "was added"},
        ),
    ],
)
def test_changes_to_the_module_are_reported(spawn, backend, expected):
    subject = spawn(LINEAR, sample("backends", backend))
    subject.load()
    changes = subject.prepare()["module_changes"]
    assert {change["name"]: change["change"] for change in changes} == expected
    assert subject.check()
