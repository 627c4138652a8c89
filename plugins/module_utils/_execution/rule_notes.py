"""The notes about entries of `rules` that applied to no object, or to more kinds than the user may expect."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from .._common.formatting import format_truncated_list, sanitize_text
from .._common.resource_types import ApiResource, KindName, matches_resource
from .._engine.check_state import CheckState
from .._options.wait_options import RuleOptions

NOTE_PREFIX = "rules: "
_MIN_TYPO_SIMILARITY = 0.8


def _describe_unused_rule(kind: KindName, kind_names: set[str], *, is_overridden: bool) -> str:
    if is_overridden:
        return f"{kind} (its objects have their own state, conditions, phase or expect)"
    from difflib import get_close_matches

    names = {name.partition(".")[0].lower(): name for name in sorted(kind_names)}
    matches = get_close_matches(kind.name.lower(), names, n=1, cutoff=_MIN_TYPO_SIMILARITY)
    return f"{kind} (did you mean {names[matches[0]]}?)" if matches else str(kind)


def list_rule_notes(rules: Iterable[RuleOptions], check_states: Iterable[CheckState]) -> list[str]:
    # By resource that has selected objects, whether the rules apply to any of them.
    uses_rules: defaultdict[ApiResource, bool] = defaultdict(bool)
    for state in check_states:
        selected_kinds = {(key.group, key.kind) for key in state.counter.evaluations}
        for resource in filter(None, (informer.resource for informer in state.informers)):
            if state.resource_check and (resource.group, resource.kind) in selected_kinds:
                uses_rules[resource] |= bool(state.resource_check.requirement.rules)
    names = {resource: f"{resource.kind}.{resource.group}".rstrip(".") for resource in uses_rules}
    notes, unused_rules = [], []
    for rule in rules:
        resources = [resource for resource in uses_rules if matches_resource(rule.kind, resource)]
        applied_names = sorted({names[resource] for resource in resources if uses_rules[resource]})
        if len(applied_names) > 1:
            notes.append(f"{rule.kind} was applied to {' and '.join(applied_names)}; name the API group to select one")
        elif not (applied_names or rule.allow_unused):
            unused_rules.append(_describe_unused_rule(rule.kind, set(names.values()), is_overridden=bool(resources)))
    if unused_rules:
        notes.append(f"applied to no object: {format_truncated_list(unused_rules, max_items=5)}")
    return [sanitize_text(NOTE_PREFIX + note) for note in notes]
