"""Compiles the JMESPath expression of an option."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from ..errors import OptionError, build_missing_library_error
from ..wait_options import ExpressionSource

if TYPE_CHECKING:
    from ..._conditions.expressions.expression import Expression


def _build_syntax_error(source: ExpressionSource, error: ValueError) -> OptionError:
    from ..values import NOT_SHOWN, build_option_error, redact_tokens

    # The message of `error` can quote a part of the expression.
    if source.display_text == NOT_SHOWN:
        return OptionError(f"{source.option}: {NOT_SHOWN}: not a JMESPath expression")
    return build_option_error(source.option, source.display_text, redact_tokens(str(error)))


# Cached, because every selection of a set of manifests has the same expressions.
@cache
def compile_expression(source: ExpressionSource) -> Expression:
    """Raises OptionError if `source` is invalid or jmespath is not installed."""
    try:
        from ..._conditions.expressions.expression import Expression
    except ImportError:
        alternatives = f"use conditions or phase instead of {source.option}, or install it on the controller"
        raise build_missing_library_error("jmespath", alternatives) from None
    try:
        return Expression(source.text, source.display_text, source.option)
    except ValueError as error:
        raise _build_syntax_error(source, error) from None
