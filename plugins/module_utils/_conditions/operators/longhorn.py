"""Rules for Longhorn."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_condition, get_field, get_string
from ..model.status import ResourceStatus, make_pending, make_ready, make_stuck
from .shared_rules import (
    RuleTable,
)


def _describe_error(obj: KubeObject) -> str:
    scheduled, restore = get_condition(obj, "Scheduled"), get_condition(obj, "Restore")
    if scheduled.is_false:
        return str(scheduled)
    if restore.reason == "RestoreFailure":
        return str(restore)
    return "cloneStatus.state is failed" if get_string(obj, "status.cloneStatus.state") == "failed" else ""


def _describe_operation(obj: KubeObject) -> str:
    # A standby (disaster recovery) volume keeps restoreRequired until it is activated.
    needs_restore = get_field(obj, "status.restoreRequired") is True and get_field(obj, "status.isStandby") is not True
    operations = {
        "a restore": needs_restore or get_condition(obj, "Restore").is_true,
        "a clone": get_string(obj, "status.cloneStatus.state") not in ("", "completed"),
        "an expansion": get_field(obj, "status.expansionRequired") is True,
        "the transfer of the backing image": get_condition(obj, "WaitForBackingImage").is_true,
    }
    return next((name for name, is_in_progress in operations.items() if is_in_progress), "")


def _get_volume_status(obj: KubeObject) -> ResourceStatus:
    state, robustness = get_string(obj, "status.state"), get_string(obj, "status.robustness")
    message = f"state is {state or 'not set'}, robustness is {robustness or 'not set'}"
    error = _describe_error(obj)
    if error or robustness in ("degraded", "faulted"):
        return make_stuck(robustness.capitalize() or "Error", f"{message}; {error}" if error else message)
    if operation := _describe_operation(obj):
        return make_pending("NotReady", f"{message}, and {operation} is in progress")
    # Only an attached volume has a known robustness.
    is_idle = state == "detached" and not get_string(obj, "spec.nodeID")
    if is_idle or (state, robustness) == ("attached", "healthy"):
        return make_ready(state.capitalize(), message)
    return make_pending("NotReady", message)


RULES: RuleTable = {
    ("longhorn.io", "Volume"): _get_volume_status,
}
