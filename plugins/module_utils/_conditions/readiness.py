"""compute_status: selects and applies the readiness rule for an object of any kind."""

from __future__ import annotations

from collections.abc import Callable

from .._common.resource_types import BUILT_IN_GROUPS
from .._common.unstructured import KubeObject, get_conditions, get_field, get_group_and_kind, get_string, get_strings
from .builtin import autoscaling, control_plane, credentials, networking, nodes, pods, policy, storage, workloads
from .builtin.webhooks import get_webhook_configuration_status
from .model.generations import check_status_generation
from .model.reasons import PAUSED, SUSPENDED, TERMINATING
from .model.status import PENDING, ResourceStatus, make_pending, make_ready

BUILT_IN_RULES: dict[tuple[str, str], Callable[[KubeObject], ResourceStatus]] = {
    ("", "ComponentStatus"): control_plane.get_component_status,
    ("", "Endpoints"): networking.get_endpoints_status,
    ("", "Namespace"): control_plane.get_namespace_status,
    ("", "Node"): nodes.get_node_status,
    ("", "PersistentVolume"): storage.get_pv_status,
    ("", "PersistentVolumeClaim"): storage.get_pvc_status,
    ("", "Pod"): pods.get_pod_status,
    ("", "ReplicationController"): workloads.get_replica_set_status,
    ("", "ResourceQuota"): policy.get_resource_quota_status,
    ("", "Secret"): credentials.get_secret_status,
    ("", "Service"): networking.get_service_status,
    ("admissionregistration.k8s.io", "MutatingWebhookConfiguration"): get_webhook_configuration_status,
    ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"): get_webhook_configuration_status,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): control_plane.get_crd_status,
    ("apiregistration.k8s.io", "APIService"): control_plane.get_api_service_status,
    ("apps", "DaemonSet"): workloads.get_daemon_set_status,
    ("apps", "Deployment"): workloads.get_deployment_status,
    ("apps", "ReplicaSet"): workloads.get_replica_set_status,
    ("apps", "StatefulSet"): workloads.get_stateful_set_status,
    ("autoscaling", "HorizontalPodAutoscaler"): autoscaling.get_hpa_status,
    ("batch", "CronJob"): workloads.get_cron_job_status,
    ("batch", "Job"): workloads.get_job_status,
    ("certificates.k8s.io", "CertificateSigningRequest"): credentials.get_csr_status,
    ("certificates.k8s.io", "PodCertificateRequest"): credentials.get_pod_certificate_request_status,
    ("discovery.k8s.io", "EndpointSlice"): networking.get_endpoint_slice_status,
    ("extensions", "Ingress"): networking.get_ingress_status,
    ("flowcontrol.apiserver.k8s.io", "FlowSchema"): control_plane.get_flow_schema_status,
    ("networking.k8s.io", "Ingress"): networking.get_ingress_status,
    ("networking.k8s.io", "ServiceCIDR"): networking.get_service_cidr_status,
    ("policy", "PodDisruptionBudget"): policy.get_pdb_status,
    ("resource.k8s.io", "ResourceClaim"): storage.get_resource_claim_status,
    ("storage.k8s.io", "VolumeAttachment"): storage.get_volume_attachment_status,
}

_EXISTS = make_ready("Exists", "this kind needs only to exist")
# A custom resource without a status has one of these two results until its CRD schema has been read.
KIND_HAS_NO_STATUS = make_ready("Exists", "this kind has no status, and needs only to exist")
STATUS_NOT_WRITTEN = make_pending(
    "NoStatus", "no controller has written status yet; if this kind has no controller, use state: present"
)


def is_metadata_sufficient(group: str, kind: str) -> bool:
    """Whether compute_status needs only the metadata of an object of `kind`."""
    return (group, kind) == ("", "Secret") or (group in BUILT_IN_GROUPS and (group, kind) not in BUILT_IN_RULES)


def get_deletion_status(obj: KubeObject) -> ResourceStatus | None:
    """Return a pending status that names what blocks the deletion of `obj`, or None if it is not terminating."""
    if not get_field(obj, "metadata.deletionTimestamp"):
        return None
    blockers = []
    finalizers = get_strings(obj, "metadata.finalizers")
    if finalizers:
        blockers.append(f"blocked by the finalizers {', '.join(finalizers)}")
    if get_group_and_kind(obj) == ("", "Namespace"):
        blockers += [condition.message for condition in get_conditions(obj) if condition.is_true]
    elif get_group_and_kind(obj) == ("", "Pod") and not finalizers and get_string(obj, "spec.nodeName"):
        blockers.append(f"waiting for node {get_string(obj, 'spec.nodeName')} to stop the pod")
    return make_pending(TERMINATING, "; ".join(["being deleted", *blockers]))


def compute_status(obj: KubeObject, has_status: bool = True) -> ResourceStatus:
    """Compute the status of `obj` from its own fields, without reading any other object.

    The first of these that gives a result decides: metadata.deletionTimestamp, status.observedGeneration, the rule for
    a built-in kind, the rule for a known operator, and the generic rule for custom resources.

    Args:
        obj: An unstructured object. A field of an unexpected type is treated as absent.
        has_status: Whether the kind has a status subresource, according to discovery. It matters only for a custom
            resource with no status and no operator rule, which is pending if True and ready if False.

    Returns:
        A ResourceStatus in one of four states. The state is never missing.
        ready: The status shows that the spec is fulfilled, or the kind needs only to exist. `has_note` marks a
            surprising case, such as a workload that is scaled to 0.
        pending: The object is progressing, terminating or suspended, or its status is stale or has no evidence of
            readiness.
        stuck: The object reports an error that may still clear, such as CrashLoopBackOff.
        failed: The object reports a terminal error, such as a failed Job or a Stalled condition.
    """
    status = _apply_rule(obj, has_status=has_status)
    awaits_controller = status.state is PENDING and status.reason not in (TERMINATING, SUSPENDED, PAUSED)
    if awaits_controller and get_field(obj, "spec.suspend") is True:
        return make_pending(SUSPENDED, f"reconciliation is suspended (spec.suspend is true): {status.message}")
    # A Deployment's controller keeps working during a pause, so its own rule reports the pause.
    if awaits_controller and get_field(obj, "spec.paused") is True and get_group_and_kind(obj)[0] != "apps":
        return make_pending(PAUSED, f"reconciliation is paused (spec.paused is true): {status.message}")
    return status


def _apply_rule(obj: KubeObject, *, has_status: bool) -> ResourceStatus:
    metadata_status = get_deletion_status(obj) or check_status_generation(obj)
    if metadata_status:
        return metadata_status
    group, kind = get_group_and_kind(obj)
    # Without an apiVersion, the empty group means an unknown group, not the core group.
    if get_string(obj, "apiVersion") and kind:
        if (group, kind) in BUILT_IN_RULES:
            return BUILT_IN_RULES[group, kind](obj)
        if group in BUILT_IN_GROUPS and (group or obj["apiVersion"] == "v1"):
            return _EXISTS
    # Imported late: many waits have no custom resource, and a target compiles every module that it imports.
    from .generic.custom_resource import get_custom_resource_status
    from .operators.registry import get_operator_status

    operator_status = get_operator_status(obj, group, kind)
    if operator_status:
        return operator_status
    if obj.get("status"):
        return get_custom_resource_status(obj)
    return STATUS_NOT_WRITTEN if has_status else KIND_HAS_NO_STATUS
