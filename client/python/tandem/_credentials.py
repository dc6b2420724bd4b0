"""Finds tokens and certificates in the arguments and variables that the command line uses."""

from __future__ import annotations

import codecs
import os
import re
import ssl

import grpc

from tandem._arguments import FilePath, read_file
from tandem._errors import InputError


def find_token(token: str | None, token_file: FilePath | None) -> str | None:
    if token:
        return _parse_token(token.encode(), "token")
    if path := token_file or os.environ.get("TANDEM_TOKEN_FILE"):
        return _parse_token(read_file(path, 4, "token_file: "), f"token_file: {path}")
    if text := os.environ.get("TANDEM_TOKEN"):
        return _parse_token(os.fsencode(text), "TANDEM_TOKEN")
    return None


def find_tls(
    tls: bool, authority: FilePath | None, certificate: FilePath | None, key: FilePath | None
) -> grpc.ChannelCredentials | None:
    roots = _read_pem("tls_ca", authority)
    chain = _read_pem("tls_cert", certificate)
    secret = _read_pem("tls_key", key)
    if bool(chain) != bool(secret):
        raise InputError("give both tls_cert and tls_key, or neither")
    if not (tls or roots or secret or _is_on("TANDEM_TLS")):
        return None
    # Use the system's authorities: grpcio's own list lacks a company's private authority.
    if not roots and (system := ssl.get_default_verify_paths().cafile):
        roots = read_file(system, 4)
    return grpc.ssl_channel_credentials(roots, secret, chain)


def _parse_token(text: bytes, source: str) -> str:
    token = text.removeprefix(codecs.BOM_UTF8).strip()
    if not re.fullmatch(rb"[!-~]{24,512}", token):
        raise InputError(f"{source}: a token is one word of 24 to 512 ASCII characters")
    return token.decode()


def _read_pem(argument: str, given: FilePath | None) -> bytes | None:
    path = given or os.environ.get(f"TANDEM_{argument.upper()}")
    if not path:
        return None
    content = read_file(path, 4, f"{argument}: ")
    if b"-----BEGIN " not in content:
        raise InputError(f"{argument}: {path} is not a PEM file")
    return content


def _is_on(variable: str) -> bool:
    value = os.environ.get(variable, "").lower()
    return value not in ("", "0", "f", "false", "n", "no", "off", "disable")
