"""Checks that docs/batch.schema.json accepts the batches that the program accepts."""

import copy
import json
import re

import pytest
import yaml
from harness import ROOT
from jsonschema import Draft7Validator
from samples import BATCHES, EVERY_KEY, SHARED_OVERRIDES
from tandem._api import message_class

SCHEMA = json.loads((ROOT / "docs/batch.schema.json").read_text())
DEFINITIONS = SCHEMA["definitions"]
VALIDATOR = Draft7Validator(SCHEMA)


def refusal_of(site, batch):
    """Returns the program's error, or None if it accepts the batch."""
    (site.folder / "b.json").write_text(json.dumps(batch))
    process = site.start("submit", "b.json", "--dry-run")
    return process.log.read_text() if process.wait() else None


def test_the_schema_is_valid():
    Draft7Validator.check_schema(SCHEMA)


@pytest.mark.parametrize("file", BATCHES, ids=lambda file: file.name)
def test_the_checkouts_batches_are_valid(file):
    VALIDATOR.validate(yaml.safe_load(file.read_text()))


def test_every_key_is_valid_and_none_when_misspelt():
    assert set(EVERY_KEY) == set(message_class("BatchSpec").DESCRIPTOR.fields_by_name)
    VALIDATOR.validate({"models": "m", "overrides": yaml.safe_load(SHARED_OVERRIDES.read_text())})
    batch = copy.deepcopy(EVERY_KEY)
    VALIDATOR.validate(batch)
    model, override = batch["models"][1], batch["overrides"]
    inner = [model, model["requires"], batch["backends"][1], batch["baseline"], override["match"]]
    for mapping in [batch, override, *inner]:
        for key in list(mapping):
            mapping[key + "e"] = mapping.pop(key)
            assert not VALIDATOR.is_valid(batch), key
            mapping[key] = mapping.pop(key + "e")


@pytest.mark.parametrize("key", ["dtypes", "modes", "devices", "measures", "priority", "suite"])
def test_the_schema_offers_the_programs_words(site, key):
    listed = re.search(r"\(one of (.*)\)", refusal_of(site, {"models": "m", key: "?"}))[1]
    offered = DEFINITIONS[key.removesuffix("s")]["anyOf"][0]["enum"]
    assert offered == listed.split(", ")
    assert all(VALIDATOR.is_valid({"models": "m", key: word.upper()}) for word in offered)


def test_the_schema_and_the_program_refuse_the_same_batches(site):
    batches = [{}, {"model": "m"}, {"suite": "Smoke"}, {"models": {"batch_size": 1}}]
    for key, values in {
        "$schema": ["batch.schema.json"],
        "name": [2026, ["a"], None],
        "dtype": ["fp16", "BF16", ["fp32"], "half", "torch.float16", "fp61"],
        "device": ["H100", "MI300X", "h200", "tpu", "gpu", "cuda0"],
        "mode": ["Training", "train", "eval", "train!"],
        "backend": ["eager", {"backend": "eager"}, {"name": "nameless"}],
        "baseline": ["eager", {"commit": 1234567}, {"commit": "a", "environment": "b"}],
        "batch_size": [0, 1.5, "auto", [1, "AUTO"], 2**31 - 1, 2**31],
        "shapes": ["short", "3X4", [[3, 4]], [3, 4], "3x", "0x5", "wide"],
        "keep_dtype": [0, "mask", [1, "x_2"], "2", -1, 1.5, "a b", "", [1, 1]],
        "threads": [0, 4096, 4097],
        "precision": [0, 1, 1.5],
        "max_seconds": [0, 30 * 86400, 30 * 86400 + 1],
        "profile": [True, 3],
        "overrides": [{"tolerance": 0}, {"tolerance": 2}, {"env": {"A B": 1}}, {"dynamo": 1}],
    }.items():
        batches += [{"models": "m", key: value} for value in values]
    for batch in batches:
        assert VALIDATOR.is_valid(batch) == (refusal_of(site, batch) is None), batch
