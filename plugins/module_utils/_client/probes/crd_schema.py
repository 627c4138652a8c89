"""The probes that read what the schema of a custom kind declares about its status."""

from __future__ import annotations

from typing import Any

from ..._common.probes import ProbeResult, StatusFieldsProbe, StatusSchemaProbe
from ..._common.resource_types import BUILT_IN_BY_NAME, ApiResource
from ..._common.unstructured import get_dict
from ..api_client import ApiClient
from ..errors import ForbiddenError, NotFoundError
from ..verbs import ResourceQuery, get_object
from .executor import ProbeClients, register_executor

_PRESERVE_UNKNOWN_FIELDS = "x-kubernetes-preserve-unknown-fields"


def _has_status(schema: dict[str, Any]) -> bool | None:
    """Return None if `schema` neither declares nor excludes a status."""
    status = schema.get("properties", {}).get("status")
    if status is None:
        return None if schema.get(_PRESERVE_UNKNOWN_FIELDS) or not schema.get("properties") else False
    # The API server prunes everything that is written to an object schema without fields.
    has_fields = any(map(status.get, ("properties", "additionalProperties", _PRESERVE_UNKNOWN_FIELDS)))
    return status.get("type") != "object" or has_fields


def _read_openapi_schema(client: ApiClient, resource: ApiResource) -> dict[str, Any] | None:
    """Any user may read the OpenAPI document, but it is large and is published shortly after the kind is served."""
    group_version_kind = {"group": resource.group, "version": resource.version, "kind": resource.kind}
    try:
        schemas = client.get_json(f"/openapi/v3/apis/{resource.api_version}").get("components", {}).get("schemas", {})
    except NotFoundError:
        return None
    return next(
        (
            schema
            for schema in schemas.values()
            if group_version_kind in schema.get("x-kubernetes-group-version-kind", ())
        ),
        None,
    )


def _read_schema(client: ApiClient, resource: ApiResource) -> dict[str, Any] | None:
    """Return the schema of `resource`: empty if it has none, and None if it is not published yet."""
    crd_query = ResourceQuery(BUILT_IN_BY_NAME["crd"], name=f"{resource.plural}.{resource.group}")
    try:
        crd = get_object(client, crd_query)
    except ForbiddenError:
        return _read_openapi_schema(client, resource)
    if crd and not crd["spec"].get("preserveUnknownFields"):
        for version in crd["spec"]["versions"]:
            if version["name"] == resource.version:
                return get_dict(version, "schema.openAPIV3Schema")
    return {}


@register_executor(StatusSchemaProbe)
def _read_status_schema(probe: StatusSchemaProbe, clients: ProbeClients) -> ProbeResult[bool | None]:
    schema, kind = _read_schema(clients.api, probe.resource), probe.resource.kind
    if schema is None:
        message = f"has no status, and the OpenAPI schema that shows whether a {kind} gets one is not published yet"
        return ProbeResult(None, succeeded=False, error=message)
    return ProbeResult(_has_status(schema))


@register_executor(StatusFieldsProbe)
def _read_status_fields(probe: StatusFieldsProbe, clients: ProbeClients) -> ProbeResult[frozenset[str]]:
    schema = _read_schema(clients.api, probe.resource)
    if schema is None:
        message = f"the OpenAPI schema that shows the status fields of a {probe.resource.kind} is not published yet"
        return ProbeResult(frozenset(), succeeded=False, error=message)
    return ProbeResult(frozenset(get_dict(schema, "properties.status.properties")))
