"""Informers: the caches that event sources fill, and their sync state. CheckInformer is in check_state.py.

An event source runs on its own thread and only posts events. The wait loop applies them, so no cache needs a lock.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Union

from .._client.cache.source import EventSource, ObjectChange, Snapshot, SourceEvent
from .._client.errors import ClientError, ForbiddenError
from .._common.index_queries import IndexQuery, IndexSpec
from .._common.probes import Probe, ProbeResult
from .._common.resource_types import ApiResource, ObjectKey
from .._common.unstructured import KubeObject

# Data that a dependent check reads besides its own object.
Dependency = Union[IndexQuery[Any], Probe[Any]]
# (IndexQuery.namespace, IndexQuery.key)
IndexKey = tuple[str, Hashable]


class Informer:
    # Assigned by InformerFactory when it starts the informer.
    source: EventSource

    def __init__(self, description: str, *, skip_confirmation: bool = False) -> None:
        # Identifies the informer in debug records.
        self.description = description
        # What it has read stays valid, so a success does not read it again.
        self.skip_confirmation = skip_confirmation
        # There has been a snapshot, and no error since.
        self.is_synced = False
        # There has been a snapshot at any time.
        self.has_synced = False
        self.was_polled = False
        self.last_error: ClientError | None = None

    @property
    def is_forbidden(self) -> bool:
        """A restarting API server briefly responds with 403 too, so a 403 after a snapshot is a transient error."""
        return isinstance(self.last_error, ForbiddenError) and not self.has_synced

    def apply_event(self, event: SourceEvent, now: float) -> None:
        """Update the cache with an event from `source`, and notify the informer's handler."""
        raise NotImplementedError

    def request_confirmation(self) -> None:
        """Make `source` post a snapshot whose request is sent after this call."""
        self.source.request_confirmation()

    def _update_sync_state(self, event: SourceEvent) -> None:
        if isinstance(event, Snapshot):
            self.is_synced, self.has_synced, self.last_error = True, True, None
            self.was_polled = self.was_polled or event.read_info.is_polled
        elif isinstance(event, ClientError):
            self.is_synced, self.last_error = False, event


class IndexInformer(Informer):
    """Caches a summary of each object of one IndexSpec, by index key."""

    def __init__(
        self,
        spec: IndexSpec[Any],
        namespace: str,
        *,
        on_change: Callable[[Iterable[Dependency]], None],
        on_sync_change: Callable[[IndexInformer], None],
    ) -> None:
        """`on_change` gets the queries whose result changed. `on_sync_change` is called if that may be all of them."""
        scope = f"namespace {namespace}" if namespace else "all namespaces"
        super().__init__(f"index of {spec.kind.name} in {scope}", skip_confirmation=spec.skip_confirmation)
        self._spec = spec
        self._on_change = on_change
        self._on_sync_change = on_sync_change
        self._summaries: dict[IndexKey, dict[ObjectKey, Any]] = {}
        self._index_keys: dict[ObjectKey, IndexKey] = {}
        # The queries that this informer serves, and the inverse mapping.
        self.queries: dict[Dependency, IndexKey] = {}
        self._queries_by_key: defaultdict[IndexKey, set[Dependency]] = defaultdict(set)

    def add_query(self, query: IndexQuery[Any]) -> None:
        index_key = self.queries[query] = query.namespace, query.key
        self._queries_by_key[index_key].add(query)

    def remove_query(self, query: Dependency) -> None:
        self._queries_by_key[self.queries.pop(query)].discard(query)

    def list_objects(self, query: IndexQuery[Any]) -> Mapping[ObjectKey, Any]:
        return self._summaries.get((query.namespace, query.key), {})

    def transform_object(self, key: ObjectKey, obj: KubeObject, _resource: ApiResource) -> tuple[IndexKey, Any] | None:
        """Return the index key and summary of `obj`, or None if it is not indexed. Runs on the reflector's thread."""
        indexed = self._spec.transform(obj)
        return indexed and (("" if self._spec.spans_namespaces else key.namespace, indexed[0]), indexed[1])

    def apply_event(self, event: SourceEvent, now: float) -> None:
        was_synced = self.is_synced
        if isinstance(event, ObjectChange):
            self._update_object(event.key, event.value)
        else:
            self._update_sync_state(event)
            for key, indexed in event.changes.items() if isinstance(event, Snapshot) else ():
                self._update_object(key, indexed)
        if not (was_synced and self.is_synced):
            self._on_sync_change(self)

    def _update_object(self, key: ObjectKey, indexed: tuple[IndexKey, Any] | None) -> None:
        """Store a result of transform_object; None removes the object `key`."""
        old_index_key = self._index_keys.pop(key, None)
        if old_index_key and not (indexed and indexed[0] == old_index_key):
            del self._summaries[old_index_key][key]
            if not self._summaries[old_index_key]:
                del self._summaries[old_index_key]
            self._notify_queries(old_index_key)
        if indexed:
            index_key, summary = indexed
            self._index_keys[key] = index_key
            summaries = self._summaries.setdefault(index_key, {})
            if key not in summaries or summaries[key] != summary:
                summaries[key] = summary
                self._notify_queries(index_key)

    def _notify_queries(self, index_key: IndexKey) -> None:
        if queries := self._queries_by_key.get(index_key):
            self._on_change(queries)


class ProbeInformer(Informer):
    """Caches the latest result of one probe."""

    # Assigned by the first snapshot.
    result: ProbeResult[Any]

    def __init__(
        self,
        probe: Probe[Any],
        *,
        on_change: Callable[[Iterable[Dependency]], None],
        on_sync_change: Callable[[], None],
    ) -> None:
        # The description omits the probe's arguments, which can include a manifest.
        super().__init__(type(probe).__name__, skip_confirmation=probe.skip_confirmation)
        self.probe = probe
        self._on_change = on_change
        self._on_sync_change = on_sync_change

    def apply_event(self, event: SourceEvent, now: float) -> None:
        was_synced = self.is_synced
        self._update_sync_state(event)
        if isinstance(event, Snapshot):
            self.result = event.changes[self.probe]
        self._on_change((self.probe,))
        if was_synced != self.is_synced:
            self._on_sync_change()
