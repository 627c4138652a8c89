"""Matches objects against the patterns of the `ignore` option."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase

from .._common.resource_types import ObjectKey, get_built_in_resource, get_plural
from .wait_options import IgnorePattern, SelectionTarget


def is_ignored(patterns: tuple[IgnorePattern, ...], key: ObjectKey) -> bool:
    kind_spellings = [key.kind.lower(), get_plural(key.kind)]
    kind_spellings += [f"{spelling}.{key.group}" for spelling in kind_spellings]
    return any(
        fnmatchcase(key.name, pattern.name)
        and fnmatchcase(key.namespace, pattern.namespace)
        and any(fnmatchcase(spelling, pattern.kind) for spelling in kind_spellings)
        for pattern in patterns
    )


def build_node_predicate(patterns: tuple[IgnorePattern, ...]) -> Callable[[str], bool] | None:
    """Return whether `patterns` name a node, as a function of its name. None if no pattern is for the kind Node."""
    # `*/name` is not taken to name a node.
    node_patterns = tuple(pattern for pattern in patterns if pattern.kind in ("node", "nodes"))
    return (lambda name: is_ignored(node_patterns, ObjectKey("", "Node", "", name))) if node_patterns else None


def _iter_named_keys(selection: SelectionTarget) -> Iterator[ObjectKey]:
    """Yield a key for each named object. Before discovery, a custom resource is assumed to be namespaced."""
    for kind in selection.kinds:
        resource = get_built_in_resource(kind)
        group, kind_name = (resource.group, resource.kind) if resource else (kind.group or "", kind.name)
        for namespace in ("",) if resource and not resource.namespaced else selection.namespaces:
            for name in selection.count_constraint.names:
                yield ObjectKey(group, kind_name, namespace, name)


def _is_fully_ignored(selection: SelectionTarget) -> bool:
    if not (selection.ignore and selection.count_constraint.names):
        return False
    return all(is_ignored(selection.ignore, key) for key in _iter_named_keys(selection))


def drop_ignored_selections(selections: Iterable[SelectionTarget]) -> list[SelectionTarget]:
    """Return `selections` without those that name only ignored objects."""
    return [selection for selection in selections if not _is_fully_ignored(selection)]
