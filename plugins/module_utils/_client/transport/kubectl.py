"""The transport that runs kubectl for each request, for wrappers and for what only kubectl can authenticate."""

from __future__ import annotations

import json
import re
from collections.abc import Generator, Iterator
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from ..config.settings import ConnectionSettings, strip_url_credentials
from ..errors import ClientError, FatalError, UnsafeRedirectError
from ..request import DryRun, RequestAttempt
from ..subprocesses import SubprocessManager
from .base import Endpoint
from .kubectl_command import KubectlCommand, record_logged_headers
from .kubectl_config import KubectlConfig

# Added to short read timeouts, because kubectl may start slowly behind `docker exec` or an exec plugin.
_STARTUP_GRACE_SECONDS = 4
# At this level kubectl logs the status and the Date header of each response. It masks tokens.
_VERBOSITY_FLAG = "-v=8"
# A kuberc can set a default for any flag that is not given, so each flag that would break a request is given.
# KUBERC=off would not pass through a wrapper, and would also disable the user's policy for exec plugins.
_RAW_ARGUMENTS = {
    "GET": "get --output= --selector= --watch=false --watch-only=false",
    "POST": "create --output= --selector= --edit=false --recursive=false -f -",
    "DELETE": "delete --output= --recursive=false",
}
_DRY_RUN_ARGUMENTS = {
    "apply": "--server-side --force-conflicts --validate=false --selector= --prune=false --force=false -f -",
    "patch": "--type=merge --patch-file=/dev/stdin",
    "create": "--validate=false --selector= --edit=false -f -",
}
# The API server rejects a kubelet's redirect for a log. It passes on the redirect of any other proxied request.
_LOG_PATH_PATTERN = re.compile(r"/api/v1/namespaces/[^/]+/pods/[^/]+/log(\?|$)")
_INTERACTIVE_CONFLICT = "--interactive can not be used with --raw"
_EMPTY_STDIN_PATTERN = re.compile(r"no objects passed to apply|unexpected end of JSON input \(<empty>\)")


def _build_dry_run_arguments(dry_run: DryRun) -> list[str]:
    common_flags = "--dry-run=server", "--field-manager=kubeready", "--output="
    arguments = [dry_run.verb, *common_flags, *_DRY_RUN_ARGUMENTS[dry_run.verb].split()]
    if dry_run.verb != "patch":
        return arguments
    # stdin has the patch, so the arguments must name the object.
    obj = json.loads(dry_run.body)
    (group, _slash, version), metadata = obj["apiVersion"].rpartition("/"), obj["metadata"]
    namespace_flags = [f"--namespace={metadata['namespace']}"] if "namespace" in metadata else []
    return [*arguments, *namespace_flags, f"{obj['kind']}.{version}.{group}/{metadata['name']}"]


class KubectlTransport:
    def __init__(
        self, settings: ConnectionSettings, subprocesses: SubprocessManager, pinned_endpoint: Endpoint
    ) -> None:
        self._command = KubectlCommand(settings.kubectl, subprocesses)
        self._config = KubectlConfig(settings, self._command, pinned_endpoint.context)
        endpoint = self._config.endpoint
        configured_server = strip_url_credentials(settings.host) if settings.host else endpoint.server
        self.endpoint = Endpoint(
            pinned_endpoint.server or configured_server, endpoint.namespace or "default", endpoint.context
        )
        self.has_server_changed = configured_server != self.endpoint.server
        # If the server URL has a path, as behind Rancher, older kubectl versions drop it for --raw and newer keep it.
        self._path_prefix = urlsplit(self.endpoint.server).path
        self._can_use_proxy = True

    def _run_kubectl(
        self,
        arguments: list[str],
        read_timeout: float,
        attempt: RequestAttempt | None = None,
        *,
        keep_server_path: bool = False,
        inherited_descriptors: tuple[int, ...] = (),
        **options: Any,
    ) -> Generator[bytes, None, None]:
        server = self.endpoint.server.removesuffix("" if keep_server_path else self._path_prefix)
        flags = [*self._config.flags, *([f"--server={server}"] if self._config.needs_server_flag else [])]
        descriptors = (*self._config.inherited_descriptors, *inherited_descriptors)
        return self._command.stream_output(
            [*flags, *arguments], read_timeout, attempt, inherited_descriptors=descriptors, **options
        )

    def _send_with_flags(self, attempt: RequestAttempt, timeout: float, flags: list[str]) -> Iterator[bytes]:
        request = attempt.request
        method, body = request.write or ("GET", None)
        dry_run = request.dry_run
        raw_arguments = [*_RAW_ARGUMENTS[method].split(), f"--raw={self._path_prefix}{request.path}"]
        return self._run_kubectl(
            [_VERBOSITY_FLAG, *(_build_dry_run_arguments(dry_run) if dry_run else raw_arguments), *flags],
            timeout,
            attempt,
            keep_server_path=bool(dry_run),
            stdin=dry_run.body if dry_run else body,
            on_stderr=partial(record_logged_headers, attempt),
        )

    def _send_to_backend(self, attempt: RequestAttempt, timeout: float) -> Iterator[bytes]:
        """Send a request that a pod or a kubelet can answer with a redirect to any host."""
        from .kubectl_proxy import ProxyUnavailableError, send_through_proxy

        if self._can_use_proxy:
            try:
                yield from send_through_proxy(
                    self._run_kubectl, attempt, self._path_prefix + attempt.request.path, timeout
                )
            except ProxyUnavailableError:
                self._can_use_proxy = False
            else:
                return
        safe_flags = self._config.build_redirect_safe_flags(self.endpoint.server)
        if safe_flags is None:
            raise UnsafeRedirectError(
                "the kubectl command cannot serve `kubectl proxy` to this host, and `kubectl get --raw` would send its "
                "credentials to the target of a redirect; use a client certificate with TLS verification, or omit the "
                "kubectl option"
            )
        yield from self._send_with_flags(attempt, timeout, safe_flags)

    def send_request(self, attempt: RequestAttempt) -> Iterator[bytes]:
        request = attempt.request
        timeout = request.read_timeout + (_STARTUP_GRACE_SECONDS if request.is_watch or request.is_proxied else 0)
        # kubectl does not report when it has connected.
        attempt.record_send()
        if request.is_proxied and not _LOG_PATH_PATTERN.match(request.path):
            yield from self._send_to_backend(attempt, timeout)
            return
        try:
            yield from self._send_with_flags(attempt, timeout, [])
        except ClientError as error:
            has_body = request.write or request.dry_run
            if has_body and _EMPTY_STDIN_PATTERN.search(str(error)):
                raise FatalError("the kubectl command does not pass stdin to kubectl; `docker exec` needs -i") from None
            # Only a kuberc causes this error, before any request. kubectl before 1.27 rejects the flag that fixes it.
            if attempt.status or _INTERACTIVE_CONFLICT not in str(error):
                raise
            yield from self._send_with_flags(attempt, timeout, ["--interactive=false"])

    def close(self) -> None:
        """This transport keeps no connection open between requests."""


class KubectlTransportFactory:
    """kubectl loads and renews the credentials itself, on every request."""

    has_expired_credentials = supports_headers = False
    # Each request is a process of about 20 MB. max_watches + max_proxied_requests must leave a slot for a list.
    max_requests, max_watches, max_proxied_requests = 9, 5, 3

    def __init__(self, settings: ConnectionSettings, subprocesses: SubprocessManager) -> None:
        self._settings = settings
        self._subprocesses = subprocesses
        self.server = ""

    @property
    def pending_description(self) -> str:
        return f"{self.server} (through kubectl and any exec plugin)" if self.server else "kubectl"

    def invalidate_credentials(self) -> None:
        """This factory caches no credentials."""

    def create_transport(self, pinned_endpoint: Endpoint) -> KubectlTransport:
        transport = KubectlTransport(self._settings, self._subprocesses, pinned_endpoint)
        self.server = transport.endpoint.server
        return transport
