"""Whether a NetworkPolicy, and not a fault, explains the connections that failed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..._common.index_queries import IndexSpec
from ..._common.label_selectors import matches_selector
from ..._common.resource_types import KindName
from ..._common.unstructured import KubeObject, get_dict, get_dicts, get_int, get_string, get_strings
from .scripts import SERVER_PORT
from .traffic import API, CHECK_BY_KIND, CONNECTION_ERRORS, NEW_SERVICE, PEER, ClientReport

_DNS_PORT = 53
# A policy applies after the Service address is translated, so it sees the API server's own port.
_API_SERVER_PORT = 6443


class Policy(NamedTuple):
    namespace: str
    name: str
    spec: KubeObject


class PodLabels(NamedTuple):
    client: Mapping[str, str]
    server: Mapping[str, str]


def _index_policy(obj: KubeObject) -> tuple[None, Policy]:
    return None, Policy(get_string(obj, "metadata.namespace"), get_string(obj, "metadata.name"), get_dict(obj, "spec"))


POLICY_INDEX = IndexSpec(KindName("NetworkPolicy"), _index_policy)


def _is_port_allowed(rule: KubeObject, port: int, protocol: str) -> bool:
    entries = get_dicts(rule, "ports")
    return not entries or any(
        entry.get("protocol", "TCP") == protocol
        and ("port" not in entry or get_int(entry, "port") <= port <= get_int(entry, "endPort", get_int(entry, "port")))
        for entry in entries
    )


def _is_pod_allowed(peers: Sequence[KubeObject], namespace: str, labels: Mapping[str, str]) -> bool:
    """Only the namespace's name label is known, so a rule that selects it by another label does not count."""
    namespace_labels = {"kubernetes.io/metadata.name": namespace}
    return not peers or any(
        "ipBlock" not in peer
        and matches_selector(get_dict(peer, "namespaceSelector"), namespace_labels)
        and matches_selector(get_dict(peer, "podSelector"), dict(labels))
        for peer in peers
    )


def _is_egress_allowed(rule: KubeObject, kind: str, namespace: str, labels: PodLabels) -> bool:
    peers = get_dicts(rule, "to")
    if kind in (PEER, NEW_SERVICE):
        return _is_port_allowed(rule, SERVER_PORT, "TCP") and _is_pod_allowed(peers, namespace, labels.server)
    if kind == API:
        return not peers and _is_port_allowed(rule, _API_SERVER_PORT, "TCP")
    # A rule that names the DNS port is taken to name the cluster's DNS servers too, so a DNS outage is still a fault.
    return _is_port_allowed(rule, _DNS_PORT, "UDP") and (not peers or bool(get_dicts(rule, "ports")))


def _list_isolating_policies(policies: Iterable[Policy], policy_type: str, labels: Mapping[str, str]) -> list[Policy]:
    return [
        policy
        for policy in policies
        if policy_type in get_strings(policy.spec, "policyTypes")
        and matches_selector(get_dict(policy.spec, "podSelector"), dict(labels))
    ]


def find_blocking_policy(policies: Sequence[Policy], kind: str, labels: PodLabels) -> Policy | None:
    """Return a policy that isolates the pods, unless a rule of any such policy allows destinations of `kind`."""
    egress_policies = _list_isolating_policies(policies, "Egress", labels.client)
    if egress_policies and not any(
        _is_egress_allowed(rule, kind, policy.namespace, labels)
        for policy in egress_policies
        for rule in get_dicts(policy.spec, "egress")
    ):
        return egress_policies[0]
    ingress_policies = _list_isolating_policies(policies, "Ingress", labels.server)
    if kind not in (PEER, NEW_SERVICE) or any(
        _is_port_allowed(rule, SERVER_PORT, "TCP")
        and _is_pod_allowed(get_dicts(rule, "from"), policy.namespace, labels.client)
        for policy in ingress_policies
        for rule in get_dicts(policy.spec, "ingress")
    ):
        return None
    return next(iter(ingress_policies), None)


def list_unreachable_kinds(reports: Iterable[ClientReport]) -> set[str]:
    """Return the kinds of destination of which no client reached any."""
    has_only_errors: defaultdict[str, bool] = defaultdict(lambda: True)
    for report in reports:
        for destination, outcome in report.outcomes.items():
            has_only_errors[destination.kind] &= outcome in CONNECTION_ERRORS
    return {kind for kind, is_unreachable in has_only_errors.items() if is_unreachable}


def map_blocked_kinds(policies: Sequence[Policy], unreachable_kinds: set[str], labels: PodLabels) -> dict[str, Policy]:
    """Return the policy that blocks each kind of destination.

    A policy is the same on every node, and some network plugins enforce none. It is therefore the cause only if a kind
    of destination that it blocks is unreachable from all nodes.
    """
    blocked = {kind: policy for kind in CHECK_BY_KIND if (policy := find_blocking_policy(policies, kind, labels))}
    return blocked if unreachable_kinds & blocked.keys() else {}
