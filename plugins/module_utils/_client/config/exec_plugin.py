"""Runs exec credential plugins with a timeout and without a terminal. The kubernetes package does neither."""

from __future__ import annotations

import base64
import json
import os
import re
from datetime import datetime
from typing import Any

from ..._common.clock import Clock
from ..errors import ConfigError
from ..subprocesses import CommandError, SubprocessManager
from .kubeconfig import ResolvedContext, read_file

# Doubles after each timeout, so that a slow plugin eventually succeeds.
_INITIAL_TIMEOUT_SECONDS = 10.0
_CLUSTER_INFO_KEYS = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
)


def _build_environment(resolved_context: ResolvedContext) -> dict[str, str]:
    config = resolved_context.user["exec"]
    spec: dict[str, Any] = {"interactive": False}
    if config.get("provideClusterInfo"):
        spec["cluster"] = {
            key: resolved_context.cluster[key] for key in _CLUSTER_INFO_KEYS if key in resolved_context.cluster
        }
        if "certificate-authority" in resolved_context.cluster:
            ca_bundle = read_file(resolved_context.cluster["certificate-authority"], "certificate-authority file")
            spec["cluster"].setdefault("certificate-authority-data", base64.b64encode(ca_bundle).decode())
        for extension in resolved_context.cluster.get("extensions", []):
            if extension["name"] == "client.authentication.k8s.io/exec":
                spec["cluster"]["config"] = extension["extension"]
    request = {"apiVersion": config.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    plugin_environment = {item["name"]: str(item["value"]) for item in config.get("env") or []}
    return {**os.environ, **plugin_environment, "KUBERNETES_EXEC_INFO": json.dumps(request)}


def _parse_expiry_time(timestamp: str, *, now: float) -> float:
    expiry_time = datetime.strptime(re.sub(r"\.\d+", "", timestamp), "%Y-%m-%dT%H:%M:%S%z").timestamp()
    # If a fresh credential has expired, this host's clock is ahead. The server's 401 signals the real expiry.
    return expiry_time if expiry_time > now else float("inf")


class ExecPlugin:
    def __init__(self, subprocesses: SubprocessManager, clock: Clock) -> None:
        self._clock = clock
        self._subprocesses = subprocesses
        self._timeout = _INITIAL_TIMEOUT_SECONDS
        self._cached_credential: tuple[ResolvedContext, dict[str, Any]] | None = None
        self._expiry_time = float("inf")
        self.pending_description = ""

    @property
    def has_expired(self) -> bool:
        return self._clock.get_wall_time() > self._expiry_time

    def invalidate_credential(self) -> None:
        self._cached_credential, self._expiry_time = None, float("inf")

    def get_credential(self, resolved_context: ResolvedContext) -> dict[str, Any]:
        """Return the `status` of the ExecCredential, which is cached until it expires or is invalidated."""
        cached = self._cached_credential
        if not cached or cached[0] != resolved_context or self.has_expired:
            self.invalidate_credential()
            cached = self._cached_credential = resolved_context, self._run_plugin(resolved_context)
        return cached[1]

    def _run_plugin(self, resolved_context: ResolvedContext) -> dict[str, Any]:
        config = resolved_context.user["exec"]
        argv = [config["command"], *map(str, config.get("args") or [])]
        description = self.pending_description = f"the exec plugin {config['command']}"
        try:
            output = b"".join(
                self._subprocesses.stream_output(argv, self._timeout, _build_environment(resolved_context))
            )
        except TimeoutError:
            expired_timeout, self._timeout = self._timeout, self._timeout * 2
            raise ConfigError(f"{description} timed out after {expired_timeout:g}s") from None
        except CommandError as error:
            raise ConfigError(f"{description} failed: {error}") from None
        except OSError as error:
            raise ConfigError(
                f"{description} cannot be run: {error.strerror} {config.get('installHint') or ''}"
            ) from None
        finally:
            self.pending_description = ""
        try:
            status: dict[str, Any] = json.loads(output)["status"]
            if status.get("expirationTimestamp"):
                self._expiry_time = _parse_expiry_time(status["expirationTimestamp"], now=self._clock.get_wall_time())
            if status.get("token") or (status["clientCertificateData"] and status["clientKeyData"]):
                return status
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise ConfigError(f"{description} printed no ExecCredential with a token, or a certificate and key")
