"""NetworkRun: the controller of one wait_network task. It performs no I/O: each write is a probe that it requests."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ..._common.index_queries import IndexQuery
from ..._common.probes import ObjectWriter
from ..model.context import NotSyncedError
from .creation import Creation
from .freshness import FreshnessPolicy
from .manifests import ManifestFactory
from .node_probe import SLOW_START, NodeProbe, RunEnvironment
from .nodes import NODE_INDEX, NodeSummary, find_common_image, list_image_candidates, sample_nodes
from .pods import PROBE_POD_INDEX, ProbePod
from .reader import ForbiddenReadError, RunReader
from .round import CheckRound
from .settings import (
    SERVICE,
    CheckResult,
    CheckState,
    NetworkSettings,
    make_blocked,
    make_failure,
    make_forbidden,
    make_in_progress,
    make_skipped,
)
from .summary import NodeResults, RunSummary, describe_exclusions

CHECK_MODE_MESSAGE = "check mode: no pods were created, so the network was not checked"


class NetworkRun:
    def __init__(
        self,
        settings: NetworkSettings,
        run_id: str,
        writer: ObjectWriter | None,
        is_node_ignored: Callable[[str], bool],
        *,
        deadline: float,
        stable_for: float = 0,
    ) -> None:
        """`writer` is None in check mode. `deadline` is the monotonic time at which the wait times out."""
        self.settings = settings
        self._is_node_ignored = is_node_ignored
        manifests = ManifestFactory(settings, run_id)
        self._environment = writer and RunEnvironment(writer, manifests, settings.namespace, deadline=deadline)
        self._node_query = IndexQuery(NODE_INDEX, "", None, label_selector=settings.label_selector)
        self._pod_query = IndexQuery(
            PROBE_POD_INDEX, settings.namespace, run_id, label_selector=manifests.label_selector
        )
        self._freshness = FreshnessPolicy(stable_for=stable_for)
        self._job: Creation | None = None
        self._service: Creation | None = None
        # By node name. A node that leaves the selection keeps its entry, and its pods, until the run ends.
        self._probes: dict[str, NodeProbe] = {}

    def reconcile_run(self, reader: RunReader) -> RunSummary:
        """Request the writes that are due, and return the current state. Raises NotSyncedError."""
        summary = RunSummary()
        try:
            all_nodes = self._list_nodes(reader)
            summary, nodes = self._select_nodes(all_nodes)
            if not summary.problem and nodes:
                summary = self._check_nodes(summary, nodes, all_nodes, reader)
        except ForbiddenReadError as denial:
            summary = summary._replace(problem=make_forbidden(str(denial)))
        return summary

    def _list_nodes(self, reader: RunReader) -> list[NodeSummary]:
        try:
            return reader.list_required(self._node_query, "list nodes")
        except NotSyncedError as error:
            if error.is_request_pending and self._environment:
                # This starts the list of pods in parallel, and raises its error if that arrives first.
                self._list_pods(reader)
            raise

    def _list_pods(self, reader: RunReader) -> list[ProbePod]:
        return reader.list_required(self._pod_query, f"list pods in {self.settings.namespace}")

    def _select_nodes(self, all_nodes: Sequence[NodeSummary]) -> tuple[RunSummary, list[NodeSummary]]:
        settings = self.settings
        matching = [node for node in all_nodes if not settings.names or node.name in settings.names]
        selected = [node for node in matching if not self._is_node_ignored(node.name)]
        eligible = [node for node in selected if not node.exclusion]
        nodes = sample_nodes(eligible, self._probes, max_nodes=settings.max_nodes)
        excluded_nodes = {node.name: node.exclusion for node in selected if node.exclusion}
        missing_nodes = tuple(sorted(settings.names - {node.name for node in matching}))
        notes, problem = [], None
        if excluded_nodes and nodes:
            notes.append(f"nodes left out: {describe_exclusions(excluded_nodes)}")
        if len(nodes) < len(eligible):
            notes.append(f"checked a sample of {len(nodes)} of {len(eligible)} nodes, across zones (max_nodes)")
        if not matching and settings.label_selector:
            problem = make_failure("NoNodes", f"no node matches {settings.label_selector}")
        elif not nodes and not missing_nodes:
            cause = describe_exclusions(excluded_nodes) or (
                "ignore matches all" if matching else "the cluster has none"
            )
            problem = make_skipped("NoEligibleNode", f"no eligible node: {cause}", "add or uncordon a Linux node")
        return RunSummary({}, problem, excluded_nodes, missing_nodes, tuple(notes)), nodes

    def _check_nodes(
        self, summary: RunSummary, nodes: Sequence[NodeSummary], all_nodes: Sequence[NodeSummary], reader: RunReader
    ) -> RunSummary:
        environment, settings = self._environment, self.settings
        if not environment:
            skipped = CheckResult(CheckState.SKIPPED, "CheckMode", CHECK_MODE_MESSAGE)
            return summary._replace(
                results=self._build_uniform_results(nodes, skipped),
                problem=make_failure("CheckMode", CHECK_MODE_MESSAGE),
            )
        pods = {pod.name: pod for pod in self._list_pods(reader)}
        common_image = settings.image or find_common_image(all_nodes)
        if problem := self._create_shared_objects(environment, common_image, reader):
            result = make_blocked(problem.message) if problem.state is CheckState.FAILED else problem
            return summary._replace(results=self._build_uniform_results(nodes, result), problem=problem)
        probes = [self._get_probe(environment, node, common_image) for node in nodes]
        check_round = CheckRound(settings, environment.manifests, self._service, reader)
        results = check_round.reconcile_nodes(probes, pods)
        summary = summary._replace(results=results, notes=(*summary.notes, *check_round.notes))
        return self._apply_freshness(summary, probes, reader)

    def _build_uniform_results(self, nodes: Sequence[NodeSummary], result: CheckResult) -> Mapping[str, NodeResults]:
        return {node.name: dict.fromkeys(self.settings.checks, result) for node in nodes}

    def _create_shared_objects(self, environment: RunEnvironment, image: str, reader: RunReader) -> CheckResult | None:
        """Return None once the Job exists. Nothing is created before it, because it guarantees the clean-up."""
        if not self._job:
            job = environment.manifests.build_job(image, lifetime=environment.compute_lifetime(reader.now))
            self._job = Creation(environment.writer, job)
        self._job.reconcile_object(reader)
        if not self._job.response:
            return self._job.problem or make_in_progress("creating the Job that owns the pods")
        environment.job_uid = self._job.response.uid
        if SERVICE in self.settings.checks:
            if not self._service:
                self._service = Creation(environment.writer, environment.manifests.build_service(environment.job_uid))
            self._service.reconcile_object(reader)
        return None

    def _get_probe(self, environment: RunEnvironment, node: NodeSummary, common_image: str) -> NodeProbe:
        probe = self._probes.get(node.name)
        if not probe:
            images = [self.settings.image] if self.settings.image else list_image_candidates(node, common_image)
            probe = self._probes[node.name] = NodeProbe(environment, node, images)
        probe.update_node(node)
        return probe

    def _apply_freshness(self, summary: RunSummary, probes: Sequence[NodeProbe], reader: RunReader) -> RunSummary:
        results = [result for node_results in summary.results.values() for result in node_results.values()]
        if summary.missing_nodes or any(
            result.state is CheckState.FAILED and result.reason != SLOW_START for result in results
        ):
            self._freshness.record_failure()
        elif summary.is_settled:
            # A node whose traffic checks were all skipped has no report that a success rests on.
            reporting = [probe for probe in probes if probe.get_server() and not probe.client_slot.problem]
            is_conclusive = self.settings.best_effort or all(result.state is CheckState.PASSED for result in results)
            if is_conclusive and not self._freshness.confirm_success(reporting, reader):
                reader.is_attempt_in_progress = True
                return summary._replace(problem=make_in_progress("every check has passed, and is being repeated"))
        return summary
