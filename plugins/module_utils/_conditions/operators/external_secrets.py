"""Rules for the External Secrets Operator."""

from __future__ import annotations

import re

from ..._common.unstructured import KubeObject, get_condition, get_string
from ..model.generations import check_status_generation
from ..model.status import ResourceStatus, make_ready_with_note
from .shared_rules import (
    RuleTable,
    get_config_only_status,
)

# A Go duration of zero, such as 0, 0s or 0h0m0s.
_ZERO_DURATION = re.compile(r"0[0.hmnsu]*")


def _is_synced_once(obj: KubeObject) -> bool:
    """Whether the controller never syncs the ExternalSecret again, not even after an edit."""
    policy = get_string(obj, "spec.refreshPolicy")
    has_no_interval = bool(_ZERO_DURATION.fullmatch(get_string(obj, "spec.refreshInterval")))
    return policy == "CreatedOnce" or (has_no_interval and policy != "OnChange")


def _check_synced_generation(obj: KubeObject) -> ResourceStatus | None:
    ready_condition = get_condition(obj, "Ready")
    if not ready_condition.is_true:
        return None
    synced_generation = get_string(obj, "status.syncedResourceVersion").partition("-")[0]
    stale_status = check_status_generation({**obj, "status": {"observedGeneration": synced_generation}})
    if stale_status and _is_synced_once(obj):
        message = (
            f"{ready_condition}; it is synced only once, so edits after generation {synced_generation} are ignored"
        )
        return make_ready_with_note(ready_condition.reason or "Ready", message)
    return stale_status


RULES: RuleTable = {
    ("generators.external-secrets.io", "*"): get_config_only_status,
    ("external-secrets.io", "ExternalSecret"): _check_synced_generation,
}
