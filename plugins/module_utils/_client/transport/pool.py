"""Keeps idle connections for reuse, and opens connections before requests need them."""

from __future__ import annotations

import queue
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ..._common.threads import MAX_PARALLEL_CALLS, start_daemon_thread, start_thread
from .http_messages import EXCHANGE_ERRORS
from .sockets import SocketStream

CONNECT_TIMEOUT_SECONDS = 15
_MAX_IDLE_CONNECTIONS = 64
# A TLS handshake takes at least this long, so a request first waits this long for a connection to become idle.
_IDLE_CONNECTION_WAIT_SECONDS = 0.008
# If the first connection takes longer than this, latency is high, and each later handshake would delay the wait.
_SLOW_CONNECT_SECONDS = 0.1

# A stream, and the function that must complete its connection within a timeout in seconds.
NewStream = tuple[SocketStream, Callable[[float], None]]


class ConnectionPool:
    def __init__(self, connect_stream: Callable[[SocketStream, float], None]) -> None:
        """`connect_stream` connects a stream within a timeout in seconds."""
        self._connect_stream = connect_stream
        self._first_stream: NewStream | None = None
        self._condition = threading.Condition()
        self._idle_streams: list[SocketStream] = []
        self._opening_streams: set[SocketStream] = set()
        self._has_released = self._has_connected = self._is_closed = False

    def take_idle_stream(self) -> SocketStream | None:
        """Return the most recently used connection that is still open, or None."""
        with self._condition:
            if self._has_released:
                self._condition.wait_for(lambda: self._idle_streams, _IDLE_CONNECTION_WAIT_SECONDS)
            while self._idle_streams:
                stream = self._idle_streams.pop()
                if stream.is_reusable():
                    return stream
                stream.close_socket()
        return None

    def start_first_stream(self) -> None:
        """Connect in the background, while the task is still importing modules or preparing its first request."""
        stream = SocketStream()
        wait_for_connection = start_thread(partial(self._open_stream, stream, CONNECT_TIMEOUT_SECONDS))

        def finish_connecting(timeout: float) -> None:
            # The delay starts here: until the first request, the handshake competes with imports for the GIL.
            timer = threading.Timer(_SLOW_CONNECT_SECONDS, self._start_spare_streams)
            timer.daemon = True
            timer.start()
            try:
                wait_for_connection(timeout)
            except queue.Empty:
                stream.abort_io()
                raise socket.timeout from None
            finally:
                timer.cancel()

        self._first_stream = stream, finish_connecting

    def take_new_stream(self) -> NewStream:
        with self._condition:
            first_stream, self._first_stream = self._first_stream, None
        stream = SocketStream()
        return first_stream or (stream, partial(self._open_stream, stream))

    def _open_stream(self, stream: SocketStream, timeout: float) -> None:
        with self._condition:
            self._opening_streams.add(stream)
        try:
            self._connect_stream(stream, timeout)
        finally:
            with self._condition:
                self._opening_streams.discard(stream)
                self._has_connected = True

    def release_stream(self, stream: SocketStream) -> None:
        """Keep `stream`, whose last response has been read to its end."""
        with self._condition:
            if self._is_closed or len(self._idle_streams) >= _MAX_IDLE_CONNECTIONS:
                stream.close_socket()
                return
            self._has_released = True
            self._idle_streams.append(stream)
            self._condition.notify()

    def _start_spare_streams(self) -> None:
        """Open the connections for the parallel reads that follow the first response."""
        opening_count = len(self._opening_streams)
        if opening_count and not (self._has_connected or self._is_closed):
            for _index in range(MAX_PARALLEL_CALLS - opening_count):
                start_daemon_thread(self._open_spare_stream)

    def _open_spare_stream(self) -> None:
        """Add an idle connection. A failure is ignored: a request that opens its own connection reports it."""
        stream = SocketStream()
        with suppress(*EXCHANGE_ERRORS):
            self._open_stream(stream, CONNECT_TIMEOUT_SECONDS)
            self.release_stream(stream)
            return
        stream.close_socket()

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            for stream in self._opening_streams:
                stream.abort_io()
            if self._first_stream:
                self._first_stream[0].abort_io()
            while self._idle_streams:
                self._idle_streams.pop().close_socket()
