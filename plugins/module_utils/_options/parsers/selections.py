"""Parses the options that select objects by kind, name, namespace and selector."""

from __future__ import annotations

from ..._common.resource_types import ALL_NAMESPACES, BUILT_IN_BY_NAME, KindName, get_built_in_resource
from ..argument_specs import COUNTS, NODE_ONLY, Options
from ..errors import OptionError
from ..ignore_patterns import drop_ignored_selections
from ..kind_restrictions import reject_unsupported_kinds
from ..values import build_option_error, parse_list, parse_optional, reject_file_content
from ..wait_options import CategoryTarget, SelectionTarget, Target
from .counts import parse_count_constraint
from .exclusions import TARGET_EXCLUSIONS, find_term, reject_conflicts
from .expressions import parse_expression
from .names import parse_crd_names, parse_ignore_patterns, parse_kind, parse_namespaces, parse_object_name
from .requirements import get_kind_restrictions, parse_requirement
from .selectors import parse_field_selector, parse_label_selector

KindGroup = tuple[KindName, ...]

WORKLOAD_KINDS = tuple(map(KindName, ("Deployment", "StatefulSet", "DaemonSet", "Job")))
# Kinds that the category "all" has on every cluster. Options are validated against these, before discovery.
_CATEGORY_ALL_KINDS = (*WORKLOAD_KINDS, KindName("CronJob"))
_KIND_GROUP_NAMES = ("workloads", "all")


def _parse_selection(options: Options, kinds: KindGroup, namespaces: tuple[str, ...]) -> SelectionTarget:
    resource = get_built_in_resource(kinds[0]) if len(kinds) == 1 else None
    requirement = parse_requirement(options)
    reject_unsupported_kinds(get_kind_restrictions(options), kinds)
    reject_file_content("names", options.get("name"))
    name_values = parse_list("names", options["name"]) if "name" in options else []
    served_versions: dict[str, frozenset[str]] = {}
    if resource is BUILT_IN_BY_NAME["crd"]:
        served_versions = parse_crd_names("names", name_values)
        names = frozenset(served_versions)
        if requirement.state != "ready" and any(served_versions.values()):
            raise build_option_error("names", options["name"], "a version requires state: ready; omit the version")
    else:
        names = frozenset(parse_object_name("names", value) for value in name_values)
    if resource is BUILT_IN_BY_NAME["node"]:
        # An inventory can have upper-case host names, which the kubelet registers in lower case.
        names = frozenset(map(str.lower, names))
    elif term := find_term(options, (*NODE_ONLY, "require_scheduling", "state: drained")):
        raise OptionError(f"{term} is for nodes, and does not apply to the kind {kinds[0]}")
    return SelectionTarget(
        kinds=kinds,
        namespaces=namespaces,
        requirement=requirement,
        count_constraint=parse_count_constraint(options, names, objects_per_name=len(kinds) * len(namespaces)),
        ignore=parse_ignore_patterns(options.get("ignore")),
        part=options.get("part", ""),
        label_selector=parse_optional(options, "label_selectors", parse_label_selector) or "",
        field_selector=parse_optional(options, "field_selectors", parse_field_selector) or "",
        where=parse_optional(options, "where", parse_expression),
        node_role=options.get("role"),
        require_scheduling=options.get("require_scheduling", False),
        only_critical_pods=options.get("critical", False),
        if_permitted=options.get("if_permitted", False),
        served_versions=tuple(served_versions.items()),
    )


def _parse_selections(options: Options, kind_groups: list[KindGroup]) -> list[SelectionTarget]:
    """As with kubectl, a name must exist for each kind and in each namespace. A group of kinds counts as one kind."""
    namespaces = (ALL_NAMESPACES,) if "all_namespaces" in options else parse_namespaces(options)
    if "name" in options and COUNTS.keys().isdisjoint(options):
        return [_parse_selection(options, kinds, (namespace,)) for kinds in kind_groups for namespace in namespaces]
    return [_parse_selection(options, tuple(kind for kinds in kind_groups for kind in kinds), namespaces)]


def get_group_name(kind: KindName) -> str | None:
    name = kind.name.lower()
    return name if kind.group is None and name in _KIND_GROUP_NAMES else None


def parse_selection_targets(options: Options) -> list[Target]:
    if "kind" not in options:
        raise OptionError("nothing to wait for: set kind, resources (as kind/name), src, definition or helm_release")
    reject_conflicts(options, TARGET_EXCLUSIONS)
    reject_file_content("kind", options["kind"])
    kinds = [parse_kind("kind", value, options.get("api_version")) for value in parse_list("kind", options["kind"])]
    group_names = set(map(get_group_name, kinds))
    single_kinds = tuple(dict.fromkeys(kind for kind in kinds if not get_group_name(kind)))
    if "all" in group_names:
        selections = _parse_selections(options, [(*single_kinds, *_CATEGORY_ALL_KINDS)])
        return [CategoryTarget(single_kinds, tuple(selections), options.get("part", ""))]
    kind_groups: list[KindGroup] = [(kind,) for kind in single_kinds]
    exclude_cron_job_runs = False
    if "workloads" in group_names:
        kind_groups.append(WORKLOAD_KINDS)
        # The Jobs of a CronJob are selected only if `kind` also names Job.
        exclude_cron_job_runs = BUILT_IN_BY_NAME["job"] not in map(get_built_in_resource, single_kinds)
    selections = drop_ignored_selections(_parse_selections(options, kind_groups))
    return [selection._replace(exclude_cron_job_runs=exclude_cron_job_runs) for selection in selections]
