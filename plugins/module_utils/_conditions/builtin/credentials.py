"""Rules for the kinds in which a controller issues a credential: certificate requests and token Secrets."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_annotation, get_condition, get_field, get_string
from ..model.reasons import NO_TOKEN
from ..model.status import ResourceStatus, make_failed, make_pending, make_ready

TOKEN_SECRET_TYPE = "kubernetes.io/service-account-token"  # noqa: S105
SECRET_EXISTS = make_ready("Exists", "this kind needs only to exist")
_ISSUED = make_ready("Issued", "the certificate is issued")


def check_request_rejection(obj: KubeObject, condition_types: tuple[str, ...]) -> ResourceStatus | None:
    """Return failed if one of `condition_types` is True: a signer never retries such a certificate request."""
    conditions = (get_condition(obj, condition_type) for condition_type in condition_types)
    return next((make_failed(condition.type, str(condition)) for condition in conditions if condition.is_true), None)


def get_csr_status(obj: KubeObject) -> ResourceStatus:
    if rejection := check_request_rejection(obj, ("Denied", "Failed")):
        return rejection
    if get_field(obj, "status.certificate"):
        return _ISSUED
    if get_condition(obj, "Approved").is_true:
        return make_pending("NotIssued", f"approved, but not signed by {get_string(obj, 'spec.signerName')} yet")
    return make_pending("NotApproved", "not approved yet")


def get_pod_certificate_request_status(obj: KubeObject) -> ResourceStatus:
    if rejection := check_request_rejection(obj, ("Denied", "Failed")):
        return rejection
    if get_field(obj, "status.certificateChain") or get_condition(obj, "Issued").is_true:
        return _ISSUED
    return make_pending("NotIssued", f"not signed by {get_string(obj, 'spec.signerName')} yet")


def get_secret_status(obj: KubeObject) -> ResourceStatus:
    """A service account token Secret is ready once the token controller has populated it.

    A wait lists only the metadata of Secrets, which has no `type` and no `data`. The annotations then decide: the
    controller sets the UID annotation in the same update as the token.
    """
    account = get_annotation(obj, "kubernetes.io/service-account.name")
    if "type" in obj:
        lacks_token = obj["type"] == TOKEN_SECRET_TYPE and not get_field(obj, "data.token")
    else:
        lacks_token = bool(account) and not get_annotation(obj, "kubernetes.io/service-account.uid")
    if lacks_token:
        return make_pending(NO_TOKEN, f'the token controller has not issued a token for ServiceAccount "{account}" yet')
    return SECRET_EXISTS
