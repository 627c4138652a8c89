"""Hedged requests. Behind a load balancer, a second attempt may reach a healthy backend while the first is stalled.

To the client, a frozen backend and a slow list look the same once the request has been sent. A list is therefore sent
again early only if it is known to be cheap, or if a backend has just been seen frozen.
"""

from __future__ import annotations

import math
import queue
from contextlib import suppress
from functools import partial
from http import HTTPStatus

from .._common.log import LOGGER
from . import tunables
from .connection import Connection
from .errors import ReadTimeoutError, ResponseTooLargeError
from .request import ChunkQueue, Request, RequestAttempt, Response, ResponseChunk


def get_hedge_delay(latency: float | None, *, attempt_count: int) -> float:
    """Return the seconds to wait for a response to the last of `attempt_count` attempts."""
    if latency is None:
        delay = tunables.INITIAL_HEDGE_DELAY_SECONDS
    else:
        delay = max(tunables.HEDGE_LATENCY_FACTOR * latency, tunables.MIN_HEDGE_DELAY_SECONDS)
    return delay * 2.0 ** max(attempt_count - tunables.ATTEMPTS_BEFORE_HEDGE_BACKOFF, 0)


def _get_next_hedge_time(connection: Connection, attempts: list[RequestAttempt], latest: RequestAttempt) -> float:
    """Return when to start another attempt if `latest`, the newest open one of `attempts`, has no response."""
    list_key = latest.request.list_key
    if latest.status == HTTPStatus.TOO_MANY_REQUESTS:
        # kubectl repeats the request itself, after Retry-After.
        return math.inf
    if latest.send_time is None or not list_key:
        # Another attempt costs the server only a handshake or a cheap read.
        delay = get_hedge_delay(connection.latency, attempt_count=len(attempts))
        return (latest.send_time or latest.start_time) + delay
    duplicate_count = sum(attempt.send_time is not None for attempt in attempts) - 1
    previous_seconds = connection.list_durations.get(list_key)
    delay = max(
        get_hedge_delay(connection.latency, attempt_count=1), tunables.HEDGE_LATENCY_FACTOR * (previous_seconds or 0)
    )
    if connection.has_frozen_endpoint(latest.send_time):
        # Each attempt may reach the frozen endpoint again, so the delay doubles only with every second one.
        return latest.send_time + delay * 2.0 ** (duplicate_count // 2)
    if previous_seconds is None or duplicate_count:
        delay = max(delay, tunables.MIN_LIST_HEDGE_DELAY_SECONDS)
    return latest.send_time + delay * 2.0**duplicate_count


def _record_timing(connection: Connection, first: RequestAttempt, winner: RequestAttempt, response_time: float) -> None:
    seconds, list_key = response_time - winner.start_time, winner.request.list_key
    connection.record_latency(seconds)
    if list_key:
        previous_seconds = connection.list_durations.get(list_key, 0)
        connection.list_durations[list_key] = max(seconds, previous_seconds * tunables.LATENCY_DECAY_FACTOR)
    if response_time - first.start_time > tunables.HEDGE_LATENCY_FACTOR * seconds:
        connection.frozen_endpoint_time = response_time


def send_hedged_request(connection: Connection, request: Request) -> Response:
    """Return the response of the attempt that responds first. Only the oldest and the latest attempt stay open."""
    attempts: list[RequestAttempt] = []
    try:
        attempt, first_chunk = _wait_for_first_chunk(connection, request, attempts)
        response_time = connection.clock.get_monotonic_time()
        for other_attempt in attempts:
            if other_attempt is not attempt:
                other_attempt.cancel()
        if attempt.status and not request.is_proxied:
            _record_timing(connection, attempts[0], attempt, response_time)
        body = _read_body(connection, attempt, first_chunk)
        return Response(attempt.status, body, attempt.start_time, response_time)
    finally:
        for attempt in attempts:
            attempt.cancel()
            attempt.on_send = None


def _wait_for_first_chunk(
    connection: Connection, request: Request, attempts: list[RequestAttempt]
) -> tuple[RequestAttempt, ResponseChunk]:
    """Start attempts, appending each to `attempts`, until one produces a chunk or an error."""
    clock = connection.clock
    send_attempt = partial(connection.send_attempt, connection.get_transport())
    chunks: ChunkQueue = queue.SimpleQueue()

    def cancel_connecting_attempts() -> None:
        """Of the attempts that a slow handshake has caused, only one may send the request."""
        for attempt in attempts:
            if attempt.send_time is None:
                attempt.cancel()

    def start_attempt() -> None:
        attempt = RequestAttempt(request, chunks, clock=clock)
        attempt.on_send = cancel_connecting_attempts
        attempt.needs_new_connection = any(other.send_time is not None for other in attempts)
        attempts.append(attempt)
        attempt.start(send_attempt)

    start_attempt()
    can_hedge = not request.is_proxied and not request.dry_run and not request.write
    while True:
        with suppress(queue.Empty):
            attempt, chunk = clock.wait_for_item(chunks, tunables.HEDGE_POLL_SECONDS)
            if not attempt.is_cancelled:
                return attempt, chunk
        # In a race with cancel_connecting_attempts, every attempt can have been cancelled.
        open_attempts = [attempt for attempt in attempts if not attempt.is_cancelled] or attempts[-1:]
        if can_hedge and clock.get_monotonic_time() > _get_next_hedge_time(connection, attempts, open_attempts[-1]):
            elapsed_seconds = clock.get_monotonic_time() - open_attempts[-1].start_time
            LOGGER.debug("hedging %s: no response after %.1fs", request.log_label, elapsed_seconds)
            for attempt in open_attempts[1:]:
                attempt.cancel()
            start_attempt()


def _read_body(connection: Connection, attempt: RequestAttempt, chunk: ResponseChunk) -> bytes:
    """Read the body that starts with `chunk`, and discard the chunks of other attempts in the shared queue."""
    body_chunks, byte_count, max_bytes = [], 0, attempt.request.max_bytes
    while chunk is not None:
        if isinstance(chunk, Exception):
            raise chunk
        body_chunks.append(chunk)
        byte_count += len(chunk)
        if byte_count > max_bytes:
            raise ResponseTooLargeError(f"the response is larger than {max_bytes >> 10} kB", attempt.status)
        sender = None
        while sender is not attempt:
            timeout = tunables.BODY_STALL_TIMEOUT_SECONDS + (connection.latency or 0)
            try:
                sender, chunk = connection.clock.wait_for_item(attempt.chunks, timeout)
            except queue.Empty:
                server = connection.transport_factory.server
                raise ReadTimeoutError(f"the response body from {server} stalled for {timeout:.0f}s") from None
    return b"".join(body_chunks)
