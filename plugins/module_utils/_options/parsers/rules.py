"""Parses `rules`, which replace the readiness rules of kinds."""

from __future__ import annotations

from itertools import combinations

from ..._common.resource_types import KindName, get_built_in_resource, get_plural
from ..argument_specs import READINESS_OVERRIDES, Options
from ..errors import OptionError
from ..values import build_option_error, parse_list
from ..wait_options import RuleOptions
from .names import parse_kind
from .requirements import parse_requirement
from .selections import WORKLOAD_KINDS, get_group_name


def _parse_kinds(entry: Options) -> list[KindName]:
    """Return the kinds without versions: a rule applies in whichever version an object is read."""
    if "kind" not in entry:
        raise OptionError("kind is required")
    kinds: list[KindName] = []
    for value in parse_list("kind", entry["kind"]):
        kind = parse_kind("kind", value, entry.get("api_version"))
        if get_group_name(kind) == "all":
            raise build_option_error("kind", value, "name each kind, or set the rule's options on the task")
        kinds += WORKLOAD_KINDS if get_group_name(kind) else [kind._replace(version=None)]
    return kinds


def _parse_entry(entry: Options) -> list[RuleOptions]:
    kinds = _parse_kinds(entry)
    if entry.keys().isdisjoint(("state", "fail_if", *READINESS_OVERRIDES)):
        raise OptionError("set state, conditions, phase, expect or fail_if")
    requirement = parse_requirement({**entry, "min_uptime": 0})
    return [RuleOptions(kind, requirement, allow_unused=entry.get("allow_unused", False)) for kind in kinds]


def _is_same_kind(first: KindName, second: KindName) -> bool:
    """The short names of a custom resource are known only after discovery, so the wait reports those duplicates."""
    resources = get_built_in_resource(first), get_built_in_resource(second)
    if any(resources):
        return resources[0] is resources[1]
    spellings = [{kind.name.lower(), get_plural(kind.name)} for kind in (first, second)]
    return bool(spellings[0] & spellings[1]) and (first.group == second.group or None in (first.group, second.group))


def parse_rules(entries: list[Options]) -> tuple[RuleOptions, ...]:
    """Return one rule for each kind of each entry."""
    rules: list[RuleOptions] = []
    for entry_number, entry in enumerate(entries, 1):
        try:
            rules += _parse_entry(entry)
        except OptionError as error:
            raise OptionError(f"rules, entry {entry_number}: {error}") from None
    for first, second in combinations((rule.kind for rule in rules), 2):
        if _is_same_kind(first, second):
            raise OptionError(f"rules: {first} and {second} are the same kind; give it one entry")
    return tuple(rules)
