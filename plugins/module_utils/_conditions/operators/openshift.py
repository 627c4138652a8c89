"""Rules for the kinds of OpenShift and of the Operator Lifecycle Manager."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_condition, get_dicts, get_int, get_string
from ..model.status import ResourceStatus, make_pending, make_ready, make_ready_with_note, make_stuck
from .shared_rules import (
    RuleTable,
    get_config_only_status,
    make_condition_rule,
    make_phase_rule,
)


def _get_subscription_status(obj: KubeObject) -> ResourceStatus:
    for name in ("ResolutionFailed", "InstallPlanFailed", "InstallPlanMissing", "BundleUnpackFailed"):
        error_condition = get_condition(obj, name)
        if error_condition.is_true:
            return make_stuck(name, str(error_condition))
    installed, state = get_string(obj, "status.installedCSV"), get_string(obj, "status.state")
    # With manual approval, an upgrade that awaits approval does not affect the installed version.
    awaits_approval = (
        state == "UpgradePending" and get_condition(obj, "InstallPlanPending").reason == "RequiresApproval"
    )
    current = get_string(obj, "status.currentCSV") or installed
    if installed and awaits_approval:
        return make_ready_with_note("Installed", f"{installed} is installed, and {current} awaits approval")
    if installed and current != installed:
        return make_pending("Upgrading", f"{installed} is installed, and the upgrade to {current} is in progress")
    if installed and state == "AtLatestKnown":
        return make_ready("Installed", f"{installed} is installed")
    return make_pending(
        state or "NotInstalled", f"state is {state or 'not set'}, installedCSV is {installed or 'not set'}"
    )


def _get_machine_config_pool_status(obj: KubeObject) -> ResourceStatus:
    degraded, updated = get_condition(obj, "Degraded"), get_condition(obj, "Updated")
    updated_count, machine_count = get_int(obj, "status.updatedMachineCount"), get_int(obj, "status.machineCount")
    message = f"{updated_count} of {machine_count} machines updated"
    if degraded.is_true:
        return make_stuck("Degraded", f"{message}; {degraded}")
    desired, applied = get_string(obj, "spec.configuration.name"), get_string(obj, "status.configuration.name")
    if desired and desired != applied:
        return make_pending("Updating", f"{message}; {desired} is not applied yet")
    return (
        make_ready("Updated", message)
        if updated.is_true and updated_count >= machine_count
        else make_pending("Updating", message)
    )


def _get_cluster_operator_status(obj: KubeObject) -> ResourceStatus:
    """Read only Available, Degraded and Progressing: other conditions are advisory, and reasons are free text."""
    available, degraded, progressing = (get_condition(obj, name) for name in ("Available", "Degraded", "Progressing"))
    if degraded.is_true:
        return make_stuck(degraded.reason or "Degraded", str(degraded))
    blocking_condition = available if not available.is_true else progressing if progressing.is_true else None
    return (
        make_pending(blocking_condition.reason or blocking_condition.type, str(blocking_condition))
        if blocking_condition
        else make_ready("Available", str(available))
    )


def _get_cluster_version_status(obj: KubeObject) -> ResourceStatus:
    """Available stays True for the old release while an update is rejected or not yet observed."""
    failing, accepted = get_condition(obj, "Failing"), get_condition(obj, "ReleaseAccepted")
    if failing.is_true or accepted.is_false:
        error_condition = accepted if accepted.is_false else failing
        return make_stuck(error_condition.reason or error_condition.type, str(error_condition))
    for key in ("version", "image"):
        desired = get_string(obj, f"spec.desiredUpdate.{key}")
        if desired and desired != get_string(obj, f"status.desired.{key}"):
            return make_pending("OldVersion", f"the update to {desired} has not started")
    for latest in get_dicts(obj, "status.history")[:1]:
        if get_string(latest, "state") != "Completed":
            return make_pending("Updating", f"the update to {get_string(latest, 'version')} is not complete")
    return _get_cluster_operator_status(obj)


RULES: RuleTable = {
    ("operators.coreos.com", "Subscription"): _get_subscription_status,
    ("operators.coreos.com", "ClusterServiceVersion"): make_phase_rule("status.phase", ready_phases=("Succeeded",)),
    ("operators.coreos.com", "InstallPlan"): make_phase_rule(
        "status.phase", ready_phases=("Complete",), failed_phases=("Failed",)
    ),
    ("operators.coreos.com", "CatalogSource"): make_phase_rule(
        "status.connectionState.lastObservedState", ready_phases=("READY",)
    ),
    ("operators.coreos.com", "OperatorGroup"): get_config_only_status,
    ("build.openshift.io", "Build"): make_phase_rule(
        "status.phase", ready_phases=("Complete",), failed_phases=("Failed", "Error", "Cancelled")
    ),
    ("build.openshift.io", "BuildConfig"): get_config_only_status,
    ("config.openshift.io", "ClusterOperator"): _get_cluster_operator_status,
    ("config.openshift.io", "ClusterVersion"): _get_cluster_version_status,
    ("image.openshift.io", "ImageStream"): get_config_only_status,
    ("machineconfiguration.openshift.io", "MachineConfigPool"): _get_machine_config_pool_status,
    ("operator.openshift.io", "IngressController"): make_condition_rule("Available"),
}
