"""Parses the names of kinds, namespaces and objects, and the `ignore` patterns."""

from __future__ import annotations

import re
from typing import Any

from ..._common.resource_types import (
    BUILT_IN_BY_NAME,
    CONTEXT_NAMESPACE,
    VERSION_PATTERN,
    KindName,
    get_built_in_resource,
)
from ..argument_specs import Options
from ..values import build_option_error, parse_list, parse_matching, parse_optional, reject_file_content
from ..wait_options import IgnorePattern

_DOTTED_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?")
_API_VERSION = re.compile(f"{_DOTTED_NAME.pattern}(/{_DOTTED_NAME.pattern})?")
_NAMESPACE = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_OBJECT_NAME = re.compile(r"(?!\.\.?$)[^\s/%*\[\]{}\"'\x00-\x1f]{1,253}")
_CRD_NAME = rf"[a-z0-9-]+\.{_DOTTED_NAME.pattern}(/({VERSION_PATTERN.pattern}|[a-z0-9-]+))?"
_IGNORE_PATTERN = r"[\w.*?-]+/([a-z0-9*?-]*/)?[^/\s]+"


def parse_kind(option: str, value: Any, api_version: Any = None) -> KindName:
    description = "a kind, such as Deployment, deploy or certificates.cert-manager.io"
    name = parse_matching(option, value, _DOTTED_NAME, description)
    unversioned_kind = KindName.parse(name)
    if api_version is None:
        return unversioned_kind
    version = parse_matching("api_version", api_version, _API_VERSION, "of the form v1 or apps/v1")
    kind, resource = KindName.parse(name, version), get_built_in_resource(unversioned_kind)
    if unversioned_kind.group not in (None, kind.group):
        raise build_option_error("api_version", version, f"its group differs from the group in kind {name}; omit one")
    # Event exists in both the core group and events.k8s.io.
    if resource and resource.group and kind.group == "" and resource.kind != "Event":
        problem = f"{resource.kind} is in {resource.api_version}; omit api_version"
        raise build_option_error("api_version", version, problem)
    return kind


def parse_namespaces(options: Options) -> tuple[str, ...]:
    values = parse_optional(options, "namespace", parse_list) or []
    names = (parse_matching("namespace", value, _NAMESPACE, "the name of a namespace") for value in values)
    return tuple(dict.fromkeys(names)) or (CONTEXT_NAMESPACE,)


def parse_object_name(option: str, value: Any) -> str:
    description = "the name of one object; give several as a list, a pattern with `where`"
    return parse_matching(option, value, _OBJECT_NAME, description)


def parse_crd_names(option: str, values: list[Any]) -> dict[str, frozenset[str]]:
    """Return, for each CRD name, the versions that follow it after a slash."""
    description = "the name of a CRD, such as widgets.example.com or widgets.example.com/v1"
    versions: dict[str, frozenset[str]] = {}
    for value in values:
        # Checked before lower(), which makes base64 unrecognizable.
        reject_file_content(option, value)
        name, _slash, version = parse_matching(option, str(value).lower(), _CRD_NAME, description).partition("/")
        versions[name] = versions.get(name, frozenset()) | frozenset(filter(None, [version]))
    return versions


def _parse_ignore_pattern(value: Any) -> IgnorePattern:
    kind, *middle, name = parse_matching("ignore", value, _IGNORE_PATTERN, "of the form kind/namespace/name").split("/")
    namespace, resource = "".join(middle), BUILT_IN_BY_NAME.get(kind.lower())
    if resource and resource.namespaced and not namespace:
        raise build_option_error("ignore", value, f"{resource.kind} is namespaced; write {kind}/NAMESPACE/{name}")
    return IgnorePattern(resource.plural if resource else kind.lower(), namespace, name)


def parse_ignore_patterns(value: Any) -> tuple[IgnorePattern, ...]:
    return tuple(map(_parse_ignore_pattern, parse_list("ignore", value))) if value else ()
