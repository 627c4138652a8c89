"""Rejects valid JMESPath that can only be a mistake. Each check raises ValueError with the corrected syntax."""

from __future__ import annotations

from typing import Any

from jmespath import functions

from .syntax_tree import (
    CHAIN_TYPES,
    LOGICAL_TYPES,
    OPERATORS,
    PROJECTION_TYPES,
    STRING_PREDICATES,
    Node,
    format_node,
    get_root_fields,
    is_boolean,
    is_null,
    walk_tree,
)

_PATH_PREFIXES = ("status.", "spec.", "metadata.")


def _is_literal(node: Node, *types: type) -> bool:
    return bool(node["type"] == "literal" and isinstance(node["value"], types))


def _check_unquoted_literal(node: Node, prefix: str) -> None:
    if node["type"] != "field" or is_null(node):
        return
    word = node["value"]
    if word.lower() in ("true", "false"):
        suggestion = (
            f"{prefix}`{word.lower()}` for the boolean, or {prefix}'{word.capitalize()}' for a condition's status"
        )
    else:
        suggestion = f"{prefix}'{word}' for the text, or {prefix}@.{word} if you mean the field"
    raise ValueError(f"{word} names a field here; write {suggestion}")


def _check_comparison(node: Node) -> None:
    (left, right), operator = node["children"], OPERATORS[node["value"]]
    if left["type"] == "field" and left["value"].lower() in ("true", "false"):
        _check_unquoted_literal(left, "")
    if left["type"] != "literal":
        _check_unquoted_literal(right, f"{operator} ")
    elif right["type"] == "literal" and str(left["value"]).startswith(_PATH_PREFIXES):
        raise ValueError(f"'{left['value']}' is text, not a field; write it without quotes")
    for operand, other_operand in ((left, right), (right, left)):
        if operand["type"] in PROJECTION_TYPES and _is_literal(other_operand, str, int, float):
            hint = f"write ({format_node(operand)} | [0]) {operator} ... for its first item, or use contains()"
            raise ValueError(f"{format_node(operand)} is a list, which never equals one value; {hint}")
        if is_boolean(operand) and not is_boolean(other_operand) and not _is_literal(other_operand, bool):
            if operand["type"] == "not_expression":
                inner = format_node(operand["children"][0])
                raise ValueError(f"! binds before {operator}; write !({inner} {operator} ...)")
            if other_operand["type"] == "literal":
                raise ValueError("this compares true or false with another value; join comparisons with && or ||")


def _check_function_call(node: Node) -> None:
    name, arguments = node["value"], node["children"]
    function_spec: Any = functions.Functions.FUNCTION_TABLE.get(name)
    if not function_spec:
        raise ValueError(f"JMESPath has no function {name}()")
    parameter_count = len(function_spec["signature"])
    if len(arguments) < parameter_count or (
        len(arguments) > parameter_count and not function_spec["signature"][-1].get("variadic")
    ):
        raise ValueError(f"{name}() takes {parameter_count} arguments, not {len(arguments)}")
    if name in STRING_PREDICATES and arguments[0]["type"] != "literal":
        _check_unquoted_literal(arguments[1], "")


def _strip_negation(node: Node) -> Node:
    first, *rest = node["children"]
    return first if node["type"] == "not_expression" else {**node, "children": [_strip_negation(first), *rest]}


def _check_chain(node: Node) -> None:
    first, *rest = node["children"]
    start = first
    while start["type"] in CHAIN_TYPES:
        start = start["children"][0]
    if start["type"] == "not_expression" and node["type"] != "pipe":
        hint = f"write !({format_node(_strip_negation(node))})"
        raise ValueError(f"! takes only the first name of a path, which makes the rest null; {hint}")
    if is_boolean(first) and not (node["type"] == "pipe" and "@" in get_root_fields(rest[0])):
        raise ValueError("true or false has no fields; for `or`, write ||")
    if node["type"] == "filter_projection":
        _check_boolean_context(rest[1], "where")
        index_nodes = [descendant for descendant in walk_tree(rest[0]) if descendant["type"] == "index_expression"]
        if (
            index_nodes
            and format_node(index_nodes[0]["children"][0]) in ("", "status")
            and "@" not in get_root_fields(rest[1])
        ):
            raise ValueError("an index after a filter applies to each item; for the first match, write [?...] | [0]")
    path = format_node(node).split(".") if node["type"] == "subexpression" else []
    if path[:2] in (["metadata", "labels"], ["metadata", "annotations"]) and len(node["children"]) > 3:
        raise ValueError(f'a key with dots needs double quotes; write metadata.{path[1]}."{".".join(path[2:])}"')


def _check_logical_operator(node: Node) -> None:
    left, right = node["children"]
    is_or = node["type"] == "or_expression"
    if is_or and (_is_literal(left, str) or (is_boolean(left) and _is_literal(right, str))) and left.get("value") != "":
        raise ValueError("|| does not list values; write a == 'x' || a == 'y', or contains(['x', 'y'], a)")
    if left["type"] == right["type"] == "comparator" and left["value"] == right["value"] == ("ne" if is_or else "eq"):
        (subject, operand), (other_subject, other_operand) = left["children"], right["children"]
        if (
            subject == other_subject
            and operand != other_operand
            and operand["type"] == other_operand["type"] == "literal" != subject["type"]
        ):
            frequency, operator = ("always", "&&") if is_or else ("never", "||")
            raise ValueError(f"this is {frequency} true, whatever {format_node(subject)} is; write {operator}")


def _check_boolean_context(node: Node, option: str) -> None:
    """Check a `node` that is evaluated as a boolean in the expression of `option`."""
    if node["type"] in LOGICAL_TYPES:
        for child in node["children"]:
            _check_boolean_context(child, option)
    elif _is_literal(node, str) and node["value"]:
        raise ValueError("text in single quotes is always true; compare a field with it, or leave the quotes out")
    elif option == "where" and node["type"] == "function_expression" and node["value"] == "length":
        raise ValueError(f"in a filter, even a length of 0 is true; write {format_node(node)} > `0`")
    elif node["type"] == "multi_select_dict" or (option == "where" and node["type"] == "multi_select_list"):
        raise ValueError("a list or an object that is built here is always true; join conditions with &&")


_CHECKS_BY_NODE_TYPE = {
    "comparator": _check_comparison,
    "function_expression": _check_function_call,
    "and_expression": _check_logical_operator,
    "or_expression": _check_logical_operator,
    **dict.fromkeys(CHAIN_TYPES, _check_chain),
}


def lint_expression(tree: Node, option: str) -> None:
    for root in get_root_fields(tree):
        if root.startswith(_PATH_PREFIXES):
            raise ValueError(f'"{root}" is one name, not a path; write it without the quotes')
    for node in walk_tree(tree):
        if node["type"] in _CHECKS_BY_NODE_TYPE:
            _CHECKS_BY_NODE_TYPE[node["type"]](node)
    if option != "extract":
        _check_boolean_context(tree, option)
