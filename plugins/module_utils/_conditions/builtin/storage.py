"""Rules for PersistentVolumeClaims, PersistentVolumes, VolumeAttachments and ResourceClaims."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_condition, get_field, get_string
from ..model.reasons import UNALLOCATED, UNBOUND
from ..model.status import ResourceStatus, make_failed, make_pending, make_ready, make_stuck
from .quantities import parse_quantity


def _check_expansion(obj: KubeObject) -> ResourceStatus | None:
    requested, capacity = get_field(obj, "spec.resources.requests.storage"), get_field(obj, "status.capacity.storage")
    if requested is None or capacity is None or requested == capacity:
        return None
    requested_size, actual_size = parse_quantity(requested), parse_quantity(capacity)
    if requested_size is None or actual_size is None:
        return make_pending(
            "InvalidQuantity", f"cannot compare status.capacity.storage ({capacity}) with the request ({requested})"
        )
    if requested_size <= actual_size:
        return None
    message = f"status.capacity.storage ({capacity}) is less than the request ({requested})"
    for name in ("ControllerResizeError", "NodeResizeError", "FileSystemResizePending"):
        if (condition := get_condition(obj, name)).is_true:
            return (make_stuck if name.endswith("Error") else make_pending)(name, f"{message}; {condition}")
    return make_pending("Resizing", message)


def _check_volume_modification(obj: KubeObject) -> ResourceStatus | None:
    """status.modifyVolumeStatus is set until a change of spec.volumeAttributesClassName has been applied."""
    state = get_string(obj, "status.modifyVolumeStatus.status")
    if not state:
        return None
    target = get_string(obj, "status.modifyVolumeStatus.targetVolumeAttributesClassName")
    make_status = make_stuck if state == "Infeasible" else make_pending
    return make_status("ModifyingVolume", f'the change to VolumeAttributesClass "{target}" is {state}')


def get_pvc_status(obj: KubeObject) -> ResourceStatus:
    phase = get_string(obj, "status.phase")
    volume = get_string(obj, "spec.volumeName")
    if phase == "Bound":
        size = get_string(obj, "status.capacity.storage") or "volume"
        return (
            _check_expansion(obj)
            or _check_volume_modification(obj)
            or make_ready("Bound", f"bound to {size} {volume}".rstrip())
        )
    if phase == "Lost":
        return make_failed("Lost", f"PersistentVolume {volume} no longer exists")
    storage_class = get_string(obj, "spec.storageClassName")
    source = f'storage class "{storage_class}"' if storage_class else "no storage class"
    return make_pending(UNBOUND, f"Pending: not bound to a volume yet ({source})")


def get_pv_status(obj: KubeObject) -> ResourceStatus:
    phase = get_string(obj, "status.phase")
    if phase in ("Available", "Bound"):
        return make_ready(phase, f"{phase}, with {get_string(obj, 'spec.capacity.storage') or 'no stated capacity'}")
    if phase == "Released":
        return make_stuck(
            phase, f"PVC {get_string(obj, 'spec.claimRef.name')} was deleted, and the volume has not been reclaimed"
        )
    if phase == "Failed":
        return make_failed("ReclaimFailed", get_string(obj, "status.message") or "the volume could not be reclaimed")
    return make_pending("Pending", "not available yet")


def get_volume_attachment_status(obj: KubeObject) -> ResourceStatus:
    node = get_string(obj, "spec.nodeName")
    if get_field(obj, "status.attached") is True:
        return make_ready("Attached", f"attached to {node}")
    error = get_string(obj, "status.attachError.message")
    return make_stuck("AttachError", error) if error else make_pending("NotAttached", f"not attached to {node} yet")


def get_resource_claim_status(obj: KubeObject) -> ResourceStatus:
    if get_field(obj, "status.allocation"):
        return make_ready("Allocated", "devices are allocated")
    return make_pending(
        UNALLOCATED, "no device is allocated yet; allocation happens when a pod that uses the claim is scheduled"
    )
