"""CheckRound: one evaluation of all nodes, which starts the pods that are due and returns each check's result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..._common.index_queries import IndexQuery
from ..model.context import NotSyncedError
from .causes import evaluate_traffic
from .creation import Creation
from .kubelet import check_kubelet
from .manifests import CLIENT, SERVER, ManifestFactory
from .node_probe import NodeProbe
from .pods import IMAGE_UNUSABLE, ProbePod
from .policies import POLICY_INDEX, PodLabels, Policy, list_unreachable_kinds, map_blocked_kinds
from .reader import ForbiddenReadError, RunReader
from .settings import (
    DNS,
    KUBELET,
    POD_START,
    POD_TO_POD,
    SERVICE,
    TRAFFIC_CHECKS,
    CheckResult,
    CheckState,
    NetworkSettings,
    make_blocked,
    make_failure,
    make_forbidden,
    make_in_progress,
    make_passed,
)
from .summary import NodeResults
from .traffic import (
    CHECK_BY_KIND,
    KUBE_DNS_SLICES,
    MAX_FULL_MESH_NODES,
    OPENSHIFT_DNS_SLICES,
    SAMPLED_PEER_COUNT,
    ClientReport,
    Destination,
    plan_destinations,
)

_NODE_NOT_READY = make_failure("NodeNotReady", "the node is not Ready")
_SERVER_PENDING = make_in_progress("waiting for the pod to start")
_CLIENT_PENDING = make_in_progress("waiting for the client pod's result")


class CheckRound:
    def __init__(
        self, settings: NetworkSettings, manifests: ManifestFactory, service: Creation | None, reader: RunReader
    ) -> None:
        self._settings = settings
        self._manifests = manifests
        self._service = service
        self._reader = reader
        # By check name, why some of its destinations are unknown. It replaces a result of "passed".
        self._gaps: dict[str, CheckResult] = {}
        self.notes: list[str] = []

    def reconcile_nodes(self, probes: Sequence[NodeProbe], pods: Mapping[str, ProbePod]) -> dict[str, NodeResults]:
        ready_probes = [probe for probe in probes if probe.node.is_ready]
        for probe in ready_probes:
            probe.reconcile_server(pods, self._reader)
            probe.update_client_status(pods, self._reader)
        plans = self._reconcile_clients(ready_probes)
        reports = {
            probe.node.name: report
            for probe in ready_probes
            if probe.node.name in plans and (report := probe.get_report(plans[probe.node.name]))
        }
        traffic_results = evaluate_traffic(reports, self._find_blocking_policies(reports))
        results: dict[str, NodeResults] = {}
        for probe in probes:
            name = probe.node.name
            outcomes = reports[name].outcomes if name in reports else {}
            unreported = {CHECK_BY_KIND[key.kind] for key in plans.get(name, ()) if key not in outcomes}
            results[name] = self._collect_results(probe, traffic_results.get(name, {}), unreported)
        return results

    def _reconcile_clients(self, probes: Sequence[NodeProbe]) -> dict[str, tuple[Destination, ...]]:
        """Return the destinations of each node whose server runs."""
        service_addresses, dns_endpoints = self._get_service_addresses(), self._list_dns_endpoints()
        running = [(probe, server) for probe in probes if (server := probe.get_server())]
        servers = [server for _probe, server in running]
        if len(servers) > MAX_FULL_MESH_NODES and POD_TO_POD in self._settings.checks:
            self.notes.append(f"{POD_TO_POD} checked {SAMPLED_PEER_COUNT} peers for each node, not every pair")
        # A client's destinations are fixed when it is created, so it waits for those that are about to be known.
        is_complete = all(probe.get_server() or probe.server_slot.problem for probe in probes) and not any(
            gap.state is CheckState.PENDING for gap in self._gaps.values()
        )
        plans = {}
        for index, (probe, server) in enumerate(running):
            plans[server.node] = plan_destinations(self._settings, servers, index, service_addresses, dns_endpoints)
            if is_complete:
                probe.reconcile_client(plans[server.node], self._reader)
        return plans

    def _get_service_addresses(self) -> tuple[str, ...]:
        if self._service and not self._service.response:
            self._gaps[SERVICE] = self._service.problem or make_in_progress("creating a Service")
        return self._service.response.cluster_ips if self._service and self._service.response else ()

    def _list_dns_endpoints(self) -> list[Destination]:
        if DNS not in self._settings.checks:
            return []
        try:
            slices = self._reader.list_required(KUBE_DNS_SLICES, "list endpointslices in kube-system")
        except ForbiddenReadError as denial:
            self._gaps[DNS] = make_forbidden(str(denial))
            return []
        except NotSyncedError as error:
            self._gaps[DNS] = make_in_progress(f"cannot list the DNS endpoints: {error}")
            return []
        slices = slices or self._reader.list_optional(OPENSHIFT_DNS_SLICES)
        # Two Services can select the same pods, as with NodeLocal DNSCache.
        endpoints = sorted({endpoint for slice_endpoints in slices for endpoint in slice_endpoints})
        if not endpoints:
            self.notes.append(f"no ready DNS endpoint was found, so {DNS} checked only the pods' resolver")
        return endpoints

    def _find_blocking_policies(self, reports: Mapping[str, ClientReport]) -> dict[str, Policy]:
        unreachable_kinds = list_unreachable_kinds(reports.values())
        if not unreachable_kinds:
            return {}
        policies = self._reader.list_optional(IndexQuery(POLICY_INDEX, self._settings.namespace, None))
        labels = PodLabels(self._manifests.get_pod_labels(CLIENT), self._manifests.get_pod_labels(SERVER))
        return map_blocked_kinds(sorted(policies), unreachable_kinds, labels)

    def _collect_results(self, probe: NodeProbe, traffic_results: NodeResults, unreported: set[str]) -> NodeResults:
        """`unreported` are the checks with a destination that the latest client was not given."""
        checks, server = self._settings.checks, probe.get_server()
        if server:
            results = {POD_START: make_passed(f"a pod started with the address {', '.join(server.addresses)}")}
            for check in TRAFFIC_CHECKS:
                result = traffic_results.get(check, _CLIENT_PENDING)
                if result.state is CheckState.PASSED:
                    is_current = check not in unreported and not probe.is_outdated
                    result = self._gaps.get(check, result) if is_current else _CLIENT_PENDING
                results[check] = result
            problem, affected_checks = probe.client_slot.problem, list(TRAFFIC_CHECKS)
        else:
            results = {}
            problem = (probe.server_slot.problem or _SERVER_PENDING) if probe.node.is_ready else _NODE_NOT_READY
            affected_checks = list(checks)
        pod = probe.server_slot.pod
        # A kubelet responds to a log request even for a container whose image it cannot pull.
        if (
            KUBELET in checks
            and pod
            and (server or (problem and problem.reason == IMAGE_UNUSABLE and not pod.has_ended))
        ):
            results[KUBELET] = check_kubelet(probe.node.name, self._settings.namespace, pod.name, self._reader)
            affected_checks = [check for check in affected_checks if check != KUBELET]
        if problem and problem.state is CheckState.FAILED:
            # The first check reports a pod that does not start, whether or not `checks` has pod_start.
            results.update(dict.fromkeys(affected_checks, make_blocked(checks[0])))
            results[checks[0]] = problem
        elif problem:
            results.update(dict.fromkeys(affected_checks, problem))
        return {check: results[check] for check in checks}
