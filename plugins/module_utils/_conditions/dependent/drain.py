"""The active checks for `drainable` and `state: drained`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

from ..._common.formatting import format_count, format_truncated_list
from ..._common.index_queries import IndexQuery, IndexSpec
from ..._common.label_selectors import matches_selector
from ..._common.resource_types import KindName, ObjectKey
from ..._common.unstructured import (
    KubeObject,
    get_annotation,
    get_condition,
    get_controller_reference,
    get_dict,
    get_field,
    get_int,
    get_string,
)
from ..model.context import EvaluationContext, map_collecting_errors
from ..model.evaluation import DependentCheck
from ..model.status import ResourceStatus, make_pending, make_ready

_MAX_LISTED_PODS = 10


class _EvictablePod(NamedTuple):
    """A pod that `kubectl drain` evicts."""

    labels: KubeObject
    is_terminating: bool
    # The Eviction API skips PodDisruptionBudget checks for Pending and terminating pods.
    is_subject_to_pdb: bool
    is_ready: bool


class _Pdb(NamedTuple):
    selector: KubeObject
    # Why it forbids an eviction; empty if it allows one.
    blocking_reason: str
    allows_unready_eviction: bool


def _index_evictable_pod(pod: KubeObject) -> tuple[Hashable, _EvictablePod] | None:
    phase, owner_kind = get_string(pod, "status.phase"), get_string(get_controller_reference(pod), "kind")
    is_static = get_annotation(pod, "kubernetes.io/config.mirror") or owner_kind == "Node"
    if is_static or owner_kind == "DaemonSet" or phase in ("Succeeded", "Failed"):
        return None
    is_terminating = bool(get_field(pod, "metadata.deletionTimestamp"))
    return get_string(pod, "spec.nodeName"), _EvictablePod(
        labels=get_dict(pod, "metadata.labels"),
        is_terminating=is_terminating,
        is_subject_to_pdb=phase != "Pending" and not is_terminating,
        is_ready=get_condition(pod, "Ready").is_true,
    )


def _index_pdb(pdb: KubeObject) -> tuple[Hashable, _Pdb] | None:
    if get_field(pdb, "spec.selector") is None:
        return None
    healthy_count, desired_count = get_int(pdb, "status.currentHealthy"), get_int(pdb, "status.desiredHealthy")
    blocking_reason = ""
    if get_int(pdb, "status.observedGeneration") < get_int(pdb, "metadata.generation"):
        blocking_reason = "has an outdated status (observedGeneration is behind)"
    elif get_int(pdb, "status.disruptionsAllowed") <= 0:
        counts = f"{format_count(healthy_count, 'pod')} healthy, {desired_count} required"
        blocking_reason = f"allows no disruption ({counts})"
    is_always_allowed = get_string(pdb, "spec.unhealthyPodEvictionPolicy") == "AlwaysAllow"
    return get_string(pdb, "metadata.namespace"), _Pdb(
        selector=get_dict(pdb, "spec.selector"),
        blocking_reason=blocking_reason,
        allows_unready_eviction=is_always_allowed or healthy_count >= desired_count > 0,
    )


_EVICTABLE_POD_INDEX = IndexSpec(KindName("Pod"), _index_evictable_pod, spans_namespaces=True)
_PDB_INDEX = IndexSpec(KindName("PodDisruptionBudget"), _index_pdb, spans_namespaces=True)


def _list_evictable_pods(node: str, context: EvaluationContext) -> list[tuple[ObjectKey, _EvictablePod]]:
    query = IndexQuery(_EVICTABLE_POD_INDEX, "", node, field_selector=f"spec.nodeName={node}")
    return sorted(context.list_objects(query).items())


def _find_eviction_blocker(key: ObjectKey, pod: _EvictablePod, context: EvaluationContext) -> str:
    """Return why the Eviction API would reject `pod`, or ""."""
    pdbs = context.list_objects(IndexQuery(_PDB_INDEX, "", key.namespace))
    matching = {pdb_key: pdb for pdb_key, pdb in pdbs.items() if matches_selector(pdb.selector, pod.labels)}
    if len(matching) > 1:
        return f"{' and '.join(sorted(map(str, matching)))} overlap, which forbids any eviction"
    for pdb_key, pdb in matching.items():
        if pdb.blocking_reason and (pod.is_ready or not pdb.allows_unready_eviction):
            return f"{pdb_key} {pdb.blocking_reason}"
    return ""


def _check_drainable(node: str, context: EvaluationContext) -> ResourceStatus:
    pods = [(key, pod) for key, pod in _list_evictable_pods(node, context) if pod.is_subject_to_pdb]
    blockers = map_collecting_errors(lambda entry: _find_eviction_blocker(*entry, context), pods)
    pod_names_by_blocker: defaultdict[str, list[str]] = defaultdict(list)
    for (key, _pod), blocker in zip(pods, blockers):
        if blocker:
            pod_names_by_blocker[blocker].append(key.name)
    if not pod_names_by_blocker:
        return make_ready("Drainable", "no PodDisruptionBudget forbids an eviction")
    messages = (
        f"{blocker}, and covers {format_truncated_list(names)}" for blocker, names in pod_names_by_blocker.items()
    )
    return make_pending("DisruptionForbidden", format_truncated_list(messages, separator="; "))


def _check_drained(node: str, context: EvaluationContext) -> ResourceStatus:
    remaining = [
        f"{key.namespace}/{key.name}{' (terminating)' if pod.is_terminating else ''}"
        for key, pod in _list_evictable_pods(node, context)
    ]
    if not remaining:
        return make_ready("Drained", "cordoned, with only DaemonSet, static and finished pods left")
    names = format_truncated_list(remaining, max_items=_MAX_LISTED_PODS)
    return make_pending("NotDrained", f"{format_count(len(remaining), 'pod')} still on the node: {names}")


def build_drainable_check(node: KubeObject) -> DependentCheck:
    run = partial(_check_drainable, get_string(node, "metadata.name"))
    return DependentCheck("list pods and poddisruptionbudgets", run, is_optional=False)


def build_drained_check(node: KubeObject) -> DependentCheck:
    return DependentCheck("list pods", partial(_check_drained, get_string(node, "metadata.name")), is_optional=False)
