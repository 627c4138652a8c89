"""Extracts the fields of a non-ready object that the diagnosis uses to find related objects and Events."""

from __future__ import annotations

from collections.abc import Iterator

from ..._common.resource_types import ObjectKey
from ..._common.unstructured import KubeObject, get_dicts, get_group_and_kind, get_int, get_string, get_timestamp
from ..model.details import DiagnosticHints
from ..model.status import STUCK
from .pods import get_container_statuses, get_pod_status, get_target_node

# An Event up to this long before a node's last condition transition may have caused the transition.
_NODE_EVENT_LOOKBACK_SECONDS = 300
_DIAGNOSED_INVENTORY_KINDS = {
    ("", "PersistentVolumeClaim"),
    ("apps", "DaemonSet"),
    ("apps", "Deployment"),
    ("apps", "StatefulSet"),
    ("batch", "Job"),
}


def _get_pod_hints(obj: KubeObject, uid: str) -> DiagnosticHints:
    pvc_names = (get_string(volume, "persistentVolumeClaim.claimName") for volume in get_dicts(obj, "spec.volumes"))
    # Once every container has started, Events about volumes, the sandbox and the network are obsolete.
    start_time_paths = ("lastState.terminated.startedAt", "state.terminated.startedAt", "state.running.startedAt")
    start_times = [
        next(filter(None, (get_timestamp(container, path) for path in start_time_paths)), 0)
        for container in get_container_statuses(obj)
    ]
    obsolete_reasons = ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "NetworkNotReady") * all(
        start_times or [0]
    )
    pvc_keys = (
        ObjectKey("", "PersistentVolumeClaim", get_string(obj, "metadata.namespace"), name)
        for name in pvc_names
        if name
    )
    # A container's own error takes precedence: a crashing network plugin is why its node is not ready.
    has_own_error = get_string(obj, "spec.nodeName") and get_pod_status(obj).state is STUCK
    node_keys = [ObjectKey("", "Node", "", node)] if (node := get_target_node(obj)) and not has_own_error else []
    return DiagnosticHints(uid, (*node_keys, *pvc_keys), min(start_times, default=0), obsolete_reasons)


def _iter_flux_inventory(obj: KubeObject) -> Iterator[ObjectKey]:
    """Yield the workloads and PVCs that Flux has applied. An entry's id is namespace_name_group_kind."""
    for entry in get_dicts(obj, "status.inventory.entries"):
        parts = get_string(entry, "id").split("_")
        if len(parts) == 4 and (parts[2], parts[3]) in _DIAGNOSED_INVENTORY_KINDS:
            yield ObjectKey(parts[2], parts[3], parts[0], parts[1])


def get_diagnostic_hints(obj: KubeObject) -> DiagnosticHints:
    uid, kind = get_string(obj, "metadata.uid"), get_group_and_kind(obj)
    if kind == ("", "Pod"):
        return _get_pod_hints(obj, uid)
    if kind == ("kustomize.toolkit.fluxcd.io", "Kustomization"):
        return DiagnosticHints(uid, tuple(_iter_flux_inventory(obj)))
    if kind == ("", "Node"):
        transition_times = [
            get_timestamp(condition, "lastTransitionTime") or 0 for condition in get_dicts(obj, "status.conditions")
        ]
        return DiagnosticHints(uid, min_event_time=max(transition_times, default=0) - _NODE_EVENT_LOOKBACK_SECONDS)
    desired = get_int(obj, "status.desiredNumberScheduled") or get_int(obj, "spec.replicas", default=1)
    created = get_int(obj, "status.currentNumberScheduled") or get_int(obj, "status.replicas")
    return DiagnosticHints(uid, obsolete_reasons=("FailedCreate",) * (created >= desired))
