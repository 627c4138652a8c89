"""The requests of wait_network: the creation and deletion of its temporary objects, and the kubelet check."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from urllib.parse import quote, urlencode

from ..._common.probes import KubeletLogProbe, ProbeResult, WriteProbe, WriteResponse
from ..._common.resource_types import BUILT_IN_BY_NAME
from ..._common.threads import MAX_PARALLEL_CALLS, map_in_parallel
from ..._common.unstructured import KubeObject, get_string, get_strings
from ..api_client import ApiClient
from ..errors import ClientError, ConflictError, ForbiddenError, TooManyRequestsError, UnauthorizedError
from ..verbs import ResourceQuery
from ..writes import create_object, delete_object
from .api_proxy import build_object_path, send_proxied_request
from .executor import ProbeClients, register_executor

# The kubelet's response for a container that has not started.
_CONTAINER_WAITING = "is waiting to start"


class TemporaryObjects:
    """Creates the objects of one run in one namespace, and records them so that it can delete them."""

    def __init__(self, client: ApiClient, namespace: str, label_selector: str) -> None:
        self._client = client
        self._namespace = namespace
        self._label_selector = label_selector
        # Requests queue here and not in the client, where the end of the run could not cancel them.
        self._write_slots = threading.Semaphore(MAX_PARALLEL_CALLS)
        # Guards the next three fields.
        self._condition = threading.Condition()
        self._is_closed = False
        self._open_write_count = 0
        # The (kind, name) of each object that exists, or may exist because its request got no response.
        self._objects: set[tuple[str, str]] = set()

    def write_object(self, obj: KubeObject, replaced_pod: str) -> WriteResponse:
        with self._write_slots:
            with self._condition:
                if self._is_closed:
                    raise ClientError("the wait has ended")
                self._open_write_count += 1
            try:
                if ("Pod", replaced_pod) in self._objects:
                    # Without the permission to delete, the pod remains until the garbage collector deletes it.
                    with suppress(ForbiddenError):
                        self._delete_object("Pod", replaced_pod)
                return self._create_object(obj)
            finally:
                with self._condition:
                    self._open_write_count -= 1
                    self._condition.notify_all()

    def delete_all(self, *, max_write_wait: float) -> None:
        """Reject further writes, wait up to `max_write_wait` seconds for open ones, and delete every object.

        Raises ClientError. A pod whose creation completes later has a deleted owner, so it is garbage collected.
        """
        with self._condition:
            self._is_closed = True
            self._condition.wait_for(lambda: not self._open_write_count, max_write_wait)
            objects = sorted(self._objects)
        deletions: list[Callable[[], None]] = [partial(self._delete_object, *key) for key in objects if key[0] != "Pod"]
        if pod_names := [name for kind, name in objects if kind == "Pod"]:
            deletions.append(partial(self._delete_pods, pod_names))
        if errors := list(filter(None, map_in_parallel(_run_deletion, deletions))):
            raise errors[0]

    def _get_path(self, kind: str, name: str = "") -> str:
        collection_path = ResourceQuery(BUILT_IN_BY_NAME[kind.lower()], self._namespace).path
        return f"{collection_path}/{quote(name, safe='')}" if name else collection_path

    def _create_object(self, obj: KubeObject) -> WriteResponse:
        key = kind, name = obj["kind"], obj["metadata"]["name"]
        with self._condition:
            may_exist = key in self._objects
            self._objects.add(key)
        try:
            created = create_object(self._client, self._get_path(kind), obj)
        except ConflictError as error:
            # A concurrent update of a ResourceQuota is a conflict too.
            if "already exists" not in error.detail:
                raise
            # The name contains the run ID, so an earlier request of this run has created the object.
            created = {} if kind == "Pod" else self._client.get_json(self._get_path(kind, name))
        except ClientError as error:
            if 400 <= error.status < 500 and not may_exist:
                with self._condition:
                    self._objects.discard(key)
            if not error.status or isinstance(error, (TooManyRequestsError, UnauthorizedError)):
                raise
            return WriteResponse(error.status, error.detail or str(error))
        cluster_ips = tuple(get_strings(created, "spec.clusterIPs"))
        return WriteResponse(uid=get_string(created, "metadata.uid"), cluster_ips=cluster_ips)

    def _delete_object(self, kind: str, name: str) -> None:
        delete_object(self._client, self._get_path(kind, name))
        with self._condition:
            self._objects.discard((kind, name))

    def _delete_pods(self, names: list[str]) -> None:
        try:
            delete_object(self._client, f"{self._get_path('Pod')}?{urlencode({'labelSelector': self._label_selector})}")
        except ForbiddenError:
            # `deletecollection` is a verb of its own in RBAC.
            map_in_parallel(partial(self._delete_object, "Pod"), names)


def _run_deletion(deletion: Callable[[], None]) -> ClientError | None:
    try:
        deletion()
    except ClientError as error:
        return error
    return None


@register_executor(WriteProbe)
def _write_object(probe: WriteProbe, _clients: ProbeClients) -> ProbeResult[WriteResponse]:
    """A rejection counts as a success of the probe, because its caller decides when to repeat the request."""
    return ProbeResult(probe.writer.write_object(json.loads(probe.content), probe.replaced_pod))


@register_executor(KubeletLogProbe, is_proxied=True)
def _probe_kubelet_log(probe: KubeletLogProbe, clients: ProbeClients) -> ProbeResult[None]:
    query = urlencode({"container": probe.container, "limitBytes": 1})
    response = send_proxied_request(clients.api, f"{build_object_path('pods', probe.namespace, probe.pod)}/log?{query}")
    detail = response.error or response.body.decode(errors="replace")
    if response.status in (200, 204) or _CONTAINER_WAITING in detail:
        return ProbeResult(None)
    return ProbeResult(None, succeeded=False, error=detail or f"HTTP {response.status}")
