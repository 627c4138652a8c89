"""Builds the API client from the connection options and the environment of the host that connects."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from ..._client.api_client import ApiClient
from ..._client.config.settings import ConnectionSettings
from ..errors import OptionError

_PATH_OPTIONS = ("kubeconfig", "ca_cert", "client_cert", "client_key")
_SECRET_KEY_SUFFIXES = ("token", "password", "secret", "key-data")
# Masking a shorter string would corrupt unrelated text.
_MIN_SECRET_LENGTH = 4


def build_connection_settings(connection_options: ConnectionSettings) -> ConnectionSettings:
    """Apply the K8S_AUTH_* variables, and expand `~` and `$VAR` in paths. Raises OptionError."""
    options = connection_options
    if any(variable.startswith("K8S_AUTH_") for variable in os.environ):
        # Imported late: few hosts set these variables, and a target compiles everything that it imports.
        from ..connection_values import apply_environment

        options = apply_environment(options)
    # The controller cannot check this, because either value can come from this host's environment.
    if options.client_key and not options.client_cert:
        raise OptionError("client_key needs client_cert")
    fields = options._asdict()
    for option in _PATH_OPTIONS:
        if isinstance(fields[option], str):
            fields[option] = os.path.expanduser(os.path.expandvars(fields[option]))
    fields["impersonate_groups"] = tuple(group.strip() for group in options.impersonate_groups or ())
    if options.kubectl:
        fields["kubectl"] = (os.path.expanduser(options.kubectl[0]), *options.kubectl[1:])
    return ConnectionSettings(**fields)


def create_api_client(connection_options: ConnectionSettings) -> ApiClient:
    return ApiClient(build_connection_settings(connection_options))


def _iter_secrets(node: Any) -> Iterator[str]:
    """Yield the credentials in an inline kubeconfig, including those in the `env` of an exec plugin."""
    if isinstance(node, dict):
        is_secret_variable = any(word in str(node.get("name")).lower() for word in _SECRET_KEY_SUFFIXES)
        for key, value in node.items():
            is_secret = (key == "value" and is_secret_variable) or str(key).endswith(_SECRET_KEY_SUFFIXES)
            if is_secret and isinstance(value, str):
                yield value
            yield from _iter_secrets(value)
    elif isinstance(node, list):
        for item in node:
            yield from _iter_secrets(item)


def _replace_secrets(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _replace_secrets(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_secrets(item, secrets) for item in value]
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, "********")
    return value


def mask_credentials(value: Any, connection_options: ConnectionSettings) -> Any:
    """Return `value` without the connection's credentials, which a server or an exec plugin may have echoed."""
    api_key = str(connection_options.api_key or os.environ.get("K8S_AUTH_API_KEY", ""))
    candidates = {api_key, *_iter_secrets(connection_options.kubeconfig)}
    # Longest first, so that a secret that contains another is masked whole.
    secrets = sorted((secret for secret in candidates if len(secret) >= _MIN_SECRET_LENGTH), key=len, reverse=True)
    return _replace_secrets(value, secrets) if secrets else value
