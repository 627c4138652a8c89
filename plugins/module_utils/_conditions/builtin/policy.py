"""Rules for PodDisruptionBudgets and ResourceQuotas."""

from __future__ import annotations

from ..._common.formatting import format_count
from ..._common.unstructured import (
    KubeObject,
    get_condition,
    get_dict,
    get_int,
)
from ..model.status import ResourceStatus, make_pending, make_ready, make_stuck
from .workloads import NOT_OBSERVED, is_unobserved


def get_pdb_status(obj: KubeObject) -> ResourceStatus:
    disruption_allowed = get_condition(obj, "DisruptionAllowed")
    if disruption_allowed.reason == "SyncFailed":
        return make_stuck(disruption_allowed.reason, disruption_allowed.message)
    if is_unobserved(obj):
        return NOT_OBSERVED
    healthy, desired = get_int(obj, "status.currentHealthy"), get_int(obj, "status.desiredHealthy")
    message = f"{healthy} of {desired} required pods healthy"
    return make_pending("TooFewHealthy", message) if healthy < desired else make_ready("SufficientPods", message)


def get_resource_quota_status(obj: KubeObject) -> ResourceStatus:
    """Until status.used is computed, the API server rejects every object that the quota covers."""
    limits = get_dict(obj, "spec.hard")
    if get_dict(obj, "status.hard") != limits or not limits.keys() <= get_dict(obj, "status.used").keys():
        return make_pending(
            "NotCounted", "the quota controller has not computed status.used for the current spec.hard yet"
        )
    return make_ready("Counted", f"{format_count(len(limits), 'limit')} enforced")
