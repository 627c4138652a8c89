"""TLS to the server inside TLS to an HTTPS proxy. SSLContext.wrap_socket cannot wrap an SSLSocket."""

from __future__ import annotations

import ssl
from collections.abc import Callable
from typing import Any

_RECEIVE_BYTES = 1 << 16


class NestedTlsSocket:
    def __init__(self, outer_socket: ssl.SSLSocket, context: ssl.SSLContext, server_name: bytes) -> None:
        self._outer_socket = outer_socket
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=server_name)
        self.getpeercert = self._tls.getpeercert

    def do_handshake(self) -> None:
        self._run_operation(self._tls.do_handshake)

    def sendall(self, content: bytes) -> None:
        remaining = memoryview(content)
        while remaining:
            remaining = remaining[self._run_operation(self._tls.write, remaining) :]

    def recv_into(self, buffer: Any) -> int:
        try:
            return int(self._run_operation(self._tls.read, len(buffer), buffer))
        except ssl.SSLEOFError:
            return 0

    def _run_operation(self, operation: Callable[..., Any], *arguments: Any) -> Any:
        """Repeat `operation`, and exchange TLS records through the outer socket, until it needs no more input."""
        while True:
            try:
                result = operation(*arguments)
            except ssl.SSLWantReadError:
                self._flush_records()
                if records := self._outer_socket.recv(_RECEIVE_BYTES):
                    self._incoming.write(records)
                else:
                    self._incoming.write_eof()
            else:
                self._flush_records()
                return result

    def _flush_records(self) -> None:
        if self._outgoing.pending:
            self._outer_socket.sendall(self._outgoing.read())
