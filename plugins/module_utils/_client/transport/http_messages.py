"""HTTP/1.1 requests and responses on an open stream. Redirects are never followed."""

from __future__ import annotations

import json
import re
import socket
import ssl
import zlib
from collections.abc import Iterable, Iterator
from http.client import HTTPConnection, HTTPException, HTTPResponse, IncompleteRead
from urllib.parse import quote

from ..errors import ClientError, ReadTimeoutError, TlsError, build_anonymous_error, build_status_error
from .sockets import SocketStream

Headers = list[tuple[str, str]]

# What a failed exchange can raise. translate_error converts these.
EXCHANGE_ERRORS = (HTTPException, OSError, ValueError, zlib.error)
_CHUNK_BYTES = 1 << 15
# The first chunk is small, so that it arrives before the request is hedged.
_FIRST_CHUNK_BYTES = 1 << 10
# Bounds the memory that one chunk of a highly compressed body can take before Request.max_bytes is checked.
_MAX_DECOMPRESSED_CHUNK_BYTES = 1 << 20
_MAX_ERROR_BYTES = 1 << 14
_GZIP_WINDOW_BITS = 16 + zlib.MAX_WBITS
_URL_SAFE_CHARACTERS = "%/:?@!$&'()*+,;=[]"


def write_request(
    stream: SocketStream, method: str, target: str, headers: Headers, body: bytes | None = None
) -> HTTPConnection:
    """Send a request, and return the object whose getresponse() reads the response. `headers` must include Host."""
    connection = HTTPConnection("")
    connection.sock = stream
    connection.putrequest(method, quote(target, _URL_SAFE_CHARACTERS), skip_host=True, skip_accept_encoding=True)
    for name, value in headers if body is None else [*headers, ("Content-Length", str(len(body)))]:
        connection.putheader(name, value)
    connection.endheaders(body)
    return connection


def _iter_raw_chunks(response: HTTPResponse, *, is_streamed: bool) -> Iterator[bytes]:
    # The server sends a list in 2 kB chunks. Queueing each one would cost half as much as parsing it.
    read, chunk_bytes = (response.read1, _CHUNK_BYTES) if is_streamed else (response.read, _FIRST_CHUNK_BYTES)
    while chunk := read(chunk_bytes):
        yield chunk
        chunk_bytes = _CHUNK_BYTES
    # With a size argument, http.client does not report a body that is shorter than its Content-Length.
    if response.length:
        raise IncompleteRead(b"")


def _iter_decompressed_chunks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    decompressor = None
    for chunk in chunks:
        compressed, output = chunk, b""
        while compressed or len(output) == _MAX_DECOMPRESSED_CHUNK_BYTES:
            # A gzip stream can have several members.
            decompressor = decompressor or zlib.decompressobj(_GZIP_WINDOW_BITS)
            output = decompressor.decompress(compressed, _MAX_DECOMPRESSED_CHUNK_BYTES)
            yield output
            compressed = decompressor.unconsumed_tail
            if decompressor.eof:
                compressed, output, decompressor = decompressor.unused_data, b"", None
    if decompressor:
        raise IncompleteRead(b"")


def iter_body(response: HTTPResponse, *, is_streamed: bool) -> Iterator[bytes]:
    """Yield the decoded body. With `is_streamed`, each chunk is yielded as soon as it arrives."""
    chunks = _iter_raw_chunks(response, is_streamed=is_streamed)
    is_compressed = response.headers.get("Content-Encoding", "").lower() == "gzip"
    return _iter_decompressed_chunks(chunks) if is_compressed else chunks


def read_status_error(response: HTTPResponse, *, is_anonymous: bool = False) -> ClientError:
    """Return the error for a response whose status is 300 or more."""
    body = b""
    for chunk in iter_body(response, is_streamed=False):
        body += chunk
        if len(body) > _MAX_ERROR_BYTES:
            break
    try:
        detail = str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError, RecursionError):
        detail = body[:_MAX_ERROR_BYTES].decode(errors="replace") or response.reason
    if is_anonymous and response.status in (401, 403):
        return build_anonymous_error(response.status, detail)
    retry_after = response.headers.get("Retry-After", "")
    return build_status_error(response.status, detail, int(retry_after) if retry_after.isdecimal() else 0)


def translate_error(error: Exception, destination: str, timeout: float) -> ClientError:
    """Convert one of EXCHANGE_ERRORS."""
    prefix = f"cannot reach {destination}"
    if isinstance(error, socket.timeout):
        return ReadTimeoutError(f"{prefix}: no response (timed out after up to {timeout:g}s)")
    if isinstance(error, zlib.error):
        return ClientError(f"{prefix}: the response is not valid gzip")
    # A load balancer with a failed backend closes the connection during the handshake. That is no certificate error.
    is_tls_error = isinstance(error, ssl.SSLError)
    is_closed = isinstance(error, (IncompleteRead, ConnectionResetError, ConnectionAbortedError, BrokenPipeError))
    if is_closed or (is_tls_error and "EOF" in str(error)):
        return ClientError(f"{prefix}: the connection was closed unexpectedly")
    if isinstance(error, HTTPException):
        return ClientError(f"{prefix}: the response is not valid HTTP")
    cause = re.sub(r" \(_ssl\.c:\d+\)|^\[Errno -?\d+\] ", "", str(error)) or type(error).__name__
    return (TlsError if is_tls_error else ClientError)(f"{prefix}: {cause}")
