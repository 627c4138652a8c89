"""Parses the options that take a JMESPath expression."""

from __future__ import annotations

import re
from importlib.util import find_spec

from ..builders.expressions import compile_expression
from ..values import NOT_SHOWN, build_option_error, is_file_content, parse_string, redact_tokens
from ..wait_options import ExpressionSource


def _build_display_text(text: str) -> str:
    display_text = redact_tokens(" ".join(text.split()))
    if re.search(r"\b(data|stringData)\b", text):
        # A literal that is compared with a Secret's data is a secret too.
        display_text = re.sub(r"'[^']*'|`[^`]*`", "'...'", display_text)
    return NOT_SHOWN if is_file_content(display_text) else display_text


def parse_expression(option: str, value: str) -> ExpressionSource:
    if value.strip() in ("True", "False"):
        raise build_option_error(option, value, "this is JMESPath, not Jinja; write the expression without {{ }}")
    text = parse_string(option, value)
    source = ExpressionSource(option, text, _build_display_text(text))
    # If only the target host has jmespath, its builder reports a syntax error.
    if find_spec("jmespath"):
        compile_expression(source)
    return source
