"""Rules for Flux's kinds."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_annotation, get_condition, get_field, get_string
from ..generic.custom_resource import get_custom_resource_status
from ..model.status import FAILED, READY, STUCK, ResourceStatus, make_pending
from .shared_rules import (
    RuleTable,
    get_config_only_status,
    make_rule_table,
)


def _get_reconciliation_status(obj: KubeObject) -> ResourceStatus | None:
    if get_string(obj, "kind") == "HelmRepository" and get_string(obj, "spec.type") == "oci":
        return get_config_only_status(obj)
    if not obj.get("status"):
        return None
    requested_at = get_annotation(obj, "reconcile.fluxcd.io/requestedAt")
    if (
        requested_at
        and requested_at != get_string(obj, "status.lastHandledReconcileAt")
        and get_field(obj, "spec.suspend") is not True
    ):
        return make_pending("Reconciling", "the requested reconciliation has not completed")
    status, healthy_condition = get_custom_resource_status(obj), get_condition(obj, "Healthy")
    # A source has ArtifactInStorage, and a HelmRelease has Released, before the reconciliation ends.
    if status.state is READY and not (ready_condition := get_condition(obj, "Ready")).is_true:
        return make_pending("NotReady", str(ready_condition))
    if status.state is not READY and healthy_condition.is_false and healthy_condition.message not in status.message:
        return status._replace(message=f"{status.message}; {healthy_condition}")
    # Flux retries a stalled HelmChart whenever the index of its repository changes.
    is_retried = get_string(obj, "kind") == "HelmChart" and status.state is FAILED
    return status._replace(state=STUCK) if is_retried else status


RULES: RuleTable = {
    **{
        (f"{area}.toolkit.fluxcd.io", "*"): _get_reconciliation_status
        for area in ("helm", "image", "kustomize", "source")
    },
    ("notification.toolkit.fluxcd.io", "Receiver"): _get_reconciliation_status,
    **make_rule_table("notification.toolkit.fluxcd.io", "Alert Provider", get_config_only_status),
}
