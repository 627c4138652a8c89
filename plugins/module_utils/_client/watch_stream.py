"""Reads the response to a watch request as a stream of lines."""

from __future__ import annotations

import queue
import threading
from collections.abc import Iterator
from contextlib import nullcontext, suppress

from . import tunables
from .connection import Connection
from .errors import StalledWatchError
from .hedging import get_hedge_delay
from .request import RequestAttempt, ResponseChunk
from .watch_limiter import WatchLimiter


def iter_watch_lines(
    connection: Connection, attempt: RequestAttempt, watch_limiter: WatchLimiter, request_slots: threading.Semaphore
) -> Iterator[bytes]:
    """Yield each non-blank line as it arrives, until the response ends or `attempt` is cancelled."""
    transport, has_slot = connection.get_transport(), threading.Event()

    def send_in_slot(_attempt: RequestAttempt) -> Iterator[bytes]:
        watch_slot = watch_limiter.acquire_slot(is_low_priority=attempt.is_low_priority)
        with nullcontext() if attempt.is_replay else watch_slot, request_slots:
            attempt.start_time = connection.clock.get_monotonic_time()
            has_slot.set()
            yield from () if attempt.is_cancelled else connection.send_attempt(transport, attempt)

    partial_line = b""
    attempt.start(send_in_slot)
    while (chunk := _wait_for_chunk(connection, attempt, has_slot)) is not None and not attempt.is_cancelled:
        if isinstance(chunk, Exception):
            raise chunk
        *lines, partial_line = (partial_line + chunk).split(b"\n")
        yield from filter(bytes.strip, lines)
    if partial_line.strip() and not attempt.is_cancelled:
        yield partial_line


def _wait_for_chunk(connection: Connection, attempt: RequestAttempt, has_slot: threading.Event) -> ResponseChunk:
    """A watch cannot be hedged, so it fails if its response headers are late and an endpoint appears to be frozen."""
    while not attempt.status:
        with suppress(queue.Empty):
            return connection.clock.wait_for_item(attempt.chunks, tunables.STALLED_WATCH_POLL_SECONDS)[1]
        if has_slot.is_set() and not attempt.status:
            stall_time = attempt.start_time + get_hedge_delay(connection.latency, attempt_count=1)
            now = connection.clock.get_monotonic_time()
            if connection.last_response_time > stall_time:
                connection.frozen_endpoint_time = now
            # Stalled watches may hold every slot, and then no later request can get a response.
            if now > stall_time and connection.has_frozen_endpoint(attempt.start_time):
                raise StalledWatchError(f"a watch request got no response from {connection.transport_factory.server}")
    return connection.clock.wait_for_item(attempt.chunks, None)[1]
