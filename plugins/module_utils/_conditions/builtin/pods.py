"""The rule for Pods, and accessors for their containers and owners."""

from __future__ import annotations

import math

from ..._common.pod_template import get_pod_template
from ..._common.unstructured import (
    KubeObject,
    get_annotation,
    get_condition,
    get_controller_reference,
    get_dict,
    get_dicts,
    get_field,
    get_int,
    get_label,
    get_string,
    get_strings,
    get_timestamp,
)
from ..model.details import PodLineage
from ..model.status import READY, ResourceStatus, make_failed, make_pending, make_ready, make_stuck

_NORMAL_WAITING_REASONS = ("", "ContainerCreating", "PodInitializing")
_COMPLETED = make_ready("Completed", "ran to completion")
_NODE_SELECTOR_TERMS = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
# The node's clock sets a container's finishedAt, and the API server's clock sets creationTimestamp.
_MAX_CLOCK_SKEW_SECONDS = 60


def is_terminated(obj: KubeObject) -> bool:
    phase = get_string(obj, "status.phase")
    return phase == "Failed" or (phase == "Succeeded" and get_string(obj, "spec.restartPolicy") == "Always")


def get_run_seconds(container: KubeObject, state: str) -> float | None:
    start_time, end_time = (
        get_timestamp(container, f"{state}.terminated.{key}") for key in ("startedAt", "finishedAt")
    )
    return max(end_time - start_time, 0) if start_time and end_time else None


def describe_exit(container: KubeObject, state: str) -> str:
    exit_code = get_int(container, f"{state}.terminated.exitCode")
    if get_string(container, f"{state}.terminated.reason") == "OOMKilled":
        return f'container "{get_string(container, "name")}" ran out of memory (OOMKilled, exit code {exit_code})'
    return f'container "{get_string(container, "name")}" terminated with exit code {exit_code}'


def is_terminated_by_reboot(container: KubeObject, state: str) -> bool:
    """Exit code 255 with reason Unknown: the container runtime reports this after a node reboot."""
    termination = get_dict(container, f"{state}.terminated")
    return termination.get("exitCode") == 255 and termination.get("reason") == "Unknown"


def _describe_failed_exit(container: KubeObject, state: str) -> str:
    """Describe the termination in `state` ("state" or "lastState"), or return "" if it was not a failure."""
    has_failed = (
        get_int(container, f"{state}.terminated.exitCode")
        or get_string(container, f"{state}.terminated.reason") == "OOMKilled"
    )
    return describe_exit(container, state) if has_failed else ""


def _check_container(container: KubeObject) -> ResourceStatus | None:
    """Return a stuck status if `container` cannot start or has crashed, and None otherwise."""
    name = get_string(container, "name")
    waiting_reason = get_string(container, "state.waiting.reason")
    detail = get_string(container, "state.waiting.message")
    if waiting_reason == "CrashLoopBackOff":
        return make_stuck(
            waiting_reason, _describe_failed_exit(container, "lastState") or f'container "{name}" keeps exiting'
        )
    if "Image" in waiting_reason:
        image = get_string(container, "image")
        return make_stuck(
            waiting_reason, detail if image and image in detail else f'image "{image}": {detail or "not pulled"}'
        )
    if waiting_reason not in _NORMAL_WAITING_REASONS:
        return make_stuck(waiting_reason, f'container "{name}": {detail or "cannot start"}')
    if container.get("ready") is True or (
        get_field(container, "state.terminated") and not _describe_failed_exit(container, "state")
    ):
        return None
    # Between two backoffs, a crash-looping container is running or terminated. Both count as the same crash.
    state = "state" if _describe_failed_exit(container, "state") else "lastState"
    crash = "" if is_terminated_by_reboot(container, state) else _describe_failed_exit(container, state)
    return make_stuck("ContainerCrashed", crash) if crash else None


def get_container_statuses(obj: KubeObject) -> list[KubeObject]:
    return get_dicts(obj, "status.initContainerStatuses") + get_dicts(obj, "status.containerStatuses")


def _get_terminated_status(obj: KubeObject) -> ResourceStatus:
    exit_messages = (_describe_failed_exit(container, "state") for container in get_container_statuses(obj))
    message = get_string(obj, "status.message") or next(filter(None, exit_messages), "the pod has terminated")
    reason = get_string(obj, "status.reason") or "PodFailed"
    return make_stuck(reason, message) if get_controller_reference(obj) else make_failed(reason, message)


def _get_not_ready_status(obj: KubeObject) -> ResourceStatus:
    scheduled = get_condition(obj, "PodScheduled")
    if scheduled.is_false:
        make_status = make_pending if scheduled.reason == "SchedulingGated" else make_stuck
        return make_status(scheduled.reason or "Unschedulable", scheduled.message or "no node fits the pod")
    for container in get_container_statuses(obj):
        container_error = _check_container(container)
        if container_error:
            return container_error
    if not get_string(obj, "spec.nodeName") and get_string(obj, "status.phase") != "Running":
        return make_pending("NotScheduled", "not scheduled to a node yet")
    if get_condition(obj, "Initialized").is_false:
        return make_pending("Initializing", "init containers have not completed")
    statuses = get_dicts(obj, "status.containerStatuses")
    ready_count = sum(container.get("ready") is True for container in statuses)
    container_count = max(len(get_dicts(obj, "spec.containers")), len(statuses))
    if ready_count < container_count:
        return make_pending("ContainersNotReady", f"{ready_count} of {container_count} containers ready")
    return _check_readiness_gates(obj) or make_pending("NotReady", str(get_condition(obj, "Ready")))


def _check_readiness_gates(obj: KubeObject) -> ResourceStatus | None:
    for gate in get_dicts(obj, "spec.readinessGates"):
        if not get_condition(obj, get_string(gate, "conditionType")).is_true:
            return make_pending("ReadinessGate", f"readiness gate {get_string(gate, 'conditionType')} is not True")
    return None


def _check_resize(obj: KubeObject) -> ResourceStatus | None:
    for name in ("PodResizePending", "PodResizeInProgress"):
        if (condition := get_condition(obj, name)).is_true:
            is_stuck = condition.reason in ("Infeasible", "Error")
            return (make_stuck if is_stuck else make_pending)(
                condition.reason or name, f"the resize is not complete: {condition}"
            )
    # Before Kubernetes 1.33, status.resize reports a resize instead of the conditions.
    state = get_string(obj, "status.resize")
    return (
        (make_stuck if state == "Infeasible" else make_pending)("Resizing", f"status.resize is {state}")
        if state
        else None
    )


def get_pod_status(obj: KubeObject) -> ResourceStatus:
    if is_terminated(obj):
        return _get_terminated_status(obj)
    if get_string(obj, "status.phase") == "Succeeded":
        return _COMPLETED
    if not get_condition(obj, "Ready").is_true:
        return _get_not_ready_status(obj)
    container_count = len(get_dicts(obj, "spec.containers"))
    return (
        _check_readiness_gates(obj)
        or _check_resize(obj)
        or make_ready("Ready", f"{container_count} of {container_count} containers ready")
    )


def is_running(status: ResourceStatus) -> bool:
    """Whether the pod with `status` is ready and depends on its node, which a completed pod does not."""
    return status.state is READY and status.reason != _COMPLETED.reason


def get_target_node(obj: KubeObject) -> str:
    """Until a DaemonSet's pod is bound, only its node affinity names its node."""
    fields = (field for term in get_dicts(obj, _NODE_SELECTOR_TERMS) for field in get_dicts(term, "matchFields"))
    names = (name for field in fields if field.get("operator") == "In" for name in get_strings(field, "values"))
    return get_string(obj, "spec.nodeName") or next(names, "")


def _get_earliest_replacement_time(obj: KubeObject) -> float:
    end_times = filter(
        None, (get_timestamp(container, "state.terminated.finishedAt") for container in get_container_statuses(obj))
    )
    return max(end_times, default=-math.inf) - _MAX_CLOCK_SKEW_SECONDS


def get_owning_workload(obj: KubeObject) -> tuple[str, str]:
    """Return the kind and name of the pod's workload. A Deployment's ReplicaSet is named NAME-TEMPLATE_HASH."""
    owner, suffix = get_controller_reference(obj), "-" + get_label(obj, "pod-template-hash")
    kind, name = get_string(owner, "kind"), get_string(owner, "name")
    return ("Deployment", name[: -len(suffix)]) if kind == "ReplicaSet" and name.endswith(suffix) else (kind, name)


def get_lineage(obj: KubeObject) -> PodLineage | None:
    kind, name = get_owning_workload(obj)
    # A StatefulSet pod or a static pod is replaced under the same name, so it never coexists with its replacement.
    if kind in ("", "StatefulSet", "Node"):
        return None
    slot = get_string(obj, "spec.nodeName") if kind == "DaemonSet" else ""
    slot += get_annotation(obj, "batch.kubernetes.io/job-completion-index")
    # creationTimestamp has a resolution of one second. Within a second, a replacement has the higher resourceVersion.
    creation_order = get_timestamp(obj, "metadata.creationTimestamp") or 0, get_int(obj, "metadata.resourceVersion")
    has_terminated = is_terminated(obj) and not get_field(obj, "metadata.deletionTimestamp")
    return PodLineage(
        (get_string(obj, "metadata.namespace"), kind, name, slot),
        creation_order,
        has_terminated,
        _get_earliest_replacement_time(obj) if has_terminated else -math.inf,
    )


def is_replaced(pod: PodLineage, newest_creation_order: tuple[float, int]) -> bool:
    """Whether `pod` is terminated and the newest pod of the same workload and slot has replaced it."""
    return (
        pod.is_terminated
        and pod.creation_order < newest_creation_order
        and pod.replaceable_from <= newest_creation_order[0]
    )


def get_main_container(obj: KubeObject) -> KubeObject:
    template = get_pod_template(obj)
    containers = get_dicts(template, "spec.containers")
    default_name = get_annotation(template, "kubectl.kubernetes.io/default-container")
    default_containers = [container for container in containers if container.get("name") == default_name]
    return (default_containers or containers or [{}])[0]


def is_critical(obj: KubeObject) -> bool:
    """Whether a workload is a cluster component: it has a system-* priority class or mounts a CNI directory."""
    spec = get_dict(get_pod_template(obj), "spec")
    host_paths = (get_string(volume, "hostPath.path") + "/" for volume in get_dicts(spec, "volumes"))
    return get_string(spec, "priorityClassName").startswith("system-") or any(
        "/cni/" in host_path for host_path in host_paths
    )
