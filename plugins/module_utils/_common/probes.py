"""The probes: requests that no watch can replace, and that are therefore repeated.

A probe is only a description, so that pure rules can name one. `_client/probes` executes it. Probes with the same
class and the same arguments are equal, and share one poller.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, Protocol, TypeVar

from .resource_types import ApiResource
from .unstructured import KubeObject

Value = TypeVar("Value")


class ProbeResult(Generic[Value]):
    """The outcome of a probe that reached the API server. If it does not, the executor raises ClientError."""

    def __init__(self, value: Value, *, succeeded: bool = True, error: str = "", request_time: float = 0) -> None:
        self.value = value
        self.succeeded = succeeded
        # Why the probe did not succeed. It never contains a response body, a log line or Secret data.
        self.error = error
        # The monotonic time at which the probe was sent. The prober sets it.
        self.request_time = request_time


class Probe(Generic[Value]):
    """Base class. `Value` is the type of ProbeResult.value. Not a dataclass, because that module is slow to import."""

    # A successful result stays valid, so the probe is not repeated to confirm a success.
    skip_confirmation = True

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((type(self), *vars(self).values()))


class ServerInfo(NamedTuple):
    address: str
    # gitVersion, or "" if the server did not reveal it.
    version: str


class ApiHealthProbe(Probe[ServerInfo]):
    """Succeeds if /readyz passes and the credentials are accepted. An empty `host` is the configured server."""

    skip_confirmation = False

    def __init__(self, host: str) -> None:
        self.host = host


class AnonymousApiProbe(Probe[ServerInfo]):
    """Succeeds if an API server responds to a request without credentials, even with 401 or 403."""

    skip_confirmation = False

    def __init__(self, host: str) -> None:
        self.host = host


class DefaultNamespaceProbe(Probe[str]):
    """Returns the namespace of the kubeconfig context."""


class CategoryKinds(NamedTuple):
    # (kind, group) pairs.
    kinds: tuple[tuple[str, str], ...]
    unavailable_versions: tuple[str, ...]


class CategoryProbe(Probe[CategoryKinds]):
    """Succeeds if discovery lists any kind in `category`."""

    # A CRD can join the category at any time, and its objects must then be checked.
    skip_confirmation = False

    def __init__(self, category: str) -> None:
        self.category = category


class DiscoveryProbe(Probe[frozenset[tuple[str, str]]]):
    """Returns the (version, plural) pairs that `group` serves. Succeeds unless `expected` is set and not among them."""

    def __init__(self, group: str, expected: tuple[str, str] | None = None) -> None:
        self.group = group
        self.expected = expected


class StatusSchemaProbe(Probe["bool | None"]):
    """Returns whether the schema of `resource` has a writable status, or None if the schema does not say."""

    def __init__(self, resource: ApiResource) -> None:
        self.resource = resource


class StatusFieldsProbe(Probe["frozenset[str]"]):
    """Returns the names of the fields that the schema of `resource` declares directly under status."""

    def __init__(self, resource: ApiResource) -> None:
        self.resource = resource


class MinimumProbe(Probe[float]):
    """Returns the minimum of `measure` in the first page that has a value, which avoids listing a large cluster."""

    def __init__(self, resource: ApiResource, measure: Callable[[KubeObject], float | None]) -> None:
        self.resource = resource
        self.measure = measure


class ListProbe(Probe[list[Value]]):
    """Returns `transform` of each matching object in the first few pages. An empty `namespace` means all."""

    def __init__(
        self,
        resource: ApiResource,
        namespace: str,
        transform: Callable[[KubeObject], Value],
        *,
        name: str = "",
        label_selector: str = "",
        field_selector: str = "",
        metadata_only: bool = False,
    ) -> None:
        self.resource = resource
        self.namespace = namespace
        self.transform = transform
        self.name = name
        self.label_selector = label_selector
        self.field_selector = field_selector
        self.metadata_only = metadata_only


class ObjectProbe(Probe["Value | None"]):
    """Returns `transform` of one object, and succeeds if it exists. A different `cache_key` reads it again."""

    def __init__(
        self,
        resource: ApiResource,
        namespace: str,
        name: str,
        transform: Callable[[KubeObject], Value],
        *,
        cache_key: Hashable = None,
    ) -> None:
        self.resource = resource
        self.namespace = namespace
        self.name = name
        self.transform = transform
        self.cache_key = cache_key


class DryRunProbe(Probe[int]):
    """Applies the JSON `content` as a server-side dry run.

    The value is the HTTP status. It is 404 for an unserved kind, and 422 for a schema violation or a removed version.
    """

    skip_confirmation = False

    def __init__(self, content: str, namespace: str) -> None:
        self.content = content
        self.namespace = namespace


class KubeletHealthProbe(Probe[None]):
    """Succeeds if the kubelet of `node` responds to /healthz. A failure proves nothing: some clusters block it."""

    def __init__(self, node: str) -> None:
        self.node = node


class WebhookProbe(Probe["bool | None"]):
    """Succeeds if a Service completes a TLS handshake.

    The value is False if the proxy found no pod endpoint, and None if the request cannot be proxied at all.
    """

    skip_confirmation = False

    def __init__(self, namespace: str, service: str, port: int) -> None:
        self.namespace = namespace
        self.service = service
        self.port = port


class HttpRequestSpec(NamedTuple):
    """The request and the expected response of the `http` option."""

    # Already percent-encoded, and validated to stay under the proxy path of the Service or pod.
    path: str
    scheme: str
    # None means any 2xx.
    expected_statuses: tuple[int, ...] | None
    body_pattern: str


class HttpProbe(Probe[int]):
    """Sends `request` through the API server proxy. `plural` is "services" or "pods". The value is the HTTP status."""

    skip_confirmation = False

    def __init__(self, plural: str, namespace: str, name: str, port: int, request: HttpRequestSpec) -> None:
        self.plural = plural
        self.namespace = namespace
        self.name = name
        self.port = port
        self.request = request


class LogMatchProbe(Probe[None]):
    """Succeeds if the log of `container` matches `pattern`. `run_id` changes when the container is replaced."""

    def __init__(self, namespace: str, pod: str, container: str, pattern: str, *, run_id: Hashable) -> None:
        self.namespace = namespace
        self.pod = pod
        self.container = container
        self.pattern = pattern
        self.run_id = run_id


class LogTailProbe(Probe[list[str]]):
    """Returns the last `line_count` lines of a container's log, or no lines if it cannot be read."""

    def __init__(self, namespace: str, pod: str, container: str, *, is_previous: bool, line_count: int) -> None:
        self.namespace = namespace
        self.pod = pod
        self.container = container
        self.is_previous = is_previous
        self.line_count = line_count


class KubeletLogProbe(Probe[None]):
    """Succeeds if the kubelet of `pod` responds to a request for the log of `container`."""

    skip_confirmation = False

    def __init__(self, namespace: str, pod: str, container: str) -> None:
        self.namespace = namespace
        self.pod = pod
        self.container = container


class WriteResponse(NamedTuple):
    # The HTTP status and the server's message, if it rejected the object.
    status: int = 0
    error: str = ""
    uid: str = ""
    # For a Service.
    cluster_ips: tuple[str, ...] = ()


class ObjectWriter(Protocol):
    """Only wait_network has one, so no other task can create a WriteProbe."""

    def write_object(self, obj: KubeObject, replaced_pod: str) -> WriteResponse:
        """Delete the pod `replaced_pod`, unless that is empty, and create `obj`. It is safe to repeat."""


class WriteProbe(Probe[WriteResponse]):
    """Calls `writer` with the JSON `content`. A different `attempt` calls it again."""

    def __init__(self, writer: ObjectWriter, content: str, replaced_pod: str, *, attempt: int) -> None:
        self.writer = writer
        self.content = content
        self.replaced_pod = replaced_pod
        self.attempt = attempt
