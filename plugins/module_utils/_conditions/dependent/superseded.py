"""Decides whether the owner of a failed Job or a terminated pod still counts it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple, TypeVar

from ..._common.index_queries import IndexQuery, IndexSpec
from ..._common.label_selectors import format_label_selector
from ..._common.resource_types import KindName
from ..._common.unstructured import (
    KubeObject,
    get_condition,
    get_controller_reference,
    get_dict,
    get_int,
    get_string,
    get_timestamp,
    parse_int,
)
from ..builtin.pods import is_terminated
from ..builtin.workloads import get_job_status
from ..model.context import EvaluationContext, NotSyncedError
from ..model.status import FAILED, PENDING, READY, SUPERSEDED, PendingOn, ResourceStatus, State, make_pending
from ..readiness import compute_status

Summary = TypeVar("Summary")
# Returns the status that replaces the object's own, or None if the owner still counts the object.
OwnerCheck = Callable[[EvaluationContext], "ResourceStatus | None"]


class _Run(NamedTuple):
    """A Job. The runs of one CronJob sort from oldest to newest."""

    creation_time: float
    # The CronJob controller appends this to the name. It orders the runs that were created in the same second.
    scheduled_minute: int
    resource_version: int
    name: str
    state: State
    cron_job: str

    @classmethod
    def from_job(cls, job: KubeObject) -> _Run:
        name, owner = get_string(job, "metadata.name"), get_controller_reference(job)
        return cls(
            creation_time=get_timestamp(job, "metadata.creationTimestamp") or 0,
            scheduled_minute=parse_int(name.rpartition("-")[2]) or 0,
            resource_version=get_int(job, "metadata.resourceVersion"),
            name=name,
            state=get_job_status(job).state,
            cron_job=get_string(owner, "name") if owner.get("kind") == "CronJob" else "",
        )


class _ReplicaOwner(NamedTuple):
    is_ready: bool
    desired_count: int
    label_selector: str


def _index_run_by_cron_job(job: KubeObject) -> tuple[Hashable, _Run] | None:
    run = _Run.from_job(job)
    return (run.cron_job, run) if run.cron_job else None


def _index_successful_schedule_time(cron_job: KubeObject) -> tuple[Hashable, float] | None:
    schedule_time = get_timestamp(cron_job, "status.lastScheduleTime") or 0
    has_succeeded = (get_timestamp(cron_job, "status.lastSuccessfulTime") or 0) >= schedule_time
    return (get_string(cron_job, "metadata.name"), schedule_time) if has_succeeded else None


def _index_replica_owner(owner: KubeObject) -> tuple[Hashable, _ReplicaOwner]:
    selector = get_dict(owner, "spec.selector")
    return get_string(owner, "metadata.name"), _ReplicaOwner(
        is_ready=compute_status(owner).state is READY,
        desired_count=get_int(owner, "spec.replicas", default=1),
        label_selector=format_label_selector(selector if owner["kind"] == "ReplicaSet" else {"matchLabels": selector}),
    )


def _index_ready_pod(pod: KubeObject) -> tuple[Hashable, None] | None:
    if is_terminated(pod) or get_string(pod, "metadata.deletionTimestamp") or not get_condition(pod, "Ready").is_true:
        return None
    owner = get_controller_reference(pod)
    return (get_string(owner, "kind"), get_string(owner, "name")), None


_RUN_INDEX = IndexSpec(KindName("Job"), lambda job: (get_string(job, "metadata.name"), _Run.from_job(job)))
_CRON_JOB_RUN_INDEX = IndexSpec(KindName("Job"), _index_run_by_cron_job)
_SUCCESSFUL_SCHEDULE_INDEX = IndexSpec(KindName("CronJob"), _index_successful_schedule_time)
_READY_POD_INDEX = IndexSpec(KindName("Pod"), _index_ready_pod)
# The controllers of DaemonSets and StatefulSets delete their terminated pods.
_REPLICA_OWNER_INDEXES = {
    kind: IndexSpec(KindName(kind), _index_replica_owner) for kind in ("ReplicaSet", "ReplicationController")
}


def _find_by_name(spec: IndexSpec[Summary], namespace: str, name: str, context: EvaluationContext) -> Summary | None:
    query = IndexQuery(spec, namespace, name, field_selector=f"metadata.name={name}")
    return next(iter(context.list_objects(query).values()), None)


def _check_failed_run(run: _Run, namespace: str, context: EvaluationContext) -> ResourceStatus | None:
    runs = context.list_objects(IndexQuery(_CRON_JOB_RUN_INDEX, namespace, run.cron_job)).values()
    newer_runs = [other for other in runs if other > run and other.name != run.name]
    if any(other.state is READY for other in newer_runs):
        return SUPERSEDED
    # successfulJobsHistoryLimit or a TTL may have deleted the successful Job.
    if (_find_by_name(_SUCCESSFUL_SCHEDULE_INDEX, namespace, run.cron_job, context) or 0) > run.creation_time:
        return SUPERSEDED
    if active_names := [other.name for other in newer_runs if other.state is PENDING]:
        message = f"Job {run.name} failed, and the newer Job {min(active_names)} of its CronJob has not finished"
        return make_pending("NewerRunActive", message)
    return None


def _check_job_pod(job_name: str, namespace: str, context: EvaluationContext) -> ResourceStatus | None:
    run = _find_by_name(_RUN_INDEX, namespace, job_name, context)
    if run and run.state is FAILED and run.cron_job:
        return _check_failed_run(run, namespace, context)
    return SUPERSEDED if run and run.state is READY else None


def _check_replica(kind: str, name: str, namespace: str, context: EvaluationContext) -> ResourceStatus | None:
    owner = _find_by_name(_REPLICA_OWNER_INDEXES[kind], namespace, name, context)
    if not (owner and owner.is_ready):
        return None
    # The owner's status may predate the termination, so its ready pods are counted too.
    query = IndexQuery(_READY_POD_INDEX, namespace, (kind, name), label_selector=owner.label_selector)
    has_all_replicas = not owner.desired_count or len(context.list_objects(query)) >= owner.desired_count
    return SUPERSEDED if has_all_replicas else None


def find_owner_check(obj: KubeObject) -> OwnerCheck | None:
    """Return the check for the pod or Job `obj`, or None if it has not failed or no owner can supersede it."""
    namespace = get_string(obj, "metadata.namespace")
    if obj["kind"] == "Job":
        run = _Run.from_job(obj)
        return partial(_check_failed_run, run, namespace) if run.state is FAILED and run.cron_job else None
    if not is_terminated(obj):
        return None
    owner = get_controller_reference(obj)
    kind, name = get_string(owner, "kind"), get_string(owner, "name")
    if kind in _REPLICA_OWNER_INDEXES:
        return partial(_check_replica, kind, name, namespace)
    return partial(_check_job_pod, name, namespace) if kind == "Job" else None


def check_superseded(
    check_owner: OwnerCheck, evaluate_object: Callable[[EvaluationContext], ResourceStatus], context: EvaluationContext
) -> ResourceStatus:
    """Return the status from `check_owner`, or else that from `evaluate_object`, which ignores the owner."""
    try:
        return check_owner(context) or evaluate_object(context)
    except NotSyncedError as error:
        status = evaluate_object(context)
        if error.is_forbidden:
            return status
        # A failed status would end the wait before the owner has been read.
        return status._replace(
            state=PENDING if status.state is FAILED else status.state,
            message=status.message if error.is_request_pending else f"{status.message}; cannot read its owner: {error}",
            pending_on=PendingOn.RESPONSE if error.is_request_pending else None,
            is_unknown=True,
        )
