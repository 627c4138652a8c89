"""The state of the connection to one API server: its transport, pinned endpoint and response times."""

from __future__ import annotations

import math
import threading
from collections import deque
from collections.abc import Iterator

from .._common.clock import Clock
from .._common.log import LOGGER
from . import tunables
from .errors import ClientError, ForbiddenError, TlsError, UnauthorizedError
from .request import RequestAttempt
from .server_clock import ServerClock
from .transport.base import Endpoint, Transport, TransportFactory


class Connection:
    def __init__(self, transport_factory: TransportFactory, request_log: deque[RequestAttempt], clock: Clock) -> None:
        self.transport_factory = transport_factory
        self.request_log = request_log
        self.clock = clock
        self.server_clock = ServerClock(clock=clock)
        # The default namespace of the context. Empty until the kubeconfig has been read.
        self.namespace = ""
        # The estimated time to the first byte of a response, in seconds.
        self.latency: float | None = None
        self.last_response_time = 0.0
        # The same estimate for each Request.list_key.
        self.list_durations: dict[str, float] = {}
        # When a request was last seen stalled: a later one responded much faster.
        self.frozen_endpoint_time = -math.inf
        self._lock = threading.Lock()
        self._transport: Transport | None = None
        self._pinned_endpoint = Endpoint()
        # The type of the error that makes the next request reload the kubeconfig.
        self._reload_cause: type[ClientError] | None = None
        self._load_time = 0.0

    def get_transport(self) -> Transport:
        """Return the transport, and load the kubeconfig first if that is due."""
        with self._lock:
            transport = self._transport
            if not transport or self._reload_cause or self.transport_factory.has_expired_credentials:
                if transport:
                    cause = self._reload_cause.__name__ if self._reload_cause else "credential expiry"
                    LOGGER.debug("reloading the kubeconfig after %s", cause)
                reloaded = self.transport_factory.create_transport(self._pinned_endpoint)
                # The credentials of another cluster cannot fix a missing RBAC permission.
                if not (transport and reloaded.has_server_changed and self._reload_cause is ForbiddenError):
                    transport = self._transport = reloaded
                self._reload_cause, self._load_time = None, self.clock.get_monotonic_time()
                self.namespace = self._pinned_endpoint.namespace or transport.endpoint.namespace
            return transport

    def send_attempt(self, transport: Transport, attempt: RequestAttempt) -> Iterator[bytes]:
        """Yield the chunks of the response body, and update the connection state from the outcome."""
        self.request_log.append(attempt)
        try:
            for chunk in self._send_with_retries(transport, attempt):
                self._record_response(transport, attempt)
                yield chunk
        except ClientError as error:
            if not (attempt.is_cancelled or attempt.request.is_proxied):
                self._record_failure(transport, error)
            raise
        finally:
            attempt.end_time = self.clock.get_monotonic_time()
            self.last_response_time = max(self.last_response_time, attempt.response_time)

    def record_latency(self, seconds: float) -> None:
        self.latency = max(seconds, (self.latency or 0) * tunables.LATENCY_DECAY_FACTOR)

    def has_frozen_endpoint(self, send_time: float) -> bool:
        """Return whether a request that was sent at `send_time` is likely to have reached a frozen endpoint."""
        return send_time - self.frozen_endpoint_time < tunables.FROZEN_ENDPOINT_MEMORY_SECONDS

    def close(self) -> None:
        if self._transport:
            self._transport.close()

    def _send_with_retries(self, transport: Transport, attempt: RequestAttempt) -> Iterator[bytes]:
        """Retry a connection failure without delay.

        A round-robin load balancer sends the next connection to another backend. After a delay, it may select the
        failed backend again.
        """
        for remaining_retries in reversed(range(tunables.MAX_QUICK_RETRIES + 1)):
            try:
                yield from transport.send_request(attempt)
                return
            except ClientError as error:
                idle_seconds = self.clock.get_monotonic_time() - self.last_response_time
                is_connection_failure = type(error) is ClientError and not (attempt.status or attempt.is_cancelled)
                may_have_written = attempt.request.write and attempt.send_time is not None
                if may_have_written or not (
                    remaining_retries and is_connection_failure and idle_seconds < tunables.QUICK_RETRY_WINDOW_SECONDS
                ):
                    raise
                LOGGER.debug("retrying %s after a connection failure", attempt.request.log_label)
                # A handshake that timed out must not count toward the latency, or the duration of a watch.
                attempt.start_time = self.clock.get_monotonic_time()

    def _record_response(self, transport: Transport, attempt: RequestAttempt) -> None:
        self.last_response_time = self.clock.get_monotonic_time()
        if not self._pinned_endpoint.server:
            self._pinned_endpoint, self._transport = transport.endpoint, transport
            self.namespace = transport.endpoint.namespace
        if attempt.date_header and not attempt.request.is_proxied:
            self.server_clock.record_date_header(attempt.date_header, attempt.response_time)

    def _record_failure(self, transport: Transport, error: ClientError) -> None:
        """Schedule a reload only if the kubeconfig may have caused `error`: a reload discards the connection pool."""
        if transport is not self._transport:
            return
        if isinstance(error, UnauthorizedError):
            self.transport_factory.invalidate_credentials()
        # With minimal RBAC permissions a 403 is routine, and a reload after each would cause a reconnect storm.
        is_reload_allowed = self.clock.get_monotonic_time() - self._load_time > tunables.MIN_RELOAD_INTERVAL_SECONDS
        if isinstance(error, (UnauthorizedError, TlsError)) or (
            is_reload_allowed and (isinstance(error, ForbiddenError) or not self._pinned_endpoint.server)
        ):
            self._reload_cause = type(error)
