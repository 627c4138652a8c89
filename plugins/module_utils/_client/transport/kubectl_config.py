"""Reads the kubeconfig through kubectl, which may run in another file system, and builds kubectl's global flags."""

from __future__ import annotations

import json
import os
import tempfile
from typing import IO, Any
from urllib.parse import urlsplit

from ..config.memory_file import create_memfd
from ..config.settings import ConnectionSettings, strip_url_credentials
from ..errors import ClientError, ConfigError, FatalError, ReadTimeoutError
from .base import Endpoint
from .kubectl_command import KubectlCommand

_CONFIG_VIEW_TIMEOUT_SECONDS = 10
_INLINE_KEY_PAIR_FIELDS = frozenset(("client-certificate-data", "client-key-data"))
_CERTIFICATE_FIELDS = frozenset(("client-certificate", "client-certificate-data"))
# kubectl sends these credentials even if --token is set.
_IRREPLACEABLE_CREDENTIAL_FIELDS = frozenset(("tokenFile", "auth-provider", "username", "password"))


def _build_flags(settings: ConnectionSettings) -> list[str]:
    insecure = None if settings.validate_certs is None else str(not settings.validate_certs).lower()
    flag_values = [
        ("kubeconfig", settings.kubeconfig if settings.uses_kubeconfig else os.devnull),
        ("certificate-authority", settings.ca_cert),
        ("client-certificate", settings.client_cert),
        ("client-key", settings.client_key),
        ("insecure-skip-tls-verify", insecure),
        # With no credentials, kubectl prompts for a user name instead of sending the request.
        ("token", settings.is_anonymous and "none"),
        ("as", settings.impersonate_user),
        *(("as-group", group) for group in settings.impersonate_groups or ()),
    ]
    return [f"--{flag}={value}" for flag, value in flag_values if value]


def _open_unnamed_file(content: bytes) -> IO[bytes]:
    """Return a file that, unlike a pipe, any number of processes can read through /dev/fd."""
    if (descriptor := create_memfd(content)) is not None:
        return open(descriptor, "rb")
    try:
        file = tempfile.TemporaryFile()  # noqa: SIM115
    except OSError as error:
        raise FatalError(f"cannot create a temporary kubeconfig for client_cert: {error}") from None
    os.pwrite(file.fileno(), content, 0)
    return file


class KubectlConfig:
    def __init__(self, settings: ConnectionSettings, command: KubectlCommand, pinned_context: str) -> None:
        self._settings = settings
        self._command = command
        self._replacement_file: IO[bytes] | None = None
        self._cluster: dict[str, Any] = {}
        self._user: dict[str, Any] = {}
        self.endpoint = Endpoint()
        self.flags = _build_flags(settings)
        if settings.uses_kubeconfig:
            self._read_context(settings.context or pinned_context)
        if settings.client_cert and self._user.keys() & _INLINE_KEY_PAIR_FIELDS:
            self._replace_kubeconfig()
        elif self.endpoint.context:
            self.flags.append(f"--context={self.endpoint.context}")
        # --server pins the endpoint against kubeconfig changes. It makes kubectl ignore the tls-server-name field.
        self.needs_server_flag = bool(self._cluster or settings.host)
        self._tls_server_name = settings.tls_server_name or self._cluster.get("tls-server-name")
        if self._tls_server_name:
            self.flags.append(f"--tls-server-name={self._tls_server_name}")

    @property
    def inherited_descriptors(self) -> tuple[int, ...]:
        """The file descriptors that `flags` refer to."""
        return (self._replacement_file.fileno(),) if self._replacement_file else ()

    @property
    def _is_insecure(self) -> bool:
        if self._settings.validate_certs is not None:
            return not self._settings.validate_certs
        return bool(self._cluster.get("insecure-skip-tls-verify"))

    def build_redirect_safe_flags(self, server: str) -> list[str] | None:
        """Return flags with which kubectl can follow a redirect and reveal no credential, or None if there are none.

        The API server accepts a client certificate whatever the token is, so a placeholder replaces the token. With a
        fixed TLS server name, kubectl presents the certificate only to a host that has the API server's name.
        """
        url = urlsplit(server)
        # kubectl loads no credentials for an http:// server.
        if url.scheme == "http":
            return []
        has_certificate = self._settings.client_cert or self._user.keys() & _CERTIFICATE_FIELDS
        if not has_certificate or self._is_insecure or self._user.keys() & _IRREPLACEABLE_CREDENTIAL_FIELDS:
            return None
        return ["--token=none", f"--tls-server-name={self._tls_server_name or url.hostname}"]

    def _run_config_view(self, *flags: str) -> Any:
        arguments = [*self.flags, "config", "view", "--minify", "--output=json", *flags]
        chunks = self._command.stream_output(
            arguments, _CONFIG_VIEW_TIMEOUT_SECONDS, inherited_descriptors=self.inherited_descriptors
        )
        try:
            config = json.loads(b"".join(chunks))
            strip_url_credentials(config["clusters"][0]["cluster"]["server"])
            config["contexts"][0]["context"].setdefault("namespace", "")
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ConfigError(f"{self._command.program} printed no valid kubeconfig for `config view`") from None
        return config

    def _read_context(self, context: str) -> None:
        """Raises if there is no context, because kubectl would then use another server."""
        try:
            config = self._run_config_view(*([f"--context={context}"] if context else []))
        except ClientError as error:
            if "current-context must exist" not in str(error):
                raise error if isinstance(error, FatalError) else ConfigError(str(error)) from None
            kubeconfig_path = self._settings.kubeconfig or os.environ.get("KUBECONFIG")
            if kubeconfig_path or not os.environ.get("KUBERNETES_SERVICE_HOST"):
                description = f"the kubeconfig {kubeconfig_path}" if kubeconfig_path else "kubectl's kubeconfig"
                raise ConfigError(f"{description} does not exist, is empty, or sets no current-context") from None
            self.endpoint = Endpoint(f"https://{os.environ['KUBERNETES_SERVICE_HOST']}")
            return
        self._cluster, context_entry = config["clusters"][0]["cluster"], config["contexts"][0]
        self._user = (config.get("users") or [{}])[0].get("user") or {}
        server = strip_url_credentials(self._cluster["server"])
        self.endpoint = Endpoint(server, context_entry["context"]["namespace"], context_entry["name"])

    def _replace_kubeconfig(self) -> None:
        """kubectl rejects --client-certificate beside inline certificate data, so it must not see the user entry."""
        settings, ca_path = self._settings, self._settings.ca_cert or self._cluster.get("certificate-authority", "")
        # `config view` does not say which directory a relative path refers to.
        has_ca_flag = self._is_insecure or settings.ca_cert or os.path.isabs(ca_path)
        needs_ca = ca_path or "certificate-authority-data" in self._cluster
        kubeconfig_path = os.devnull
        if "proxy-url" in self._cluster or (needs_ca and not has_ca_flag):
            kubeconfig_path = self._create_cluster_kubeconfig()
            ca_path = settings.ca_cert
        is_impersonating = settings.impersonate_user
        self.flags = _build_flags(
            settings._replace(
                kubeconfig=kubeconfig_path,
                ca_cert=None if self._is_insecure else ca_path,
                validate_certs=not self._is_insecure,
                client_key=settings.client_key or settings.client_cert,
                impersonate_user=is_impersonating or self._user.get("as"),
                impersonate_groups=settings.impersonate_groups
                or (() if is_impersonating else self._user.get("as-groups", ())),
            )
        )
        self._user = {}
        try:
            if self._replacement_file:
                self._run_config_view()
        except ReadTimeoutError:
            raise
        except ClientError:
            raise FatalError(
                f"the kubectl command {self._command.program} cannot use client_cert with a kubeconfig that has inline "
                "certificate data; also set ca_cert, or use a kubeconfig without client-certificate-data"
            ) from None

    def _create_cluster_kubeconfig(self) -> str:
        """Return the path of a kubeconfig that has only the cluster. It exists only for descendants of this process."""
        config = self._run_config_view(f"--context={self.endpoint.context}", "--flatten")
        del config["users"], config["contexts"][0]["context"]["user"]
        self._replacement_file = _open_unnamed_file(json.dumps(config).encode())
        return f"/dev/fd/{self._replacement_file.fileno()}"
