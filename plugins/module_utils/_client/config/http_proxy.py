"""Selects the HTTP proxy for a server, by kubectl's rules."""

from __future__ import annotations

import os
from urllib.parse import urlsplit


def _is_in_network(host: str, network: str) -> bool:
    import ipaddress

    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network.strip("[]"), strict=False)
    except ValueError:
        return False


def _is_loopback(server: str) -> bool:
    host = urlsplit(server).hostname or ""
    return host == "localhost" or _is_in_network(host, "127.0.0.0/8") or _is_in_network(host, "::1")


def _matches_no_proxy(server: str, no_proxy: str) -> bool:
    url = urlsplit(server)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    for entry in filter(None, (entry.strip().lower() for entry in no_proxy.split(","))):
        name = entry.removesuffix(f":{port}")
        domain = name.removeprefix("*").removeprefix(".")
        if entry == "*" or _is_in_network(host, name) or host == name or host.endswith(f".{domain}"):
            return True
    return False


def _get_environment_variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def select_proxy(server: str, configured_proxy: str, no_proxy: str | None) -> str:
    """Return the proxy URL, or "". `configured_proxy` (the option or proxy-url) overrides the environment."""
    proxy = configured_proxy or _get_environment_variable(f"{urlsplit(server).scheme}_proxy")
    if not proxy or (no_proxy and _matches_no_proxy(server, no_proxy)):
        return ""
    if not configured_proxy and (
        _is_loopback(server) or _matches_no_proxy(server, _get_environment_variable("no_proxy"))
    ):
        return ""
    return f"http://{proxy}" if "://" not in proxy else proxy
