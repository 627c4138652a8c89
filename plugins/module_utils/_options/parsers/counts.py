"""Parses `count`, `min_count`, `max_count` and `allow_empty`."""

from __future__ import annotations

import re
from typing import Any

from ..._conditions.checks.count_constraint import CountConstraint
from ..argument_specs import Options
from ..values import build_option_error, parse_optional


def _parse_count(option: str, value: int) -> int:
    if isinstance(value, bool) or value < 0:
        raise build_option_error(option, value, "must be an integer, 0 or more")
    return value


def _parse_min_count(option: str, value: Any) -> tuple[int, bool]:
    """Return the number, and whether it is a percentage."""
    match = re.fullmatch(r"(\d{1,9})(?:\.0)?\s*(%?)", str(value).strip())
    if not match or (match[2] and not 0 < int(match[1]) <= 100):
        raise build_option_error(option, value, "must be an integer, 0 or more, or a percentage from 1% to 100%")
    return int(match[1]), bool(match[2])


def parse_count_constraint(options: Options, names: frozenset[str], *, objects_per_name: int = 1) -> CountConstraint:
    """`objects_per_name` is how many objects can have the same name: one for each kind and namespace."""
    min_count, is_percentage = parse_optional(options, "min_count", _parse_min_count) or (None, False)
    constraint = CountConstraint(
        names=names,
        exact_count=parse_optional(options, "count", _parse_count),
        min_count=min_count,
        max_count=parse_optional(options, "max_count", _parse_count),
        is_percentage=is_percentage,
        allow_empty="allow_empty" in options,
        absent=options.get("state") == "absent",
    )
    if names and "all_namespaces" not in options and not is_percentage:
        for option, count in (("count", constraint.exact_count), ("min_count", min_count)):
            if count is not None and count > len(names) * objects_per_name:
                raise build_option_error(option, count, f"more than the {len(names)} given by name")
    if constraint.exact_count is not None and constraint.exact_count < len(names):
        problem = f"fewer than the {len(names)} names given; use min_count"
        raise build_option_error("count", constraint.exact_count, problem)
    lower_bound = constraint.get_min_count(0)
    if constraint.max_count is not None and constraint.max_count < lower_bound:
        problem = f"less than min_count, which is {lower_bound}; lower min_count"
        raise build_option_error("max_count", constraint.max_count, problem)
    return constraint
