"""Tests when set-up installs the dashboard's packages and bundles it, and with which settings."""

import json
import re

from sandbox import ROOT, Sandbox


def counts(machine: Sandbox) -> tuple[int, int]:
    assert machine.run().returncode == 0
    return len(machine.calls("npm")), len(machine.calls("node"))


def test_only_what_is_stale_is_done_again(machine: Sandbox):
    assert counts(machine) == counts(machine) == (1, 1)
    page = machine.checkout / "client/web/pages/new.tsx"
    page.write_text("added")
    assert counts(machine) == (1, 2)
    page.unlink()
    assert counts(machine) == (1, 3)
    proto = machine.checkout / "proto/tandem/v1/new.proto"
    proto.parent.mkdir(parents=True)
    proto.write_text("added")
    assert counts(machine) == (1, 4)
    (machine.checkout / "package-lock.json").write_text("{}")
    assert counts(machine) == (2, 5)


def test_npm_gets_the_users_network_settings_and_no_test_package_or_script(machine: Sandbox):
    machine.environment |= {"HTTPS_PROXY": "mine", "NODE_EXTRA_CA_CERTS": "mine.pem"}
    machine.environment["NODE_OPTIONS"] = "/intruder"
    machine.run()
    assert machine.calls("npm") == ["npm ci --ignore-scripts --omit=dev"]
    seen = machine.seen_by("npm", "environment")
    assert {"HTTPS_PROXY=mine", "NODE_EXTRA_CA_CERTS=mine.pem"} <= set(seen.splitlines())
    assert "/intruder" not in seen


def test_lock_file_pins_contents_and_names_no_registry():
    packages = json.loads((ROOT / "package-lock.json").read_text())["packages"]
    del packages[""]
    assert "node_modules/preact" in packages
    for name, package in packages.items():
        assert "resolved" not in package, name
        assert re.match("sha512-", package["integrity"]), name
