"""Checks that a batch means the same to the Python client and to the command line.

Both submit it with one idempotency key, which the coordinator refuses if the settings or the files
differ.
"""

import json
from pathlib import Path

import numpy
import pytest
import tandem
import yaml
from samples import BATCHES, EVERY_KEY, write_named_files

TYPED = """\
$schema: batch.schema.json
Name: 007\u00a0b
model: \u201cfake/pass\u201d
dtype: fp16, BF16
suites: smoke
exclude: \u201cfile:*, file:a,b.py:f, timm/x, *:g\u201d
override_files: shared.yaml
batch-size: [08, Auto]
shapes: [[3, 4], 5x6]
profile: yes
threads: 2.0
precision: 1e-2
baseline: {commit: 0123e4}
backends:
  - &first
    name: a
    backend: inductor
    options: {n: 1e3, word: no, quoted: "1", truth: TRUE, none: ~, day: 2026-01-01, deep: [{}]}
  - {<<: *first, name: b}
overrides:
  match: {model: fake/*}
  env: {LEVEL: 1.10, ON: on}
"""


def assert_same(site, client, file, batch=None):
    key = str(len(site.json("audit")["entries"]))
    theirs = site.json("submit", file, "--commit=c", "--branch=b", f"--idempotency-key={key}")
    ours = client.submit(batch or file, commit="c", branch="b", idempotency_key=key)
    assert (ours, theirs["repeated"]) == (theirs["batch_id"], False), file


def test_the_checkouts_batches(site, client):
    for file in BATCHES:
        assert_same(site, client, file)


def test_every_key_in_a_file_or_a_dict(site, client):
    write_named_files(site.folder)
    Path("all.yaml").write_text(yaml.safe_dump(EVERY_KEY, sort_keys=False))
    assert_same(site, client, "all.yaml")
    python_values = {"files": (Path("lib/helper.py"),), "threads": 2.0, "batch_size": range(1, 3)}
    python_values["max_seconds"] = numpy.float32(5)
    assert_same(site, client, "all.yaml", EVERY_KEY | python_values)


def test_files_as_people_type_and_save_them(site, client):
    Path("shared.yaml").write_text("Override: {Match: {model: fake/*}, tolerance: 0.1}\n")
    as_json = json.dumps({"name": "\U0001f680", "models": ["fake/pass"]}, indent="\t")
    for content in [
        TYPED.encode(),
        TYPED.replace("\n", "\r\n").encode("utf-8-sig"),
        TYPED.encode("utf-16"),
        b"models:\tfake/pass\n",
        as_json.encode(),
    ]:
        Path("typed.yaml").write_bytes(content)
        assert_same(site, client, "typed.yaml")


def test_files_and_overrides_reach_the_job_from_the_batchs_folder(site, client):
    folder = site.folder / "elsewhere"
    write_named_files(folder)
    (folder / "b.yaml").write_text(yaml.safe_dump(EVERY_KEY, sort_keys=False))
    ours = client.submit(folder / "b.yaml", commit="c", branch="b")
    theirs = site.json("submit", folder / "b.yaml", "--commit=c", "--branch=b")["batch_id"]

    def stored(batch_id):
        request = tandem._api.new("GetJobRequest", job_id=f"{batch_id}-1")
        reply = client._connection.call("ClientService", "GetJob", request)
        return reply.job.spec, {file.path: file.content for file in reply.files}

    assert stored(ours) == stored(theirs)
    assert "lib/helper.py" in stored(ours)[1]


ALIAS_BOMB = "models: m\nbackends:\n  backend: b\n  options:\n    a0: &a0 [x, x]\n" + "".join(
    f"    a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}x]\n" for n in range(9)
)
MISTAKES = {
    "": "b.yaml:1: the batch is empty",
    "name: x": "b.yaml:1: models: a batch needs",
    "models: m\nbakends: x": "b.yaml:2: unknown key 'bakends'; did you mean 'backends'?",
    "models: m\nmodel: n": "b.yaml:2: the key 'models' is repeated",
    "models: m\nthreads:": "b.yaml:2: threads: has no value",
    "models: m\nthreads: -1": "b.yaml:2: threads: expected a positive whole number, found '-1'",
    "models: m\ndtypes:\n- amp\n- fp61": "b.yaml:4: dtypes[1]: unknown dtype 'fp61'",
    "models: m\n---\nmodels: n": "b.yaml:3: a second document",
    "models: [m": "syntax error",
    "models:\n\t- m": "line 2 is indented with a tab",
    "name: x\nmodels:\u00a0m": "b.yaml:2: this line has a no-break space",
    "models: m\noverride_files: gone.yaml": "b.yaml:2: override_files[0]: ",
    'models: m\nname: "nightly\ndtypes: bf16\n': "quote",
    "name: x\nmodels: file:gone.py:build": "b.yaml:2: models[0]: cannot",
    "models: m\noverride_files: bad.yaml": "bad.yaml:2: overrides[1].tolerance: must be from 0",
    "models: m\noverride_files: good.yaml\noverrides: {tolerance: 2}": "b.yaml:3: overrides[0].tol",
    "models: " + "[" * 50_000: "nest",
    ALIAS_BOMB: "too large once its aliases are expanded",
}


def test_mistakes_are_refused_in_the_same_words(site, client):
    Path("good.yaml").write_text("- tolerance: 0.1\n")
    Path("bad.yaml").write_text("- tolerance: 0.1\n- tolerance: 2\n")
    for text, words in MISTAKES.items():
        Path("b.yaml").write_text(text)
        assert words in site.client("submit", "b.yaml", status=2).stderr
        with pytest.raises(tandem.InputError) as raised:
            client.submit("b.yaml")
        assert words in str(raised.value)


def test_a_mistake_in_a_dict_names_its_field(client):
    with pytest.raises(tandem.InputError, match=r"^overrides\[0\].match: unknown key 'modle'"):
        client.submit({"models": "m", "overrides": [{"match": {"modle": "m"}}]})
    with pytest.raises(tandem.InputError, match=r"^devices\[0\]: unknown device"):
        client.submit({"models": "m", "devices": "tpu"})


def test_the_coordinator_limits_what_it_parses(client):
    with pytest.raises(tandem.InputError, match="larger than 1 MiB"):
        client.submit({"models": "m", "name": "x" * 2**20})
    request = tandem._api.new("ParseBatchRequest", file_name="x" * 5000, text=b"models: m")
    with pytest.raises(tandem.InputError, match="file_name"):
        client._connection.call("ClientService", "ParseBatch", request)
