"""Dependent checks that read one other part of the cluster: nodes, a StorageClass, discovery, a schema or a Job."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress

from ..._common.index_queries import IndexQuery, IndexSpec
from ..._common.probes import DiscoveryProbe, MinimumProbe, StatusSchemaProbe
from ..._common.resource_types import BUILT_IN_BY_NAME, ApiResource, KindName
from ..._common.unstructured import KubeObject, get_dicts, get_string, get_timestamp
from ..builtin.credentials import SECRET_EXISTS, TOKEN_SECRET_TYPE
from ..builtin.nodes import is_node_initialized
from ..builtin.workloads import get_job_status
from ..model.context import EvaluationContext, NotSyncedError, get_server_start_time
from ..model.status import (
    FAILED,
    READY,
    STUCK,
    ResourceStatus,
    make_pending,
    make_pending_on_timer,
    make_ready,
    make_ready_with_note,
)
from ..readiness import KIND_HAS_NO_STATUS, STATUS_NOT_WRITTEN, get_deletion_status
from .workload_pods import Workload, check_workload_pods

WAITING_FOR_CONSUMER = make_ready_with_note("WaitForFirstConsumer", "waiting for its first consumer")

# If the first node became usable less than _NEW_NODE_SECONDS ago, the DaemonSet controller gets this long to react.
_CONTROLLER_DELAY_SECONDS = 1.0
_NEW_NODE_SECONDS = 10


def _get_node_initialization_time(node: KubeObject) -> float | None:
    if not is_node_initialized(node):
        return None
    transitions = [get_timestamp(condition, "lastTransitionTime") for condition in get_dicts(node, "status.conditions")]
    return max(filter(None, [get_timestamp(node, "metadata.creationTimestamp"), *transitions]), default=1)


def _index_binding_mode(storage_class: KubeObject) -> tuple[Hashable, str]:
    return get_string(storage_class, "metadata.name"), get_string(storage_class, "volumeBindingMode")


def _index_job(job: KubeObject) -> tuple[Hashable, tuple[ResourceStatus, Workload]]:
    return get_string(job, "metadata.name"), (
        get_deletion_status(job) or get_job_status(job),
        Workload.from_object(job),
    )


_JOB_INDEX = IndexSpec(KindName("Job"), _index_job)
_STORAGE_CLASS_INDEX = IndexSpec(KindName("StorageClass"), _index_binding_mode, skip_confirmation=True)
_OTHER_SECRET_INDEX = IndexSpec(
    KindName("Secret"),
    lambda secret: (get_string(secret, "metadata.name"), None),
    field_selector=f"type!={TOKEN_SECRET_TYPE}",
    metadata_only=True,
)
_INITIALIZED_NODE_PROBE = MinimumProbe(BUILT_IN_BY_NAME["node"], _get_node_initialization_time)


def check_empty_daemon_set(context: EvaluationContext) -> ResourceStatus | None:
    """Block a DaemonSet that desires 0 pods if the cause may be that no node is usable yet."""
    first_node = context.get_probe_result(_INITIALIZED_NODE_PROBE)
    tracked = context.track_value(_INITIALIZED_NODE_PROBE, first_node.succeeded)
    if not first_node.succeeded:
        return make_pending("NoUsableNode", "0 pods desired, but no node is Ready and free of startup taints yet")
    is_node_new = tracked.has_changed or first_node.value > context.server_time - _NEW_NODE_SECONDS
    reaction_deadline = tracked.first_seen + _CONTROLLER_DELAY_SECONDS
    if is_node_new and context.now < reaction_deadline:
        context.requeue_at(reaction_deadline)
        return make_pending_on_timer("NoUsableNode", "0 pods desired, but a node has only just become Ready")
    return None


def check_unbound_pvc(
    status: ResourceStatus, storage_class: str, context: EvaluationContext, *, from_manifest: bool
) -> ResourceStatus | None:
    """A WaitForFirstConsumer PVC passes if `from_manifest`, because the manifests may not contain its consumer."""
    if "WaitForFirstConsumer" not in context.list_objects(IndexQuery(_STORAGE_CLASS_INDEX, "", storage_class)).values():
        return None
    if from_manifest:
        return WAITING_FOR_CONSUMER
    message = f"{status.message}; volumeBindingMode is WaitForFirstConsumer, and no pod uses the PVC yet"
    return make_pending("WaitForFirstConsumer", message)


def check_secret_type(namespace: str, name: str, context: EvaluationContext) -> ResourceStatus | None:
    """Pass a Secret that has the annotation of a token Secret but another type, which its metadata does not show."""
    query = IndexQuery(_OTHER_SECRET_INDEX, namespace, name, field_selector=f"metadata.name={name}")
    return SECRET_EXISTS if context.list_objects(query) else None


def check_crd_discovery(
    group: str, versions: tuple[str, ...], plural: str, context: EvaluationContext
) -> ResourceStatus | None:
    # One probe serves all CRDs of the group. Only a version that it does not list gets a probe of its own.
    served = context.get_probe_result(DiscoveryProbe(group)).value
    for version in versions:
        expected = version, plural
        if expected not in served and not context.get_probe_result(DiscoveryProbe(group, expected)).succeeded:
            return make_pending("NotInDiscovery", f"established, but discovery does not list {version} yet")
    return None


def check_status_schema(resource: ApiResource, context: EvaluationContext) -> ResourceStatus:
    """Decide from the schema whether a custom resource without a status will get one.

    The status subresource is not conclusive: a controller can write a status without it, and it can be unused.
    """
    result = context.get_probe_result(StatusSchemaProbe(resource))
    if not result.succeeded:
        return make_pending("NoSchema", result.error)
    if not (resource.has_status if result.value is None else result.value):
        return KIND_HAS_NO_STATUS
    from ..generic.rule_hints import format_rule

    rule = format_rule(resource.group, resource.kind)
    return STATUS_NOT_WRITTEN._replace(message=f"{STATUS_NOT_WRITTEN.message}, or add {rule}")


def check_helm_chart_job(namespace: str, job_name: str, context: EvaluationContext) -> ResourceStatus:
    """Return the status of the Job that installs a k3s or RKE2 HelmChart."""
    query = IndexQuery(_JOB_INDEX, namespace, job_name, field_selector=f"metadata.name={job_name}")
    try:
        jobs = context.list_objects(query)
    except NotSyncedError as error:
        if not error.is_forbidden:
            raise
        return make_ready("JobCreated", f"Job {job_name} was created")._replace(skipped_checks=("list jobs",))
    if not jobs:
        return make_pending("NoJob", f"Job {job_name} does not exist")
    [(job_status, workload)] = jobs.values()
    # The Helm controller recreates a failed Job, so the failure is not final.
    state = STUCK if job_status.state is FAILED else job_status.state
    status = job_status._replace(state=state, message=f"Job {job_name}: {job_status.message}")
    if state is not READY:
        with suppress(NotSyncedError):
            return check_workload_pods(status, workload, context, min_uptime=0) or status
    return status


def check_failed_cron_job_run(
    status: ResourceStatus, last_schedule_time: float, context: EvaluationContext
) -> ResourceStatus | None:
    """Pass a manifest's CronJob if its failed run predates the wait.

    That run did not use the manifest that was just applied, and the next run may be days away.
    """
    if last_schedule_time > get_server_start_time(context):
        return None
    return make_ready_with_note(status.reason, f"{status.message}, but that was before this wait")
