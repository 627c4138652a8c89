"""Rules for Services, Ingresses, endpoints and ServiceCIDRs."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_dicts, get_field, get_string, get_strings
from ..model.status import READY, ResourceStatus, make_pending, make_ready
from .single_condition import get_status_from_condition


def _get_address_status(obj: KubeObject, provider: str) -> ResourceStatus:
    for entry in get_dicts(obj, "status.loadBalancer.ingress"):
        address = get_string(entry, "ip") or get_string(entry, "hostname")
        if address:
            return make_ready("HasAddress", f"has the address {address}")
    return make_pending("NoAddress", f"no {provider} has assigned an address yet (status.loadBalancer.ingress)")


def get_service_status(obj: KubeObject) -> ResourceStatus:
    service_type = get_string(obj, "spec.type") or "ClusterIP"
    if service_type == "LoadBalancer":
        status, external_ips = _get_address_status(obj, "load balancer"), get_strings(obj, "spec.externalIPs")
        return (
            make_ready("HasAddress", f"has the external address {external_ips[0]}")
            if external_ips and status.state is not READY
            else status
        )
    return make_ready("Exists", f"exists, with the type {service_type}")


def get_ingress_status(obj: KubeObject) -> ResourceStatus:
    return _get_address_status(obj, "ingress controller")


def get_status_from_endpoint_counts(ready_count: int, total_count: int) -> ResourceStatus:
    message = f"{ready_count} of {total_count} endpoints ready"
    return make_ready("HasEndpoints", message) if ready_count else make_pending("NoEndpoints", message)


def get_endpoints_status(obj: KubeObject) -> ResourceStatus:
    subsets = get_dicts(obj, "subsets")
    ready_count = sum(len(get_dicts(subset, "addresses")) for subset in subsets)
    return get_status_from_endpoint_counts(
        ready_count, ready_count + sum(len(get_dicts(subset, "notReadyAddresses")) for subset in subsets)
    )


def is_endpoint_ready(endpoint: KubeObject) -> bool:
    """The EndpointSlice API defines an unset `ready` as true."""
    return get_field(endpoint, "conditions.ready") in (True, None)


def get_endpoint_slice_status(obj: KubeObject) -> ResourceStatus:
    endpoints = get_dicts(obj, "endpoints")
    return get_status_from_endpoint_counts(sum(map(is_endpoint_ready, endpoints)), len(endpoints))


def get_service_cidr_status(obj: KubeObject) -> ResourceStatus:
    return get_status_from_condition(obj, "Ready")
