"""Where a broker is, and how to reach it safely."""

import ipaddress
import os
import ssl
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from online_mom.errors import Error

USERNAME, PASSWORD, KEY_PASSWORD = "MQTT_USERNAME", "MQTT_PASSWORD", "MQTT_KEY_PASSWORD"
_PLAIN_PORT, _TLS_PORT = 1883, 8883


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    tls: ssl.SSLContext | None
    username: str | None
    password: str | None = field(repr=False)

    @classmethod
    def parse(
        cls,
        address: str,
        ca_file: str | None = None,
        cert_file: str | None = None,
        key_file: str | None = None,
    ) -> Self:
        """From HOST[:PORT], perhaps after mqtt:// or mqtts://, and the environment."""
        if "@" in address:  # not repeated in the message
            raise Error(f"other users can read a command line: set {USERNAME} and {PASSWORD}")
        try:
            url = urlsplit(address if "://" in address else f"//{address}")
            host, port = url.hostname, url.port
            if not host or url.scheme not in ("", "mqtt", "mqtts") or url.path.strip("/"):
                raise ValueError
        except ValueError:
            raise Error(f"--mqtt {address!r} is not HOST:PORT or mqtts://HOST:PORT") from None
        secure = (
            url.scheme == "mqtts"
            or bool(ca_file or cert_file)
            or (not url.scheme and port == _TLS_PORT)
        )
        password = os.environ.get(PASSWORD) or None
        if password and not (secure or url.scheme or _is_loopback(host)):
            raise Error(
                f"{PASSWORD} would cross the network unencrypted: "
                f"write mqtts://{address} for TLS, or mqtt://{address} if you mean that"
            )
        try:
            tls = ssl.create_default_context(cafile=ca_file) if secure else None
        except OSError as error:
            raise Error(f"--ca-file {ca_file}: {error.strerror or error}") from None
        if tls and cert_file:
            _load_certificate(tls, cert_file, key_file)
        port = port or (_TLS_PORT if secure else _PLAIN_PORT)
        return cls(host, port, tls, os.environ.get(USERNAME) or None, password)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def _load_certificate(tls: ssl.SSLContext, cert_file: str, key_file: str | None) -> None:
    def password() -> str:  # left to itself, OpenSSL would prompt for it
        if not os.environ.get(KEY_PASSWORD):
            raise Error(f"the key in {key_file or cert_file} is encrypted: set {KEY_PASSWORD}")
        return os.environ[KEY_PASSWORD]

    files = f"--cert-file {cert_file}" + (f" with --key-file {key_file}" if key_file else "")
    try:
        tls.load_cert_chain(cert_file, key_file, password)
    except ssl.SSLError:
        raise Error(
            f"{files} is not a certificate and its key in PEM, or {KEY_PASSWORD} is wrong"
        ) from None
    except OSError as error:
        raise Error(f"{files}: {error.strerror}") from None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
