"""Reduces the outcomes of all client pods to the smallest causes, as a result for each node and traffic check."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Mapping
from typing import NamedTuple

from ..._common.formatting import format_count, format_truncated_list
from .policies import Policy
from .settings import (
    DNS,
    POD_TO_POD,
    SERVICE,
    CheckResult,
    CheckState,
    make_blocked,
    make_failure,
    make_passed,
    make_skipped,
)
from .traffic import (
    API,
    CHECK_BY_KIND,
    CONNECTION_ERRORS,
    DNS_ENDPOINT,
    DNS_NAME,
    NEW_SERVICE,
    OK,
    PEER,
    RESOLVER,
    STALLED,
    ClientReport,
    Destination,
)

# By destination, each outcome other than OK.
Failures = dict[Destination, str]

_OUTCOME_DESCRIPTIONS = {
    "error": "connection failed",
    "refused": "connection refused",
    "unreachable": "no route",
    "no-answer": "no address in the response",
    "no-domain": "the search list of the pod's resolv.conf has no cluster domain",
    "no-result": "the pod reported no result",
    "wrong-address": "the address is not that of the Service",
    "wrong-server": "another server responds at that address",
}


class _Connection(NamedTuple):
    """One client's connection to the server on a node."""

    source: str
    destination: Destination
    outcome: str

    @property
    def is_lost(self) -> bool:
        return self.outcome in CONNECTION_ERRORS


def _describe_outcome(outcome: str) -> str:
    return _OUTCOME_DESCRIPTIONS.get(outcome, outcome)


def _describe_connection(connection: _Connection, family_suffix: str) -> str:
    route = f"{connection.source} -> {connection.destination.node}{family_suffix}"
    if connection.outcome == STALLED:
        return f"{route}: small requests pass, 64 kB stalls (MTU?)"
    return f"{route}: no connection ({_describe_outcome(connection.outcome)})"


def _find_common_nodes(connections_by_node: Mapping[str, list[_Connection]], outcomes: Container[str]) -> set[str]:
    """Return the nodes whose connections all have one of `outcomes`. A single one does not identify either end."""
    return {
        node
        for node, connections in connections_by_node.items()
        if len(connections) > 1 and all(connection.outcome in outcomes for connection in connections)
    }


def _describe_family_faults(connections: list[_Connection], family_suffix: str) -> defaultdict[str, list[str]]:
    """Return the messages for each node at fault, from the `connections` of one IP family."""
    remote = [connection for connection in connections if connection.source != connection.destination.node]
    outgoing: defaultdict[str, list[_Connection]] = defaultdict(list)
    incoming: defaultdict[str, list[_Connection]] = defaultdict(list)
    for connection in remote:
        outgoing[connection.source].append(connection)
        incoming[connection.destination.node].append(connection)
    messages: defaultdict[str, list[str]] = defaultdict(list)
    if len(outgoing) > 1 and all(connection.is_lost for connection in remote):
        # The message names no node, so that the report groups the nodes in one line.
        messages.update({node: [f"pods cannot reach any other node{family_suffix}"] for node in outgoing})
        return messages
    sources, targets = _find_common_nodes(outgoing, CONNECTION_ERRORS), _find_common_nodes(incoming, CONNECTION_ERRORS)
    for node in sources | targets:
        symptoms = ["cannot reach any other node"] * (node in sources)
        symptoms += ["cannot be reached from any other node"] * (node in targets)
        messages[node].append(f"pods on {node} {', and '.join(symptoms)}{family_suffix}")
    stalled_sources, stalled_targets = _find_common_nodes(outgoing, [STALLED]), _find_common_nodes(incoming, [STALLED])
    for connection in connections:
        source, target = connection.source, connection.destination.node
        if connection.outcome != OK and source not in sources and target not in targets:
            node = target if target in stalled_targets and source not in stalled_sources else source
            messages[node].append(_describe_connection(connection, family_suffix))
    return messages


def _describe_peer_faults(reports: Mapping[str, ClientReport]) -> dict[str, str]:
    by_family: defaultdict[bool, list[_Connection]] = defaultdict(list)
    for node, report in reports.items():
        for destination, outcome in report.outcomes.items():
            if destination.kind == PEER:
                by_family[destination.is_ipv6].append(_Connection(node, destination, outcome))
    messages: defaultdict[str, list[str]] = defaultdict(list)
    for is_ipv6, connections in sorted(by_family.items()):
        family_suffix = f" over IPv{6 if is_ipv6 else 4}" if len(by_family) > 1 else ""
        for node, node_messages in _describe_family_faults(connections, family_suffix).items():
            messages[node] += node_messages
    return {node: format_truncated_list(node_messages, separator="; ") for node, node_messages in messages.items()}


def _filter_kind(failures: Failures, kind: str) -> Failures:
    return {destination: outcome for destination, outcome in failures.items() if destination.kind == kind}


def _count_kind(report: ClientReport, kind: str) -> int:
    return sum(destination.kind == kind for destination in report.outcomes)


def _evaluate_service(report: ClientReport, failures: Failures, lost_nodes: list[str]) -> CheckResult:
    if outcome := failures.get(Destination(API)):
        service = f"the existing Service default/kubernetes ({report.api_address})"
        return make_failure("ServiceUnreachable", f"cannot connect to {service}: {_describe_outcome(outcome)}")
    for destination, outcome in _filter_kind(failures, NEW_SERVICE).items():
        if lost_nodes:
            # The Service has an endpoint on each of those nodes.
            return make_blocked(f"{POD_TO_POD} to {format_truncated_list(lost_nodes)}")
        message = f"cannot connect to a new Service ({destination.address}): {_describe_outcome(outcome)}"
        return make_failure("ServiceUnreachable", message)
    return make_passed("connected to an existing Service and to a new one")


def _evaluate_dns(report: ClientReport, failures: Failures, lost_nodes: list[str]) -> CheckResult:
    name = f"kubernetes.default.svc.{report.domain}".rstrip(".")
    resolver, resolver_outcome = f"the pod's resolver {report.resolver}".rstrip(), failures.get(Destination(RESOLVER))
    failed_endpoints, endpoint_count = _filter_kind(failures, DNS_ENDPOINT), _count_kind(report, DNS_ENDPOINT)
    unexplained = [
        (endpoint, outcome)
        for endpoint, outcome in failed_endpoints.items()
        if not (endpoint.node in lost_nodes and outcome in CONNECTION_ERRORS)
    ]
    if resolver_outcome in (None, *CONNECTION_ERRORS) and not unexplained:
        if failed_endpoints:
            return make_blocked(f"{POD_TO_POD} to {next(iter(failed_endpoints)).node}")
        if resolver_outcome and endpoint_count and Destination(API) in failures:
            # Every DNS endpoint responds, and the resolver is the address of their Service.
            return make_blocked(SERVICE)
    # If only some endpoints fail, the resolver fails only when it selects one of those.
    if unexplained and (not resolver_outcome or len(failed_endpoints) < endpoint_count):
        endpoint, outcome = unexplained[0]
        server = f"the DNS endpoint {endpoint.pod} ({endpoint.address})".replace("  ", " ")
        others = f" (and {len(unexplained) - 1} more)" if len(unexplained) > 1 else ""
        return make_failure(
            "DnsFailed", f"{name} does not resolve through {server}: {_describe_outcome(outcome)}{others}"
        )
    if resolver_outcome:
        detail = _describe_outcome(resolver_outcome) + ("" if endpoint_count else " (no ready DNS endpoint was found)")
        return make_failure("DnsFailed", f"{name} does not resolve through {resolver}: {detail}")
    if failed_names := _filter_kind(failures, DNS_NAME):
        messages = (
            f"{destination.address} does not resolve through {resolver}: {_describe_outcome(outcome)}"
            for destination, outcome in failed_names.items()
        )
        return make_failure("DnsFailed", format_truncated_list(messages, separator="; "))
    return make_passed(f"resolved {name} through {resolver} and {format_count(endpoint_count, 'DNS endpoint')}")


def _make_policy_result(policy: Policy) -> CheckResult:
    cause = f"the NetworkPolicy {policy.namespace}/{policy.name} blocks the pods"
    return make_skipped("NetworkPolicy", cause, "allow their traffic, or set namespace to one without such a policy")


def evaluate_traffic(
    reports: Mapping[str, ClientReport], policies_by_kind: Mapping[str, Policy]
) -> dict[str, dict[str, CheckResult]]:
    """Return the result of each of TRAFFIC_CHECKS for each node of `reports`.

    `policies_by_kind` has the NetworkPolicy that blocks a kind of destination. A connection error there is no fault.
    """
    policy_results: defaultdict[str, dict[str, CheckResult]] = defaultdict(dict)
    remaining_reports = {}
    for node, report in reports.items():
        outcomes = {}
        for destination, outcome in report.outcomes.items():
            if outcome in CONNECTION_ERRORS and (policy := policies_by_kind.get(destination.kind)):
                policy_results[node][CHECK_BY_KIND[destination.kind]] = _make_policy_result(policy)
            else:
                outcomes[destination] = outcome
        remaining_reports[node] = report._replace(outcomes=outcomes)
    peer_faults = _describe_peer_faults(remaining_reports)
    results = {}
    for node, report in remaining_reports.items():
        failures = {destination: outcome for destination, outcome in report.outcomes.items() if outcome != OK}
        failed_peers = _filter_kind(failures, PEER)
        lost_nodes = sorted({peer.node for peer, outcome in failed_peers.items() if outcome in CONNECTION_ERRORS})
        if node in peer_faults:
            peer_result = make_failure("PodUnreachable", peer_faults[node])
        elif failed_peers:
            peer_result = make_blocked(
                f"the fault of {format_truncated_list(sorted({peer.node for peer in failed_peers}))}"
            )
        else:
            peer_count = len({destination.node for destination in report.outcomes if destination.kind == PEER})
            peer_result = make_passed(f"transferred 64 kB from pods on {format_count(peer_count, 'node')}")
        node_results = {
            POD_TO_POD: peer_result,
            SERVICE: _evaluate_service(report, failures, lost_nodes),
            DNS: _evaluate_dns(report, failures, lost_nodes),
        }
        for check, policy_result in policy_results[node].items():
            if node_results[check].state is CheckState.PASSED:
                node_results[check] = policy_result
        results[node] = node_results
    return results
