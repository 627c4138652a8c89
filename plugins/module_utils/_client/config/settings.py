"""The connection options of a task."""

from __future__ import annotations

from typing import Any, NamedTuple
from urllib.parse import urlsplit


class ConnectionSettings(NamedTuple):
    """None means that the option is unset."""

    kubeconfig: str | dict[str, Any] | None = None
    context: str | None = None
    host: str | None = None
    api_key: str | None = None
    ca_cert: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    validate_certs: bool | None = None
    tls_server_name: str | None = None
    proxy: str | None = None
    no_proxy: str | None = None
    impersonate_user: str | None = None
    impersonate_groups: tuple[str, ...] | None = None
    # The command line. Empty selects HTTPS.
    kubectl: tuple[str, ...] = ()
    # Use the default kubeconfig although `host` is set: `host` is one API server endpoint of that cluster.
    inherits_kubeconfig: bool = False
    is_anonymous: bool = False

    def __repr__(self) -> str:
        """Omit the fields, which include credentials."""
        return "ConnectionSettings(...)"

    @property
    def uses_kubeconfig(self) -> bool:
        """False if only `host` is set: the default kubeconfig's credentials may belong to another cluster."""
        return bool(self.kubeconfig or self.context or self.inherits_kubeconfig or not self.host)


def strip_url_credentials(url: str) -> str:
    """Return `url` without its user name and password."""
    parts = urlsplit(url if "://" in url else f"https://{url}")
    if "@" in url and "@" not in parts.netloc:
        raise ValueError("a password in a URL must be percent-encoded")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def describe_unreadable_file(path: str) -> str:
    return f"{path} exists, but this user may not read it; try become: true"
