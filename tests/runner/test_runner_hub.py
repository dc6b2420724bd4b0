"""Tests models from a folder or the Hugging Face hub. A local server plays the hub."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import safetensors.torch
import torch
import transformers
from building import build, call
from huggingface_hub import constants, try_to_load_from_cache
from tandem_runner.errors import NotFoundError, RunnerError, UnsupportedError, to_failure
from tandem_runner.models import hub

REVISION = "ab" * 20


@pytest.fixture
def saved(tmp_path):
    """Saves a model in bfloat16, as most checkpoints are. Returns its folder and weights."""
    config = transformers.GPT2Config(
        n_embd=16, n_head=2, n_layer=1, vocab_size=64, bos_token_id=0, eos_token_id=0
    )
    module = transformers.GPT2LMHeadModel(config).bfloat16()
    module.save_pretrained(tmp_path / "model")
    return tmp_path / "model", module.float().state_dict()


@pytest.fixture
def local_hub(saved, tmp_path, monkeypatch):
    """Serves the saved model as acme/tiny."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            file = saved[0] / self.path.rpartition("/")[2]
            error = ""
            if self.server.outage:
                self.send_error(self.server.outage)
                return
            if not self.path.startswith("/acme/tiny/resolve/"):
                error = "GatedRepo" if "gated" in self.path else "RepoNotFound"
            elif not file.is_file():
                error = "EntryNotFound"
            body = b"" if error else file.read_bytes()
            self.send_response({"": 200, "GatedRepo": 403}.get(error, 404))
            self.send_header("X-Error-Code", error)
            self.send_header("X-Repo-Commit", REVISION)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_GET = do_HEAD = answer  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.outage = None
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setenv("HF_ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def stop(server):
    server.shutdown()
    server.server_close()


def test_a_folder_gives_its_configuration_and_only_on_request_its_weights(saved):
    folder, weights = saved
    drawn = build(f"huggingface/{folder}", mode="training")
    assert call(drawn).logits.shape == (2, 128, 64)
    assert not torch.equal(drawn.module.lm_head.weight, weights["lm_head.weight"])
    loaded = build(f"huggingface/{folder}", pretrained=True).module
    torch.testing.assert_close(loaded.state_dict(), weights, rtol=0, atol=0)
    assert loaded.lm_head.weight is loaded.transformer.wte.weight


def test_a_models_own_code_is_never_run(tmp_path):
    config = {"model_type": "novel", "auto_map": {"AutoConfig": "novel.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "novel.py").write_text("raise SystemExit")
    with pytest.raises(UnsupportedError, match="needs code of its own"):
        build(f"huggingface/{tmp_path}")


def test_a_hub_model_is_downloaded_and_then_needs_no_network(saved, local_hub):
    for _ in range(2):
        model = build("huggingface/acme/tiny", pretrained=True)
        assert model.conditions["hub_revision"] == REVISION
        torch.testing.assert_close(model.module.state_dict(), saved[1], rtol=0, atol=0)
        stop(local_hub)


def test_weights_that_are_not_cached_are_an_infrastructure_fault_without_a_network(local_hub):
    build("huggingface/acme/tiny")
    stop(local_hub)
    with pytest.raises(RunnerError, match="cannot get the weights of acme/tiny") as raised:
        build("huggingface/acme/tiny", pretrained=True)
    assert to_failure(raised.value)["kind"] == "ERROR_KIND_INFRA"


@pytest.mark.parametrize("status", [429, 503])
def test_a_hub_that_cannot_answer_is_not_the_jobs_fault(local_hub, status):
    local_hub.outage = status
    with pytest.raises(RunnerError, match=str(status)) as raised:
        build("huggingface/acme/tiny")
    assert to_failure(raised.value)["kind"] == "ERROR_KIND_INFRA"


@pytest.mark.parametrize(("status", "kind"), [(503, "INFRA"), (0, "INFRA"), (404, "EXCEPTION")])
def test_a_users_own_download_is_classified_like_a_hub_download(local_hub, tmp_path, status, kind):
    local_hub.outage = status
    if not status:
        stop(local_hub)
    with pytest.raises(OSError, match=str(status or "refused")) as raised:
        torch.hub.download_url_to_file(f"{constants.ENDPOINT}/weights.pt", tmp_path / "weights.pt")
    assert to_failure(raised.value)["kind"] == f"ERROR_KIND_{kind}"


def test_a_hub_model_without_weights_is_the_jobs_fault(saved, local_hub):
    (saved[0] / "model.safetensors").unlink()
    with pytest.raises(RunnerError, match="cannot get the weights") as raised:
        build("huggingface/acme/tiny", pretrained=True)
    assert to_failure(raised.value)["kind"] == "ERROR_KIND_EXCEPTION"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("acme/absent", r"there is no model acme/absent on http://127.0.0.1:\d+ \(HTTP 404\)"),
        ("acme/gated", "acme/gated is gated: set HF_TOKEN"),
        ("a/b/c", "a/b/c is not a name on the hub"),
    ],
)
def test_a_missing_hub_model_is_named(local_hub, name, message):
    with pytest.raises(NotFoundError, match=message):
        build(f"huggingface/{name}")


@pytest.mark.parametrize("name", ["huggingface/timm/resnet18.a1_in1k", "timm/resnet18"])
def test_no_network_is_reported_at_once(local_hub, name, monkeypatch):
    stop(local_hub)
    monkeypatch.setattr("time.sleep", lambda seconds: pytest.fail("it waited to try again"))
    with pytest.raises(RunnerError, match=r"resnet18.a1_in1k is not in .* reached: .*refused") as e:
        build(name, pretrained=True)
    assert to_failure(e.value)["kind"] == "ERROR_KIND_INFRA"
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(RunnerError, match="HF_HUB_OFFLINE is set"):
        build(name, pretrained=True)


def test_timm_weights_come_unmodified_from_the_real_hub():
    try:
        revision, online = hub.locate("timm/resnet18.a1_in1k", ask_hub=True)
    except RunnerError as error:
        pytest.skip(str(error))
    if not online:
        pytest.skip("the hub cannot be reached")
    model = build("timm/resnet18", pretrained=True, shape=(32,))
    assert model.conditions["hub_revision"] == revision
    file = try_to_load_from_cache("timm/resnet18.a1_in1k", "model.safetensors")
    expected = safetensors.torch.load_file(file)
    torch.testing.assert_close(dict(model.module.state_dict()), expected, rtol=0, atol=0)
