"""Connections through an HTTP or HTTPS proxy."""

from __future__ import annotations

import base64
from typing import Any
from urllib.parse import unquote, urlsplit

from ..config.credentials import create_tls_context
from ..config.settings import strip_url_credentials
from ..errors import FatalError
from .http_messages import Headers, write_request
from .sockets import Address, SocketStream, parse_address


class HttpProxy:
    def __init__(self, url: str, cluster: dict[str, Any]) -> None:
        """The certificate of an HTTPS proxy may be signed by a system CA or, as with kubectl, by the cluster's CA."""
        parts = urlsplit(url)
        self.display_url = strip_url_credentials(url)
        if parts.scheme not in ("http", "https"):
            raise FatalError(f"the proxy {self.display_url} is not an HTTP proxy; the kubectl option can use it")
        tls_context = None
        if parts.scheme == "https":
            tls_context = create_tls_context(cluster)
            tls_context.load_default_certs()
        self._address = parse_address(url, tls_context)
        self.headers: Headers = []
        if parts.username:
            user_credentials = f"{unquote(parts.username)}:{unquote(parts.password or '')}".encode()
            self.headers.append(("Proxy-Authorization", f"Basic {base64.b64encode(user_credentials).decode()}"))

    def connect_stream(self, stream: SocketStream, server: Address, timeout: float) -> None:
        """An HTTPS `server` is reached through a tunnel. For an HTTP `server`, the proxy forwards each request."""
        stream.open_socket(self._address, timeout)
        if not server.tls_context:
            return
        headers = [("Host", server.authority), *self.headers]
        with write_request(stream, "CONNECT", server.authority, headers).getresponse() as response:
            if not 200 <= response.status < 300:
                raise OSError(f"the proxy answered CONNECT with {response.status} {response.reason}")
        stream.start_tls(server)
