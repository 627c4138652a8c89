"""InformerFactory: creates, starts and stops the event source of each informer."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from .._client.api_client import ApiClient
from .._client.cache.lister import Lister, ListScope
from .._client.cache.reflector import Reflector
from .._client.cache.source import EventSource, PollSettings, SourceEvent
from .._client.discovery import Discovery
from .._common.probes import Probe
from .._common.resource_types import ApiResource, ObjectKey
from .._common.unstructured import KubeObject
from .informers import Informer, ProbeInformer

if TYPE_CHECKING:
    from .._client.probes.prober import ProberFactory

# Reduces an object to what its informer caches. It runs on the reflector's thread.
Transform = Callable[[ObjectKey, KubeObject, ApiResource], Any]
PostEvent = Callable[[SourceEvent], None]


class InformerFactory:
    """Unit tests override create_reflector and create_prober, the only methods that lead to a thread or a request."""

    def __init__(
        self, client: ApiClient, poll_settings: PollSettings, post_event: Callable[[Informer, SourceEvent], None]
    ) -> None:
        """`post_event` is called on the threads of the event sources."""
        self.client = client
        self.poll_settings = poll_settings
        self._post_event = post_event
        self._discovery = Discovery(client)
        self.running_informers: set[Informer] = set()
        self._is_watching = False
        self._prober_factory: ProberFactory | None = None

    def create_reflector(self, scope: ListScope, transform: Transform, post_event: PostEvent) -> EventSource:
        lister = Lister(self.client, self._discovery, scope)
        return Reflector(self.client, lister, transform, self.poll_settings, post_event)

    def create_prober(self, probe: Probe[Any], post_event: PostEvent) -> EventSource:
        if not self._prober_factory:
            # Imported late, because many waits have no probe and a target compiles every module that is imported.
            from .._client.probes import prober

            self._prober_factory = prober.ProberFactory(self.client, self._discovery, self.poll_settings)
        return self._prober_factory.create_prober(probe, post_event)

    def start_reflector(self, informer: Informer, scope: ListScope, transform: Transform) -> None:
        self._start_informer(informer, self.create_reflector(scope, transform, partial(self._post_event, informer)))

    def start_prober(self, informer: ProbeInformer) -> None:
        self._start_informer(informer, self.create_prober(informer.probe, partial(self._post_event, informer)))

    def _start_informer(self, informer: Informer, source: EventSource) -> None:
        informer.source = source
        self.running_informers.add(informer)
        if self._is_watching:
            source.start_watching()
        source.start()

    def start_watches(self) -> None:
        """Make all current and future informers watch or poll after their initial read."""
        self._is_watching = True
        for informer in self.running_informers:
            informer.source.start_watching()

    def update_watch_priority(self, informer: Informer, *, is_satisfied: bool) -> None:
        """Tell the watch limiter whether all checks of `informer` are satisfied, which lowers its priority."""
        limiter, source = self.client.watch_limiter, informer.source
        if is_satisfied:
            limiter.mark_satisfied(source)
        elif informer.is_synced:
            was_low_priority = limiter.is_low_priority(source)
            limiter.mark_unsatisfied(source)
            if was_low_priority:
                # The source may be queued behind many others for a low-priority watch slot.
                source.interrupt_wait()

    def stop_informer(self, informer: Informer) -> None:
        self.running_informers.discard(informer)
        self.client.watch_limiter.remove(informer.source)
        informer.source.stop()

    def close(self) -> None:
        for informer in list(self.running_informers):
            self.stop_informer(informer)
        if self._prober_factory:
            self._prober_factory.close()
