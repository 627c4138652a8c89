"""The check of a workload's current pods, which can block a ready workload and explain an unready one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from ..._common.formatting import format_count, format_truncated_list
from ..._common.index_queries import IndexQuery, IndexSpec
from ..._common.label_selectors import format_label_selector
from ..._common.resource_types import KindName
from ..._common.unstructured import (
    KubeObject,
    get_annotation,
    get_controller_reference,
    get_dict,
    get_int,
    get_label,
    get_string,
)
from ..builtin.pods import get_owning_workload, is_replaced, is_running
from ..builtin.workloads import add_terminating_note
from ..model.context import EvaluationContext, NotSyncedError, map_collecting_errors
from ..model.evaluation import DependentCheck
from ..model.status import PENDING, READY, STUCK, PodProblem, PodSummary, ResourceStatus
from .leases import LIST_NODE_LEASES, check_lease_overdue
from .pod_uptime import check_uptime, summarize_pod

if TYPE_CHECKING:
    from .unplaced import UnplacedAllowance

WORKLOAD_KINDS = {
    ("", "ReplicationController"),
    ("apps", "DaemonSet"),
    ("apps", "Deployment"),
    ("apps", "ReplicaSet"),
    ("apps", "StatefulSet"),
    ("batch", "Job"),
}
_REVISION_ANNOTATION = "deployment.kubernetes.io/revision"


def _index_pod(pod: KubeObject) -> tuple[Hashable, PodSummary] | None:
    kind, name = get_owning_workload(pod)
    # Static pods are owned by their nodes, and share one key so that one query returns all of them.
    return ((kind, "" if kind == "Node" else name), summarize_pod(pod)) if kind else None


def _index_replica_set(replica_set: KubeObject) -> tuple[Hashable, str]:
    owner_uid = get_string(get_controller_reference(replica_set), "uid")
    return (owner_uid, get_annotation(replica_set, _REVISION_ANNOTATION)), get_label(replica_set, "pod-template-hash")


POD_INDEX = IndexSpec(KindName("Pod"), _index_pod)
_REPLICA_SET_INDEX = IndexSpec(KindName("ReplicaSet"), _index_replica_set, metadata_only=True)


class Workload(NamedTuple):
    pod_query: IndexQuery[PodSummary]
    # The pod-template-hash of the current pods, or the query that finds it. Neither is set if all pods are current.
    template_hash: str = ""
    replica_set_query: IndexQuery[str] | None = None

    @classmethod
    def from_object(cls, obj: KubeObject) -> Workload:
        kind, name, namespace = (get_string(obj, path) for path in ("kind", "metadata.name", "metadata.namespace"))
        spec_selector = get_dict(obj, "spec.selector")
        is_label_map = kind == "ReplicationController"
        selector = format_label_selector({"matchLabels": spec_selector} if is_label_map else spec_selector)
        template_hash = get_label(obj, "pod-template-hash") if kind == "ReplicaSet" else ""
        if template_hash and name.endswith(f"-{template_hash}"):
            deployment = "Deployment", name.removesuffix(f"-{template_hash}")
            return cls(IndexQuery(POD_INDEX, namespace, deployment, label_selector=selector), template_hash)
        pod_query = IndexQuery(POD_INDEX, namespace, (kind, name), label_selector=selector)
        if kind != "Deployment" or get_int(obj, "status.replicas") <= get_int(obj, "status.updatedReplicas"):
            return cls(pod_query)
        revision = get_string(obj, "metadata.uid"), get_annotation(obj, _REVISION_ANNOTATION)
        replica_set_query = IndexQuery(_REPLICA_SET_INDEX, namespace, revision, label_selector=selector)
        return cls(pod_query, replica_set_query=replica_set_query)

    def list_terminating_pods(self, context: EvaluationContext) -> tuple[PodSummary, ...]:
        return tuple(pod for pod in context.list_objects(self.pod_query).values() if pod.is_terminating)

    def list_current_pods(self, context: EvaluationContext) -> list[PodSummary]:
        """Exclude pods of an older revision, terminating pods, and terminated pods that have been replaced."""
        pods = [pod for pod in context.list_objects(self.pod_query).values() if not pod.is_terminating]
        if self.replica_set_query and pods:
            template_hashes = context.list_objects(self.replica_set_query).values()
            pods = [pod for pod in pods if pod.template_hash in template_hashes]
        elif self.template_hash:
            pods = [pod for pod in pods if pod.template_hash == self.template_hash]
        if not any(pod.is_terminated for pod in pods):
            return pods
        newest = dict(
            sorted((pod.lineage.replacement_group, pod.lineage.creation_order) for pod in pods if pod.lineage)
        )
        return [
            pod for pod in pods if not (pod.lineage and is_replaced(pod.lineage, newest[pod.lineage.replacement_group]))
        ]


def find_blocking_pods(
    pods: Iterable[PodSummary], context: EvaluationContext, *, min_uptime: float
) -> tuple[PodSummary, ...]:
    """Return the `pods` that are not ready or have not run long enough, each with the status that says why."""
    statuses = (
        (pod, check_uptime(pod, context, min_uptime=min_uptime) if pod.status.state is READY else pod.status)
        for pod in pods
    )
    return tuple(pod._replace(status=status) for pod, status in statuses if status)


def _attach_blocking_pods(status: ResourceStatus, pods: tuple[PodSummary, ...]) -> ResourceStatus:
    problems = {PodProblem.STUCK if pod.status.state is STUCK else pod.status.pod_problem for pod in pods}
    worst_problem = next((problem for problem in PodProblem if problem in problems), None)
    return status._replace(blocking_pods=pods, pod_problem=worst_problem)


def make_pending_on_pods(reason: str, message: str, pods: tuple[PodSummary, ...]) -> ResourceStatus:
    """Return the status of a subject that only `pods` block. It is provisional if all of their statuses are."""
    pending_on = pods[0].status.pending_on if all(pod.status.pending_on for pod in pods) else None
    return _attach_blocking_pods(ResourceStatus(PENDING, reason, message, pending_on=pending_on), pods)


def build_node_check(
    status_message: str, list_pods: Callable[[EvaluationContext], Iterable[PodSummary]]
) -> DependentCheck:
    """Return the check that no Ready pod of `list_pods` is on a node whose Lease is overdue.

    It must follow the check that reports a failure of `list_pods`. `status_message` is that of the pods' owner.
    """

    def check_nodes(context: EvaluationContext) -> ResourceStatus | None:
        try:
            pods = [pod for pod in list_pods(context) if pod.node and is_running(pod.status)]
        except NotSyncedError:
            return None
        names = sorted({pod.node for pod in pods})
        statuses = map_collecting_errors(lambda name: check_lease_overdue(name, context, node_count=len(names)), names)
        overdue = {name: status for name, status in zip(names, statuses) if status}
        blocking_pods = tuple(pod._replace(status=overdue[pod.node]) for pod in pods if pod.node in overdue)
        if not blocking_pods:
            return None
        nodes = f"{'node' if len(overdue) == 1 else 'nodes'} {format_truncated_list(overdue)}"
        problem = f"{_describe_pods(blocking_pods)} {'is' if len(blocking_pods) == 1 else 'are'} on {nodes}"
        message = ", but ".join(filter(None, (status_message, f"{problem}, whose Lease is overdue")))
        return make_pending_on_pods(blocking_pods[0].status.reason, message, blocking_pods)

    return DependentCheck(LIST_NODE_LEASES, check_nodes)


def _describe_pods(pods: tuple[PodSummary, ...]) -> str:
    return f"pod {pods[0].name}" if len(pods) == 1 else format_count(len(pods), "pod")


def _check_ready_workload(
    status: ResourceStatus, workload: Workload, context: EvaluationContext, *, min_uptime: float
) -> ResourceStatus | None:
    # The controller counts enough ready replicas, so a terminated pod is a leftover.
    pods = (pod for pod in workload.list_current_pods(context) if not pod.is_terminated)
    blocking_pods = find_blocking_pods(pods, context, min_uptime=min_uptime)
    if not blocking_pods:
        terminating_count = len(workload.list_terminating_pods(context))
        return add_terminating_note(status, terminating_count) if terminating_count else None
    if all(pod.runs for pod in blocking_pods):
        problem = "must run for longer to rule out a crash loop"
    else:
        problem = "is not ready" if len(blocking_pods) == 1 else "are not ready"
    message = f"{status.message}, but {_describe_pods(blocking_pods)} {problem}"
    return make_pending_on_pods(blocking_pods[0].status.reason, message, blocking_pods)


def check_workload_pods(
    status: ResourceStatus,
    workload: Workload,
    context: EvaluationContext,
    *,
    min_uptime: float,
    unplaced_allowance: UnplacedAllowance | None = None,
) -> ResourceStatus | None:
    """Refine the workload's own `status` with its pods. `unplaced_allowance` is set for `allow_unplaced`."""
    if status.state is READY:
        return _check_ready_workload(status, workload, context, min_uptime=min_uptime)
    pods = workload.list_current_pods(context)
    blocking_pods = find_blocking_pods(pods, context, min_uptime=min_uptime)
    if unplaced_allowance and (allowed := unplaced_allowance.check_pods(len(pods), blocking_pods, context)):
        return allowed
    # A DaemonSet or StatefulSet replaces a pod only once it is gone, which never happens on an unreachable node.
    blocking_pods = blocking_pods or workload.list_terminating_pods(context)
    return _attach_blocking_pods(status, blocking_pods) if blocking_pods else None
