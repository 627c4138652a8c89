"""Parses the options of wait_network."""

from __future__ import annotations

from typing import Any

from ..._common.resource_types import ObjectKey
from ..._conditions.network.settings import ALL_CHECKS, DNS, NetworkSettings
from ..argument_specs import NETWORK, Options
from ..errors import OptionError
from ..ignore_patterns import is_ignored
from ..values import build_option_error, parse_list, parse_matching, parse_optional
from ..wait_options import NetworkTarget
from .names import parse_ignore_patterns, parse_namespaces, parse_object_name
from .selectors import parse_label_selector

# The outcomes of all destinations must fit in a termination message of 4096 bytes.
_MAX_DNS_NAMES = 20
_DNS_NAME = r"(?=.{1,253}$)(?![0-9.]+$)[A-Za-z0-9_][A-Za-z0-9_-]{0,62}(\.[A-Za-z0-9_][A-Za-z0-9_-]{0,62})*\.?"
_IMAGE = r"[A-Za-z0-9\[][A-Za-z0-9_.:/@\[\]-]{0,254}"
_SECRET_NAME = r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?"  # noqa: S105


def _parse_matching_list(options: Options, option: str, pattern: str, description: str) -> tuple[str, ...]:
    """An empty list is allowed, because it is the default of these options."""
    values = parse_list(option, options[option]) if options.get(option) not in (None, []) else []
    return tuple(dict.fromkeys(parse_matching(option, value, pattern, description) for value in values))


def _parse_checks(option: str, value: Any) -> tuple[str, ...]:
    description = f"one of {', '.join(ALL_CHECKS)}"
    names = {parse_matching(option, item, "|".join(ALL_CHECKS), description) for item in parse_list(option, value)}
    return tuple(check for check in ALL_CHECKS if check in names)


def _parse_image(option: str, value: Any) -> str:
    return parse_matching(option, value, _IMAGE, "an image reference, such as registry.example.com/busybox:1.37")


def parse_network_targets(options: Options) -> list[NetworkTarget]:
    """Return no target if `ignore` matches all of `names`."""
    # An option that is set to null has its default.
    options = {**{name: spec["default"] for name, spec in NETWORK.items() if "default" in spec}, **options}
    checks = parse_optional(options, "checks", _parse_checks) or ALL_CHECKS
    dns_names = _parse_matching_list(options, "dns_names", _DNS_NAME, "a DNS name, such as example.com")
    if dns_names and DNS not in checks:
        raise build_option_error("dns_names", options["dns_names"], f"needs the check {DNS}; add it to checks")
    if len(dns_names) > _MAX_DNS_NAMES:
        raise OptionError(f"dns_names: {len(dns_names)} names are more than the limit of {_MAX_DNS_NAMES}")
    namespace, *other_namespaces = parse_namespaces(options)
    if other_namespaces:
        raise build_option_error("namespace", options["namespace"], "must be one namespace")
    max_nodes = options["max_nodes"]
    if max_nodes < 1:
        raise build_option_error("max_nodes", max_nodes, "must be 1 or more")
    ignore = parse_ignore_patterns(options.get("ignore"))
    # An inventory can have upper-case host names, which the kubelet registers in lower case.
    names = {parse_object_name("names", value).lower() for value in parse_optional(options, "name", parse_list) or ()}
    unignored_names = frozenset(name for name in names if not is_ignored(ignore, ObjectKey("", "Node", "", name)))
    settings = NetworkSettings(
        checks=checks,
        namespace=namespace,
        max_nodes=max_nodes,
        names=unignored_names,
        label_selector=parse_optional(options, "label_selectors", parse_label_selector) or "",
        dns_names=dns_names,
        image=parse_optional(options, "image", _parse_image) or "",
        image_pull_secrets=_parse_matching_list(options, "image_pull_secrets", _SECRET_NAME, "the name of a Secret"),
        best_effort=options["best_effort"],
    )
    return [NetworkTarget(settings, ignore)] if unignored_names or not names else []
