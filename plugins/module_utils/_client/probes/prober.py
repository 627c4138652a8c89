"""Prober: the event source that repeats one probe. ProberFactory: the pools that all probers of a wait share."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any

from ..._common.clock import Clock
from ..._common.probes import Probe, ProbeResult
from ..._common.threads import MAX_PARALLEL_CALLS
from ..api_client import ApiClient
from ..cache.source import Backoff, PollSettings, ReadInfo, Snapshot, SourceEvent
from ..discovery import Discovery
from ..errors import ClientError, FatalError, ForbiddenError, TooManyRequestsError

# Importing these modules registers their executors.
from . import api_health, api_proxy, crd_schema, dry_run, lookups, pod_logs  # noqa: F401
from .executor import REGISTRATIONS, ProbeClients, ProbeRunner
from .pool import WorkerPool
from .regex import RegexMatcher

# A failing probe is repeated after this delay, which doubles up to poll_interval.
_INITIAL_RETRY_SECONDS = 0.25
# A successful probe is confirmed before the wait succeeds, so only stable_for needs it more often than this.
_IDLE_INTERVAL_SECONDS = 10.0
# A run that takes longer than this is slow, and the pool keeps a slot from such probes.
_SLOW_RUN_SECONDS = 2.0


class Prober:
    """An EventSource and a Job. Posts each result as a Snapshot whose `changes` maps the probe to its ProbeResult."""

    def __init__(
        self,
        probe: Probe[Any],
        run_probe: ProbeRunner,
        pool: WorkerPool,
        poll_settings: PollSettings,
        post_event: Callable[[SourceEvent], None],
        *,
        clock: Clock,
        max_concurrency: float = math.inf,
    ) -> None:
        self._probe = probe
        self._run_probe = run_probe
        self._pool = pool
        self._poll_settings = poll_settings
        self._post_event = post_event
        self._clock = clock
        self.category: Hashable = type(probe).__name__
        self.max_concurrency = max_concurrency
        self.was_slow: bool | None = None
        self._watch_start_time = math.inf
        self._is_stopped = self._has_result = False
        self._retry_delay = _INITIAL_RETRY_SECONDS
        self._backoff = Backoff()
        self._backoff_end_time = -math.inf
        # When the probe is repeated, provided that start_watching has been called.
        self._next_poll_time = math.inf

    def start(self) -> None:
        self.request_confirmation()

    def start_watching(self) -> None:
        self._watch_start_time = self._clock.get_monotonic_time()
        self._pool.schedule_job(self, self._next_poll_time)

    def request_confirmation(self) -> None:
        self._pool.schedule_job(self, self._clock.get_monotonic_time())

    def stop(self) -> None:
        self._is_stopped = True
        self._pool.remove_job(self)

    def interrupt_wait(self) -> None:
        """A prober never waits for a watch slot."""

    def run(self) -> None:
        request_time = self._clock.get_monotonic_time()
        if self._is_stopped:
            return
        if request_time < self._backoff_end_time:
            self._pool.schedule_job(self, self._backoff_end_time)
            return
        queue_seconds = max(request_time - max(self._next_poll_time, self._watch_start_time), 0)
        self._next_poll_time = math.inf
        try:
            self._handle_result(self._run_probe(), request_time, queue_seconds=queue_seconds)
        except Exception as error:
            self._handle_error(error)
        self.was_slow = self._clock.get_monotonic_time() - request_time > _SLOW_RUN_SECONDS

    def _schedule_poll(self, delay: float) -> None:
        self._next_poll_time = self._clock.get_monotonic_time() + delay
        if self._watch_start_time < math.inf:
            self._pool.schedule_job(self, self._next_poll_time)

    def _handle_result(self, result: ProbeResult[Any], request_time: float, *, queue_seconds: float) -> None:
        result.request_time = request_time
        self._has_result = True
        self._backoff.reset()
        read_info = ReadInfo(request_time, self._clock.get_monotonic_time(), queue_seconds=queue_seconds)
        self._post_event(Snapshot(read_info, {self._probe: result}))
        poll_interval = self._poll_settings.poll_interval
        if not result.succeeded:
            self._schedule_poll(min(self._retry_delay, poll_interval))
            self._retry_delay = min(self._retry_delay * 2, poll_interval)
        elif self._poll_settings.replay_events and not self._probe.skip_confirmation:
            self._schedule_poll(poll_interval)
        else:
            self._schedule_poll(max(poll_interval, _IDLE_INTERVAL_SECONDS))

    def _handle_error(self, error: Exception) -> None:
        if isinstance(error, FatalError) or not isinstance(error, ClientError):
            self._is_stopped = True
            self._post_event(error)
            return
        error.__context__ = error.__traceback__ = None
        # HTTP 429 does not invalidate the previous result.
        if not (self._has_result and isinstance(error, TooManyRequestsError)):
            self._has_result = False
            self._post_event(error)
        self._backoff_end_time = self._clock.get_monotonic_time() + self._backoff.get_next_delay(error)
        if isinstance(error, ForbiddenError) and self._probe.skip_confirmation:
            self._schedule_poll(_IDLE_INTERVAL_SECONDS)
        else:
            self._pool.schedule_job(self, self._backoff_end_time)


class ProberFactory:
    def __init__(self, client: ApiClient, discovery: Discovery, poll_settings: PollSettings) -> None:
        self._clients = ProbeClients(client, discovery, RegexMatcher(client.subprocesses))
        self._poll_settings = poll_settings
        # Each pool is as large as the client's limit for its requests, so that its probes queue only in the pool.
        self._direct_pool = WorkerPool(MAX_PARALLEL_CALLS, client.clock)
        self._proxied_pool = WorkerPool(client.transport_factory.max_proxied_requests, client.clock)

    def create_prober(self, probe: Probe[Any], post_event: Callable[[SourceEvent], None]) -> Prober:
        registration = REGISTRATIONS[type(probe)]
        return Prober(
            probe,
            registration.create_runner(probe, self._clients),
            self._proxied_pool if registration.is_proxied else self._direct_pool,
            self._poll_settings,
            post_event,
            clock=self._clients.api.clock,
            max_concurrency=registration.max_concurrency,
        )

    def close(self) -> None:
        self._direct_pool.close()
        self._proxied_pool.close()
        self._clients.matcher.close()
