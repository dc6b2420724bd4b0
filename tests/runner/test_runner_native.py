"""Tests the native runner as the worker uses it: through the Python subject that it replaces."""

from __future__ import annotations

import json
import math
import os
import signal
import time
import zipfile
from pathlib import Path

import pytest
from driver import REPOSITORY, FailureError, Server, Subject, sample, wait_until
from tandem_runner.models import operators

RUNNER = Path(os.environ.get("TANDEM_NATIVE_RUNNER", REPOSITORY / "build/bin/tandem-native"))
AWKWARD = sample("native", "awkward")
LAYERS = sample("native", "layers")
# Skip the compiler probes and precompiled headers, which pay off only over several compilations.
QUICK = {"aot_inductor.precompile_headers": False, "cpp.vec_isa_ok": True}


@pytest.fixture(scope="module")
def link(tmp_path_factory) -> Path:
    """Returns the path at which this module's subjects look for the runner."""
    link = tmp_path_factory.mktemp("bin") / "tandem-native"
    link.symlink_to(RUNNER.resolve(strict=True))
    return link


@pytest.fixture(scope="module")
def server(tmp_path_factory, link):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TANDEM_NATIVE_RUNNER", str(link))
        server = Server(tmp_path_factory.mktemp("server"))
    yield server
    server.close()


@pytest.fixture
def no_runner(link):
    """Removes the runner's link for one test, and yields the link's path."""
    link.unlink()
    yield link
    link.unlink(missing_ok=True)
    link.symlink_to(RUNNER.resolve())


@pytest.fixture(scope="module")
def compiled(server, tmp_path_factory):
    """Yields a subject that has compiled a package, and its PrepareReply."""
    subject = Subject(server, tmp_path_factory.mktemp("job") / "native", AWKWARD, "libtorch_aoti")
    subject.load()
    yield subject, subject.prepare(**QUICK)
    subject.kill()


@pytest.fixture
def package(compiled) -> Path:
    return compiled[0].cache_dir / "model.pt2"


def prepare_ready(subject: Subject, backend: str, artifact: Path, **load):
    subject.load(**load)
    return prepare_file(subject, backend, artifact)


def prepare_file(subject: Subject, backend: str, artifact: Path):
    return subject.ask(
        "prepare",
        backend={"backend": backend, "artifact": str(artifact)},
        outputs_file=str(subject.outputs_file),
    )


def with_metadata(package: Path, copy: Path, **changes) -> Path:
    with zipfile.ZipFile(package) as source, zipfile.ZipFile(copy, "w") as target:
        for name in source.namelist():
            data = source.read(name)
            if name.endswith("_metadata.json"):
                data = json.dumps(json.loads(data) | changes).encode()
            target.writestr(name, data)
    return copy


def assert_agree(native: Subject, eager: Subject, tolerance: float = 0) -> None:
    """Compares outputs' names, order, dtypes, shapes and values, on plain and varied inputs."""
    for vary in (False, True, False):
        found, expected = (
            side.ask("check", outputs_file=str(side.outputs_file), vary_inputs=vary)
            for side in (native, eager)
        )
        # The native runner does not report the buffers and inputs that a call changes.
        expected["outputs"] = [out for out in expected["outputs"] if out.get("group") != "state"]
        assert found["outputs"] == expected["outputs"]
        assert found["seconds"] > 0
        values = native.values(found)
        for name, value in eager.values(expected).items():
            assert values[name] == pytest.approx(value, rel=tolerance, abs=tolerance), name
    for found, expected in zip(native.summaries(3), eager.summaries(3), strict=True):
        assert found
        for name, values in found.items():
            assert values == pytest.approx(expected[name], rel=tolerance, abs=tolerance), name


def mapped_files(subject: Subject) -> set[Path]:
    lines = Path(f"/proc/{subject.pid}/maps").read_text().splitlines()
    return {Path(line.split(None, 5)[-1]) for line in lines}


def pinned_cores(subject: Subject) -> set[int]:
    masks = [os.sched_getaffinity(int(task)) for task in os.listdir(f"/proc/{subject.pid}/task")]
    return {core for mask in masks if len(mask) == 1 for core in mask}


def start_both(spawn, model: str, backend: str, options=None, **load) -> tuple[Subject, Subject]:
    eager, native = spawn(model), spawn(model, backend)
    eager.start(**load)
    native.load(**load)
    native.prepare(**options or {})
    return native, eager


def test_a_package_gives_eagers_outputs_under_eagers_names(compiled, spawn):
    native, reply = compiled
    eager = spawn(AWKWARD)
    eager.start(fixture_file=str(native.fixture_file))
    assert [output["name"] for output in reply["outputs"]] == [
        "output.empty",
        "output.odd['two words']",
        "output.odd[3]",
        "output.scores.absent",
        "output.scores.best",
        "output.z[0]",
        "output.z[1]",
        "output.z[2][0]",
    ]
    native.ask("time", calls=3)
    assert_agree(native, eager, 1e-5)
    assert native.check()["output.z[2][0]"] == [2, 2]


def test_compiling_counts_towards_the_first_call(compiled, server):
    _, reply = compiled
    assert reply["compiles"]
    assert reply["first_call_seconds"] > 1
    assert server.hello["versions"]["torch"].startswith(reply["conditions"]["libtorch"])
    assert reply["warnings"] == []


def test_a_package_records_its_pytorch(package, server):
    with zipfile.ZipFile(package) as archive:
        name = next(name for name in archive.namelist() if name.endswith("_metadata.json"))
        assert json.loads(archive.read(name))["TORCH_VERSION"] == server.hello["versions"]["torch"]


def test_the_timed_process_has_no_python(compiled):
    process = Path(f"/proc/{compiled[0].pid}")
    mapped = [path.name for path in mapped_files(compiled[0])]
    assert (process / "exe").samefile(RUNNER)
    assert any("wrapper.so" in name for name in mapped)
    assert [name for name in mapped if "python" in name] == []


def test_a_killed_runner_leaves_no_unpacked_package_outside_its_folder(compiled):
    subject, _ = compiled
    (library,) = (path for path in mapped_files(subject) if path.name.endswith("wrapper.so"))
    assert library.is_relative_to(subject.scratch_dir)


def test_inputs_that_a_package_changes_are_restored_before_each_call(compiled):
    subject, _ = compiled
    first, second = subject.ask("time", calls=2, draw={"seed": 7})["summaries"]
    assert first == second


def test_a_ready_package_is_run_without_compiling(compiled, package, spawn):
    subject = spawn(AWKWARD, "libtorch_aoti")
    reply = prepare_ready(subject, "libtorch_aoti", package)
    assert not reply.get("compiles")
    assert subject.values(reply) == compiled[0].check()


def test_a_ready_package_for_other_inputs_is_refused(package, spawn):
    with pytest.raises(FailureError, match=r"model.pt2 does not run on the model's .*\[5, 4\]"):
        prepare_ready(spawn(AWKWARD, "libtorch_aoti"), "libtorch_aoti", package, batch_size=5)


@pytest.mark.parametrize(
    ("metadata", "kind", "message"),
    [
        ({"TORCH_VERSION": "2.1.0+cpu"}, "exception", r"by PyTorch 2.1.0\+cpu, but .* LibTorch 2"),
        ({"AOTI_DEVICE_KEY": "cuda"}, "exception", "compiled for cuda, but the job runs on cpu"),
        ({"AOTI_MACHINE": "s390x"}, "unsupported", "compiled for linux on s390x"),
        ({"AOTI_CPU_ISA": "AVX4096"}, "unsupported", "needs avx4096, which this CPU lacks"),
    ],
)
def test_a_package_from_elsewhere_is_refused(package, spawn, tmp_path, metadata, kind, message):
    foreign = with_metadata(package, tmp_path / "foreign.pt2", **metadata)
    with pytest.raises(FailureError, match=f"foreign.pt2 .*{message}") as failure:
        prepare_ready(spawn(AWKWARD, "libtorch_aoti"), "libtorch_aoti", foreign)
    assert failure.value.kind == kind


def test_a_package_that_needs_what_this_libtorch_lacks_is_refused(package, spawn, tmp_path):
    with zipfile.ZipFile(package) as source, zipfile.ZipFile(tmp_path / "new.pt2", "w") as target:
        for name in source.namelist():
            data = source.read(name)
            target.writestr(name, data.replace(b"aoti_torch_get_sizes", b"aoti_torch_get_newer"))
    subject = spawn(AWKWARD, "libtorch_aoti")
    with pytest.raises(FailureError, match=r"new.pt2 was made for another LibTorch .*_get_newer"):
        prepare_ready(subject, "libtorch_aoti", tmp_path / "new.pt2")
    assert subject.ask("inspect", measure_memory=True) == {}


@pytest.mark.parametrize("backend", ["libtorch_aoti", "libtorch_jit"])
def test_a_damaged_file_is_named(package, spawn, tmp_path, backend):
    data = package.read_bytes()
    middle = len(data) // 2
    flipped = data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]
    subject = spawn(AWKWARD, backend)
    subject.load()
    for content in (data[:middle], flipped, b"garbage", b""):
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(FailureError, match=f"{tmp_path}/bad is truncated or damaged"):
            prepare_file(subject, backend, tmp_path / "bad")
    with pytest.raises(FailureError, match=f"{subject.fixture_file} is not an? (AOT|TorchScript)"):
        prepare_file(subject, backend, subject.fixture_file)
    with pytest.raises(FailureError, match="there is no file") as failure:
        prepare_file(subject, backend, tmp_path / "missing")
    assert failure.value.kind == "not_found"


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_inputs_are_cast_and_varied_exactly_as_in_python(spawn, dtype):
    native, eager = start_both(spawn, sample("native", "echo"), "libtorch_jit", dtype=dtype)
    assert_agree(native, eager)
    varied = native.check(vary_inputs=True)
    assert (varied["output.ids"], varied["output.up"]) == ([2, 1, 3], [0, 1, 2])


def test_a_scripted_module_takes_and_gives_more_than_tensors(spawn):
    model = sample("native", "scripted")
    native, eager = start_both(spawn, model, "libtorch_jit", {"script": True})
    assert_agree(native, eager)
    assert list(native.check().values()) == [[2.5, 2.5], [1], [2], [0.5], [True], '"a\'s"', "None"]


def test_every_check_starts_from_the_same_inputs_buffers_and_random_state(spawn):
    native, eager = start_both(spawn, sample("native", "noisy"), "libtorch_jit")
    native.ask("time", calls=5)
    assert_agree(native, eager)
    assert native.check()["output[1]"] == [1]


def test_submodules_outputs_stay_in_the_order_of_running(spawn):
    eager, native = spawn(LAYERS), spawn(LAYERS, "libtorch_jit")
    expected = eager.start(localize=True)
    native.load(localize=True)
    reply = native.prepare()
    assert list(native.values(reply)) == list(expected)
    assert [output["module"] for output in reply["outputs"]] == ["z", "a", "m", "(the model)"]


def test_a_ready_module_is_timed_and_inspected(spawn, tmp_path):
    maker, eager = start_both(spawn, LAYERS, "libtorch_jit")
    subject = spawn(LAYERS, "libtorch_jit")
    prepare_ready(subject, "libtorch_jit", maker.cache_dir / "model.pt")
    assert_agree(subject, eager, 1e-5)

    before = time.monotonic()
    few = subject.ask("time", calls=7)
    assert before < few["starts"][0] < few["starts"][-1] + few["durations"][-1] < time.monotonic()
    assert len(few["durations"]) == 7

    trace = tmp_path / "trace.json"
    everything = ("measure_memory", "check_pausable", "measure_coverage", "measure_peak")
    found = subject.ask("inspect", profile_file=str(trace), **dict.fromkeys(everything, True))
    weights, inputs, hidden = 17 * 1024 + 2 * 1025, 8 * 16, 8 * 1024
    assert found["peak_memory_bytes"] == 4 * (weights + inputs + 2 * hidden)
    assert found["pausable"]
    assert found["coverage"] == {"operator_share": 1, "time_share": 1}
    assert [warning["kind"] for warning in found["warnings"]] == ["unavailable"]
    events = json.loads(trace.read_text())["traceEvents"]
    assert sum(event["name"] == "aten::relu" for event in events) == 3

    with pytest.raises(FailureError, match=r"the inputs do not fit forward\(.*too many"):
        other = spawn(sample("native", "scripted"), "libtorch_jit")
        fixture = str(tmp_path / "other")
        prepare_ready(other, "libtorch_jit", maker.cache_dir / "model.pt", fixture_file=fixture)


def test_running_out_of_memory_has_its_kind(spawn):
    subject = spawn(sample("native", "greedy"), "libtorch_jit")
    subject.load()
    with pytest.raises(FailureError) as failure:
        subject.ask(
            "prepare",
            backend={"backend": "libtorch_jit", "options": {"script": True, "freeze": False}},
            outputs_file=str(subject.outputs_file),
        )
    assert failure.value.kind == "out_of_memory"
    assert Path(f"/proc/{subject.pid}/exe").samefile(RUNNER)


@pytest.mark.parametrize("mode", ["inference", "training"])
def test_one_process_runs_every_operator(spawn, tmp_path, mode):
    eager, native = spawn("op/add"), spawn("op/add", "libtorch_eager")
    names = [name for name in operators.names() if (name, mode) != ("argmax", "training")]
    for name in [*names, "matmul_backward", "gather_backward"]:
        shape = "x".join(["4"] * len(operators.shape_sets(name, True)["short"][0]))
        case = {"model": f"op/{name}", "shape": shape, "fixture_file": str(tmp_path / name)}
        assert eager.load(mode=mode, **case)["work"] == native.load(mode=mode, **case)["work"]
        assert eager.values(eager.prepare()) == native.values(native.prepare()), name
        for _ in range(2):
            assert len(native.ask("time", calls=2)["durations"]) == 2
            assert_agree(native, eager)
    assert list(native.check()) == ["output", "gradient[0]"]


def test_the_settings_of_the_load_request_apply(spawn):
    subject = spawn(sample("native", "uninitialized"), "libtorch_jit")
    values = subject.start(deterministic=True)["output"]
    assert all(map(math.isnan, values))


def test_a_backward_operator_times_no_forward_pass(spawn, tmp_path):
    native, _ = start_both(spawn, "op/tanh_backward", "libtorch_eager", shape="4x4")
    found = native.ask("inspect", profile_file=str(tmp_path / "trace"), measure_coverage=True)
    names = [event["name"] for event in json.loads((tmp_path / "trace").read_text())["traceEvents"]]
    assert (names.count("aten::tanh"), names.count("aten::tanh_backward")) == (0, 3)
    assert found == {"coverage": {"operator_share": 0, "time_share": 0}}


@pytest.mark.parametrize("threads", [1, 2])
def test_threads_run_where_the_baselines_do(spawn, threads):
    native, eager = start_both(spawn, "op/exp", "libtorch_eager", shape="512x512", threads=threads)
    assert os.sched_getaffinity(native.pid) == os.sched_getaffinity(eager.pid)
    assert pinned_cores(native) == pinned_cores(eager)
    assert len(pinned_cores(native)) == min(threads, len(os.sched_getaffinity(0)))


def test_a_request_for_stacks_is_answered_and_survived(spawn):
    native, _ = start_both(spawn, "op/add", "libtorch_eager", shape="2x2")
    os.kill(native.pid, signal.SIGUSR1)
    wait_until(lambda: "Stack of tandem-native" in native.log())
    assert native.seconds(1) > 0
    native.connection.close()
    assert native.reap() == 0


@pytest.mark.parametrize(
    ("model", "backend", "load", "message"),
    [
        ("op/add", "libtorch_aoti", {"shape": "2x2"}, "use libtorch_eager"),
        ("kernel/softmax", "libtorch_jit", {"shape": "2x2"}, "use libtorch_eager"),
        ("kernel/softmax", "libtorch_eager", {"shape": "2x2"}, "only op/ models"),
        (LAYERS, "libtorch_eager", {}, "only op/ models"),
        (LAYERS, "libtorch_jit", {"dtype": "amp"}, "cannot run amp"),
        (LAYERS, "libtorch_aoti", {"mode": "training"}, "is for inference"),
        (sample("native", "sparse"), "libtorch_jit", {}, "cannot take a torch.sparse_coo"),
    ],
)
def test_an_unsupported_job_is_skipped(spawn, model, backend, load, message):
    with pytest.raises(FailureError, match=message) as failure:
        spawn(model, backend).start(**load)
    assert failure.value.kind == "unsupported"


def test_a_missing_runner_says_how_to_build_it(spawn, no_runner):
    with pytest.raises(FailureError, match="doctor --build-native") as failure:
        spawn(LAYERS, "libtorch_jit").start()
    assert failure.value.kind == "unsupported"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo 2.7.1", "runs on PyTorch {torch}, but .* was built against LibTorch 2.7.1"),
        ("echo undefined symbol: x >&2; exit 127", "does not start: undefined symbol: x"),
    ],
)
def test_a_runner_for_another_libtorch_is_refused(server, spawn, no_runner, script, message):
    no_runner.write_text(f"#!/bin/sh\n{script}\n")
    no_runner.chmod(0o755)
    subject = spawn(LAYERS, "libtorch_aoti")
    version = server.hello["versions"]["torch"].replace("+", r"\+")
    with pytest.raises(FailureError, match=message.format(torch=version)):
        subject.start()
    assert list(subject.cache_dir.glob("*.pt2")) == []


def test_an_operators_input_keeps_its_dtype_if_asked(spawn):
    load = {"shape": "4x4", "dtype": "bfloat16", "keep_dtype": ["1"]}
    eager, native = spawn("op/add"), spawn("op/add", "libtorch_eager")
    expected = eager.start(**load)
    native.load(**load)
    reply = native.prepare()
    assert reply["outputs"][0]["dtype"] == "float32"
    assert native.values(reply) == expected


@pytest.mark.parametrize(("keep_dtype", "expected"), [([], [5, 7, 5, 6]), (["1"], [3, 4, 5, 6])])
def test_a_models_inputs_share_memory_unless_only_one_is_cast(spawn, keep_dtype, expected):
    subject = spawn(sample("inputs", "overlapping"), "libtorch_jit")
    assert subject.start(dtype="bfloat16", keep_dtype=keep_dtype)["output"] == expected


def test_sketches_equal_the_python_runners(spawn):
    native, eager = start_both(spawn, sample("large", "every_kind"), "libtorch_jit")
    draw = {"seed": 7, "index": 3, "new_inputs": True}
    found, expected = (
        side.ask("check", outputs_file=str(side.outputs_file), most_output_bytes="99999", draw=draw)
        for side in (native, eager)
    )
    assert found["outputs"] == expected["outputs"]
    assert sum("sketch_values" in output for output in found["outputs"]) == 6
    assert native.outputs_file.read_bytes() == eager.outputs_file.read_bytes()
