"""The rule for HorizontalPodAutoscalers."""

from __future__ import annotations

import json

from ..._common.unstructured import (
    KubeObject,
    get_annotation,
    get_condition,
    get_int,
)
from ..model.status import ResourceStatus, make_pending, make_ready, make_ready_with_note, make_stuck


def _normalize_hpa_conditions(obj: KubeObject) -> KubeObject:
    """Return an object with the HPA's status.conditions, which autoscaling/v1 stores in an annotation."""
    try:
        return {"status": {"conditions": json.loads(get_annotation(obj, "autoscaling.alpha.kubernetes.io/conditions"))}}
    except (ValueError, RecursionError):
        return obj


def _check_replica_range(obj: KubeObject) -> ResourceStatus | None:
    """The conditions do not show an edit of the range: the controller sets no status.observedGeneration."""
    current = get_int(obj, "status.currentReplicas")
    minimum, maximum = get_int(obj, "spec.minReplicas"), get_int(obj, "spec.maxReplicas", default=current)
    if current < minimum:
        return make_pending("TooFewReplicas", f"status.currentReplicas ({current}) is below minReplicas ({minimum})")
    if current > maximum:
        return make_pending("TooManyReplicas", f"status.currentReplicas ({current}) is above maxReplicas ({maximum})")
    return None


def get_hpa_status(obj: KubeObject) -> ResourceStatus:
    status = _normalize_hpa_conditions(obj)
    able_to_scale, scaling_active = get_condition(status, "AbleToScale"), get_condition(status, "ScalingActive")
    replica_summary = (
        f"{get_int(obj, 'status.currentReplicas')} replicas, {get_int(obj, 'status.desiredReplicas')} desired"
    )
    if scaling_active.reason == "ScalingDisabled":
        return make_ready_with_note(scaling_active.reason, "scaling is disabled because the target is scaled to 0")
    for condition in (able_to_scale, scaling_active):
        # A backoff between two scaling operations is normal.
        if condition.is_false and not condition.reason.startswith("Backoff"):
            return make_stuck(condition.reason or condition.type, f"{condition.message} ({replica_summary})")
    if able_to_scale.status and (scaling_active.is_true or able_to_scale.reason == "SucceededRescale"):
        return _check_replica_range(obj) or make_ready("ScalingActive", replica_summary)
    return make_pending("NotScalingYet", f"{scaling_active} ({replica_summary})")
