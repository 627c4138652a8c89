"""A loopback proxy in front of the API server, which records requests and injects faults."""

import http.client
import itertools
import re
import socket
import ssl
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from .faults import reject_as_unreachable

_UNFORWARDED_HEADERS = ("connection", "content-length", "transfer-encoding", "host", "date", "server")


@dataclass(eq=False)
class RecordedRequest:
    client: str
    url: str
    headers: object
    start_time: float = field(default_factory=time.monotonic)
    is_answered: bool = False
    is_open: bool = True
    # A frozen response stops sending data, and its connection is neither closed nor reset.
    is_frozen: bool = False
    is_truncated: bool = False
    connection: object = None
    method: str = "GET"
    body: bytes = b""

    @property
    def path(self):
        return urlsplit(self.url).path

    @property
    def query(self):
        return {key: values[0] for key, values in parse_qs(urlsplit(self.url).query).items()}

    @property
    def is_watch(self):
        return "watch" in self.query


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_arguments):
        pass

    def _read_body(self):
        """`kubectl create --raw` sends a chunked body."""
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while chunk_size := int(self.rfile.readline(), 16):
            body += self.rfile.read(chunk_size)
            self.rfile.readline()
        self.rfile.readline()
        return body

    def do_GET(self):
        proxy = self.server.proxy
        self.recorded_request = RecordedRequest(self.server.client, self.path, self.headers, connection=self.connection)
        self.recorded_request.method, self.recorded_request.body = (
            self.command,
            self._read_body(),
        )
        proxy.requests.append(self.recorded_request)
        try:
            # For the proxy and log subresources the API server would connect to a kubelet or pod, and none exists.
            # For componentstatuses it would connect to fixed ports of this machine, which no test owns.
            needs_node = re.search(r"/proxy(/|$)|/log$|/componentstatuses", self.recorded_request.path)
            (proxy.fault(self.recorded_request) or (reject_as_unreachable if needs_node else _Handler.forward_request))(
                self
            )
        except (OSError, http.client.HTTPException):
            self.close_connection = True
        finally:
            self.recorded_request.is_answered, self.recorded_request.is_open = True, False

    do_PATCH = do_POST = do_PUT = do_DELETE = do_GET  # noqa: N815

    def forward_request(self, delay=0):
        proxy = self.server.proxy
        upstream = http.client.HTTPSConnection(proxy.upstream, context=proxy.client_context, timeout=60)
        try:
            upstream.putrequest(self.command, self.path.removeprefix(proxy.path_prefix), skip_accept_encoding=True)
            for name, value in self.headers.items():
                if name.lower() not in _UNFORWARDED_HEADERS:
                    upstream.putheader(name, value)
            if self.recorded_request.body:
                upstream.putheader("Content-Length", len(self.recorded_request.body))
            upstream.endheaders(self.recorded_request.body or None)
            response = upstream.getresponse()
            time.sleep(delay)
            self._relay_response(response)
        finally:
            upstream.close()

    def _relay_response(self, response):
        self.send_response(response.status)
        for name, value in response.getheaders():
            if name.lower() not in _UNFORWARDED_HEADERS:
                self.send_header(name, value)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.recorded_request.is_answered = True
        while True:
            chunk = response.read1(1 << 16)
            while self.recorded_request.is_frozen and not self.server.proxy.closed.wait(0.05):
                pass
            if self.recorded_request.is_truncated:
                self._send_chunk(chunk[: len(chunk) // 2] or b"{")
                self.close_connection = True
                return
            self._send_chunk(chunk)
            if not chunk:
                return

    def _send_chunk(self, chunk):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def finish_request(self, request, client_address):
        endpoint = self.proxy.select_endpoint(self.client)
        if endpoint == "frozen":
            self.proxy.closed.wait()
        if endpoint != "healthy":
            return
        with suppress(OSError), self.proxy.server_context.wrap_socket(request, server_side=True) as tls_socket:
            super().finish_request(tls_socket, client_address)

    def get_request(self):
        connection, address = super().get_request()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection, address


class Proxy:
    """Listens on one port for each client name, so that every recorded request is attributed to its client."""

    def __init__(self, control_plane):
        self.upstream = urlsplit(control_plane.server).netloc
        self.client_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.client_context.load_verify_locations(control_plane.ca_file)
        self.set_certificate(*control_plane.serving_certificate_files)
        self.requests = []
        self.path_prefix = ""
        # Simulates a load balancer: each client's connections go round-robin to these endpoints, which are
        # "healthy", "down" (closes the connection) or "frozen" (never responds).
        self.endpoints = ["healthy"]
        self._connection_counters = defaultdict(itertools.count)
        self.closed = threading.Event()
        self._listeners = {}
        self.clear_fault()

    def set_certificate(self, certificate, key):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self.server_context = context

    def select_endpoint(self, client):
        endpoints = self.endpoints
        return endpoints[next(self._connection_counters[client]) % len(endpoints)]

    def clear_fault(self):
        self.fault = lambda _request: None

    def get_url(self, client):
        if client not in self._listeners:
            listener = self._listeners[client] = _Listener(("127.0.0.1", 0), _Handler)
            listener.proxy, listener.client = self, client
            threading.Thread(target=listener.serve_forever, args=(0.05,), daemon=True).start()
        return f"https://127.0.0.1:{self._listeners[client].server_port}{self.path_prefix}"

    def get_requests(self, client):
        return [request for request in self.requests if request.client == client]

    def get_open_watches(self):
        return [request for request in self.requests if request.is_watch and request.is_answered and request.is_open]

    def close_connections(self, requests=None):
        """Close the connections of `requests`, or of every open request."""
        for request in [request for request in self.requests if request.is_open] if requests is None else requests:
            request.is_open = False
            with suppress(OSError):
                socket.socket.shutdown(request.connection, socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_exc_info):
        self.closed.set()
        for listener in self._listeners.values():
            listener.shutdown()
            listener.server_close()
