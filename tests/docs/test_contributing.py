import torch
from harness import ROOT
from manual import code_blocks
from tandem_runner import backends


def test_the_example_backend_is_found_and_works(tmp_path, monkeypatch, request):
    [source] = code_blocks(ROOT / "CONTRIBUTING.md", "python")
    (tmp_path / "channels_last.py").write_text(source)
    monkeypatch.setattr(backends, "__path__", [*backends.__path__, str(tmp_path)])
    backends.built_in.cache_clear()
    request.addfinalizer(backends.built_in.cache_clear)

    module, image = torch.nn.Conv2d(3, 4, 3), torch.randn(1, 3, 8, 8)
    expected = module(image)
    applied = backends.find("channels_last").apply(module, (image,), {})
    assert module.weight.is_contiguous(memory_format=torch.channels_last)
    torch.testing.assert_close(applied(image), expected)
