"""Rules for Deployments, ReplicaSets, StatefulSets, DaemonSets, Jobs and CronJobs."""

from __future__ import annotations

from ..._common.formatting import format_count
from ..._common.unstructured import KubeObject, get_condition, get_dicts, get_field, get_int, get_string
from ..model.reasons import (
    LAST_RUN_FAILED,
    NO_PODS_DESIRED,
    PAUSED,
    PROGRESS_DEADLINE_EXCEEDED,
    SCALED_TO_ZERO,
    SUSPENDED,
    TOO_FEW_AVAILABLE,
    TOO_FEW_UPDATED,
)
from ..model.status import ResourceStatus, make_failed, make_pending, make_ready, make_ready_with_note, make_stuck

NOT_OBSERVED = make_pending("NotObserved", "not observed by the controller yet (no status.observedGeneration)")


def is_unobserved(obj: KubeObject) -> bool:
    return not get_int(obj, "status.observedGeneration")


def _check_excess_replicas(obj: KubeObject, desired: int) -> ResourceStatus | None:
    running_count = get_int(obj, "status.replicas")
    if desired == 0:
        running_count += get_int(obj, "status.terminatingReplicas")
    if running_count > desired:
        return make_pending("TooManyReplicas", f"{format_count(running_count, 'replica')} running, {desired} desired")
    return None


def _make_available_status(desired: int) -> ResourceStatus:
    if desired == 0:
        return make_ready_with_note(SCALED_TO_ZERO, "scaled to 0 replicas")
    return make_ready("Available", f"{desired} of {desired} replicas available")


def add_terminating_note(status: ResourceStatus, terminating_count: int) -> ResourceStatus:
    if not terminating_count or status.has_note:
        return status
    return make_ready_with_note(
        status.reason, f"{status.message}; {format_count(terminating_count, 'old pod')} still terminating"
    )


def _add_blocking_reason(obj: KubeObject, pending_status: ResourceStatus) -> ResourceStatus:
    """Refine `pending_status` if the rollout is paused, or make it stuck if a condition reports an error."""
    replica_failure = get_condition(obj, "ReplicaFailure")
    if replica_failure.is_true:
        return make_stuck(
            replica_failure.reason or "ReplicaFailure", f"{pending_status.message}; {replica_failure.message}"
        )
    if get_condition(obj, "Progressing").reason == PROGRESS_DEADLINE_EXCEEDED:
        return make_stuck(PROGRESS_DEADLINE_EXCEEDED, pending_status.message)
    # A pause does not stop updated replicas from becoming available.
    if get_field(obj, "spec.paused") is True and pending_status.reason != TOO_FEW_AVAILABLE:
        return make_pending(PAUSED, f"{pending_status.message}; the rollout is paused")
    return pending_status


def _check_rollout(obj: KubeObject, desired: int) -> ResourceStatus | None:
    updated = get_int(obj, "status.updatedReplicas")
    old_count = get_int(obj, "status.replicas") - updated
    available = get_int(obj, "status.availableReplicas")
    if updated < desired:
        return make_pending(TOO_FEW_UPDATED, f"{updated} of {desired} replicas updated")
    if old_count > 0:
        return make_pending("OldReplicas", f"{updated} of {desired} replicas updated, {old_count} old still running")
    if available < desired:
        return make_pending(TOO_FEW_AVAILABLE, f"{available} of {desired} updated replicas available")
    return _check_excess_replicas(obj, desired)


def get_deployment_status(obj: KubeObject) -> ResourceStatus:
    if is_unobserved(obj):
        return NOT_OBSERVED
    desired = get_int(obj, "spec.replicas", default=1)
    pending_status = _check_rollout(obj, desired)
    if pending_status:
        return _add_blocking_reason(obj, pending_status)
    return add_terminating_note(_make_available_status(desired), get_int(obj, "status.terminatingReplicas"))


def get_replica_set_status(obj: KubeObject) -> ResourceStatus:
    if is_unobserved(obj):
        return NOT_OBSERVED
    desired = get_int(obj, "spec.replicas", default=1)
    available = get_int(obj, "status.availableReplicas")
    if available < desired:
        return _add_blocking_reason(
            obj, make_pending(TOO_FEW_AVAILABLE, f"{available} of {desired} replicas available")
        )
    return _check_excess_replicas(obj, desired) or _make_available_status(desired)


def _uses_on_delete_strategy(obj: KubeObject) -> bool:
    return get_string(obj, "spec.updateStrategy.type") == "OnDelete"


def get_stateful_set_status(obj: KubeObject) -> ResourceStatus:
    if is_unobserved(obj):
        return NOT_OBSERVED
    desired = get_int(obj, "spec.replicas", default=1)
    updated = get_int(obj, "status.updatedReplicas")
    partition = get_int(obj, "spec.updateStrategy.rollingUpdate.partition")
    desired_updated = 0 if _uses_on_delete_strategy(obj) else max(desired - partition, 0)
    ready_count = get_int(
        obj, "status.availableReplicas" if get_int(obj, "spec.minReadySeconds") else "status.readyReplicas"
    )
    if ready_count < desired:
        return make_pending("TooFewReady", f"{ready_count} of {desired} replicas ready")
    if updated < desired_updated:
        return make_pending(TOO_FEW_UPDATED, f"{updated} of {desired_updated} replicas updated")
    excess_status = _check_excess_replicas(obj, desired)
    if excess_status:
        return excess_status
    if updated < desired:
        strategy = "OnDelete" if _uses_on_delete_strategy(obj) else f"partition {partition}"
        return make_ready_with_note(
            "PartlyUpdated", f"{desired} of {desired} replicas ready, {updated} updated ({strategy})"
        )
    current_revision, update_revision = (
        get_field(obj, "status.currentRevision"),
        get_field(obj, "status.updateRevision"),
    )
    if desired and desired_updated == desired and current_revision != update_revision:
        return make_pending(
            "RevisionNotCurrent",
            f"status.currentRevision ({current_revision}) differs from status.updateRevision ({update_revision})",
        )
    return _make_available_status(desired)


def get_daemon_set_status(obj: KubeObject) -> ResourceStatus:
    if is_unobserved(obj):
        return NOT_OBSERVED
    desired = get_int(obj, "status.desiredNumberScheduled")
    updated = get_int(obj, "status.updatedNumberScheduled")
    available = get_int(obj, "status.numberAvailable")
    if desired == 0:
        return make_ready_with_note(NO_PODS_DESIRED, "0 pods desired: the DaemonSet selects no node")
    if updated < desired and not _uses_on_delete_strategy(obj):
        return make_pending(TOO_FEW_UPDATED, f"{updated} of {desired} pods updated")
    if available < desired:
        return make_pending(TOO_FEW_AVAILABLE, f"{available} of {desired} pods available")
    if updated < desired:
        return make_ready_with_note(
            "PartlyUpdated", f"{desired} of {desired} pods available, {updated} updated (OnDelete)"
        )
    return make_ready("Available", f"{available} of {desired} pods available")


def get_job_status(obj: KubeObject) -> ResourceStatus:
    progress = f"{get_int(obj, 'status.succeeded')} of {get_int(obj, 'spec.completions', default=1)} completions"
    failed_count = get_int(obj, "status.failed")
    if failed_count:
        progress += f", {format_count(failed_count, 'pod')} failed"
    # FailureTarget is terminal too: the Failed condition follows once the last pod has terminated.
    for condition in (get_condition(obj, "Failed"), get_condition(obj, "FailureTarget")):
        if condition.is_true:
            return make_failed(condition.reason or "Failed", f"{condition.message or 'the Job failed'} ({progress})")
    if get_condition(obj, "Complete").is_true:
        return make_ready("Complete", progress)
    if get_field(obj, "spec.suspend") is True:
        return make_pending(SUSPENDED, f"suspended at {progress}")
    return make_pending("Running", f"{progress}, {get_int(obj, 'status.active')} running")


def get_cron_job_status(obj: KubeObject) -> ResourceStatus:
    last_schedule_time = get_string(obj, "status.lastScheduleTime")
    running_count = len(get_dicts(obj, "status.active"))
    if get_field(obj, "spec.suspend") is True:
        return make_ready_with_note(SUSPENDED, "suspended, so no Job is started")
    if running_count:
        return make_ready("Running", f"{format_count(running_count, 'Job')} running")
    if not last_schedule_time:
        return make_ready("Scheduled", "scheduled, with 0 runs so far")
    # The API server writes every timestamp as RFC 3339 in UTC, so timestamps compare correctly as strings.
    if get_string(obj, "status.lastSuccessfulTime") < last_schedule_time:
        return make_stuck(LAST_RUN_FAILED, f"the Job scheduled at {last_schedule_time} did not succeed")
    return make_ready("LastRunSucceeded", f"the Job scheduled at {last_schedule_time} succeeded")
