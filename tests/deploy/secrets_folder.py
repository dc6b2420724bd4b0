"""Creates certificates and tokens for the deployment tests."""

import secrets
import subprocess


def make_secrets(folder, host):
    """Writes ca.crt, tls.crt and tls.key for that host, client.crt and client.key, and tokens."""
    folder.mkdir(parents=True)

    def issue(name, *options):
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-days", "1"]
        command += ["-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", f"/CN={name}"]
        subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)

    issue("ca")
    leaf = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    issue("tls", *leaf, "-addext", f"subjectAltName=DNS:{host},IP:127.0.0.1")
    issue("client", *leaf)
    for role in ("admin", "worker", "reader"):
        (folder / role).write_text(secrets.token_hex(24))
    return folder
