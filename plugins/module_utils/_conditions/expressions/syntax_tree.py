"""Accessors for the syntax trees that jmespath produces."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

# A dict with the keys type, value and children.
Node = Any

OPERATORS = {"eq": "==", "ne": "!=", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
LOGICAL_TYPES = ("and_expression", "or_expression", "not_expression")
PROJECTION_TYPES = ("projection", "filter_projection", "value_projection")
CHAIN_TYPES = ("subexpression", "index_expression", *PROJECTION_TYPES, "flatten", "pipe")
STRING_PREDICATES = ("contains", "starts_with", "ends_with")
_FORMAT_STRINGS = {
    "and_expression": "{0} && {1}",
    "or_expression": "{0} || {1}",
    "not_expression": "!({0})",
    "pipe": "{0} | {1}",
    "flatten": "{0}[]",
    "projection": "{0}[*].{1}",
    "value_projection": "{0}.*.{1}",
    "filter_projection": "{0}[?{2}].{1}",
    "current": "@",
    "identity": "",
}


def get_children(node: Node) -> list[Node]:
    return [child for child in node["children"] if isinstance(child, dict)]


def walk_tree(node: Node) -> Iterator[Node]:
    yield node
    for child in get_children(node):
        yield from walk_tree(child)


def get_root_fields(node: Node) -> set[str]:
    """Return the top-level fields that `node` reads. "@" is the object itself."""
    if node["type"] == "field":
        return {node["value"]}
    if node["type"] in ("current", "identity"):
        return {"@"}
    if node["type"] in CHAIN_TYPES:
        return next((fields for fields in map(get_root_fields, node["children"]) if fields != {"@"}), {"@"})
    if node["type"] in ("expref", "slice"):
        return set()
    return {root for child in node["children"] for root in get_root_fields(child)}


def is_null(node: Node) -> bool:
    return (node["type"], node.get("value")) in (("field", "null"), ("literal", None))


def is_boolean(node: Node) -> bool:
    if node["type"] in ("and_expression", "or_expression"):
        return all(map(is_boolean, node["children"]))
    is_predicate = node["type"] == "function_expression" and node["value"] in STRING_PREDICATES
    return is_predicate or node["type"] in ("comparator", "not_expression")


def format_node(node: Node) -> str:
    """Return approximate source text for `node`, for use in messages."""
    node_type, value, parts = node["type"], node.get("value"), [format_node(child) for child in get_children(node)]
    if node_type == "field":
        return str(value) if re.fullmatch(r"[A-Za-z_]\w*", value) else json.dumps(value)
    if node_type == "literal":
        return f"'{value}'" if isinstance(value, str) else f"`{json.dumps(value)}`"
    if node_type == "comparator":
        return f" {OPERATORS[value]} ".join(parts)
    if node_type == "function_expression":
        return f"{value}({', '.join(parts)})"
    if node_type in ("subexpression", "index_expression"):
        return ("." if node_type == "subexpression" else "").join(parts)
    if node_type == "index":
        return f"[{value}]"
    return (
        _FORMAT_STRINGS[node_type].format(*parts).removesuffix(".").replace("[][*]", "[]")
        if node_type in _FORMAT_STRINGS
        else "..."
    )
