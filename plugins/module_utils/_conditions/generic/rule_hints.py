"""The `rules` entry that a message suggests for a status that the generic rule cannot read."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..._common.unstructured import KubeObject, get_conditions, get_string

_MAX_CONDITIONS = 3
# Only text that is neither YAML, JMESPath nor Jinja syntax is copied from the cluster into a suggestion.
_SAFE_TEXT = re.compile(r"(?=.{1,60}\Z)[\w./-]+( [\w./-]+)*", re.ASCII)
_PLAIN_SCALAR = re.compile(r"(?!(y|n|yes|no|on|off|true|false|null)\Z)[a-z].*", re.IGNORECASE)


def _format_scalar(text: str) -> str:
    return text if _PLAIN_SCALAR.fullmatch(text) else f"'{text}'"


def format_rule(group: str, kind: str, option: str = "state: present") -> str:
    """Return the `rules` option for one kind as YAML."""
    return f"rules: [{{kind: {_format_scalar('.'.join(filter(None, (kind, group))))}, {option}}}]"


def build_rule_option(obj: KubeObject, phase_keys: Iterable[str]) -> str:
    """Return, as YAML, an option of a rule that the current status of `obj` satisfies."""
    for path in ("status", *(f"status.{key}" for key in phase_keys)):
        if _SAFE_TEXT.fullmatch(phase := get_string(obj, path)):
            return f"phase: {_format_scalar(phase)}" if path == "status.phase" else f"expect: {path} == '{phase}'"
    conditions = [condition for condition in get_conditions(obj) if _SAFE_TEXT.fullmatch(condition.type)]
    true_types = [condition.type for condition in conditions if condition.is_true]
    terms = true_types or [f"{condition.type}=False" for condition in conditions if condition.status == "False"]
    return f"conditions: [{', '.join(map(_format_scalar, terms[-_MAX_CONDITIONS:]))}]" if terms else "state: present"
