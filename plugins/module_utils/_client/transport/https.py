"""The transport that connects to the API server directly. It needs only the standard library."""

from __future__ import annotations

import ssl
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPConnection, HTTPResponse
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ..._common.clock import Clock
from ..._common.formatting import format_truncated_list
from ..config import credentials, kubeconfig
from ..config.http_proxy import select_proxy
from ..config.settings import ConnectionSettings
from ..errors import ConfigError
from ..request import JSON, Request, RequestAttempt
from ..subprocesses import SubprocessManager
from .base import Endpoint
from .http_messages import EXCHANGE_ERRORS, iter_body, read_status_error, translate_error, write_request
from .pool import CONNECT_TIMEOUT_SECONDS, ConnectionPool
from .sockets import Address, SocketStream, parse_address

if TYPE_CHECKING:
    from ..config.exec_plugin import ExecPlugin

_DRY_RUN_QUERY = "?dryRun=All&fieldManager=kubeready"
# By DryRun.verb: the method, the content type and additional query parameters.
_DRY_RUN_FORMATS = {
    "apply": ("PATCH", "application/apply-patch+yaml", "&force=true"),
    "patch": ("PATCH", "application/merge-patch+json", ""),
    "create": ("POST", JSON, ""),
}
# OpenSSL's X509_V_ERR_HOSTNAME_MISMATCH and X509_V_ERR_IP_ADDRESS_MISMATCH.
_NAME_MISMATCH_CODES = (62, 64)


class HttpsTransport:
    def __init__(
        self,
        resolved_context: kubeconfig.ResolvedContext,
        user_credentials: credentials.Credentials,
        no_proxy: str | None,
    ) -> None:
        cluster, server = resolved_context.cluster, resolved_context.cluster["server"]
        self.endpoint = Endpoint(server, resolved_context.namespace, resolved_context.context)
        self.has_server_changed = False
        self._cluster = cluster
        self._is_anonymous = user_credentials.is_anonymous
        self._address = parse_address(server, user_credentials.tls_context, str(cluster.get("tls-server-name", "")))
        host = self._address.authority.removesuffix(":443" if self._address.tls_context else ":80")
        self._headers = [("Host", host), ("User-Agent", "kubeready.core"), *user_credentials.headers]
        # gzip is faster even on loopback: the smaller number of chunks saves more than decompression costs.
        self._headers.append(("Accept-Encoding", "identity" if cluster.get("disable-compression") else "gzip"))
        self._target_prefix, self._destination, self._proxy = urlsplit(server).path, server, None
        if proxy_url := select_proxy(server, str(cluster.get("proxy-url", "")), no_proxy):
            from .proxy_tunnel import HttpProxy

            self._proxy = HttpProxy(proxy_url, cluster)
            self._destination = f"{server} through the proxy {self._proxy.display_url}"
            if not self._address.tls_context:
                self._target_prefix = server
                self._headers += self._proxy.headers
        self._read_pool = ConnectionPool(self._open_stream)
        # Watches have a separate pool, so that a confirmation list finds an open connection.
        self._watch_pool = ConnectionPool(self._open_stream)
        self._read_pool.start_first_stream()

    def _connect_stream(self, stream: SocketStream, address: Address, timeout: float) -> None:
        if self._proxy:
            self._proxy.connect_stream(stream, address, timeout)
        else:
            stream.open_socket(address, timeout)

    def _open_stream(self, stream: SocketStream, timeout: float) -> None:
        try:
            self._connect_stream(stream, self._address, timeout)
        except ssl.SSLCertVerificationError as error:
            if error.verify_code in _NAME_MISMATCH_CODES and (names := self._fetch_certificate_names(timeout)):
                error.strerror = f"{error.verify_message} It is valid for {format_truncated_list(names, max_items=10)}"
            raise

    def _fetch_certificate_names(self, timeout: float) -> list[str]:
        """A failed handshake does not reveal the certificate. This one has no client certificate and no request."""
        stream, tls_context = SocketStream(), credentials.create_tls_context(self._cluster)
        tls_context.check_hostname = False
        names = []
        with suppress(*EXCHANGE_ERRORS):
            self._connect_stream(stream, self._address._replace(tls_context=tls_context), timeout)
            names = stream.get_certificate_names()
        stream.close_socket()
        return names

    def _write_request(self, stream: SocketStream, request: Request) -> HTTPConnection:
        method, path, body, headers = "GET", request.path, None, [*self._headers, ("Accept", request.accept)]
        if request.dry_run:
            method, content_type, parameters = _DRY_RUN_FORMATS[request.dry_run.verb]
            path, body = urlsplit(path).path + _DRY_RUN_QUERY + parameters, request.dry_run.body
            headers.append(("Content-Type", content_type))
        elif request.write:
            method, body = request.write
            headers.append(("Content-Type", JSON))
        stream.set_timeout(request.read_timeout)
        return write_request(stream, method, self._target_prefix + path, headers, body)

    def _fetch_headers(self, stream: SocketStream, attempt: RequestAttempt) -> HTTPResponse:
        attempt.record_send()
        return self._write_request(stream, attempt.request).getresponse()

    def _open_response(self, pool: ConnectionPool, attempt: RequestAttempt) -> tuple[SocketStream, HTTPResponse]:
        """Send the request on an idle connection or else on a new one, and read the response headers."""
        idle_stream = None if attempt.needs_new_connection else pool.take_idle_stream()
        while True:
            stream, finish_connecting = (idle_stream, None) if idle_stream else pool.take_new_stream()
            attempt.set_interrupt(stream.abort_io)
            try:
                if finish_connecting:
                    finish_connecting(min(CONNECT_TIMEOUT_SECONDS, attempt.request.read_timeout))
                return stream, self._fetch_headers(stream, attempt)
            except EXCHANGE_ERRORS as error:
                attempt.set_interrupt(None)
                stream.close_socket()
                # The peer can close an idle connection while the request is in transit. A write may have been applied.
                is_stale = idle_stream and isinstance(error, (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError))
                if not is_stale or attempt.is_cancelled or attempt.request.write:
                    raise
                idle_stream = None

    def send_request(self, attempt: RequestAttempt) -> Iterator[bytes]:
        request, stream, is_reusable = attempt.request, None, False
        pool = self._watch_pool if request.is_watch else self._read_pool
        try:
            stream, response = self._open_response(pool, attempt)
            attempt.record_headers(response.status, response.headers.get("Date", ""))
            if response.status >= 300:
                status_error = read_status_error(response, is_anonymous=self._is_anonymous)
                is_reusable = response.isclosed() and not response.will_close
                raise status_error
            yield from iter_body(response, is_streamed=request.is_watch or request.is_proxied)
            is_reusable = not response.will_close
        except EXCHANGE_ERRORS as error:
            raise translate_error(error, self._destination, request.read_timeout) from None
        finally:
            attempt.set_interrupt(None)
            if stream and is_reusable and not attempt.is_cancelled:
                pool.release_stream(stream)
            elif stream:
                stream.close_socket()

    def close(self) -> None:
        self._read_pool.close()
        self._watch_pool.close()


class HttpsTransportFactory:
    max_requests = max_watches = 10_000
    max_proxied_requests = 16
    supports_headers = True

    def __init__(self, settings: ConnectionSettings, subprocesses: SubprocessManager, clock: Clock) -> None:
        self._settings = settings
        self._subprocesses = subprocesses
        self._clock = clock
        self._exec_plugin: ExecPlugin | None = None
        self.server = ""

    @property
    def has_expired_credentials(self) -> bool:
        return bool(self._exec_plugin and self._exec_plugin.has_expired)

    @property
    def pending_description(self) -> str:
        return (self._exec_plugin and self._exec_plugin.pending_description) or self.server or "the kubeconfig"

    def invalidate_credentials(self) -> None:
        if self._exec_plugin:
            self._exec_plugin.invalidate_credential()

    def _get_exec_credential(self, resolved_context: kubeconfig.ResolvedContext) -> dict[str, Any]:
        from ..config.exec_plugin import ExecPlugin

        self._exec_plugin = self._exec_plugin or ExecPlugin(self._subprocesses, self._clock)
        return self._exec_plugin.get_credential(resolved_context)

    def create_transport(self, pinned_endpoint: Endpoint) -> HttpsTransport:
        try:
            resolved_context = kubeconfig.resolve_context(self._settings, pinned_endpoint.context)
            configured_server = resolved_context.cluster["server"]
            self.server = resolved_context.cluster["server"] = pinned_endpoint.server or configured_server
            resolved_context = resolved_context._replace(user={}) if self._settings.is_anonymous else resolved_context
            transport = HttpsTransport(
                resolved_context,
                credentials.load_credentials(resolved_context, self._get_exec_credential),
                self._settings.no_proxy,
            )
        except ValueError:
            raise ConfigError(
                "the address of the server or of the proxy is not a URL; is a password in it not percent-encoded?"
            ) from None
        transport.has_server_changed = configured_server != self.server
        return transport
