"""EvaluationContext: everything that a dependent check can read besides its own object."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from ..._common.index_queries import IndexQuery
from ..._common.probes import Probe, ProbeResult
from ..._common.resource_types import ObjectKey
from .reasons import NO_ANSWER

Item = TypeVar("Item")
Value = TypeVar("Value")


class NotSyncedError(Exception):
    """The requested data is not in the cache: the first request for it is pending, or it has failed."""

    def __init__(self, reason: str, message: str, *, is_forbidden: bool = False) -> None:
        super().__init__(message)
        self.reason = reason
        self.is_forbidden = is_forbidden

    @classmethod
    def from_pending_request(cls, source_description: str) -> NotSyncedError:
        return cls(NO_ANSWER, f"no response yet from {source_description}")

    @property
    def is_request_pending(self) -> bool:
        return self.reason == NO_ANSWER


class TrackedValue(NamedTuple):
    # The monotonic time at which the current value was first seen.
    first_seen: float
    # The key had a different value earlier in this wait.
    has_changed: bool


class EvaluationContext(Protocol):
    """No method blocks. The engine runs a check again whenever data that the check has read changes."""

    @property
    def start_time(self) -> float:
        """The monotonic time at which the wait started."""

    @property
    def now(self) -> float:
        """The current monotonic time."""

    @property
    def server_time(self) -> float:
        """`now` by the API server's clock, in seconds since the epoch."""

    @property
    def applied_at(self) -> float:
        """The latest server time at which an object of the manifests was applied."""

    @property
    def peer_count(self) -> int:
        """The number of objects of the same check that have dependent checks."""

    def list_objects(self, query: IndexQuery[Value]) -> Mapping[ObjectKey, Value]:
        """Return the summaries of the objects that match `query`. Raises NotSyncedError."""

    def get_probe_result(self, probe: Probe[Value]) -> ProbeResult[Value]:
        """Return the latest result of `probe`. Raises NotSyncedError."""

    def get_max_event_delay(self, query: IndexQuery[Any]) -> float:
        """Return how many seconds a change to the objects of `query` can take to reach the cache."""

    def track_value(self, key: Hashable, value: Any) -> TrackedValue:
        """Record that `key` has `value`, and return since when."""

    def requeue_at(self, timestamp: float) -> None:
        """Run this check again at the monotonic time `timestamp`, even if no data changes."""

    def add_checks(self, token: Hashable, build_checks: Callable[[], Sequence[Any]]) -> None:
        """Add the checks from `build_checks` to the wait, for as long as this check passes the same `token`."""


def map_collecting_errors(function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """Apply `function` to all `items` before raising a NotSyncedError, so that their requests start in parallel.

    A failed request is raised in preference to a pending one.
    """
    results, errors = [], []
    for item in items:
        try:
            results.append(function(item))
        except NotSyncedError as error:
            errors.append(error)
    if errors:
        raise min(errors, key=lambda error: error.is_request_pending)
    return results


def get_server_start_time(context: EvaluationContext) -> float:
    """Return the time at which the wait started, by the API server's clock."""
    return context.server_time - (context.now - context.start_time)
