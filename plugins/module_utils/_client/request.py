"""Requests and their attempts. Each attempt runs on its own thread, so that the caller can always stop waiting."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple, Union

from .._common.clock import SYSTEM_CLOCK, Clock
from .._common.threads import start_daemon_thread

JSON = "application/json"


class WriteOperation(NamedTuple):
    """Only writes.py may create one."""

    # POST or DELETE.
    method: str
    body: bytes | None = None


class DryRun(NamedTuple):
    """A request that the transports send only with dryRun=All."""

    # The kubectl verb: apply (server-side), patch (a JSON merge patch) or create.
    verb: str
    body: bytes


class Request(NamedTuple):
    path: str
    accept: str = JSON
    read_timeout: float = 60
    is_watch: bool = False
    # The API server forwards the request to a kubelet or a pod, so a timeout does not implicate the API server.
    is_proxied: bool = False
    max_bytes: int = 256 << 20
    dry_run: DryRun | None = None
    write: WriteOperation | None = None
    # Set for a list whose cost to the server grows with the cluster. Requests for the same objects have the same key.
    list_key: str = ""

    @property
    def log_label(self) -> str:
        """The verb and path. The query string of a proxied URL is the user's and may contain a token, so is omitted."""
        path = self.path.partition("?")[0] if "/proxy/" in self.path else self.path
        read_verb = "DRY RUN" if self.dry_run else "GET"
        return f"{self.write.method if self.write else read_verb} {path}"


class Response(NamedTuple):
    status: int
    body: bytes
    # Monotonic times. The server read the data in `body` between them.
    request_time: float
    response_time: float


# A chunk of the body, an error, or None at the end of the body.
ResponseChunk = Union[bytes, Exception, None]
ChunkQueue = queue.SimpleQueue[tuple["RequestAttempt", ResponseChunk]]


class RequestAttempt:
    def __init__(self, request: Request, chunks: ChunkQueue | None = None, *, clock: Clock = SYSTEM_CLOCK) -> None:
        """`chunks` receives the response. The attempts of a hedged request share one queue."""
        self.request = request
        self.chunks: ChunkQueue = chunks or queue.SimpleQueue()
        self.start_time = clock.get_monotonic_time()
        # The transport sets these three with record_headers.
        self.status = 0
        self.date_header = ""
        self.response_time = 0.0
        self.end_time = 0.0
        self.is_cancelled = False
        # When the server may have received the request. None while the transport is still connecting.
        self.send_time: float | None = None
        self.on_send: Callable[[], None] | None = None
        # Other idle connections may lead to the same frozen endpoint as that of an earlier attempt.
        self.needs_new_connection = False
        # For a watch: see WatchLimiter. A confirmation waits for a replay, which therefore needs no watch slot.
        self.is_low_priority = self.is_replay = False
        self._clock = clock
        self._lock = threading.Lock()
        self._interrupt: Callable[[], None] | None = None

    def __str__(self) -> str:
        duration = (self.end_time or self._clock.get_monotonic_time()) - self.start_time
        return f"{self.request.log_label}: {self.status or 'no response'}, {duration:.3f}s"

    def start(self, send: Callable[[RequestAttempt], Iterator[bytes]]) -> RequestAttempt:
        start_daemon_thread(lambda: self._enqueue_chunks(send))
        return self

    def _enqueue_chunks(self, send: Callable[[RequestAttempt], Iterator[bytes]]) -> None:
        try:
            for chunk in send(self):
                if self.is_cancelled:
                    return
                self.chunks.put((self, chunk))
        except Exception as error:
            # The traceback's frames would keep a socket and its TLS context alive until a full garbage collection.
            error.__context__ = error.__traceback__ = None
            self.chunks.put((self, error))
        else:
            self.chunks.put((self, None))

    def record_send(self) -> None:
        """The transport calls this just before it sends the request."""
        self.send_time = self._clock.get_monotonic_time()
        if (on_send := self.on_send) and not self.is_cancelled:
            on_send()

    def record_headers(self, status: int, date_header: str) -> None:
        self.status, self.date_header, self.response_time = status, date_header, self._clock.get_monotonic_time()

    def set_interrupt(self, interrupt: Callable[[], None] | None) -> None:
        """Set the callback with which `cancel` aborts a blocked read. None when the transport releases the socket."""
        with self._lock:
            self._interrupt = interrupt
            if interrupt and self.is_cancelled:
                interrupt()

    def cancel(self) -> None:
        with self._lock:
            self.is_cancelled = True
            self.chunks.put((self, None))
            if self._interrupt:
                self._interrupt()
