"""Builds the request headers and the TLS context from a resolved kubeconfig context.

The kubernetes package is used only for auth providers. It is slow to import, leaves inline keys in temporary files,
and ignores impersonation.
"""

from __future__ import annotations

import base64
import ssl
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple
from urllib.parse import quote

from ..errors import ClientError, ConfigError, FatalError
from .kubeconfig import ResolvedContext, read_file
from .memory_file import open_memory_file

# Returns the `status` of the ExecCredential for a context whose user has `exec`.
ExecCredentialSource = Callable[[ResolvedContext], dict[str, Any]]


class Credentials(NamedTuple):
    headers: list[tuple[str, str]]
    tls_context: ssl.SSLContext | None
    is_anonymous: bool


def _read_pem(entry: dict[str, Any], key: str) -> bytes:
    if f"{key}-data" in entry:
        return base64.b64decode(entry[f"{key}-data"])
    return read_file(entry[key], f"{key} file") if key in entry else b""


def _get_auth_provider_header(cluster: dict[str, Any], provider: dict[str, Any]) -> str:
    try:
        import certifi
        from kubernetes.config.kube_config import KubeConfigLoader
    except ImportError:
        raise FatalError(
            f'the kubeconfig\'s auth-provider "{provider.get("name")}" needs the Python package kubernetes, which this '
            "host lacks; install it, or set the kubectl option to this host's kubectl"
        ) from None

    if provider.get("name") == "oidc":
        # Without a CA bundle, the kubernetes package refreshes the token over an unverified connection.
        provider["config"].setdefault("idp-certificate-authority", certifi.where())
    document = {
        "current-context": "selected",
        "contexts": [{"name": "selected", "context": {"cluster": "selected", "user": "selected"}}],
        "clusters": [{"name": "selected", "cluster": {"server": cluster["server"]}}],
        "users": [{"name": "selected", "user": {"auth-provider": provider}}],
    }
    configuration = SimpleNamespace(api_key={})
    KubeConfigLoader(document).load_and_set(configuration)
    # api_key has one entry, whose key differs between versions of the kubernetes package.
    return str(next(iter(configuration.api_key.values()), ""))


def _build_authorization_header(cluster: dict[str, Any], user: dict[str, Any]) -> str:
    header = _get_auth_provider_header(cluster, user["auth-provider"]) if "auth-provider" in user else ""
    if not header and user.get("token"):
        header = f"Bearer {str(user['token']).strip()}"
    elif not header and "username" in user and "password" in user:
        header = "Basic " + base64.b64encode(f"{user['username']}:{user['password']}".encode()).decode()
    if not (header.isascii() and header.isprintable()):
        raise ConfigError("the token contains a line break or another invalid character")
    return header


def _iter_impersonation_headers(user: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, header in (("as", "Impersonate-User"), ("as-uid", "Impersonate-Uid")):
        if key in user:
            yield header, user[key]
    for group in user.get("as-groups", []):
        yield "Impersonate-Group", group
    for key, values in user.get("as-user-extra", {}).items():
        for value in values:
            yield f"Impersonate-Extra-{quote(key, safe='')}", value


def _load_key_pair(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    # load_cert_chain needs paths. The empty password keeps OpenSSL from prompting for an encrypted key.
    with open_memory_file(certificate) as certificate_path, open_memory_file(key or certificate) as key_path:
        try:
            context.load_cert_chain(certificate_path, key_path, password="")
        except (FileNotFoundError, PermissionError) as error:
            raise FatalError(f"cannot load the client certificate through /dev/fd: {error.strerror}") from None


def create_tls_context(cluster: dict[str, Any]) -> ssl.SSLContext:
    """Return a context that verifies the server as `cluster` specifies, and has no client certificate."""
    # Not create_default_context(): from Python 3.13 it rejects older cluster CAs that kubectl accepts.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    # As in kubectl, only subjectAltName counts.
    context.hostname_checks_common_name = False
    if cluster.get("insecure-skip-tls-verify") is True:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif "certificate-authority" in cluster or "certificate-authority-data" in cluster:
        context.verify_flags |= getattr(ssl, "VERIFY_X509_PARTIAL_CHAIN", 0)
        context.load_verify_locations(cadata=_read_pem(cluster, "certificate-authority").decode("ascii", "ignore"))
    else:
        context.load_default_certs()
    return context


def _build_credentials(resolved_context: ResolvedContext, get_exec_credential: ExecCredentialSource) -> Credentials:
    cluster, user = resolved_context.cluster, dict(resolved_context.user)
    certificate, key = _read_pem(user, "client-certificate"), _read_pem(user, "client-key")
    if "tokenFile" in user:
        user["token"] = read_file(user["tokenFile"], "token file").decode()
    if "exec" in user and not ("token" in user or certificate):
        exec_status = get_exec_credential(resolved_context)
        user["token"] = exec_status.get("token") or ""
        certificate, key = (
            (exec_status.get(name) or "").encode() for name in ("clientCertificateData", "clientKeyData")
        )
    # http.client encodes header values as Latin-1, and the server decodes them as UTF-8.
    headers = [(name, str(value).encode().decode("latin-1")) for name, value in _iter_impersonation_headers(user)]
    authorization = _build_authorization_header(cluster, user)
    if not all(value.encode("latin-1").decode().isprintable() for _name, value in headers):
        raise FatalError("a user or group to impersonate contains a line break or another control character")
    if authorization:
        headers.append(("Authorization", authorization))
    tls_context = create_tls_context(cluster) if cluster["server"].startswith("https:") else None
    if tls_context and certificate:
        _load_key_pair(tls_context, certificate, key)
    return Credentials(headers, tls_context, is_anonymous=not (authorization or certificate))


def load_credentials(resolved_context: ResolvedContext, get_exec_credential: ExecCredentialSource) -> Credentials:
    try:
        return _build_credentials(resolved_context, get_exec_credential)
    except ClientError:
        raise
    except ssl.SSLError as error:
        raise ConfigError(f"a certificate or key cannot be loaded: {error.reason or 'not valid PEM'}") from None
    except Exception as error:
        # The kubernetes package raises arbitrary exceptions, whose messages can contain a credential.
        raise ConfigError(
            f'the credentials of context "{resolved_context.context}" cannot be loaded or renewed '
            f"({type(error).__name__})"
        ) from None
