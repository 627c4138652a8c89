"""Probes that the API server proxies to a kubelet, a Service or a pod."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import quote

from ..._common.probes import HttpProbe, KubeletHealthProbe, ProbeResult, WebhookProbe
from ..api_client import ApiClient
from ..errors import ClientError, ForbiddenError, ReadTimeoutError, ResponseTooLargeError, UnsafeRedirectError
from ..request import Request
from .executor import ProbeClients, register_executor
from .regex import RegexMatcher

# A powered-off machine does not refuse a connection, so only a timeout detects it.
_DEFAULT_TIMEOUT_SECONDS = 3.0
_HTTP_TIMEOUT_SECONDS = 10.0
_MAX_RESPONSE_BYTES = 1 << 20

_NO_ENDPOINTS = "no endpoints available"
# The proxy can report a missing Endpoints object as a missing Service.
_NO_ENDPOINTS_OBJECT = re.compile(r'(endpoints|services) "[^"]+" not found')
# The HTTP status is the backend's, unless one of these API server messages shows that the backend was not reached.
_PROXY_FAILURE = re.compile(
    rf"{_NO_ENDPOINTS}|error trying to reach service|error dialing backend|no service port"
    r'|address not allowed|no preferred addresses|^(services|pods|nodes|endpoints) "[^"]+" not found'
)
_API_SERVER_DENIAL = re.compile(r'cannot get resource "\w+/(proxy|log)"|^Too many requests, please try again later')
# These may come from the API server or its load balancer. They are the backend's only if an ordinary request succeeds.
_AMBIGUOUS_STATUSES = (401, 502, 503, 504)
_CLIENT_CERTIFICATE_REQUIRED = re.compile(r"remote error: tls: (certificate required|bad certificate)")


class ProxyResponse(NamedTuple):
    # 0 if the request did not reach the backend; `error` then gives the cause.
    status: int
    body: bytes = b""
    error: str = ""
    has_endpoints: bool = True


def build_object_path(plural: str, namespace: str, name: str) -> str:
    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
    return f"/api/v1{scope}/{plural}/{quote(name, safe=':')}"


def send_proxied_request(
    client: ApiClient, path: str, *, max_bytes: int = _MAX_RESPONSE_BYTES, timeout: float = _DEFAULT_TIMEOUT_SECONDS
) -> ProxyResponse:
    """Raises ClientError only if the API server itself fails or denies the request."""
    read_timeout = timeout + 2 * (client.latency or 0)
    try:
        response = client.send_request(Request(path, "*/*", read_timeout, is_proxied=True, max_bytes=max_bytes))
    except ReadTimeoutError:
        return ProxyResponse(0, error=f"no response within {timeout:g}s")
    except ResponseTooLargeError as error:
        return ProxyResponse(error.status or 200, error=str(error))
    except ClientError as error:
        if not error.status or _API_SERVER_DENIAL.search(error.detail):
            raise
        if _PROXY_FAILURE.search(error.detail):
            cause = error.detail.strip().removeprefix("error trying to reach service: ")
            return ProxyResponse(0, error=cause, has_endpoints=not cause.startswith(_NO_ENDPOINTS))
        if error.status in _AMBIGUOUS_STATUSES:
            client.send_request(Request("/api", read_timeout=read_timeout))
        return ProxyResponse(error.status, error.detail.encode())
    return ProxyResponse(response.status or 200, response.body)


@register_executor(KubeletHealthProbe, is_proxied=True)
def _probe_kubelet(probe: KubeletHealthProbe, clients: ProbeClients) -> ProbeResult[None]:
    try:
        response = send_proxied_request(clients.api, f"{build_object_path('nodes', '', probe.node)}/proxy/healthz")
    except UnsafeRedirectError as error:
        # As without the nodes/proxy permission, the heartbeat then comes from the node's Lease.
        raise ForbiddenError(str(error)) from None
    return ProbeResult(None, succeeded=response.status == 200)


@register_executor(WebhookProbe, is_proxied=True)
def _probe_webhook(probe: WebhookProbe, clients: ProbeClients) -> ProbeResult[bool | None]:
    service_path = build_object_path("services", probe.namespace, f"https:{probe.service}:{probe.port}")
    try:
        response = send_proxied_request(clients.api, f"{service_path}/proxy/")
    except UnsafeRedirectError as error:
        return ProbeResult(None, succeeded=False, error=str(error))
    if _NO_ENDPOINTS_OBJECT.match(response.error):
        message = "its Service has only EndpointSlices, and the API server's proxy needs an Endpoints object"
        return ProbeResult(None, succeeded=False, error=message)
    has_responded = bool(response.status or _CLIENT_CERTIFICATE_REQUIRED.search(response.error))
    return ProbeResult(response.has_endpoints, succeeded=has_responded, error=response.error)


def _describe_http_mismatch(probe: HttpProbe, response: ProxyResponse, matcher: RegexMatcher) -> str:
    """Return how `response` differs from what `probe` expects, or "" if it does not."""
    request = probe.request
    if not response.status:
        # The query string may contain a token.
        return f"failed: {response.error.replace(request.path, request.path.partition('?')[0])}"
    if response.status not in (request.expected_statuses or range(200, 300)):
        return f"returned {response.status}, expected {' or '.join(map(str, request.expected_statuses or ['2xx']))}"
    if not request.body_pattern:
        return ""
    if response.error:
        return f"returned {response.status}, but {response.error}"
    mismatch = matcher.describe_mismatch(request.body_pattern, response.body)
    return mismatch and f"returned {response.status}, but the body {mismatch}"


@register_executor(HttpProbe, is_proxied=True)
def _probe_http(probe: HttpProbe, clients: ProbeClients) -> ProbeResult[int]:
    backend_path = build_object_path(probe.plural, probe.namespace, f"{probe.request.scheme}:{probe.name}:{probe.port}")
    path = f"{backend_path}/proxy{probe.request.path}"
    response = send_proxied_request(clients.api, path, timeout=_HTTP_TIMEOUT_SECONDS)
    mismatch = _describe_http_mismatch(probe, response, clients.matcher)
    return ProbeResult(response.status, succeeded=not mismatch, error=mismatch)
