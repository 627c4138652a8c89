"""The status of a DaemonSet without its pods on the nodes that `ignore` names."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

from ..._common.formatting import format_count, format_truncated_list
from ..._common.index_queries import IndexQuery, IndexSpec
from ..._common.resource_types import KindName
from ..._common.unstructured import KubeObject, get_annotation, get_dict, get_int, get_label, get_string
from ..builtin.pods import get_owning_workload, get_target_node
from ..model.context import EvaluationContext
from ..model.evaluation import DependentCheck
from ..model.status import READY, PodSummary, ResourceStatus, make_pending, make_ready_with_note
from .pod_uptime import summarize_pod
from .workload_pods import build_node_check, find_blocking_pods, make_pending_on_pods


class _DaemonPod(NamedTuple):
    summary: PodSummary
    target_node: str
    template_generation: str


class _RolloutState(NamedTuple):
    # The number of nodes that have or need a pod. A node that keeps its pod under a NoSchedule taint is misscheduled.
    node_count: int
    desired_count: int
    available_count: int
    # The pod-template-generation that each pod must have. Empty if no pod awaits an update.
    template_generation: str


def _index_pod(pod: KubeObject) -> tuple[Hashable, _DaemonPod] | None:
    kind, name = get_owning_workload(pod)
    if kind != "DaemonSet":
        return None
    return name, _DaemonPod(summarize_pod(pod), get_target_node(pod), get_label(pod, "pod-template-generation"))


_DAEMON_POD_INDEX = IndexSpec(KindName("Pod"), _index_pod)


def _read_rollout_state(obj: KubeObject) -> _RolloutState:
    desired_count = get_int(obj, "status.desiredNumberScheduled")
    is_rolling = get_int(obj, "status.updatedNumberScheduled") < desired_count and (
        get_string(obj, "spec.updateStrategy.type") != "OnDelete"
    )
    return _RolloutState(
        node_count=desired_count + get_int(obj, "status.numberMisscheduled"),
        desired_count=desired_count,
        available_count=get_int(obj, "status.numberAvailable"),
        template_generation=get_annotation(obj, "deprecated.daemonset.template.generation") if is_rolling else "",
    )


def build_daemon_set_checks(
    obj: KubeObject,
    status: ResourceStatus,
    is_node_ignored: Callable[[str], bool],
    default_check: DependentCheck,
    *,
    min_uptime: float,
) -> tuple[DependentCheck, DependentCheck]:
    """`status` is the DaemonSet's own. `default_check` applies while it has no pod on an ignored node."""
    selector = ",".join(f"{key}={value}" for key, value in get_dict(obj, "spec.selector.matchLabels").items())
    namespace, name = get_string(obj, "metadata.namespace"), get_string(obj, "metadata.name")
    query, rollout = IndexQuery(_DAEMON_POD_INDEX, namespace, name, label_selector=selector), _read_rollout_state(obj)

    def check_remaining_pods(context: EvaluationContext) -> ResourceStatus | None:
        all_pods = context.list_objects(query).values()
        ignored_nodes = {pod.target_node for pod in all_pods if is_node_ignored(pod.target_node)}
        if not ignored_nodes:
            return default_check.run(context)
        pods = [pod for pod in all_pods if pod.target_node not in ignored_nodes and not pod.summary.is_terminating]
        pods = [pod for pod in pods if not pod.summary.is_terminated]
        suffix = f"ignoring those on {format_truncated_list(sorted(ignored_nodes))}"
        if blocking_pods := find_blocking_pods((pod.summary for pod in pods), context, min_uptime=min_uptime):
            message = f"{len(pods) - len(blocking_pods)} of {len(pods)} pods ready, {suffix}"
            return make_pending_on_pods(blocking_pods[0].status.reason, message, blocking_pods)
        is_complete = (
            len({pod.target_node for pod in pods} | ignored_nodes) >= rollout.node_count
            and rollout.available_count >= rollout.desired_count - len(ignored_nodes)
            and all(rollout.template_generation in ("", pod.template_generation) for pod in pods)
        )
        if status.state is READY or is_complete:
            return make_ready_with_note("NodesIgnored", f"{format_count(len(pods), 'pod')} ready, {suffix}")
        return make_pending(status.reason, status.message)

    def list_remaining_pods(context: EvaluationContext) -> list[PodSummary]:
        return [pod.summary for pod in context.list_objects(query).values() if not is_node_ignored(pod.target_node)]

    return default_check._replace(run=check_remaining_pods), build_node_check(status.message, list_remaining_pods)
