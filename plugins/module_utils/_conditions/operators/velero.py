"""Rules for Velero."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_field, get_string
from ..generic.custom_resource import get_custom_resource_status, get_first_error
from ..model.status import ResourceStatus, make_ready_with_note
from .shared_rules import NOT_RECONCILED, RuleTable, get_error_only_status, make_rule_table


def _get_status_from_phase(obj: KubeObject) -> ResourceStatus:
    if not get_string(obj, "status.phase"):
        return NOT_RECONCILED
    status = get_custom_resource_status(obj)
    error = get_string(obj, "status.failureReason") or get_first_error(obj, "status.validationErrors")
    return status if error in status.message else status._replace(message=f"{status.message}: {error}")


def _get_schedule_status(obj: KubeObject) -> ResourceStatus:
    """The controller validates each Schedule that is not paused, and sets the phase Enabled or FailedValidation."""
    if get_field(obj, "spec.paused") is True and not get_string(obj, "status.phase"):
        return make_ready_with_note("Paused", "paused, so no Backup is started")
    return _get_status_from_phase(obj)


RULES: RuleTable = {
    **make_rule_table("velero.io", "Backup BackupStorageLocation Restore", _get_status_from_phase),
    ("velero.io", "Schedule"): _get_schedule_status,
    ("velero.io", "VolumeSnapshotLocation"): get_error_only_status,
}
