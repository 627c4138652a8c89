"""Checks that an admission webhook responds. With failurePolicy Fail, an unreachable one blocks matching writes."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from ..._common.index_queries import IndexQuery, IndexSpec
from ..._common.probes import WebhookProbe
from ..._common.resource_types import KindName
from ..._common.unstructured import KubeObject, get_dict, get_dicts, get_int, get_string
from ..builtin.webhooks import check_ca_bundle, is_service_backed, iter_fail_closed_webhooks
from ..model.context import EvaluationContext
from ..model.evaluation import DependentCheck
from ..model.status import ResourceStatus, make_pending, make_ready_with_note
from .endpoints import Endpoint, list_endpoints


def _index_service_type(service: KubeObject) -> tuple[Hashable, str]:
    return get_string(service, "metadata.name"), get_string(service, "spec.type")


_SERVICE_TYPE_INDEX = IndexSpec(KindName("Service"), _index_service_type)


class _Webhook(NamedTuple):
    name: str
    namespace: str
    service: str
    port: int

    def _make_pending(self, reason: str, problem: str) -> ResourceStatus:
        return make_pending(reason, f"webhook {self.name}: Service {self.namespace}/{self.service} {problem}")

    def _list_ready_endpoints(self, context: EvaluationContext) -> list[Endpoint]:
        return [endpoint for endpoint in list_endpoints(self.namespace, self.service, context) if endpoint.is_ready]

    def _get_service_type(self, context: EvaluationContext) -> str:
        """Return "" if the Service does not exist."""
        selector = f"metadata.name={self.service}"
        query = IndexQuery(_SERVICE_TYPE_INDEX, self.namespace, self.service, field_selector=selector)
        return next(iter(context.list_objects(query).values()), "")

    def check_endpoints(self, context: EvaluationContext) -> ResourceStatus | None:
        if self._list_ready_endpoints(context):
            return None
        service_type = self._get_service_type(context)
        if service_type == "ExternalName":
            return make_ready_with_note("External", f"webhook {self.name} is outside the cluster, and was not probed")
        return self._make_pending("NoEndpoints", "has no ready endpoint" if service_type else "does not exist")

    def check_tls_handshake(self, context: EvaluationContext) -> ResourceStatus | None:
        endpoints = self._list_ready_endpoints(context)
        if not endpoints:
            return None
        result = context.get_probe_result(WebhookProbe(self.namespace, self.service, self.port))
        if result.succeeded:
            return None
        if result.value is None:
            if not self._get_service_type(context):
                return self._make_pending("NoEndpoints", "does not exist")
            return make_ready_with_note("NotProbed", f"webhook {self.name} was not probed: {result.error}")
        # The API server's proxy reaches only endpoints that are pods.
        if not result.value and not any(endpoint.is_pod for endpoint in endpoints):
            return make_ready_with_note("External", f"webhook {self.name} is served by no pod, and was not probed")
        return self._make_pending("NoAnswer", f"does not accept TLS connections on port {self.port}: {result.error}")


def _iter_service_checks(name: str, client_config: KubeObject) -> Iterator[DependentCheck]:
    service = get_dict(client_config, "service")
    webhook = _Webhook(
        name=name,
        namespace=get_string(service, "namespace"),
        service=get_string(service, "name"),
        port=get_int(service, "port", default=443),
    )
    yield DependentCheck("list the endpointslices and services of webhooks", webhook.check_endpoints)
    yield DependentCheck("probe webhooks through services/proxy", webhook.check_tls_handshake)


def iter_webhook_checks(configuration: KubeObject) -> Iterator[DependentCheck]:
    for entry in iter_fail_closed_webhooks(configuration):
        yield from _iter_service_checks(get_string(entry, "name"), get_dict(entry, "clientConfig"))


def iter_conversion_webhook_checks(crd: KubeObject, versions: Iterable[str]) -> Iterator[DependentCheck]:
    """The API server calls the conversion webhook of `crd` for each of `versions` that is not the storage version."""
    client_config = get_dict(crd, "spec.conversion.webhook.clientConfig")
    if get_string(crd, "spec.conversion.strategy") != "Webhook" or not is_service_backed(client_config):
        return
    storage_versions = [version.get("name") for version in get_dicts(crd, "spec.versions") if version.get("storage")]
    converted_versions = sorted(version for version in versions if version not in storage_versions)
    if converted_versions:
        name = f"for conversion to {', '.join(converted_versions)}"
        yield from _iter_service_checks(name, client_config)
        if ca_bundle_status := check_ca_bundle(name, client_config):
            yield DependentCheck("", lambda _context: ca_bundle_status)
