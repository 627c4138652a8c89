"""One connection to an HTTP server: TCP, then an optional proxy tunnel, then optional TLS."""

from __future__ import annotations

import io
import select
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

_READ_BUFFER_BYTES = 1 << 16


class Address(NamedTuple):
    host: str
    port: int
    # None for plain HTTP.
    tls_context: ssl.SSLContext | None = None
    # The name that the certificate must have, if it is not `host`.
    tls_server_name: str = ""

    @property
    def authority(self) -> str:
        """host:port in ASCII, without the zone of an IPv6 address."""
        host = encode_host(self.host.partition("%")[0]).decode()
        return f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"


def parse_address(url: str, tls_context: ssl.SSLContext | None, tls_server_name: str = "") -> Address:
    """Raises ValueError unless `url` is an HTTP or HTTPS URL with a valid host and port."""
    parts = urlsplit(url)
    host = unquote(parts.hostname or "")
    if parts.scheme not in ("http", "https") or not host or not host.isprintable() or " " in host:
        raise ValueError("not an HTTP URL")
    return Address(host, parts.port or (443 if parts.scheme == "https" else 80), tls_context, tls_server_name)


def encode_host(host: str) -> bytes:
    """Given a str, socket and ssl import the idna codec even for an ASCII name."""
    return host.encode("ascii" if host.isascii() else "idna")


class SocketStream:
    """The socket that http.client uses. One thread reads and writes, and any thread can call `abort_io`."""

    def __init__(self, connected_socket: socket.socket | None = None) -> None:
        self._socket = connected_socket
        # The innermost layer: `_socket`, or a NestedTlsSocket on it.
        self._layer: Any = connected_socket
        self._is_aborted = False

    def open_socket(self, address: Address, timeout: float) -> None:
        host: Any = encode_host(address.host)
        self._set_socket(socket.create_connection((host, address.port), timeout))
        self._layer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.start_tls(address)

    def start_tls(self, address: Address) -> None:
        """Do nothing if `address` has no tls_context. Otherwise the handshake verifies the server's name."""
        if not address.tls_context:
            return
        server_name = encode_host((address.tls_server_name or address.host).partition("%")[0].rstrip("."))
        if isinstance(self._layer, ssl.SSLSocket):
            from .nested_tls import NestedTlsSocket

            self._layer = NestedTlsSocket(self._layer, address.tls_context, server_name)
        else:
            self._set_socket(
                address.tls_context.wrap_socket(self._layer, server_hostname=server_name, do_handshake_on_connect=False)
            )
        self._layer.do_handshake()

    def _set_socket(self, new_socket: socket.socket) -> None:
        self._socket = self._layer = new_socket
        if self._is_aborted:
            raise ConnectionAbortedError

    def get_certificate_names(self) -> list[str]:
        return [name for _type, name in self._layer.getpeercert().get("subjectAltName", ())]

    def set_timeout(self, timeout: float) -> None:
        if self._socket:
            self._socket.settimeout(timeout)

    def is_reusable(self) -> bool:
        """Return False if the peer has closed this idle connection, or has sent data that no request asked for."""
        poller = select.poll()
        poller.register(self._socket or -1, select.POLLIN)
        if not poller.poll(0):
            return True
        # A TLS 1.3 session ticket also makes the socket readable.
        self.set_timeout(0)
        try:
            self._layer.recv_into(bytearray(1))
        except OSError as error:
            return isinstance(error, (ssl.SSLWantReadError, BlockingIOError))
        return False

    def sendall(self, content: bytes) -> None:
        self._layer.sendall(content)

    def makefile(self, _mode: str) -> io.BufferedReader:
        return io.BufferedReader(_RawReader(self._layer.recv_into), _READ_BUFFER_BYTES)

    def close(self) -> None:
        """Ignore http.client's call: a concurrent `abort_io` could otherwise shut down a reused file descriptor."""

    def abort_io(self) -> None:
        """Make a blocked or later handshake, read or write fail."""
        self._is_aborted = True
        if self._socket:
            with suppress(OSError):
                # SSLSocket.shutdown would discard the TLS state that the reading thread is using.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close_socket(self) -> None:
        if self._socket:
            self._socket.close()


class _RawReader(io.RawIOBase):
    def __init__(self, recv_into: Callable[[Any], int]) -> None:
        self._recv_into = recv_into

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._recv_into(buffer)
