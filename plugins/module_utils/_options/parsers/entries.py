"""Expands `resources` into the options of each entry, with the task's options as defaults."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from ..._common.resource_types import BUILT_IN_BY_NAME, KindName, get_built_in_resource
from ..argument_specs import COUNTS, READINESS_OVERRIDES, Options
from ..values import build_option_error, parse_string
from .exclusions import SOURCE_EXCLUSIONS, reject_conflicts

# For these options, false is the same as unset.
_FLAGS = ("allow_empty", "all_namespaces", "drainable")
# An entry that sets one option of a group inherits no option of that group.
_INHERITANCE_GROUPS = (("namespace", "all_namespaces"), tuple(COUNTS))
_API_ENTRY_INHERITED = ("min_uptime", "ignore")


def drop_unset(options: Options) -> Options:
    """Return only the options that are set, so that the parsers can test them with `in`."""
    return {name: value for name, value in options.items() if value is not None and (value or name not in _FLAGS)}


def _parse_reference(value: Any) -> tuple[str, str, str]:
    """Return the kind, namespace and name in kind/name or kind/namespace/name. The namespace can be empty."""
    kind, _slash, name = parse_string("resources", value).partition("/")
    namespace, resource = "", get_built_in_resource(KindName.parse(kind))
    # In crd/NAME/VERSION, the version is part of the name.
    if "/" in name and resource is not BUILT_IN_BY_NAME["crd"]:
        namespace, _slash, name = name.partition("/")
    if not (kind and name):
        problem = "write kind/name, kind/namespace/name, or a dict such as {kind: Pod, label_selectors: app=web}"
        raise build_option_error("resources", value, problem)
    if namespace and resource and not resource.namespaced:
        raise build_option_error("resources", value, f"{resource.kind} is cluster-scoped; omit the namespace")
    return kind, namespace, name


def _build_named_entry(kind: str, namespace: str, names: list[str]) -> Options:
    return {"kind": kind, "name": names, **({"namespace": namespace} if namespace else {})}


def _normalize_entries(task_options: Options) -> list[Options]:
    """Return each entry as a dict. The strings of one kind and namespace are merged, unless a count applies to each."""
    entries: list[Options] = []
    names_by_scope: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for value in task_options["resources"]:
        if isinstance(value, dict):
            entries.append(value)
            continue
        kind, namespace, name = _parse_reference(value)
        if COUNTS.keys().isdisjoint(task_options):
            names_by_scope[kind, namespace].append(name)
        else:
            entries.append(_build_named_entry(kind, namespace, [name]))
    return entries + [_build_named_entry(*scope, names) for scope, names in names_by_scope.items()]


def _merge_task_options(entry: Options, task_options: Options) -> Options:
    if "api" in entry:
        inherited = {name: task_options.get(name) for name in _API_ENTRY_INHERITED}
        return drop_unset({**inherited, **entry, **entry["api"]})
    reject_conflicts(drop_unset(entry), SOURCE_EXCLUSIONS)
    not_inherited = {name for group in _INHERITANCE_GROUPS if entry.keys() & group for name in group} | {"helm_release"}
    if task_options.get("state") == "accepted":
        # That state applies only to the task's manifests.
        not_inherited.add("state")
    if entry.keys() & {"state", *READINESS_OVERRIDES}:
        not_inherited.add("rules")
    inherited = {name: value for name, value in task_options.items() if name not in not_inherited}
    return drop_unset({**inherited, **entry})


def expand_entries(task_options: Options) -> list[Options]:
    entries = _normalize_entries(task_options)
    if "name" in task_options and all("name" in entry for entry in entries):
        problem = "every entry of resources has its own name; add this object to resources"
        raise build_option_error("name", task_options["name"], problem)
    return [_merge_task_options(entry, task_options) for entry in entries]
