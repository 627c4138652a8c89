"""Label selectors: matching a LabelSelector, formatting it as the labelSelector parameter, and merging such texts."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from .unstructured import KubeObject, get_dict, get_dicts, get_string, get_strings

# The URL-encoded length of the values of a merged selector. Proxies commonly limit the request line to 8 kB.
_MAX_ENCODED_VALUES_LENGTH = 4000
_ENCODED_COMMA_LENGTH = 3
_REQUIREMENT_SEPARATOR = re.compile(r",(?![^(]*\))")
_VALUE_REQUIREMENT = re.compile(r"([\w./-]+)(?:=([\w.-]*)| in \(([\w.,-]*)\))")
_EXPRESSION_FORMATS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
}

# The values that a selector allows for each label that it restricts with `=` or `in`.
_AllowedValues = dict[str, set[str]]


def _matches_expression(expression: KubeObject, labels: KubeObject) -> bool:
    key, operator = get_string(expression, "key"), get_string(expression, "operator")
    has_label = labels.get(key) in get_strings(expression, "values") if operator in ("In", "NotIn") else key in labels
    return has_label == (operator in ("In", "Exists"))


def matches_selector(selector: KubeObject, labels: KubeObject) -> bool:
    return get_dict(selector, "matchLabels").items() <= labels.items() and all(
        _matches_expression(expression, labels) for expression in get_dicts(selector, "matchExpressions")
    )


def format_label_selector(selector: KubeObject) -> str:
    """Return the text of a LabelSelector. An unknown operator is omitted, which only selects more objects."""
    requirements = [f"{key}={value}" for key, value in get_dict(selector, "matchLabels").items()]
    for expression in get_dicts(selector, "matchExpressions"):
        if template := _EXPRESSION_FORMATS.get(get_string(expression, "operator")):
            values = ",".join(sorted(get_strings(expression, "values")))
            requirements.append(template.format(key=get_string(expression, "key"), values=values))
    return ",".join(requirements)


def _parse_allowed_values(selector: str) -> _AllowedValues:
    matches = map(_VALUE_REQUIREMENT.fullmatch, _REQUIREMENT_SEPARATOR.split(selector))
    return {match[1]: set((match[2] or match[3] or "").split(",")) for match in matches if match}


def _format_allowed_values(allowed_values: _AllowedValues) -> str:
    return ",".join(f"{key} in ({','.join(sorted(values))})" for key, values in sorted(allowed_values.items()))


def _merge_group(keys: Iterable[str], members: Mapping[str, _AllowedValues]) -> dict[str, list[str]]:
    """Merge `members` on `keys`, into as many selectors as the length limit requires."""
    chunks: list[tuple[_AllowedValues, list[str]]] = []
    length = 0
    for selector, allowed_values in members.items():
        if not chunks or length > _MAX_ENCODED_VALUES_LENGTH:
            chunks.append(({key: set() for key in keys}, []))
            length = 0
        merged_values, selectors = chunks[-1]
        selectors.append(selector)
        for key, values in merged_values.items():
            length += sum(len(value) + _ENCODED_COMMA_LENGTH for value in allowed_values[key] - values)
            values.update(allowed_values[key])
    result: defaultdict[str, list[str]] = defaultdict(list)
    for merged_values, selectors in chunks:
        result[_format_allowed_values(merged_values) if len(selectors) > 1 else selectors[0]] += selectors
    return result


def merge_label_selectors(selectors: Iterable[str], *, max_groups: int) -> dict[str, list[str]]:
    """Map each merged selector to those of `selectors` whose objects it includes. It may select other objects too.

    Selectors that restrict the same labels are merged. If that gives more than `max_groups` groups, selectors that
    have any label in common are merged. A selector that restricts no label to a set of values is never merged.
    """
    parsed = {selector: _parse_allowed_values(selector) for selector in sorted(selectors)}
    merged = {selector: [selector] for selector, allowed_values in parsed.items() if not allowed_values}
    key_counts = Counter(key for allowed_values in parsed.values() for key in allowed_values)
    is_coarse = len({frozenset(allowed_values) for allowed_values in parsed.values()}) > max_groups
    groups: defaultdict[frozenset[str], dict[str, _AllowedValues]] = defaultdict(dict)
    for selector, allowed_values in parsed.items():
        if allowed_values:
            keys = [max(sorted(allowed_values), key=key_counts.__getitem__)] if is_coarse else list(allowed_values)
            groups[frozenset(keys)][selector] = allowed_values
    for members in groups.values():
        common_keys = set.intersection(*map(set, members.values()))
        for selector, covered_selectors in _merge_group(common_keys, members).items():
            merged.setdefault(selector, []).extend(covered_selectors)
    return merged
