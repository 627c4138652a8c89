"""Probes of the API server itself."""

from __future__ import annotations

import re

from ..._common.probes import AnonymousApiProbe, ApiHealthProbe, ProbeResult, ServerInfo
from ..._common.threads import map_in_parallel
from ..api_client import ApiClient, decode_json
from ..errors import ClientError, ServerError
from ..request import Request
from .executor import ProbeClients, register_executor

_ENDPOINT_TIMEOUT_SECONDS = 8
# A load balancer without a healthy backend also sends error responses, but never with these messages.
_API_SERVER_REJECTION = re.compile(r'^Unauthorized$|You must be logged in|cannot get path "|^Too many requests, please')


def _send_get(client: ApiClient, path: str, host: str) -> bytes:
    """With `host`, the timeout is short: a frozen endpoint must fail early, because the others may meet min_count."""
    timeout = _ENDPOINT_TIMEOUT_SECONDS + 3 * (client.latency or 0)
    return client.send_request(Request(path, read_timeout=timeout) if host else Request(path)).body


@register_executor(AnonymousApiProbe)
def _probe_anonymously(probe: AnonymousApiProbe, clients: ProbeClients) -> ProbeResult[ServerInfo]:
    client = clients.api.get_endpoint_client(probe.host, is_anonymous=True)
    try:
        version = decode_json(_send_get(client, "/version", probe.host)).get("gitVersion")
    except ClientError as error:
        if error.status and _API_SERVER_REJECTION.search(error.detail):
            return ProbeResult(ServerInfo(client.transport_factory.server, ""))
        raise
    server = ServerInfo(client.transport_factory.server, str(version))
    if not version:
        return ProbeResult(server, succeeded=False, error="not a Kubernetes API server: /version has no gitVersion")
    return ProbeResult(server)


@register_executor(ApiHealthProbe)
def _probe_health(probe: ApiHealthProbe, clients: ProbeClients) -> ProbeResult[ServerInfo]:
    client = clients.api.get_endpoint_client(probe.host) if probe.host else clients.api

    # Otherwise each request would load the kubeconfig, and run an exec plugin, again after a failure.
    client.connect()

    def fetch_body(path: str) -> bytes | ClientError:
        try:
            return _send_get(client, path, probe.host)
        except ClientError as error:
            return error

    # /readyz and /version are open to anonymous users, so only /api verifies the credentials.
    outcomes = map_in_parallel(fetch_body, ["/readyz?verbose", "/api", "/version"])
    readiness = outcomes[0]
    if isinstance(readiness, ServerError) and (failed_checks := re.findall(r"\[-\](\S+) failed", readiness.detail)):
        message = f"the API server is not ready; these /readyz checks fail: {', '.join(failed_checks)}"
        return ProbeResult(ServerInfo(client.transport_factory.server, ""), succeeded=False, error=message)
    bodies = []
    for outcome in outcomes:
        if isinstance(outcome, ClientError):
            raise outcome
        bodies.append(outcome)
    _api_versions, version = map(decode_json, bodies[1:])
    return ProbeResult(ServerInfo(client.transport_factory.server, str(version.get("gitVersion", ""))))
