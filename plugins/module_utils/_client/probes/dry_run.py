"""The probe for `state: accepted`: a server-side apply with dryRun=All."""

from __future__ import annotations

import json
import re
from urllib.parse import quote

from ..._common.probes import DryRunProbe, ProbeResult
from ..._common.redaction import redact_values
from ..._common.resource_types import ApiResource, KindName, get_built_in_resource
from ..._common.unstructured import KubeObject, get_group_and_kind
from ..api_client import ApiClient
from ..errors import ClientError, NoSuchKindError, NotFoundError, TooManyRequestsError, UnauthorizedError
from ..request import DryRun, Request, Response
from ..verbs import ResourceQuery
from .executor import ProbeClients, register_executor

# The API server waits up to 30 s for an admission webhook.
_READ_TIMEOUT_SECONDS = 40
# Server-side apply needs a unique key in each entry of a list such as `env` or `ports`. Other requests do not.
_LIST_KEY_ERROR = re.compile(r"failed to create typed .*(duplicate entries for key|omits (all )?key field)", re.DOTALL)
_UNKNOWN_FIELD_ERROR = "field not declared in schema"
# The API server reports these violations of the schema with HTTP 400 or 500.
_SCHEMA_ERROR = re.compile(
    r"failed to create typed patch object|failed to convert new object|cannot be handled as a|error decoding YAML"
)


def redact_object_content(message: str, obj: KubeObject) -> str:
    """Return the API server's `message` without any value of `obj` other than its identity."""
    metadata = obj["metadata"]
    public_values = obj["apiVersion"], *get_group_and_kind(obj), metadata["name"], metadata.get("namespace")
    secrets = [obj.get("data"), obj.get("stringData")] if obj["kind"] == "Secret" else []
    return redact_values(message, obj, secrets, public_values)


def _send_dry_run(obj: KubeObject, resource: ApiResource, api: ApiClient) -> Response:
    """Apply `obj`. If only server-side apply rejects it, update it or create it, as a client-side apply would."""
    metadata, body = obj["metadata"], json.dumps(obj).encode()
    collection_path = ResourceQuery(resource, metadata.get("namespace", "")).path
    object_path = f"{collection_path}/{quote(str(metadata['name']), safe='')}"

    def send_request(verb: str, path: str) -> Response:
        return api.send_request(Request(path, read_timeout=_READ_TIMEOUT_SECONDS, dry_run=DryRun(verb, body)))

    try:
        return send_request("apply", object_path)
    except ClientError as error:
        if not _LIST_KEY_ERROR.search(error.detail) or _UNKNOWN_FIELD_ERROR in error.detail:
            raise
    try:
        return send_request("patch", object_path)
    except NotFoundError:
        return send_request("create", collection_path)


def _build_unserved_kind_result(kind: KindName, error: NoSuchKindError) -> ProbeResult[int]:
    """A built-in kind has a stable version, which has replaced its alpha and beta versions for good."""
    resource = get_built_in_resource(kind.drop_version())
    if resource and re.search("alpha|beta", kind.version or ""):
        message = f"the server no longer serves {kind}; use apiVersion {resource.api_version}"
        return ProbeResult(422, succeeded=False, error=message)
    return ProbeResult(404, succeeded=False, error=str(error))


@register_executor(DryRunProbe)
def _apply_dry_run(probe: DryRunProbe, clients: ProbeClients) -> ProbeResult[int]:
    obj = json.loads(probe.content)
    metadata, kind = obj["metadata"], KindName.parse(obj["kind"], obj["apiVersion"])
    clients.api.connect()
    try:
        resource = clients.discovery.resolve_kind(kind)
    except NoSuchKindError as error:
        return _build_unserved_kind_result(kind, error)
    metadata.pop("namespace", None)
    if resource.namespaced:
        metadata["namespace"] = probe.namespace or clients.api.namespace
    try:
        return ProbeResult(_send_dry_run(obj, resource, clients.api).status)
    except (TooManyRequestsError, UnauthorizedError):
        raise
    except ClientError as error:
        message = redact_object_content(error.detail or str(error), obj)
        if not error.status:
            raise type(error)(message) from None
        return ProbeResult(422 if _SCHEMA_ERROR.search(error.detail) else error.status, succeeded=False, error=message)
