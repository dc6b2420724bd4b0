"""A subject confirms that it is on its worker's GPU."""

from types import SimpleNamespace

import pytest
from tandem_runner.errors import InfraError
from tandem_runner.runtime.devices import confirm_identity


def runtime(count=1, **properties):
    return SimpleNamespace(
        device_count=lambda: count, get_device_properties=lambda _: SimpleNamespace(**properties)
    )


@pytest.mark.parametrize(
    ("kind", "expected", "right", "wrong"),
    [
        ("cuda", "GPU-ab-12", runtime(uuid="ab-12"), runtime(uuid="cd-34")),
        ("cuda", "MIG-ab-12", runtime(uuid="cd-34"), runtime(count=2)),
        ("rocm", "0000:9b:00.0", runtime(pci_bus_id=0x9B), runtime(pci_bus_id=0x05)),
        ("xpu", "0000:29:00.0/1", runtime(), runtime(count=4)),
    ],
)
def test_another_device_is_an_infrastructure_fault(kind, expected, right, wrong):
    confirm_identity(kind, expected, right)
    with pytest.raises(InfraError, match=expected):
        confirm_identity(kind, expected, wrong)
