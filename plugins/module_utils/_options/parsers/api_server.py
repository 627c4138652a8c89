"""Parses the options of wait_api, or of an `api` entry of `resources`."""

from __future__ import annotations

import re
from typing import Any

from ..argument_specs import Options
from ..connection_values import is_valid_address
from ..errors import OptionError
from ..values import build_option_error, parse_duration, parse_list, parse_optional, parse_string
from ..wait_options import ApiServerTarget
from .counts import parse_count_constraint
from .exclusions import TARGET_EXCLUSIONS, reject_conflicts
from .names import parse_ignore_patterns
from .requirements import parse_version_constraint

_DEFAULT_PORT = 6443
_MAX_HOSTS = 50


def _parse_endpoint(option: str, value: Any) -> str:
    """Return a URL. `value` can also be a bare host name or IP address, as in an inventory."""
    address = parse_string(option, value).rstrip("/")
    if address.count(":") > 1 and re.fullmatch(r"[0-9a-fA-F:]+", address):
        address = f"[{address}]"
    if "://" not in address:
        address = f"https://{address}" if re.search(r":\d*$", address) else f"https://{address}:{_DEFAULT_PORT}"
    if not is_valid_address(address):
        # The text before an @ can contain a password.
        display_text = address.rpartition("@")[2].removeprefix("https://")
        raise build_option_error(option, display_text, "not a name, name:port or URL")
    return address


def _parse_endpoints(option: str, value: Any) -> tuple[str, ...]:
    endpoints = tuple(dict.fromkeys(_parse_endpoint(option, item) for item in parse_list(option, value)))
    if len(endpoints) > _MAX_HOSTS:
        raise OptionError(f"{option}: {len(endpoints)} addresses are more than the limit of {_MAX_HOSTS}")
    return endpoints


def parse_api_server_target(options: Options) -> ApiServerTarget:
    reject_conflicts(options, TARGET_EXCLUSIONS)
    hosts = parse_optional(options, "hosts", _parse_endpoints) or ()
    if "min_count" in options and not hosts:
        raise build_option_error("min_count", options["min_count"], "counts the API servers in hosts; set hosts too")
    count_constraint = parse_count_constraint(options, frozenset(hosts))
    if count_constraint.min_count == 0:
        raise build_option_error("min_count", 0, "must be 1 or more, or the wait would succeed with no API server")
    return ApiServerTarget(
        hosts=hosts,
        count_constraint=count_constraint,
        version=parse_version_constraint(options),
        authenticate=options.get("authenticate", True),
        components=options.get("components", False),
        min_uptime=parse_duration("min_uptime", options["min_uptime"]),
        ignore=parse_ignore_patterns(options.get("ignore")),
        part=options.get("part", ""),
    )
