"""`allow_unplaced`: whether the unscheduled replicas of a Deployment only need more nodes."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..._common.unstructured import KubeObject, get_dicts, get_int, get_string
from ..model.context import EvaluationContext, NotSyncedError
from ..model.reasons import UNSCHEDULABLE
from ..model.status import PodSummary, ResourceStatus, make_ready_with_note
from .scheduling import ALL_NODES, NodeSummary, Taint

# Only the PodScheduled message says which filters rejected the nodes. Its wording varies between versions, and since
# 1.34.2 it names no taint. So only keywords are read from it, and the taints are read from the Nodes.
_FILTER_FAILURES = re.compile(r"0/\d+ nodes are available: (.*?)\.(?: |$)")
_REPLICA_CONFLICT = re.compile(r"anti-affinity|free ports|topology spread")
_TAINT_FAILURE = re.compile(r"\btaints?\b")
_NODE_ROLE_TAINT_PREFIX = "node-role.kubernetes.io/"


def _get_filter_failures(pod: PodSummary) -> list[str]:
    match = _FILTER_FAILURES.search(pod.status.message) if pod.status.reason == UNSCHEDULABLE else None
    return re.split(r", (?=\d+ )", match[1]) if match else []


def _is_tolerated(taint: Taint, toleration: KubeObject) -> bool:
    key, operator, value, effect = (get_string(toleration, name) for name in ("key", "operator", "value", "effect"))
    return key in ("", taint.key) and effect in ("", taint.effect) and (operator == "Exists" or value == taint.value)


class UnplacedAllowance(NamedTuple):
    desired_count: int
    tolerations: list[KubeObject]

    @classmethod
    def from_object(cls, obj: KubeObject) -> UnplacedAllowance:
        return cls(get_int(obj, "spec.replicas", default=1), get_dicts(obj, "spec.template.spec.tolerations"))

    def _get_untolerated_keys(self, node: NodeSummary) -> list[str]:
        return [
            taint.key
            for taint in node.taints
            if not any(_is_tolerated(taint, toleration) for toleration in self.tolerations)
        ]

    def _are_tainted_nodes_reserved(self, context: EvaluationContext) -> bool:
        """Return whether taints exclude the pods from some nodes, and only because of the role of those nodes."""
        nodes = context.list_objects(ALL_NODES).values()
        tainted = [(node, keys) for node in nodes if (keys := self._get_untolerated_keys(node))]
        return bool(tainted) and all(
            node.is_initialized_control_plane or all(key.startswith(_NODE_ROLE_TAINT_PREFIX) for key in keys)
            for node, keys in tainted
        )

    def check_pods(
        self, pod_count: int, blocking_pods: tuple[PodSummary, ...], context: EvaluationContext
    ) -> ResourceStatus | None:
        """Return a ready status if all `blocking_pods` are unschedulable because every eligible node has a replica."""
        failures_by_pod = list(map(_get_filter_failures, blocking_pods))
        is_partly_running = pod_count == self.desired_count > len(blocking_pods) > 0
        if not (
            is_partly_running and all(any(map(_REPLICA_CONFLICT.search, failures)) for failures in failures_by_pod)
        ):
            return None
        other_failures = [
            text for failures in failures_by_pod for text in failures if not _REPLICA_CONFLICT.search(text)
        ]
        if not all(map(_TAINT_FAILURE.search, other_failures)):
            return None
        counts = f"{pod_count - len(blocking_pods)} of {pod_count} replicas running"
        status = make_ready_with_note("TooFewNodes", f"{counts}; the rest need another node")
        try:
            return status if not other_failures or self._are_tainted_nodes_reserved(context) else None
        except NotSyncedError as error:
            if not error.is_forbidden:
                raise
            return status._replace(skipped_checks=("list nodes",))
