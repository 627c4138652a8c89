"""The endpoints of a Service, from its EndpointSlices, and the check that a Service has a ready one."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from ..._common.index_queries import IndexQuery, IndexSpec
from ..._common.label_selectors import format_label_selector
from ..._common.resource_types import KindName
from ..._common.unstructured import KubeObject, get_dict, get_dicts, get_label, get_string, get_strings
from ..builtin.networking import get_status_from_endpoint_counts, is_endpoint_ready
from ..model.context import EvaluationContext, NotSyncedError
from ..model.evaluation import DependentCheck
from ..model.status import ResourceStatus
from .leases import LIST_NODE_LEASES, check_lease_overdue

_SERVICE_NAME_LABEL = "kubernetes.io/service-name"


class Endpoint(NamedTuple):
    # The pod's name if the endpoint is a pod, and otherwise its address.
    name: str
    is_ready: bool
    is_pod: bool
    node: str


def _summarize_endpoint(entry: KubeObject) -> Endpoint:
    name = get_string(entry, "targetRef.name") or ",".join(get_strings(entry, "addresses"))
    is_pod = get_string(entry, "targetRef.kind") == "Pod"
    return Endpoint(name, is_ready=is_endpoint_ready(entry), is_pod=is_pod, node=get_string(entry, "nodeName"))


def _index_endpoint_slice(obj: KubeObject) -> tuple[Hashable, frozenset[Endpoint]]:
    return get_label(obj, _SERVICE_NAME_LABEL), frozenset(map(_summarize_endpoint, get_dicts(obj, "endpoints")))


_ENDPOINT_SLICE_INDEX = IndexSpec(KindName("EndpointSlice"), _index_endpoint_slice)


def list_endpoints(namespace: str, service: str, context: EvaluationContext) -> set[Endpoint]:
    """A pod of a dual-stack Service is in one slice for each address family, and is returned once."""
    query = IndexQuery(_ENDPOINT_SLICE_INDEX, namespace, service, label_selector=f"{_SERVICE_NAME_LABEL}={service}")
    return {endpoint for endpoints in context.list_objects(query).values() for endpoint in endpoints}


def iter_service_checks(service: KubeObject) -> Iterator[DependentCheck]:
    """Yield the checks that `service`, which has a selector, has a ready endpoint on a node with a heartbeat."""
    namespace, name = get_string(service, "metadata.namespace"), get_string(service, "metadata.name")
    selector = format_label_selector({"matchLabels": get_dict(service, "spec.selector")})

    def check_endpoints(context: EvaluationContext) -> ResourceStatus:
        endpoints = list_endpoints(namespace, name, context)
        status = get_status_from_endpoint_counts(sum(endpoint.is_ready for endpoint in endpoints), len(endpoints))
        return status if endpoints else status._replace(message=f"has no endpoints for its selector {selector}")

    def check_nodes(context: EvaluationContext) -> ResourceStatus | None:
        try:
            nodes = {endpoint.node for endpoint in list_endpoints(namespace, name, context) if endpoint.is_ready}
        except NotSyncedError:
            # check_endpoints reports this error.
            return None
        status = None
        for node in sorted(nodes):
            status = check_lease_overdue(node, context, node_count=len(nodes)) if node else None
            if not status:
                break
        return status and status._replace(message=f"no ready endpoint is on a live node: {status.message}")

    yield DependentCheck("list endpointslices", check_endpoints)
    yield DependentCheck(LIST_NODE_LEASES, check_nodes)
