"""For each kind whose own status is not sufficient, the dependent checks that it needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from ..._common.resource_types import BUILT_IN_GROUPS, ApiResource
from ..._common.unstructured import KubeObject, get_annotation, get_dict, get_int, get_string, get_timestamp
from ..builtin.control_plane import get_served_versions
from ..builtin.pods import is_running
from ..model import reasons
from ..model.evaluation import DependentCheck
from ..model.requirement import Requirement
from ..model.status import READY, ResourceStatus
from ..readiness import KIND_HAS_NO_STATUS, STATUS_NOT_WRITTEN
from . import endpoints, leases, pod_uptime, related_objects, webhooks, workload_pods

# The arguments are the object, the status from its own rule, and the requirement on it.
DependentRule = Callable[[KubeObject, ResourceStatus, Requirement], Iterator[DependentCheck]]


def _iter_pod_checks(obj: KubeObject, status: ResourceStatus, requirement: Requirement) -> Iterator[DependentCheck]:
    if status.state is not READY:
        status_with_pod = status._replace(blocking_pods=(pod_uptime.summarize_pod(obj),))
        yield DependentCheck("", lambda _context: status_with_pod)
        return
    if is_running(status) and (node_name := get_string(obj, "spec.nodeName")):
        yield DependentCheck(leases.LIST_NODE_LEASES, partial(leases.check_lease_overdue, node_name))
    if requirement.min_uptime and pod_uptime.get_container_runs(obj):
        pod = pod_uptime.summarize_pod(obj)
        yield DependentCheck("", partial(pod_uptime.check_selected_pod, pod, min_uptime=requirement.min_uptime))


def _iter_workload_checks(
    obj: KubeObject, status: ResourceStatus, requirement: Requirement
) -> Iterator[DependentCheck]:
    if status.reason == reasons.NO_PODS_DESIRED:
        yield DependentCheck("list nodes", related_objects.check_empty_daemon_set)
        return
    kind, is_ready = obj["kind"], status.state is READY
    if is_ready and (kind == "Job" or not get_int(obj, "spec.replicas", default=1)):
        return
    workload, unplaced_allowance = workload_pods.Workload.from_object(obj), None
    lacks_only_availability = status.reason in (reasons.TOO_FEW_AVAILABLE, reasons.PROGRESS_DEADLINE_EXCEEDED)
    if requirement.allow_unplaced and kind == "Deployment" and lacks_only_availability:
        from .unplaced import UnplacedAllowance

        unplaced_allowance = UnplacedAllowance.from_object(obj)
    check_pods = partial(workload_pods.check_workload_pods, status, workload, min_uptime=requirement.min_uptime)
    pod_check = DependentCheck("list pods", partial(check_pods, unplaced_allowance=unplaced_allowance))
    lacks_pods = status.reason in (reasons.TOO_FEW_AVAILABLE, reasons.TOO_FEW_UPDATED)
    if kind == "DaemonSet" and (is_node_ignored := requirement.is_node_ignored) and (lacks_pods or is_ready):
        from .ignored_nodes import build_daemon_set_checks

        yield from build_daemon_set_checks(obj, status, is_node_ignored, pod_check, min_uptime=requirement.min_uptime)
        return
    yield pod_check
    if is_ready or unplaced_allowance:
        yield workload_pods.build_node_check(status.message, workload.list_current_pods)


def _iter_service_checks(obj: KubeObject, status: ResourceStatus, requirement: Requirement) -> Iterator[DependentCheck]:
    """In manifests or in a group of kinds, a Service may select pods that nothing is meant to start yet."""
    is_requested = not (requirement.from_manifest or requirement.from_kind_group)
    is_internal = get_string(obj, "spec.type") in ("", "ClusterIP", "NodePort")
    if status.state is READY and is_requested and is_internal and get_dict(obj, "spec.selector"):
        yield from endpoints.iter_service_checks(obj)


def _iter_pvc_checks(obj: KubeObject, status: ResourceStatus, requirement: Requirement) -> Iterator[DependentCheck]:
    storage_class = get_string(obj, "spec.storageClassName")
    is_assigned = get_annotation(obj, "volume.kubernetes.io/selected-node") or get_string(obj, "spec.volumeName")
    if status.reason == reasons.UNBOUND and storage_class and not is_assigned:
        run = partial(related_objects.check_unbound_pvc, status, storage_class, from_manifest=requirement.from_manifest)
        yield DependentCheck("list storageclasses", run)


def _iter_crd_checks(obj: KubeObject, status: ResourceStatus, requirement: Requirement) -> Iterator[DependentCheck]:
    if status.state is READY:
        versions = tuple(requirement.served_versions.get(get_string(obj, "metadata.name")) or get_served_versions(obj))
        group, plural = get_string(obj, "spec.group"), get_string(obj, "spec.names.plural")
        run = partial(related_objects.check_crd_discovery, group, versions, plural)
        yield DependentCheck("read API discovery", run, is_optional=False)
        yield from webhooks.iter_conversion_webhook_checks(obj, versions)


def _iter_secret_checks(obj: KubeObject, status: ResourceStatus, _requirement: Requirement) -> Iterator[DependentCheck]:
    if status.reason == reasons.NO_TOKEN and "type" not in obj:
        namespace, name = get_string(obj, "metadata.namespace"), get_string(obj, "metadata.name")
        yield DependentCheck("list secrets", partial(related_objects.check_secret_type, namespace, name))


def _iter_node_checks(obj: KubeObject, status: ResourceStatus, requirement: Requirement) -> Iterator[DependentCheck]:
    if requirement.state == "ready":
        run = partial(leases.check_node_heartbeat, get_string(obj, "metadata.name"), status)
        yield DependentCheck(leases.LIST_NODE_LEASES, run)


def _iter_webhook_checks(
    obj: KubeObject, status: ResourceStatus, _requirement: Requirement
) -> Iterator[DependentCheck]:
    if status.state is READY:
        yield from webhooks.iter_webhook_checks(obj)


def _iter_resource_claim_checks(
    _obj: KubeObject, status: ResourceStatus, requirement: Requirement
) -> Iterator[DependentCheck]:
    if status.reason == reasons.UNALLOCATED and requirement.from_manifest:
        yield DependentCheck("", lambda _context: related_objects.WAITING_FOR_CONSUMER)


def _iter_cron_job_checks(
    obj: KubeObject, status: ResourceStatus, requirement: Requirement
) -> Iterator[DependentCheck]:
    if status.reason == reasons.LAST_RUN_FAILED and requirement.from_manifest:
        last_schedule_time = get_timestamp(obj, "status.lastScheduleTime") or 0
        yield DependentCheck("", partial(related_objects.check_failed_cron_job_run, status, last_schedule_time))


def _iter_helm_chart_checks(
    obj: KubeObject, status: ResourceStatus, _requirement: Requirement
) -> Iterator[DependentCheck]:
    if status.reason == reasons.FOLLOWS_JOB:
        namespace, job_name = get_string(obj, "metadata.namespace"), get_string(obj, "status.jobName")
        yield DependentCheck("list jobs", partial(related_objects.check_helm_chart_job, namespace, job_name))


DEPENDENT_RULES: dict[tuple[str, str], DependentRule] = {
    ("", "Node"): _iter_node_checks,
    ("", "PersistentVolumeClaim"): _iter_pvc_checks,
    ("", "Pod"): _iter_pod_checks,
    ("", "Secret"): _iter_secret_checks,
    ("", "Service"): _iter_service_checks,
    ("admissionregistration.k8s.io", "MutatingWebhookConfiguration"): _iter_webhook_checks,
    ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"): _iter_webhook_checks,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): _iter_crd_checks,
    ("batch", "CronJob"): _iter_cron_job_checks,
    ("helm.cattle.io", "HelmChart"): _iter_helm_chart_checks,
    ("resource.k8s.io", "ResourceClaim"): _iter_resource_claim_checks,
    **dict.fromkeys(workload_pods.WORKLOAD_KINDS, _iter_workload_checks),
}


def get_dependent_checks(
    obj: KubeObject, resource: ApiResource, status: ResourceStatus, requirement: Requirement
) -> tuple[DependentCheck, ...]:
    """Return the dependent checks of `obj`, whose own rule has returned `status`."""
    if status is KIND_HAS_NO_STATUS or status is STATUS_NOT_WRITTEN:
        return (DependentCheck("read the CRD's schema", partial(related_objects.check_status_schema, resource)),)
    if status.state is READY and resource.group not in BUILT_IN_GROUPS and status.reason not in reasons.IDLE_REASONS:
        # Imported late, as the rules for custom resources are.
        from .custom_resources import iter_custom_resource_checks

        return tuple(iter_custom_resource_checks(obj, resource, requirement))
    rule = DEPENDENT_RULES.get((resource.group, resource.kind))
    return tuple(rule(obj, status, requirement)) if rule and status.reason != reasons.TERMINATING else ()
