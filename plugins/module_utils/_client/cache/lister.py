"""Lists and watches a scope, in as few requests as its size and the user's RBAC permissions allow."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ..._common.log import LOGGER
from ..._common.resource_types import ALL_NAMESPACES, CONTEXT_NAMESPACE, ApiResource, KindName, ObjectKey
from ..._common.threads import map_in_parallel
from ..._common.unstructured import KubeObject
from .. import verbs
from ..api_client import ApiClient
from ..discovery import Discovery
from ..errors import ClientError, ForbiddenError, NoSuchKindError, NotFoundError
from ..request import RequestAttempt
from ..verbs import ResourceQuery
from .interfaces import ListResult, ObjectHandler

# The object names to read in each namespace. An empty set selects all objects.
NamesByNamespace = Mapping[str, frozenset[str]]

# One extra request costs about as much as this many bytes of unneeded objects. A list is split into one request for
# each namespace or name if its remaining pages cost more than those requests, counted as at least _MIN_SPLIT_REQUESTS.
_BYTES_PER_REQUEST = 150_000
_MIN_SPLIT_REQUESTS = 5
# For up to _MAX_SAMPLED_NAMES names a split is likely, so the first page is only a sample that gives the list's size.
_MAX_SAMPLED_NAMES = 20
_SAMPLE_PAGE_SIZE = 100


class ListTooLargeError(ClientError):
    """The first list of a scope exceeds its max_objects."""


class ListScope(NamedTuple):
    kind: KindName
    names: NamesByNamespace
    label_selector: str = ""
    field_selector: str = ""
    metadata_only: bool = False
    # If True, a kind whose CRD was deleted has no objects, and is not an error.
    may_be_removed: bool = False
    # The kind comes from a manifest, so it is not checked for typos.
    is_kind_verified: bool = False
    # The first list raises ListTooLargeError as soon as it is known to have more objects than this.
    max_objects: float = math.inf


def merge_names(entries: Iterable[tuple[str, frozenset[str]]]) -> dict[str, frozenset[str]]:
    """Return the union of the names for each namespace. An empty set means all names, and absorbs the others."""
    merged: dict[str, frozenset[str]] = {}
    for namespace, names in entries:
        previous_names = merged.get(namespace, names)
        merged[namespace] = previous_names | names if previous_names and names else frozenset()
    return merged


def _merge_results(results: list[ListResult], watch_query: ResourceQuery | None) -> ListResult:
    oldest_version = min((result.resource_version for result in results), key=lambda version: (len(version), version))
    return ListResult(
        min(result.request_time for result in results),
        max(result.response_time for result in results),
        oldest_version,
        watch_query if oldest_version else None,
    )


class Lister:
    def __init__(self, client: ApiClient, discovery: Discovery, scope: ListScope) -> None:
        self._client = client
        self._clock = client.clock
        self._discovery = discovery
        self._scope = scope
        self._is_kind_verified = scope.is_kind_verified
        # The namespaces in which list is forbidden and get is allowed.
        self._get_only_namespaces: set[str] = set()
        self._names: NamesByNamespace = {}
        self._max_objects = scope.max_objects
        self.kind = scope.kind
        self.resource: ApiResource | None = None

    def is_complete(self, keys: Iterable[ObjectKey]) -> bool:
        """Return whether `keys` has every name in the scope, so that no other object was created and deleted unseen."""
        present = {(key.namespace, key.name) for key in keys}
        return all(
            names and all((namespace, name) in present for name in names) for namespace, names in self._names.items()
        )

    def list_objects(self, handle_object: ObjectHandler) -> ListResult:
        """Call `handle_object` for each object as its page arrives, so that only one page is in memory."""
        start_time, scope = self._clock.get_monotonic_time(), self._scope
        try:
            self._client.connect()
            resource = self.resource = self.resource or self._discovery.resolve_kind(scope.kind)
            self._is_kind_verified = True
            aliases = {CONTEXT_NAMESPACE: self._client.namespace, ALL_NAMESPACES: ""}
            self._names = merge_names(
                (aliases.get(namespace, namespace) if resource.namespaced else "", names)
                for namespace, names in scope.names.items()
            )
            self._get_only_namespaces.clear()
            base_query = ResourceQuery(
                resource,
                label_selector=scope.label_selector,
                field_selector=scope.field_selector,
                metadata_only=scope.metadata_only,
            )
            result = self._read_names(base_query, self._names, handle_object)
            self._max_objects = math.inf
            return result
        except (NoSuchKindError, NotFoundError) as error:
            self.resource = None
            if not scope.may_be_removed:
                not_served_error = NoSuchKindError(f"the server does not serve the kind {scope.kind}")
                raise not_served_error if isinstance(error, NotFoundError) else error from None
        from .kind_removal import confirm_kind_removed

        confirm_kind_removed(self._client, self._discovery, scope.kind, is_kind_verified=self._is_kind_verified)
        return ListResult(start_time, self._clock.get_monotonic_time())

    def build_watch_attempt(self, query: ResourceQuery, resource_version: str, *, timeout: int) -> RequestAttempt:
        return verbs.build_watch_attempt(self._client, query, resource_version, timeout=timeout)

    def iter_watch_events(self, query: ResourceQuery, attempt: RequestAttempt) -> Iterator[tuple[str, KubeObject]]:
        return verbs.iter_watch_events(self._client, query, attempt)

    def _read_names(
        self, base_query: ResourceQuery, names_by_namespace: NamesByNamespace, handle_object: ObjectHandler
    ) -> ListResult:
        """Use one list if it is permitted and not too large. Otherwise read each namespace or name separately."""
        (namespace, names), *other_namespaces = names_by_namespace.items()
        partitions: list[NamesByNamespace] = []
        if other_namespaces:
            query, partitions = base_query, [dict([entry]) for entry in names_by_namespace.items()]
        elif len(names) == 1:
            query = base_query._replace(namespace=namespace, name=min(names))
        else:
            query = base_query._replace(namespace=namespace)
            partitions = [{namespace: frozenset([name])} for name in names]

        def read_partitions() -> list[ListResult]:
            return map_in_parallel(lambda partition: self._read_names(base_query, partition, handle_object), partitions)

        if query.name and query.namespace in self._get_only_namespaces:
            return self._get_object(query, handle_object)
        is_sampled = not other_namespaces and 1 < len(names) <= _MAX_SAMPLED_NAMES
        page_size = _SAMPLE_PAGE_SIZE if is_sampled else int(min(verbs.PAGE_SIZE, self._max_objects + 1))
        try:
            result = self._list_pages(query, handle_object, partition_count=len(partitions), page_size=page_size)
        except ForbiddenError as list_error:
            if not partitions:
                return self._get_instead_of_list(query, handle_object, list_error)
            LOGGER.debug("list %s is forbidden: falling back to polling %d partitions", query.path, len(partitions))
            return _merge_results(read_partitions(), None)
        if result.is_atomic:
            return result
        # The watch replays the events since the first page over the partitions, and converges on the same state.
        return _merge_results([result, *read_partitions()], query)

    def _list_pages(
        self, query: ResourceQuery, handle_object: ObjectHandler, *, partition_count: int, page_size: int
    ) -> ListResult:
        """If reading the partitions is cheaper, handle no object and return a result that is not atomic."""
        prefetch = not partition_count and page_size <= self._max_objects
        pages = verbs.iter_pages(self._client, query, page_size, prefetch=prefetch)
        page: verbs.Page | None = (first_page := next(pages))
        version = first_page.resource_version
        split_cost_bytes = max(partition_count, _MIN_SPLIT_REQUESTS) * _BYTES_PER_REQUEST
        use_list = not partition_count or first_page.remaining_bytes <= split_cost_bytes
        object_count = 0
        while page and use_list:
            object_count += len(page.items)
            if object_count + page.remaining_count > self._max_objects:
                # The engine stops this source, so retry_after only prevents a retry until then.
                raise ListTooLargeError(f"{query.path} has more than {self._max_objects} objects", retry_after=60)
            for obj in page.items:
                handle_object(obj, query.resource)
            page.items.clear()
            page = next(pages, None)
        watch_query = query if version else None
        return ListResult(first_page.request_time, first_page.response_time, version, watch_query, is_atomic=use_list)

    def _get_instead_of_list(
        self, query: ResourceQuery, handle_object: ObjectHandler, list_error: ForbiddenError
    ) -> ListResult:
        has_selector = query.label_selector or query.field_selector
        if not query.name or has_selector or (query.resource.namespaced and not query.namespace):
            raise list_error
        LOGGER.debug("list %s is forbidden: falling back to get for %s", query.path, query.name)
        try:
            result = self._get_object(query, handle_object)
        except ForbiddenError:
            raise ForbiddenError(f"{list_error}; get is also forbidden for {query.name}", list_error.status) from None
        self._get_only_namespaces.add(query.namespace)
        return result

    def _get_object(self, query: ResourceQuery, handle_object: ObjectHandler) -> ListResult:
        request_time = self._clock.get_monotonic_time()
        obj = verbs.get_object(self._client, query)
        if obj:
            handle_object(obj, query.resource)
        return ListResult(request_time, self._clock.get_monotonic_time(), is_atomic=True)
