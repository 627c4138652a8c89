"""Evaluates JMESPath, with stricter semantics where the standard ones would make a wait pass or hang by mistake."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

import jmespath
from jmespath import exceptions, visitor

from ..._common.formatting import format_truncated_list
from ..._common.unstructured import KubeObject
from .errors import ExpressionError
from .lint import lint_expression
from .syntax_tree import LOGICAL_TYPES, Node, format_node, get_children, get_root_fields, is_boolean, is_null, walk_tree

MAX_EXPRESSION_LENGTH = 4000
MAX_EXPRESSION_DEPTH = 150
_BARE_NUMBER = re.compile(r"(==|!=|<=|>=|<|>|,)\s*(-?\d+(?:\.\d+)?)(?![\w.`'\"])")
_MAX_DISPLAYED_VALUE_LENGTH = 80


def _parse_expression(source: str) -> Node:
    try:
        tree: Node = jmespath.compile(source).parsed
    except exceptions.JMESPathError as error:
        bare_number = _BARE_NUMBER.search(source)
        if bare_number:
            raise ValueError(f"a number needs backticks; write {bare_number[1]} `{bare_number[2]}`") from None
        raise ValueError(f"not JMESPath: {str(error).splitlines()[0].removesuffix(', for expression:')}") from None
    level, depth = [tree], 0
    while level := [child for node in level for child in get_children(node)]:
        depth += 1
    if depth > MAX_EXPRESSION_DEPTH:
        raise RecursionError
    return tree


def is_true(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and all(map(is_true, value))
    if isinstance(value, str):
        return value.lower() not in ("", "false", "unknown")
    return bool(value)


def _is_quoted_number(operand: Any, other_operand: Any) -> bool:
    """Whether a numeric string is compared with a number. They are never equal, so != would always be true."""
    return isinstance(operand, str) and operand.isdecimal() and type(other_operand) in (int, float)


class _StandardInterpreter(visitor.TreeInterpreter):
    def visit_field(self, node: Any, value: Any) -> Any:
        name = node["value"]
        return value.get(name) if isinstance(value, dict) and name != "null" else None


class _StrictInterpreter(_StandardInterpreter):
    def visit_comparator(self, node: Any, value: Any) -> Any:
        operands = node["children"]
        if not any(map(is_null, operands)):
            left, right = (self.visit(operand, value) for operand in operands)
            # The API server omits zero and empty fields, so comparing a missing field with such a value has no result.
            if None in (left, right) and all(not operand or operand == "0" for operand in (left, right)):
                return None
            if _is_quoted_number(left, right) or _is_quoted_number(right, left):
                raise TypeError
        return super().visit_comparator(node, value)

    def _compare_with_zero_values(self, node: Node, obj: KubeObject) -> Any:
        """Evaluate a comparison, with each missing operand replaced by the zero value that the API server omits."""
        left, right = (self.visit(operand, obj) for operand in node["children"])
        zero = (
            "0"
            if "0" in (left, right)
            else type(next((operand for operand in (left, right) if operand is not None), 0))()
        )
        operands = [{"type": "literal", "value": zero if operand is None else operand} for operand in (left, right)]
        comparison: Node = {**node, "children": operands}
        return _STANDARD.visit(comparison, obj)

    def evaluate_boolean(self, node: Node, obj: KubeObject, *, is_negated: bool = False) -> bool:
        if node["type"] == "and_expression":
            return all(self.evaluate_boolean(child, obj, is_negated=is_negated) for child in node["children"])
        if node["type"] == "or_expression":
            return any(self.evaluate_boolean(child, obj, is_negated=is_negated) for child in node["children"])
        if node["type"] == "not_expression":
            return not self.evaluate_boolean(node["children"][0], obj, is_negated=not is_negated)
        value = self.visit(node, obj)
        # Negating a comparison that has no result must not make it true.
        return is_true(
            self._compare_with_zero_values(node, obj)
            if value is None and is_negated and node["type"] == "comparator"
            else value
        )


def _iter_operands(node: Node) -> Iterator[Node]:
    if node["type"] in LOGICAL_TYPES or is_boolean(node):
        for child in node["children"]:
            yield from _iter_operands(child)
    elif node["type"] != "literal" and not is_null(node):
        yield node


_STANDARD, _STRICT = _StandardInterpreter(), _StrictInterpreter()


class Expression:
    def __init__(self, source: str, display_text: str, option: str) -> None:
        """Parse `source`, the value of `option`. Raises ValueError, with the corrected syntax if it is known."""
        if len(source) > MAX_EXPRESSION_LENGTH:
            raise ValueError(f"longer than {MAX_EXPRESSION_LENGTH} characters")
        try:
            self._tree = _parse_expression(source)
        except RecursionError:
            raise ValueError(
                f"nested too deeply: the limit is {MAX_EXPRESSION_DEPTH} levels, and each || or && is one"
            ) from None
        lint_expression(self._tree, option)
        # The text that messages quote instead of `source`.
        self.display_text = display_text
        self.reads_status = "status" in get_root_fields(self._tree)
        self.field_names = {node["value"] for node in walk_tree(self._tree) if node["type"] == "field"}

    def _evaluate_node(self, evaluate_node: Any, node: Node, obj: KubeObject) -> Any:
        try:
            return evaluate_node(node, obj)
        except exceptions.JMESPathTypeError as error:
            expected = " or ".join(error.expected_types)
            raise ExpressionError(
                f"{error.function_name}() needs {expected}, but got {error.actual_type}",
                is_missing_field=error.actual_type == "null",
            ) from None
        except TypeError:
            raise ExpressionError(
                "the expression mixes types, such as a string and a number; "
                "put numbers in backticks, or use to_number()"
            ) from None
        except (ValueError, ArithmeticError, RecursionError) as error:
            raise ExpressionError(f"the expression cannot be evaluated ({type(error).__name__})") from None

    def evaluate(self, obj: KubeObject) -> Any:
        return self._evaluate_node(_STANDARD.visit, self._tree, obj)

    def matches(self, obj: KubeObject) -> bool:
        """Evaluate with JMESPath's own truthiness, in which 0 is true."""
        value = self.evaluate(obj)
        return value is not None and value is not False and value not in ("", [], {})

    def is_true(self, obj: KubeObject) -> bool:
        return bool(self._evaluate_node(_STRICT.evaluate_boolean, self._tree, obj))

    def _format_operand_value(self, operand: Node, obj: KubeObject) -> str:
        """Return the value of `operand` as JSON, or "" if it is too long or may be sensitive.

        Outside status, labels and name, a string can be a secret. In a Secret's data, so can its length.
        """
        try:
            value = self._evaluate_node(_STRICT.visit, operand, obj)
        except ExpressionError:
            return ""
        is_public_field = get_root_fields(operand) == {"status"} or format_node(operand).startswith(
            ("metadata.labels", "metadata.name")
        )
        is_public_scalar = not isinstance(value, (str, list, dict)) and get_root_fields(operand) <= {
            "status",
            "spec",
            "metadata",
        }
        formatted = json.dumps(value, default=str, ensure_ascii=False) if is_public_field or is_public_scalar else ""
        return formatted if len(formatted) <= _MAX_DISPLAYED_VALUE_LENGTH else ""

    def describe_operands(self, obj: KubeObject) -> str:
        """Return the compared values, as a suffix for a message."""
        operands = list(_iter_operands(self._tree))
        operand_values = [
            (format_node(operand), value) for operand in operands if (value := self._format_operand_value(operand, obj))
        ]
        if len(operands) == 1:
            return f" (found {operand_values[0][1]})" if operand_values else ""
        descriptions = dict.fromkeys(f"{name} = {value}" for name, value in operand_values)
        return f" (found {format_truncated_list(descriptions, max_items=6)})" if descriptions else ""
