"""The rule for admission webhook configurations."""

from __future__ import annotations

import binascii
import re
from collections.abc import Iterator

from ..._common.unstructured import KubeObject, get_dict, get_dicts, get_int, get_string
from ..model.status import ResourceStatus, make_pending, make_ready

_PEM_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----\s+[A-Za-z0-9+/][A-Za-z0-9+/=\s]*-----END CERTIFICATE-----")


def is_service_backed(client_config: KubeObject) -> bool:
    """Whether `client_config` names a Service other than default/kubernetes.

    The API server calls that Service on its own loopback connection, which needs no caBundle and no endpoint.
    """
    service = get_dict(client_config, "service")
    address = get_string(service, "namespace"), get_string(service, "name"), get_int(service, "port", default=443)
    return bool(service) and address != ("default", "kubernetes", 443)


def iter_fail_closed_webhooks(obj: KubeObject) -> Iterator[KubeObject]:
    """Yield the webhooks that call a Service and whose failurePolicy is not Ignore."""
    return (
        webhook
        for webhook in get_dicts(obj, "webhooks")
        if webhook.get("failurePolicy") != "Ignore" and is_service_backed(get_dict(webhook, "clientConfig"))
    )


def _contains_certificate(ca_bundle: str) -> bool:
    try:
        return bool(_PEM_CERTIFICATE.search(binascii.a2b_base64(ca_bundle)))
    except ValueError:
        return False


def check_ca_bundle(webhook_name: str, client_config: KubeObject) -> ResourceStatus | None:
    """Charts ship a placeholder caBundle, such as an encoded newline (Cg==), that an injector replaces later."""
    ca_bundle = get_string(client_config, "caBundle")
    if _contains_certificate(ca_bundle):
        return None
    detail = ": caBundle contains no PEM certificate" if ca_bundle else ""
    return make_pending("NoCABundle", f"webhook {webhook_name} has no CA bundle yet{detail}")


def get_webhook_configuration_status(obj: KubeObject) -> ResourceStatus:
    for webhook in iter_fail_closed_webhooks(obj):
        if status := check_ca_bundle(get_string(webhook, "name"), get_dict(webhook, "clientConfig")):
            return status
    return make_ready("Configured", "every Service webhook with failurePolicy Fail has the caBundle that it needs")
