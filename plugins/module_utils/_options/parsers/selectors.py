"""Parses label selectors and field selectors into the syntax of the Kubernetes API."""

from __future__ import annotations

import re
from typing import Any

from ..values import (
    build_empty_error,
    build_option_error,
    parse_matching,
    parse_string,
    quote_value,
    reject_file_content,
)

_MAX_SELECTOR_LENGTH = 16000
_LABEL_VALUE = r"(?:[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?)"
_LABEL_KEY = rf"(?:[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?/)?{_LABEL_VALUE}"
_LABEL_SET = rf"\(\s*(?:{_LABEL_VALUE}\s*)?(?:,\s*(?:{_LABEL_VALUE}\s*)?)*\)"
_LABEL_TERM = re.compile(
    rf"!\s*{_LABEL_KEY}|{_LABEL_KEY}(?:\s*(?:==?|!=)\s*{_LABEL_VALUE}?|\s*[<>]\s*\d+|\s+(?:not)?in\s*{_LABEL_SET})?",
    re.ASCII,
)
_FIELD_TERM = re.compile(r"([\w./-]+)\s*(==?|!=)\s*((?:\\.|[^=\\])*)")


def _split_terms(option: str, value: Any, separator_pattern: str) -> list[str]:
    selectors = [parse_string(option, selector) for selector in (value if isinstance(value, list) else [value])]
    if not selectors:
        raise build_empty_error(option)
    reject_file_content(option, selectors)
    if sum(map(len, selectors)) > _MAX_SELECTOR_LENGTH:
        raise build_option_error(option, value, f"longer than {_MAX_SELECTOR_LENGTH} characters")
    # The list is joined first, because YAML or Ansible may have split `env in (a,b)` at its comma.
    return [term.strip() for term in re.split(separator_pattern, ",".join(selectors))]


def _format_label_term(option: str, key: Any, value: Any) -> str:
    text = str(value).lower() if isinstance(value, bool) else value
    if text != "":
        text = parse_matching(f"{option}: {quote_value(key)}", text, _LABEL_VALUE, "a label value")
    return f"{parse_matching(option, key, _LABEL_KEY, 'a label key')}={text}"


def parse_label_selector(option: str, value: Any) -> str:
    if isinstance(value, dict):
        value = [_format_label_term(option, *label) for label in value.items()]
    terms = _split_terms(option, value, r",(?![^()]*\))")
    for term in terms:
        if not _LABEL_TERM.fullmatch(term):
            raise build_option_error(
                option, term, "not a label selector; write key=value, key!=value, key, !key or key in (a,b)"
            )
    return ",".join(terms)


def parse_field_selector(option: str, value: Any) -> str:
    terms = []
    for term in _split_terms(option, value, r"(?<!\\),"):
        match = _FIELD_TERM.fullmatch(term)
        if not match:
            raise build_option_error(option, term, "not a field selector; write field=value or field!=value")
        terms.append("".join(match.groups()))
    return ",".join(terms)
