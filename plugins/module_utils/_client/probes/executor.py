"""The function that executes a probe. Each module of this package registers the probe classes that it implements."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from ..._common.probes import Probe, ProbeResult
from ..api_client import ApiClient
from ..discovery import Discovery
from .regex import RegexMatcher


class ProbeClients(NamedTuple):
    api: ApiClient
    discovery: Discovery
    matcher: RegexMatcher


ProbeType = TypeVar("ProbeType", bound=Probe[Any])
Executor = Callable[[ProbeType, ProbeClients], ProbeResult[Any]]
# Sends the requests of one probe once. Raises ClientError if the API server itself is unavailable or denies them.
ProbeRunner = Callable[[], ProbeResult[Any]]


class Registration(NamedTuple):
    # Called once for each probe, so the runner that it returns can keep state between runs.
    create_runner: Callable[[Any, ProbeClients], ProbeRunner]
    # The API server forwards the requests, so they count toward the transport's max_proxied_requests.
    is_proxied: bool = False
    # A limit for this probe class, in addition to the size of the pool.
    max_concurrency: float = math.inf


REGISTRATIONS: dict[type[Probe[Any]], Registration] = {}


def register_executor(
    probe_type: type[ProbeType], *, is_proxied: bool = False
) -> Callable[[Executor[ProbeType]], Executor[ProbeType]]:
    """Return a decorator for a stateless function that executes probes of `probe_type`."""

    def register_function(executor: Executor[ProbeType]) -> Executor[ProbeType]:
        REGISTRATIONS[probe_type] = Registration(lambda probe, clients: partial(executor, probe, clients), is_proxied)
        return executor

    return register_function
