"""Rules for cert-manager."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_condition
from ..builtin.credentials import check_request_rejection
from ..model.status import ResourceStatus, make_failed, make_pending
from .shared_rules import (
    RuleTable,
    make_phase_rule,
)


def _get_certificate_request_status(obj: KubeObject) -> ResourceStatus | None:
    ready_condition = get_condition(obj, "Ready")
    if ready_condition.is_false and ready_condition.reason in ("Failed", "Denied"):
        return make_failed(ready_condition.reason, str(ready_condition))
    # The approver and the signer set these conditions before the Ready condition reports the failure.
    if rejection := check_request_rejection(obj, ("Denied", "InvalidRequest")):
        return rejection
    return None if ready_condition.status else make_pending("NotIssued", str(ready_condition))


RULES: RuleTable = {
    ("cert-manager.io", "CertificateRequest"): _get_certificate_request_status,
    ("acme.cert-manager.io", "*"): make_phase_rule(
        "status.state", ready_phases=("valid",), failed_phases=("invalid", "expired", "errored")
    ),
}
