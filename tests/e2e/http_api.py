"""An HTTP client for tandem's JSON API, which sends whatever headers a test chooses."""

import gzip
import json
import re
from http.client import HTTPConnection, HTTPSConnection
from typing import NamedTuple

from harness import ROOT, until


def methods_of_services():
    """Returns every "SERVICE/METHOD" in proto/, so that tests also cover new methods."""
    found = []
    for path in sorted((ROOT / "proto/tandem/v1").glob("*.proto")):
        for service, body in re.findall(
            r"^service (\w+) \{(.*?)^\}", path.read_text(), re.M | re.S
        ):
            found += [f"{service}/{name}" for name in re.findall(r"^  rpc (\w+)", body, re.M)]
    return found


class Reply(NamedTuple):
    status: int
    headers: dict
    body: bytes

    def json(self):
        return json.loads(self.body)


class Http:
    def __init__(self, address, token=None, tls=None):
        self.address = address
        self.token = token
        self.tls = tls

    @classmethod
    def of_server(cls, site, *flags, **options):
        server = site.start_server("--http=127.0.0.1:0", *flags)
        http = cls(re.search(r"serving HTTP on (\S+)\n", server.log.read_text())[1], **options)
        http.process = server
        return http

    @classmethod
    def of_ui(cls, site, *flags, **variables):
        ui = site.start("ui", *flags, **({"BROWSER": "true"} | variables))

        def find_link():
            assert ui.poll() is None, ui.log.read_text()
            return re.search(r"http://(\S+)/#token=(\w+)\S*\n", ui.log.read_text())

        link = until(find_link)
        http = cls(link[1], link[2])
        http.process, http.link = ui, link[0].strip()
        return http

    def open(self, method, path, body=None, headers=None):
        """Returns the response, unread. A header whose value is None is left out."""
        connection = (
            HTTPSConnection(self.address, context=self.tls, timeout=60)
            if self.tls
            else HTTPConnection(self.address, timeout=60)
        )
        usual = {
            "Authorization": self.token and f"Bearer {self.token}",
            "Content-Type": "application/json" if method == "POST" else None,
        }
        sent = {name: value for name, value in (usual | (headers or {})).items() if value}
        connection.request(method, path, body, sent)
        return connection.getresponse()

    def fetch(self, method, path, body=None, headers=None):
        with self.open(method, path, body, headers) as response:
            content = response.read()
        if response.headers["Content-Encoding"] == "gzip":
            content = gzip.decompress(content)
        return Reply(response.status, response.headers, content)

    def get(self, path, headers=None):
        return self.fetch("GET", path, headers=headers)

    def post(self, method, request=None, headers=None):
        return self.fetch("POST", f"/api/v1/{method}", json.dumps(request or {}), headers)

    def call(self, method, **request):
        reply = self.post(method, request)
        assert reply.status == 200, reply.body
        return reply.json()

    def stream(self, method, **request):
        return self.open("POST", f"/api/v1/{method}", json.dumps(request))
