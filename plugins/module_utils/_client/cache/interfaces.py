"""The dependencies of a Reflector. ApiClient and Lister implement them, and unit tests substitute fakes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

from ..._common.clock import Clock
from ..._common.resource_types import ApiResource, KindName, ObjectKey
from ..._common.unstructured import KubeObject
from ..request import RequestAttempt
from ..verbs import ResourceQuery
from ..watch_limiter import WatchLimiter

ObjectHandler = Callable[[KubeObject, ApiResource], None]


class ListResult(NamedTuple):
    request_time: float
    response_time: float
    # The oldest resourceVersion among the requests. Empty if one was a get, which has no list version.
    resource_version: str = ""
    # The query to watch from resource_version, if one watch can cover the whole scope.
    watch_query: ResourceQuery | None = None
    # The objects come from one list or get, and therefore from one revision.
    is_atomic: bool = False


class ListerWatcher(Protocol):
    kind: KindName
    # The resolved kind. Setting it to None makes the next list repeat discovery.
    resource: ApiResource | None

    def list_objects(self, handle_object: ObjectHandler) -> ListResult: ...

    def is_complete(self, keys: Iterable[ObjectKey]) -> bool:
        """Return whether the scope selects only by name, and `keys` contains all those names."""

    def build_watch_attempt(self, query: ResourceQuery, resource_version: str, *, timeout: int) -> RequestAttempt: ...

    def iter_watch_events(self, query: ResourceQuery, attempt: RequestAttempt) -> Iterator[tuple[str, KubeObject]]: ...


class ClientState(Protocol):
    """The state that all reflectors of one ApiClient share."""

    clock: Clock
    watch_limiter: WatchLimiter

    @property
    def latency(self) -> float | None: ...

    @property
    def last_response_time(self) -> float: ...
