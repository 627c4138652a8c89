"""The list, get and watch verbs, on unstructured objects."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from .._common.resource_types import ApiResource
from .._common.threads import start_thread
from .._common.unstructured import KubeObject
from .api_client import ApiClient, decode_json
from .errors import NotFoundError, ResponseTooLargeError, ServerError, build_status_error
from .request import JSON, Request, RequestAttempt, Response
from .tunables import WATCH_GRACE_SECONDS

# The item limit of the first page. Later pages are sized to _TARGET_PAGE_BYTES, up to _MAX_PAGE_SIZE items.
PAGE_SIZE = 500
# A parsed page needs up to ten times its size in memory. Above _MAX_PAGE_BYTES, it is requested with a lower limit.
_TARGET_PAGE_BYTES = 3 << 20
_MAX_PAGE_BYTES = 8 << 20
_MAX_PAGE_SIZE = 2000
# An object of these kinds can be 1 MB, so the first page is only a sample.
_LARGE_KINDS = ("ConfigMap", "CustomResourceDefinition", "Secret")
_SAMPLE_PAGE_SIZE = 8


class ResourceQuery(NamedTuple):
    resource: ApiResource
    # Empty for all namespaces, and for a cluster-scoped kind.
    namespace: str = ""
    name: str = ""
    label_selector: str = ""
    field_selector: str = ""
    metadata_only: bool = False

    @property
    def path(self) -> str:
        resource = self.resource
        scope = f"/namespaces/{quote(self.namespace, safe='')}" if self.namespace and resource.namespaced else ""
        return f"/{'apis' if resource.group else 'api'}/{resource.api_version}{scope}/{resource.plural}"

    def build_url(self, **parameters: Any) -> str:
        escaped_name = self.name.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
        field_selector = ",".join(filter(None, (escaped_name and f"metadata.name={escaped_name}", self.field_selector)))
        parameters.update(labelSelector=self.label_selector, fieldSelector=field_selector)
        return f"{self.path}?{urlencode({key: value for key, value in parameters.items() if value})}"

    def build_accept_header(self, metadata_kind: str) -> str:
        return f"{JSON};as={metadata_kind};g=meta.k8s.io;v=v1,{JSON}" if self.metadata_only else JSON

    def set_type_meta(self, objects: list[KubeObject]) -> list[KubeObject]:
        """Set apiVersion and kind, which list items omit and metadata-only responses replace."""
        type_meta = {"apiVersion": self.resource.api_version, "kind": self.resource.kind}
        for obj in objects:
            obj.update(type_meta)
        return objects


class Page(NamedTuple):
    items: list[KubeObject]
    resource_version: str
    # The estimated size of the remaining pages. 0 if the server sends no remainingItemCount.
    remaining_bytes: float
    request_time: float
    response_time: float
    # remainingItemCount. The server omits it if the list has a selector.
    remaining_count: int = 0


def _fetch_page(client: ApiClient, query: ResourceQuery, page_size: int, continue_token: str) -> Response:
    request = Request(
        query.build_url(limit=page_size, **{"continue": continue_token}),
        query.build_accept_header("PartialObjectMetadataList"),
        list_key="" if query.name and (query.namespace or not query.resource.namespaced) else query.build_url(),
    )
    if page_size <= _SAMPLE_PAGE_SIZE:
        return client.send_request(request)
    try:
        return client.send_request(request._replace(max_bytes=_MAX_PAGE_BYTES))
    except ResponseTooLargeError:
        return _fetch_page(client, query, max(page_size // 16, _SAMPLE_PAGE_SIZE), continue_token)


def iter_pages(
    client: ApiClient, query: ResourceQuery, size: int = PAGE_SIZE, *, prefetch: bool = False
) -> Iterator[Page]:
    """Yield a consistent list. No resourceVersion is sent: with 0, a server that has lost etcd serves stale data.

    With `prefetch`, the next page is requested while the caller processes the current one.
    """
    if query.resource.kind in _LARGE_KINDS and not (query.metadata_only and client.transport_factory.supports_headers):
        size = _SAMPLE_PAGE_SIZE
    response = _fetch_page(client, query, size, "")
    while True:
        document = decode_json(response.body)
        if "items" not in document:
            raise ServerError(f"the response to {query.path} is not a list")
        metadata, items = document.get("metadata") or {}, query.set_type_meta(document.pop("items") or [])
        bytes_per_item = len(response.body) / max(len(items), 1)
        continue_token, size = (
            metadata.get("continue", ""),
            min(max(int(_TARGET_PAGE_BYTES / bytes_per_item), 1), _MAX_PAGE_SIZE),
        )
        get_next_response: Callable[[], Response] = partial(_fetch_page, client, query, size, continue_token)
        if continue_token and prefetch:
            get_next_response = start_thread(get_next_response)
        remaining_count = metadata.get("remainingItemCount", 0)
        remaining_bytes = bytes_per_item * remaining_count
        yield Page(
            items,
            metadata.get("resourceVersion", ""),
            remaining_bytes,
            response.request_time,
            response.response_time,
            remaining_count,
        )
        if not continue_token:
            return
        response = get_next_response()


def get_object(client: ApiClient, query: ResourceQuery) -> KubeObject | None:
    """Return the object, or None if it does not exist. Raises NotFoundError if its kind is not served."""
    try:
        response = client.get_json(
            f"{query.path}/{quote(query.name, safe='')}", query.build_accept_header("PartialObjectMetadata")
        )
    except NotFoundError as error:
        if error.detail.rstrip().endswith('" not found'):
            return None
        raise
    if "metadata" not in response:
        raise ServerError(f"the response to {query.path} is not an object")
    return query.set_type_meta([response])[0]


def build_watch_attempt(
    client: ApiClient, query: ResourceQuery, resource_version: str, *, timeout: int
) -> RequestAttempt:
    url = query.build_url(
        watch="true", resourceVersion=resource_version, allowWatchBookmarks="true", timeoutSeconds=timeout
    )
    read_timeout = timeout + WATCH_GRACE_SECONDS + 2 * (client.latency or 0)
    return RequestAttempt(
        Request(url, query.build_accept_header("PartialObjectMetadata"), read_timeout, is_watch=True),
        clock=client.clock,
    )


def iter_watch_events(
    client: ApiClient, query: ResourceQuery, attempt: RequestAttempt
) -> Iterator[tuple[str, KubeObject]]:
    """Yield the type and the object of each event of one watch request."""
    for event in client.stream_watch(attempt):
        obj = event.get("object")
        if not isinstance(obj, dict):
            raise ServerError(f"the response to a watch of {query.path} is not an event")
        if event.get("type") == "ERROR":
            raise build_status_error(obj.get("code", 500), obj.get("message", ""))
        yield event["type"], query.set_type_meta([obj])[0]
