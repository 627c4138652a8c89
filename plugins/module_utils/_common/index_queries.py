"""How a rule requests other objects than its own. The engine starts or shares an informer for each query."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from .resource_types import KindName
from .unstructured import KubeObject

Summary = TypeVar("Summary")

# With more selectors than this in one namespace, the additional queries share informers.
MAX_SELECTORS_PER_NAMESPACE = 3


class IndexSpec(Generic[Summary]):
    """A kind that rules read, and the summary that is cached for each of its objects."""

    def __init__(
        self,
        kind: KindName,
        transform: Callable[[KubeObject], tuple[Hashable, Summary] | None],
        *,
        field_selector: str = "",
        metadata_only: bool = False,
        skip_confirmation: bool = False,
        spans_namespaces: bool = False,
    ) -> None:
        self.kind = kind
        # Returns an object's index key and its summary, or None if no rule needs the object.
        self.transform = transform
        self.field_selector = field_selector
        self.metadata_only = metadata_only
        # What was read stays valid, as a Lease renewal does, so it is not read again to confirm a success.
        self.skip_confirmation = skip_confirmation
        # Queries name no namespace, and match objects in all of them.
        self.spans_namespaces = spans_namespaces


class IndexQuery(Generic[Summary]):
    """The objects of `spec` in `namespace` that have the index key `key`. Equal queries are interchangeable."""

    def __init__(
        self,
        spec: IndexSpec[Summary],
        namespace: str,
        key: Hashable,
        *,
        label_selector: str = "",
        field_selector: str = "",
        max_objects: float = math.inf,
    ) -> None:
        self.spec = spec
        # Empty for all namespaces, and for a cluster-scoped kind.
        self.namespace = namespace
        self.key = key
        # The selectors must match at least the objects with `key`. They narrow the list.
        self.label_selector = label_selector
        self.field_selector = field_selector
        # For a prefetch without selectors: it is abandoned if the namespace has more objects than this.
        self.max_objects = max_objects
        self._identity = spec, namespace, key, label_selector, field_selector, max_objects

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IndexQuery) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)
