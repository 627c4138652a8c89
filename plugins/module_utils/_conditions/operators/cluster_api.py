"""Rules for Cluster API."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_condition, get_string
from ..generic.custom_resource import get_custom_resource_status
from ..model.status import READY, ResourceStatus, make_pending
from .shared_rules import (
    NOT_RECONCILED,
    RuleTable,
)


def _get_machine_status(obj: KubeObject) -> ResourceStatus | None:
    """In v1beta1, Ready summarizes only the Machine, and is True before its Node exists."""
    status = get_custom_resource_status(obj) if obj.get("status") else NOT_RECONCILED
    node_healthy, phase = get_condition(obj, "NodeHealthy"), get_string(obj, "status.phase")
    if status.state is READY and node_healthy.status and not node_healthy.is_true:
        return make_pending(node_healthy.reason or node_healthy.type, str(node_healthy))
    if status.state is READY and phase != "Running":
        return make_pending(
            phase or "NotRunning", f"phase is {phase or 'not set'}, and the Machine has no running node yet"
        )
    return status


RULES: RuleTable = {
    ("cluster.x-k8s.io", "Machine"): _get_machine_status,
}
