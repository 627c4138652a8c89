"""The interface that the HTTPS and kubectl transports implement."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from ..request import RequestAttempt


class Endpoint(NamedTuple):
    """The target of a wait. The first response pins it, so that a kubeconfig change cannot redirect the wait."""

    server: str = ""
    namespace: str = ""
    context: str = ""


class Transport(Protocol):
    endpoint: Endpoint
    # The kubeconfig names a server other than the pinned one.
    has_server_changed: bool

    def send_request(self, attempt: RequestAttempt) -> Iterator[bytes]:
        """Yield the body of a successful response, or raise ClientError."""

    def close(self) -> None: ...


class TransportFactory(Protocol):
    """Creates transports from the current contents of the kubeconfig."""

    server: str
    # Concurrency limits. max_requests includes the other two. A hedged request counts once, with two open attempts.
    max_requests: int
    max_watches: int
    max_proxied_requests: int
    # A metadata-only list needs a custom Accept header.
    supports_headers: bool

    @property
    def has_expired_credentials(self) -> bool: ...

    @property
    def pending_description(self) -> str: ...

    def invalidate_credentials(self) -> None: ...

    def create_transport(self, pinned_endpoint: Endpoint) -> Transport: ...
