"""The error of an expression. It is separate so that importing it does not import jmespath."""

from __future__ import annotations


class ExpressionError(Exception):
    """An expression cannot be evaluated on an object. The message never contains the object's data."""

    def __init__(self, message: str, *, is_missing_field: bool = False) -> None:
        super().__init__(message)
        # The only cause is that a field is absent.
        self.is_missing_field = is_missing_field
