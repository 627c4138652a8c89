"""The check that the scheduler can place an ordinary pod on at least one node."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

from ..._common.formatting import format_truncated_list
from ..._common.index_queries import IndexQuery, IndexSpec
from ..._common.resource_types import KindName, ObjectKey
from ..._common.unstructured import KubeObject, get_condition, get_dicts, get_field, get_string
from ..builtin.nodes import has_role, is_node_initialized
from ..model.context import EvaluationContext
from ..model.status import ResourceStatus, make_pending, make_ready, make_ready_with_note

_PRESSURE_CONDITIONS = ("DiskPressure", "MemoryPressure", "PIDPressure")


class Taint(NamedTuple):
    key: str
    value: str
    effect: str


class NodeSummary(NamedTuple):
    is_worker: bool
    # Its remaining taints, such as CriticalAddonsOnly, are deliberate.
    is_initialized_control_plane: bool
    # "cordoned" or the type of a pressure condition. Empty if there is neither.
    obstacle: str
    # Only those that prevent scheduling.
    taints: tuple[Taint, ...]


def _index_node(node: KubeObject) -> tuple[Hashable, NodeSummary]:
    obstacle = next((name for name in _PRESSURE_CONDITIONS if get_condition(node, name).is_true), "")
    if get_field(node, "spec.unschedulable") is True:
        obstacle = "cordoned"
    taints = (Taint(*(get_string(taint, field) for field in Taint._fields)) for taint in get_dicts(node, "spec.taints"))
    return "", NodeSummary(
        is_worker=has_role(node, "worker"),
        is_initialized_control_plane=has_role(node, "control-plane") and is_node_initialized(node),
        obstacle=obstacle,
        taints=tuple(taint for taint in taints if taint.effect != "PreferNoSchedule"),
    )


ALL_NODES = IndexQuery(IndexSpec(KindName("Node"), _index_node), "", "")


def check_scheduling(is_ignored: Callable[[ObjectKey], bool] | None, context: EvaluationContext) -> ResourceStatus:
    """Block if every node, or every worker, is cordoned or under pressure. Other taints can be deliberate."""
    nodes = {
        key.name: node for key, node in context.list_objects(ALL_NODES).items() if not (is_ignored and is_ignored(key))
    }
    workers = {name: node for name, node in nodes.items() if node.is_worker}
    for noun, group in (("node", nodes), ("worker", workers)):
        if group and all(node.obstacle for node in group.values()):
            details = format_truncated_list(f"{name} ({group[name].obstacle})" for name in sorted(group))
            return make_pending("Unschedulable", f"every {noun} is cordoned or under resource pressure: {details}")
    candidates = [node for node in nodes.values() if not node.obstacle]
    if candidates and all(node.taints for node in candidates):
        taint_keys = format_truncated_list(sorted({taint.key for node in candidates for taint in node.taints}))
        return make_ready_with_note(
            "Tainted", f"every schedulable node is tainted, so pods need a toleration: {taint_keys}"
        )
    return make_ready("Schedulable", "")
