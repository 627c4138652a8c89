"""Rules for Strimzi."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_annotation, get_condition, get_conditions, get_int
from ..model.status import ResourceStatus, make_pending, make_ready, make_ready_with_note
from .shared_rules import RuleTable


def _get_node_pool_status(obj: KubeObject) -> ResourceStatus | None:
    """status.replicas counts the assigned node IDs. The Kafka object reports whether those nodes are ready."""
    if not obj.get("status") or any(condition.type != "Warning" for condition in get_conditions(obj)):
        return None
    actual, desired = get_int(obj, "status.replicas"), get_int(obj, "spec.replicas")
    return (make_ready if actual == desired else make_pending)("Replicas", f"{actual} of {desired} replicas")


def _check_proposal(obj: KubeObject) -> ResourceStatus | None:
    """At ProposalReady, a KafkaRebalance has moved no partition, and it continues only after an approval."""
    if not get_condition(obj, "ProposalReady").is_true:
        return None
    if (
        get_annotation(obj, "strimzi.io/rebalance") == "approve"
        or get_annotation(obj, "strimzi.io/rebalance-auto-approval") == "true"
    ):
        return make_pending("ProposalReady", "the proposal is approved, but the rebalance has not started")
    return make_ready_with_note("ProposalReady", "the proposal is ready, and the rebalance awaits approval")


RULES: RuleTable = {
    ("kafka.strimzi.io", "KafkaNodePool"): _get_node_pool_status,
    ("kafka.strimzi.io", "KafkaRebalance"): _check_proposal,
}
