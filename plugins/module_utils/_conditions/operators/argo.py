"""Rules for the kinds of Argo CD, Rollouts and Workflows."""

from __future__ import annotations

from typing import Any

from ..._common.formatting import format_truncated_list
from ..._common.unstructured import (
    KubeObject,
    get_annotation,
    get_condition,
    get_dict,
    get_dicts,
    get_field,
    get_string,
)
from ..builtin.workloads import get_deployment_status
from ..model.reasons import PAUSED
from ..model.status import ResourceStatus, make_pending, make_ready, make_stuck
from .shared_rules import (
    NOT_RECONCILED,
    RuleTable,
    check_status_exists,
    get_config_only_status,
    make_phase_rule,
    make_rule_table,
)


def _prune_empty_fields(value: Any) -> Any:
    """Remove empty fields recursively: status.sync.comparedTo has empty fields that the spec omits."""
    if isinstance(value, dict):
        return {key: pruned_item for key, item in value.items() if (pruned_item := _prune_empty_fields(item))}
    return list(map(_prune_empty_fields, value)) if isinstance(value, list) else value


def _get_sources(block: KubeObject) -> Any:
    return _prune_empty_fields(block.get("sources") or [block.get("source")])


def _is_comparison_stale(obj: KubeObject) -> bool:
    spec, compared_to = get_dict(obj, "spec"), get_dict(obj, "status.sync.comparedTo")
    if not (compared_to and spec):
        return False
    destination, compared_destination = get_dict(spec, "destination"), get_dict(compared_to, "destination")
    # The spec has either `server` or `name`, and Argo CD may add the other one to comparedTo.
    keys = (
        ["namespace", *filter(destination.get, ("server", "name"))]
        if destination and "destination" in compared_to
        else []
    )
    has_other_destination = any(get_string(destination, key) != get_string(compared_destination, key) for key in keys)
    has_other_sources = bool(spec.get("source") or spec.get("sources")) and _get_sources(spec) != _get_sources(
        compared_to
    )
    return has_other_destination or has_other_sources


def _describe_resource_health(resource: KubeObject) -> str:
    name = "/".join(filter(None, (get_string(resource, "namespace"), get_string(resource, "name"))))
    health = f"{get_string(resource, 'health.status')}: {get_string(resource, 'health.message')}"
    return f"{get_string(resource, 'kind')} {name} is {health}".removesuffix(": ")


def _describe_unhealthy_resources(obj: KubeObject) -> str:
    resources = [
        resource
        for resource in get_dicts(obj, "status.resources")
        if get_string(resource, "health.status") not in ("", "Healthy")
    ]
    resources.sort(key=lambda resource: get_string(resource, "health.status") != "Degraded")
    descriptions = map(_describe_resource_health, resources)
    return f"; {format_truncated_list(descriptions, separator='; ')}" if resources else ""


def _get_application_status(obj: KubeObject) -> ResourceStatus:
    health, sync = get_string(obj, "status.health.status"), get_string(obj, "status.sync.status")
    operation = get_string(obj, "status.operationState.phase")
    message = f"health is {health or 'unknown'}, sync is {sync or 'unknown'}"
    if _is_comparison_stale(obj):
        return make_pending(
            "OldSource", f"status.sync.comparedTo differs from the source or destination in spec ({message})"
        )
    if get_annotation(obj, "argocd.argoproj.io/refresh"):
        return make_pending("Refreshing", f"the requested refresh has not completed ({message})")
    if health == "Degraded":
        return make_stuck(health, message + _describe_unhealthy_resources(obj))
    if operation in ("Failed", "Error") and sync != "Synced":
        return make_stuck("SyncFailed", f"{message}: {get_string(obj, 'status.operationState.message')}")
    if operation in ("Running", "Terminating") or obj.get("operation"):
        return make_pending("Syncing", f"{message}, and a sync is running")
    if (health, sync) == ("Healthy", "Synced"):
        return make_ready(health, message)
    errors = [
        get_string(condition, "message")
        for condition in get_dicts(obj, "status.conditions")
        if "Error" in get_string(condition, "type")
    ]
    return make_pending("NotSynced", "; ".join([message, *errors[:1]]) + _describe_unhealthy_resources(obj))


def _get_rollout_status(obj: KubeObject) -> ResourceStatus | None:
    if get_annotation(obj, "rollout.argoproj.io/workload-generation") != get_string(
        obj, "status.workloadObservedGeneration"
    ):
        return make_pending(
            "OldGeneration", "status.workloadObservedGeneration differs from the generation of spec.workloadRef"
        )
    if get_string(obj, "status.phase"):
        return make_phase_rule("status.phase", ready_phases=("Healthy",))(obj)
    # Argo Rollouts before 1.0 has no status.phase, and its observedGeneration is a hash.
    invalid = get_condition(obj, "InvalidSpec")
    if invalid.is_true:
        return make_stuck(invalid.type, str(invalid))
    if get_field(obj, "status.pauseConditions"):
        return make_pending(PAUSED, "the rollout is paused")
    status = get_dict(obj, "status")
    return get_deployment_status({**obj, "status": {**status, "observedGeneration": 1}}) if status else NOT_RECONCILED


def _get_cron_workflow_status(obj: KubeObject) -> ResourceStatus:
    for error in (get_condition(obj, "SpecError"), get_condition(obj, "SubmissionError")):
        if error.is_true:
            return make_stuck(error.type, str(error))
    return make_ready("Scheduled", "scheduled")


RULES: RuleTable = {
    ("argoproj.io", "Application"): _get_application_status,
    ("argoproj.io", "Rollout"): _get_rollout_status,
    ("argoproj.io", "CronWorkflow"): _get_cron_workflow_status,
    ("argoproj.io", "AppProject"): get_config_only_status,
    ("argoproj.io", "Workflow"): make_phase_rule(
        "status.phase", ready_phases=("Succeeded",), failed_phases=("Failed", "Error")
    ),
    **make_rule_table(
        "argoproj.io",
        "AnalysisRun Experiment",
        make_phase_rule("status.phase", ready_phases=("Successful",), failed_phases=("Failed", "Error")),
    ),
    **make_rule_table("argoproj.io", "ApplicationSet EventBus EventSource Sensor", check_status_exists),
}
