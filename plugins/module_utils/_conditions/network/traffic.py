"""The destinations that each client pod checks, and the parsing of its termination message."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from ..._common.index_queries import IndexQuery, IndexSpec
from ..._common.resource_types import KindName
from ..._common.unstructured import KubeObject, get_dicts, get_field, get_int, get_string, get_strings
from .scripts import SERVER_PORT
from .settings import DNS, POD_TO_POD, SERVICE, NetworkSettings

Item = TypeVar("Item")

# The kinds of destination. CLIENT_SCRIPT has a function check_KIND for each.
PEER, API, NEW_SERVICE, RESOLVER, DNS_ENDPOINT, DNS_NAME = "peer", "api", "service", "resolver", "endpoint", "name"
CHECK_BY_KIND = {PEER: POD_TO_POD, API: SERVICE, NEW_SERVICE: SERVICE, RESOLVER: DNS, DNS_ENDPOINT: DNS, DNS_NAME: DNS}

OK, STALLED = "ok", "stalled"
# The outcomes in which no response arrived, as opposed to a wrong one.
CONNECTION_ERRORS = "timeout", "refused", "unreachable", "error"

MAX_FULL_MESH_NODES = 20
SAMPLED_PEER_COUNT = 8
MAX_DNS_ENDPOINTS_PER_CLIENT = 20


class Destination(NamedTuple):
    kind: str
    # "ADDRESS:PORT", or the name for DNS_NAME. Empty for API and RESOLVER, which the pod's environment provides.
    address: str = ""
    # The pod that has the address, and its node.
    pod: str = ""
    node: str = ""

    @property
    def is_ipv6(self) -> bool:
        return self.address.startswith("[")


class Server(NamedTuple):
    """A running server pod."""

    node: str
    pod: str
    addresses: tuple[str, ...]


class ClientReport(NamedTuple):
    outcomes: Mapping[Destination, str]
    # The cluster domain and the first nameserver of the pod's resolv.conf.
    domain: str = ""
    resolver: str = ""
    # "ADDRESS:PORT" of the Service default/kubernetes.
    api_address: str = ""


def join_host_port(host: str, port: object) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _list_ready_dns_endpoints(endpoint_slice: KubeObject) -> tuple[Destination, ...]:
    ports = [get_int(port, "port") for port in get_dicts(endpoint_slice, "ports") if port.get("protocol") == "UDP"]
    return tuple(
        Destination(
            DNS_ENDPOINT,
            join_host_port(address, port),
            get_string(endpoint, "targetRef.name"),
            get_string(endpoint, "nodeName"),
        )
        for endpoint in get_dicts(endpoint_slice, "endpoints")
        if get_field(endpoint, "conditions.ready") is not False
        for address in get_strings(endpoint, "addresses")[:1]
        for port in ports[:1]
    )


_DNS_SLICE_INDEX = IndexSpec(KindName("EndpointSlice"), lambda obj: (None, _list_ready_dns_endpoints(obj)))
# An EndpointSlice has the labels of its Service.
KUBE_DNS_SLICES = IndexQuery(_DNS_SLICE_INDEX, "kube-system", None, label_selector="k8s-app=kube-dns")
OPENSHIFT_DNS_SLICES = IndexQuery(
    _DNS_SLICE_INDEX, "openshift-dns", None, label_selector="kubernetes.io/service-name=dns-default"
)


def _select_evenly(items: Sequence[Item], *, start_index: int, count: int) -> list[Item]:
    """Return `count` of `items` at equal distances from `start_index`, wrapping around, or all if there are no more."""
    if len(items) <= count:
        return list(items)
    return [items[(start_index + step * len(items) // count) % len(items)] for step in range(count)]


def select_peers(servers: Sequence[Server], index: int) -> list[Server]:
    """Return the servers that the client on the node of `servers[index]` connects to, that server included.

    Above MAX_FULL_MESH_NODES, each server is also the peer of SAMPLED_PEER_COUNT clients on other nodes.
    """
    if len(servers) <= MAX_FULL_MESH_NODES:
        return list(servers)
    return _select_evenly(servers, start_index=index, count=SAMPLED_PEER_COUNT + 1)


def plan_destinations(
    settings: NetworkSettings,
    servers: Sequence[Server],
    index: int,
    service_addresses: Iterable[str],
    dns_endpoints: Sequence[Destination],
) -> tuple[Destination, ...]:
    """Return the destinations for the node of `servers[index]`, in the IP families in which its pod has an address."""
    destinations = [Destination(API), Destination(RESOLVER)]
    destinations += [Destination(DNS_NAME, name) for name in settings.dns_names]
    ip_destinations = [
        Destination(PEER, join_host_port(address, SERVER_PORT), peer.pod, peer.node)
        for peer in select_peers(servers, index)
        for address in peer.addresses
    ]
    ip_destinations += [Destination(NEW_SERVICE, join_host_port(address, SERVER_PORT)) for address in service_addresses]
    ip_destinations += _select_evenly(dns_endpoints, start_index=index, count=MAX_DNS_ENDPOINTS_PER_CLIENT)
    families = {":" in address for address in servers[index].addresses}
    destinations += [destination for destination in ip_destinations if destination.is_ipv6 in families]
    return tuple(destination for destination in destinations if CHECK_BY_KIND[destination.kind] in settings.checks)


def build_client_arguments(destinations: Iterable[Destination]) -> list[str]:
    return [
        argument
        for kind, address, pod, _node in destinations
        for argument in (kind, f"{address}/{pod}" if kind == PEER else address)
    ]


def parse_client_report(message: str, destinations: Sequence[Destination]) -> ClientReport:
    """Parse the termination message of a client that was given `destinations`. A missing line is a failure."""
    values = {key: value for key, _space, value in (line.partition(" ") for line in message.splitlines())}
    outcomes = {destination: values.get(str(index)) or "no-result" for index, destination in enumerate(destinations)}
    api_host, _space, api_port = values.get("api", "").partition(" ")
    return ClientReport(
        outcomes, values.get("domain", ""), values.get("resolver", ""), join_host_port(api_host, api_port)
    )
