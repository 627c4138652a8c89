"""The API client of one task. It connects on demand, limits concurrency, and owns the clients of other endpoints."""

from __future__ import annotations

import json
import threading
from collections import deque
from collections.abc import Iterator
from typing import Any

from .._common.clock import SYSTEM_CLOCK, Clock
from .._common.threads import MAX_PARALLEL_CALLS
from .config.settings import ConnectionSettings
from .connection import Connection
from .errors import ServerError
from .hedging import send_hedged_request
from .request import JSON, Request, RequestAttempt, Response
from .subprocesses import SubprocessManager
from .transport.base import Transport, TransportFactory
from .watch_limiter import WatchLimiter
from .watch_stream import iter_watch_lines

_MAX_LOGGED_REQUESTS = 1000


def decode_json(body: bytes) -> dict[str, Any]:
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise ServerError("the response is not the JSON of a Kubernetes API server; it may be truncated")
    return document


def _create_transport_factory(
    settings: ConnectionSettings, subprocesses: SubprocessManager, clock: Clock
) -> TransportFactory:
    # Imported late, because a task needs only one transport.
    if settings.kubectl:
        from .transport.kubectl import KubectlTransportFactory

        return KubectlTransportFactory(settings, subprocesses)
    from .transport.https import HttpsTransportFactory

    return HttpsTransportFactory(settings, subprocesses, clock)


class ApiClient:
    def __init__(
        self,
        settings: ConnectionSettings,
        *,
        clock: Clock = SYSTEM_CLOCK,
        transport_factory: TransportFactory | None = None,
        parent: ApiClient | None = None,
    ) -> None:
        """`transport_factory` defaults to the one that `settings` selects. `parent` shares its subprocesses and log."""
        self._settings = settings
        self.clock = clock
        self.subprocesses: SubprocessManager = parent.subprocesses if parent else SubprocessManager()
        self.transport_factory = transport_factory or _create_transport_factory(settings, self.subprocesses, clock)
        request_log = parent._connection.request_log if parent else deque(maxlen=_MAX_LOGGED_REQUESTS)
        self._connection: Connection = Connection(self.transport_factory, request_log, clock)
        self.server_clock = self._connection.server_clock
        self.watch_limiter = WatchLimiter(max_watches=self.transport_factory.max_watches, clock=clock)
        self._endpoint_clients: dict[tuple[str, bool], ApiClient] = {}
        self._read_slots = threading.Semaphore(MAX_PARALLEL_CALLS)
        self._proxied_slots = threading.Semaphore(self.transport_factory.max_proxied_requests)
        self._request_slots = threading.Semaphore(self.transport_factory.max_requests)

    @property
    def namespace(self) -> str:
        """The default namespace of the context. Empty until the kubeconfig has been read."""
        return self._connection.namespace

    @property
    def latency(self) -> float | None:
        """The estimated seconds to the first byte of a response. None before the first response."""
        return self._connection.latency

    @property
    def last_response_time(self) -> float:
        return self._connection.last_response_time

    @property
    def server(self) -> str:
        """The server URL or, if only endpoint clients have connected, their URLs."""
        servers = {client.transport_factory.server for client in self._endpoint_clients.copy().values()}
        return self.transport_factory.server or ", ".join(sorted(filter(None, servers)))

    @property
    def pending_description(self) -> str:
        """What a request without a response is waiting for: a server, an exec plugin or kubectl."""
        endpoint_servers = "" if self.transport_factory.server else self.server
        return endpoint_servers or self.transport_factory.pending_description

    def get_endpoint_client(self, host: str, *, is_anonymous: bool = False) -> ApiClient:
        """Return the client of the API server endpoint `host`, or of this client's server if `host` is empty."""
        if (host, is_anonymous) not in self._endpoint_clients:
            base = self._settings
            has_explicit_identity = base.api_key or base.client_cert or is_anonymous
            settings = base._replace(
                host=host or base.host,
                inherits_kubeconfig=base.uses_kubeconfig and not (host and has_explicit_identity),
                is_anonymous=is_anonymous,
            )
            self._endpoint_clients[host, is_anonymous] = ApiClient(settings, clock=self.clock, parent=self)
        return self._endpoint_clients[host, is_anonymous]

    def connect(self) -> Transport:
        return self._connection.get_transport()

    def send_request(self, request: Request) -> Response:
        with self._proxied_slots if request.is_proxied else self._read_slots, self._request_slots:
            return send_hedged_request(self._connection, request)

    def get_json(self, path: str, accept: str = JSON) -> dict[str, Any]:
        return decode_json(self.send_request(Request(path, accept)).body)

    def stream_watch(self, attempt: RequestAttempt) -> Iterator[dict[str, Any]]:
        """Yield each event as it arrives, until the response ends or `attempt` is cancelled."""
        for line in iter_watch_lines(self._connection, attempt, self.watch_limiter, self._request_slots):
            yield decode_json(line)

    def format_request_log(self) -> list[str]:
        """Return one line for each recent request. Credentials are sent in headers, which are not logged."""
        return [str(attempt) for attempt in self._connection.request_log.copy()]

    def close(self) -> None:
        self.subprocesses.close()
        for client in (self, *self._endpoint_clients.values()):
            client._connection.close()
