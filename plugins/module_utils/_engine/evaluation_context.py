"""The engine's implementation of the EvaluationContext protocol."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from typing import Any, NamedTuple

from .._common.index_queries import IndexQuery
from .._common.probes import Probe, ProbeResult
from .._common.resource_types import ObjectKey
from .._conditions.checks.check import Check
from .._conditions.model.context import NotSyncedError, TrackedValue
from .dependency_tracker import NO_DEPENDENCIES, DependencyTracker
from .informer_factory import InformerFactory
from .informers import Dependency, Informer
from .tunables import EVENT_DELAY_ROUND_TRIPS, POLL_DELAY_MARGIN_SECONDS


class WaitEnvironment(NamedTuple):
    """What all evaluations of one wait share."""

    factory: InformerFactory
    tracker: DependencyTracker[Any]
    start_time: float
    # For each key of track_value: its current value, and since when it has had that value.
    tracked_values: dict[Hashable, tuple[Any, TrackedValue]]


class AddedChecks(NamedTuple):
    """The arguments of add_checks."""

    token: Hashable
    build_checks: Callable[[], Sequence[Check]]


class EvaluationEffects(NamedTuple):
    """What one evaluation requests from the evaluator. The defaults request nothing."""

    dependencies: Set[Dependency] = NO_DEPENDENCIES
    requeue_time: float = math.inf
    added_checks: AddedChecks | None = None


class InformerContext:
    """The context of one evaluation. It never blocks: data that is not cached is requested, and raises NotSyncedError.

    The EvaluationContext protocol documents the attributes and methods that checks use.
    """

    def __init__(
        self, environment: WaitEnvironment, *, now: float, server_time: float, applied_at: float, peer_count: int
    ) -> None:
        self._environment = environment
        self.now = now
        self.server_time = server_time
        self.applied_at = applied_at
        self.peer_count = peer_count
        self._dependencies: set[Dependency] = set()
        self._requeue_time = math.inf
        self._added_checks: AddedChecks | None = None

    @property
    def start_time(self) -> float:
        return self._environment.start_time

    def list_objects(self, query: IndexQuery[Any]) -> Mapping[ObjectKey, Any]:
        self._dependencies.add(query)
        informer = self._environment.tracker.request_query(query)
        if informer and informer.is_synced:
            return informer.list_objects(query)
        raise self._build_not_synced_error(informer)

    def get_probe_result(self, probe: Probe[Any]) -> ProbeResult[Any]:
        self._dependencies.add(probe)
        informer = self._environment.tracker.request_probe(probe)
        if informer and informer.is_synced:
            return informer.result
        raise self._build_not_synced_error(informer)

    def get_max_event_delay(self, query: IndexQuery[Any]) -> float:
        factory, informer = self._environment.factory, self._environment.tracker.request_query(query)
        delay = EVENT_DELAY_ROUND_TRIPS * (factory.client.latency or 0)
        if factory.client.watch_limiter.is_saturated or (informer and informer.was_polled):
            return delay + factory.poll_settings.poll_interval + POLL_DELAY_MARGIN_SECONDS
        return delay

    def track_value(self, key: Hashable, value: Any) -> TrackedValue:
        tracked_values = self._environment.tracked_values
        record = tracked_values.get(key)
        if not record or record[0] != value:
            record = tracked_values[key] = value, TrackedValue(self.now, has_changed=bool(record))
        return record[1]

    def requeue_at(self, timestamp: float) -> None:
        self._requeue_time = min(self._requeue_time, timestamp)

    def add_checks(self, token: Hashable, build_checks: Callable[[], Sequence[Check]]) -> None:
        self._added_checks = AddedChecks(token, build_checks)

    def get_effects(self) -> EvaluationEffects:
        """Return what the evaluation has requested through this context."""
        return EvaluationEffects(self._dependencies, self._requeue_time, self._added_checks)

    def _build_not_synced_error(self, informer: Informer | None) -> NotSyncedError:
        if informer and (error := informer.last_error):
            return NotSyncedError(error.reason, str(error), is_forbidden=informer.is_forbidden)
        return NotSyncedError.from_pending_request(self._environment.factory.client.pending_description)
