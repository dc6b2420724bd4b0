"""Tests which device a model's tensors are placed on."""

from pathlib import Path

import pytest

SAMPLES = Path(__file__).with_name("samples") / "placed.py"
# Like a real TorchBench model, this one chooses float16 on a GPU unless told otherwise.
TORCHBENCH_MODEL = """
import torch

class Remembers(torch.nn.Linear):
    def forward(self, x, scale):
        assert scale.is_cpu
        return super().forward(x) + torch.ones(16, device=self.device, dtype=x.dtype)

class Model:
    def __init__(self, test, device, batch_size=None, extra_args=[]):
        is_half = device == "cuda" and extra_args != ["--precision", "fp32"]
        self.options = {"device": device, "dtype": torch.float16 if is_half else torch.float32}
        self.batch_size = 4

    def get_module(self):
        module = Remembers(16, 16, **self.options)
        module.device = self.options["device"]
        return module, (torch.randn(4, 16, **self.options), torch.rand(16))
"""


@pytest.mark.parametrize("function", ["with_lengths", "with_packed_sequence"])
def test_lengths_stay_on_the_cpu_and_other_integers_move(warm_gpu, function):
    (job,) = warm_gpu.run([f"file:{SAMPLES}:{function}"], ["dynamo_eager"])
    assert (job["status"], job["error"]) == ("ok", None)
    assert job["accuracy"]["verdict"] == "pass"


def test_a_torchbench_model_that_remembers_its_device_runs(gpu, tmp_path):
    folder = tmp_path / "checkout/torchbenchmark/models/remembers"
    folder.mkdir(parents=True)
    (folder / "__init__.py").write_text(TORCHBENCH_MODEL)
    gpu.environment["TANDEM_TORCHBENCH"] = str(tmp_path / "checkout")
    jobs = gpu.run(
        ["torchbench/remembers"],
        ["aot_eager"],
        dtypes=["float32", "bfloat16"],
        measures=["accuracy"],
    )
    assert [job["accuracy"]["verdict"] for job in jobs] == ["pass", "pass"]
