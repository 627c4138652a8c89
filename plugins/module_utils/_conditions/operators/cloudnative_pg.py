"""Rules for CloudNativePG."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_int, get_string
from ..model.status import READY, ResourceStatus, make_pending
from .shared_rules import NOT_RECONCILED, RuleTable, get_error_only_status, make_phase_rule


def _get_pooler_status(obj: KubeObject) -> ResourceStatus:
    """status.instances counts the pods of the Pooler's Deployment, ready or not. status.phase exists from 1.30."""
    if not obj.get("status"):
        return NOT_RECONCILED
    status, phase_reason = get_error_only_status(obj), get_string(obj, "status.phaseReason")
    if status.state is not READY:
        return status._replace(message=f"{status.message}: {phase_reason}") if phase_reason else status
    actual, desired = get_int(obj, "status.instances"), get_int(obj, "spec.instances", default=1)
    return make_pending("TooFewInstances", f"{actual} of {desired} instances created") if actual < desired else status


RULES: RuleTable = {
    ("postgresql.cnpg.io", "Backup"): make_phase_rule(
        "status.phase", ready_phases=("completed",), failed_phases=("failed", "invalid backup definition")
    ),
    ("postgresql.cnpg.io", "Pooler"): _get_pooler_status,
    ("postgresql.cnpg.io", "ScheduledBackup"): get_error_only_status,
}
