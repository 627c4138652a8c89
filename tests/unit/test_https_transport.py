"""The HTTP client, against loopback servers that send scripted bytes."""

import base64
import gzip
import json
import os
import queue
import select
import socket
import ssl
import subprocess
import tempfile
import threading
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml
from ansible_collections.kubeready.core.plugins.module_utils._client import errors, tunables
from ansible_collections.kubeready.core.plugins.module_utils._client.api_client import ApiClient
from ansible_collections.kubeready.core.plugins.module_utils._client.config.settings import ConnectionSettings
from ansible_collections.kubeready.core.plugins.module_utils._client.request import Request, RequestAttempt
from ansible_collections.kubeready.core.plugins.module_utils._client.transport import pool
from ansible_collections.kubeready.core.plugins.module_utils._client.writes import create_object

from tests.cluster import binaries
from tests.cluster.control_plane import build_kubeconfig, encode_base64
from tests.cluster.pki import CertificateAuthority
from tests.support.ansible import REPOSITORY_ROOT

TIMEOUT_SECONDS = 30
GZIP_HEADER = "Content-Encoding: gzip\r\n"
CHUNKED_HEADERS = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def build_response(body=b"{}", *, status=200, headers=""):
    return f"HTTP/1.1 {status} Reason\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body


def encode_chunk(content):
    return b"%x\r\n%s\r\n" % (len(content), content)


def close_connection(handler):
    handler.close_connection = True
    handler.connection.shutdown(socket.SHUT_RDWR)
    handler.server.events.put("closed by server")


def wait_for_disconnect(handler):
    handler.server.events.put("waiting")
    with suppress(OSError):
        handler.rfile.read()
    handler.server.events.put("closed by client")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_arguments):
        pass

    def do_GET(self):
        """Run the server's next script: a list of bytes to send and functions to call."""
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.requests.append((self.path, self.headers, self.connection))
        for step in self.server.scripts.pop(0) if self.server.scripts else [build_response()]:
            step(self) if callable(step) else self.wfile.write(step)

    do_POST = do_GET  # noqa: N815

    def do_CONNECT(self):
        self.do_GET()
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as upstream:
            peers = {self.connection: upstream, upstream: self.connection}
            while data := (source := select.select(list(peers), [], [])[0][0]).recv(1 << 16):
                peers[source].sendall(data)


class ScriptedServer(ThreadingHTTPServer):
    def __init__(self, tls_context, host):
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, 0), Handler)
        self.tls_context, self.scripts, self.requests, self.events = tls_context, [], [], queue.SimpleQueue()
        self.address = f"{f'[{host}]' if ':' in host else host}:{self.server_port}"
        self.url = f"{'https' if tls_context else 'http'}://{self.address}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, request, client_address):
        context = self.tls_context
        with suppress(OSError), context.wrap_socket(request, server_side=True) if context else request as connection:
            super().finish_request(connection, client_address)

    def wait_for_event(self, expected_event):
        assert self.events.get(timeout=TIMEOUT_SECONDS) == expected_event

    def close(self):
        self.shutdown()
        self.server_close()


@pytest.fixture(autouse=True)
def disable_extra_connections(monkeypatch):
    """On a loaded machine, hedged attempts and spare connections would consume the scripts of other requests."""
    monkeypatch.setattr(pool, "_SLOW_CONNECT_SECONDS", TIMEOUT_SECONDS)
    for name in ("MIN_HEDGE_DELAY_SECONDS", "INITIAL_HEDGE_DELAY_SECONDS"):
        monkeypatch.setattr(tunables, name, TIMEOUT_SECONDS)


@pytest.fixture(scope="module")
def authority():
    return CertificateAuthority()


@pytest.fixture(scope="module")
def tls_context(authority, tmp_path_factory):
    key_pair = authority.issue_server_certificate(names=["api.internal"], addresses=["127.0.0.1", "::1"])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*key_pair.write_files(tmp_path_factory.mktemp("pki") / "server"))
    context.load_verify_locations(cadata=authority.key_pair.certificate.decode())
    context.verify_mode = ssl.CERT_OPTIONAL
    return context


@pytest.fixture
def exit_stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_server(exit_stack, tls_context):
    return lambda scheme="https", host="127.0.0.1": exit_stack.enter_context(
        closing(ScriptedServer(tls_context if scheme == "https" else None, host))
    )


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def cluster(authority, server):
    return {"server": server.url, "certificate-authority-data": encode_base64(authority.key_pair.certificate)}


@pytest.fixture
def create_client(exit_stack, cluster):
    def create_api_client(user=None, **settings):
        kubeconfig = build_kubeconfig(cluster, user or {"token": "secret"})
        return exit_stack.enter_context(closing(ApiClient(ConnectionSettings(kubeconfig=kubeconfig, **settings))))

    return create_api_client


@pytest.fixture
def client(create_client):
    return create_client()


@pytest.fixture(scope="module")
def certificate_user(authority):
    certificate, key = map(encode_base64, authority.issue_client_certificate("admin"))
    return {"client-certificate-data": certificate, "client-key-data": key}


def test_connection_after_success_or_error_status_is_reused(server, client):
    server.scripts = [[build_response()], [build_response(b'{"message": "absent"}', status=404)]]
    client.get_json("/first")
    with pytest.raises(errors.NotFoundError, match="404: absent"):
        client.get_json("/second")
    client.get_json("/third")
    assert len({connection for _path, _headers, connection in server.requests}) == 1


def test_slow_first_connection_opens_spare_connections_concurrently(monkeypatch):
    monkeypatch.setattr(pool, "_SLOW_CONNECT_SECONDS", 0)
    connections_started, is_first_started = threading.Barrier(pool.MAX_PARALLEL_CALLS), threading.Event()

    def connect_stream(_stream, _timeout):
        is_first_started.set()
        connections_started.wait(TIMEOUT_SECONDS)

    with closing(pool.ConnectionPool(connect_stream)) as connection_pool:
        connection_pool.start_first_stream()
        assert is_first_started.wait(TIMEOUT_SECONDS)
        _stream, finish_connecting = connection_pool.take_new_stream()
        finish_connecting(TIMEOUT_SECONDS)
    assert not connections_started.broken


def test_write_after_server_closed_idle_connection_uses_another(server, client):
    is_read = threading.Event()
    server.scripts = [[build_response(), lambda _handler: is_read.wait(TIMEOUT_SECONDS), close_connection]]
    client.get_json("/first")
    is_read.set()
    server.wait_for_event("closed by server")
    assert create_object(client, "/second", {}) == {}


def test_reused_connection_closed_after_request_repeats_a_read_but_not_a_write(server, client):
    server.scripts = [[build_response()], [close_connection], [build_response()], [close_connection]]
    client.get_json("/first")
    assert b"".join(client.connect().send_request(RequestAttempt(Request("/read")))) == b"{}"
    with pytest.raises(errors.ClientError, match="closed unexpectedly"):
        create_object(client, "/write", {})
    assert [path for path, _headers, _connection in server.requests] == ["/first", "/read", "/read", "/write"]


def test_gzip_body_with_several_large_members_is_decoded(server, client):
    members = [b"a" * (3 << 20), os.urandom(100_000), b"b" * (1 << 20)]
    server.scripts = [[build_response(b"".join(map(gzip.compress, members)), headers=GZIP_HEADER)]]
    assert client.send_request(Request("/")).body == b"".join(members)


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        (build_response(b"complete")[:-1], "closed unexpectedly"),
        (CHUNKED_HEADERS + encode_chunk(b"{}"), "closed unexpectedly"),
        (build_response(gzip.compress(b"{}")[:-4], headers=GZIP_HEADER), "closed unexpectedly"),
        (build_response(b"plain text", headers=GZIP_HEADER), "not valid gzip"),
        (build_response(gzip.compress(bytes(2 << 20)), headers=GZIP_HEADER), "larger than 1024 kB"),
        (b"SSH-2.0-OpenSSH\r\n", "not valid HTTP"),
    ],
    ids=["short body", "no last chunk", "short gzip", "invalid gzip", "large gzip", "not HTTP"],
)
def test_invalid_response_raises_client_error(server, client, response, expected_message):
    server.scripts = [[response, lambda handler: setattr(handler, "close_connection", True)]]
    with pytest.raises(errors.ClientError, match=expected_message):
        client.send_request(Request("/", max_bytes=1 << 20))


def test_watch_event_is_delivered_while_response_is_open_and_cancel_disconnects(server, client):
    server.scripts = [[CHUNKED_HEADERS, encode_chunk(b'{"type": "ADDED"}\n'), wait_for_disconnect]]
    attempt = RequestAttempt(Request("/", is_watch=True))
    assert next(client.stream_watch(attempt)) == {"type": "ADDED"}
    server.wait_for_event("waiting")
    attempt.cancel()
    server.wait_for_event("closed by client")


def test_cancel_before_response_headers_disconnects(server, client):
    server.scripts = [[wait_for_disconnect]]
    attempt = RequestAttempt(Request("/")).start(client.connect().send_request)
    server.wait_for_event("waiting")
    attempt.cancel()
    server.wait_for_event("closed by client")


def test_silent_server_raises_read_timeout(server, client):
    server.scripts = [[wait_for_disconnect]]
    with pytest.raises(errors.ReadTimeoutError, match=r"timed out after up to 0\.2s"):
        client.send_request(Request("/", read_timeout=0.2))


def test_redirect_is_not_followed(server, start_server, client):
    other_server = start_server()
    server.scripts = [[build_response(status=302, headers=f"Location: {other_server.url}/\r\n")]]
    with pytest.raises(errors.ClientError, match="answered 302"):
        client.get_json("/")
    assert not other_server.requests


def test_ipv6_server_with_path_receives_encoded_target_and_host_header(start_server, create_client):
    server = start_server(host="::1")
    create_client(host=f"{server.url}/prefix/").get_json("/a b/é?q=%2F\r\n")
    [(path, headers, _connection)] = server.requests
    assert (path, headers["Host"]) == ("/prefix/a%20b/%C3%A9?q=%2F%0D%0A", server.address)


def test_tls_server_name_is_verified_and_mismatch_lists_valid_names(server, create_client):
    with pytest.raises(errors.TlsError, match=r"not valid for 'other'.* valid for api\.internal, 127\.0\.0\.1"):
        create_client(tls_server_name="other").get_json("/")
    assert not server.requests
    assert create_client(tls_server_name="api.internal").get_json("/") == {}
    assert create_client(tls_server_name="other", validate_certs=False).get_json("/") == {}


@pytest.mark.parametrize("proxy_scheme", ["http", "https"])
def test_proxy_tunnel_separates_credentials_and_verifies_server(server, start_server, create_client, proxy_scheme):
    proxy, body = start_server(proxy_scheme), os.urandom(300_000)
    proxy.scripts = [[b"HTTP/1.1 200 OK\r\n\r\n"]] * 20
    proxy_url = f"{proxy_scheme}://me:p%40ss@{proxy.address}"
    client, server.scripts = create_client(proxy=proxy_url), [[build_response(body)]] * 2
    assert [client.send_request(Request("/")).body for _index in range(2)] == [body] * 2
    (target, proxy_headers, _), (_, server_headers, _) = proxy.requests[0], server.requests[0]
    assert target == server.address
    assert proxy_headers["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert (proxy_headers["Authorization"], server_headers["Proxy-Authorization"]) == (None, None)
    with pytest.raises(errors.TlsError):
        create_client(proxy=proxy_url, tls_server_name="other").get_json("/")


def test_proxy_rejection_names_status_without_password(start_server, create_client):
    proxy = start_server("http")
    proxy.scripts = [[build_response(status=407)]] * 20
    with pytest.raises(errors.ClientError, match=f"through the proxy {proxy.url}: the proxy answered CONNECT with 407"):
        create_client(proxy=f"http://me:wrong@{proxy.address}").get_json("/")


def test_proxy_for_http_server_receives_absolute_url(start_server, create_client):
    proxy, server = start_server("http"), start_server("http")
    create_client(host=server.url, proxy=proxy.url).get_json("/api")
    assert proxy.requests[0][0] == f"{server.url}/api"


@pytest.mark.parametrize("has_memfd", [True, False])
def test_inline_key_without_usable_temporary_directory_authenticates(
    server, create_client, certificate_user, monkeypatch, tmp_path, has_memfd
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    if not has_memfd:
        monkeypatch.delattr(os, "memfd_create", raising=False)
    subjects = []
    server.scripts = [[lambda handler: subjects.append(handler.connection.getpeercert()["subject"]), build_response()]]
    create_client(certificate_user).get_json("/")
    assert subjects == [((("commonName", "admin"),),)]


def test_python_39_without_packages_connects_and_names_what_it_lacks(cluster, certificate_user, tmp_path):
    kubeconfig = build_kubeconfig(cluster, certificate_user)
    (tmp_path / "json").write_text(json.dumps(kubeconfig))
    (tmp_path / "yaml").write_text(yaml.safe_dump(kubeconfig))
    (tmp_path / "oidc").write_text(json.dumps(build_kubeconfig(cluster, {"auth-provider": {"name": "oidc"}})))
    script = """
import sys
from module_utils._client.api_client import ApiClient, ConnectionSettings
from module_utils._client.errors import FatalError
for path in sys.argv[1:]:
    try:
        print(ApiClient(ConnectionSettings(kubeconfig=path)).get_json("/"))
    except FatalError as error:
        print(error)
"""
    command = [binaries.get_bare_python(), "-BSc", script, *(tmp_path / name for name in ("json", "yaml", "oidc"))]
    output = subprocess.check_output(command, cwd=REPOSITORY_ROOT / "plugins", text=True)
    json_result, yaml_error, oidc_error = output.splitlines()
    assert json_result == "{}"
    assert "lacks the Python package PyYAML" in yaml_error
    assert 'auth-provider "oidc" needs the Python package kubernetes' in oidc_error
    assert "kubectl option" in oidc_error
