"""The rule for kinds whose readiness is one condition."""

from __future__ import annotations

from ..._common.unstructured import (
    KubeObject,
    get_condition,
)
from ..model.status import ResourceStatus, make_pending, make_ready


def get_status_from_condition(
    obj: KubeObject, condition_type: str, *, path: str = "status.conditions"
) -> ResourceStatus:
    """Return ready if the condition of `condition_type` is True, and pending otherwise."""
    condition = get_condition(obj, condition_type, path)
    return (make_ready if condition.is_true else make_pending)(condition.reason or condition_type, str(condition))
