"""Validates connection values: the task's on the controller, and those from K8S_AUTH_* on the host that connects."""

from __future__ import annotations

import os
from typing import Any
from urllib.parse import urlsplit

from .._client.config.settings import ConnectionSettings, strip_url_credentials
from .argument_specs import CONNECTION, NEVER_EMPTY
from .errors import OptionError
from .values import build_empty_error, parse_boolean, reject_file_content


def is_valid_address(address: str, *, is_proxy: bool = False) -> bool:
    """Return whether `address` is a URL or host:port. Only a proxy can have credentials or a non-HTTP scheme."""
    try:
        url = urlsplit(address if "://" in address else f"https://{address}")
        is_well_formed = url.hostname and url.port != 0 and strip_url_credentials(address)
    except ValueError:
        return False
    if not is_well_formed or not address.isprintable() or " " in address:
        return False
    return is_proxy or (url.scheme in ("http", "https") and not url.username)


def _validate_kubectl_usage(options: ConnectionSettings) -> None:
    if options.api_key or isinstance(options.kubeconfig, dict):
        raise OptionError(
            "kubectl cannot be used with api_key or an inline kubeconfig, which would show in the process list; "
            "give the path of a kubeconfig file"
        )
    if options.proxy or options.no_proxy:
        raise OptionError("kubectl cannot be used with proxy or no_proxy; set proxy-url in the kubeconfig")


def validate_connection(options: ConnectionSettings) -> None:
    """Raise OptionError for an invalid value. No message quotes a value, which may contain credentials."""
    for option in CONNECTION:
        value = getattr(options, option)
        if option != "api_key":
            reject_file_content(option, list(value) if isinstance(value, tuple) else value)
        if option in NEVER_EMPTY and value is not None and not value:
            raise build_empty_error(option)
    kubeconfig = options.kubeconfig
    is_path = isinstance(kubeconfig, str) and not kubeconfig.lstrip().startswith("{")
    if not (kubeconfig is None or is_path or isinstance(kubeconfig, dict)):
        raise OptionError("kubeconfig must be a path or a dict; pass the text of one through `| from_yaml`")
    for option, address in (("host", options.host), ("proxy", options.proxy)):
        if address and not is_valid_address(address, is_proxy=option == "proxy"):
            raise OptionError(f"{option} is not an address of the form https://name:port")
    if options.kubectl:
        _validate_kubectl_usage(options)


def _read_environment_value(option: str) -> Any:
    spec = CONNECTION[option]
    variables = [f"K8S_AUTH_{name.upper()}" for name in (option, *spec.get("aliases", []))]
    text = next(filter(None, map(os.environ.get, variables)), None)
    if text and spec["type"] == "bool":
        return parse_boolean(option, text)
    return tuple(text.split(",")) if text and spec["type"] == "list" else text


def apply_environment(options: ConnectionSettings) -> ConnectionSettings:
    """Return `options` with each unset field read from its K8S_AUTH_* variable. Raises OptionError."""
    fallbacks = {option: _read_environment_value(option) for option in CONNECTION if getattr(options, option) is None}
    options = options._replace(**fallbacks)
    validate_connection(options)
    return options
