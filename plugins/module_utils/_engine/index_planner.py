"""IndexPlanner: which lists serve the queries of one IndexSpec.

The transfer must grow with what the queries select, while the number of watches and threads stays bounded. So label
selectors are merged, and a list that may include many unneeded objects is abandoned if it measures too large.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .._common.index_queries import MAX_SELECTORS_PER_NAMESPACE
from .._common.label_selectors import merge_label_selectors
from .tunables import (
    MAX_INDEX_NAMESPACES,
    MAX_INFORMERS_BEFORE_COMPACTION,
    MAX_MERGED_INFORMERS,
    MAX_OBJECTS_PER_SELECTION,
    MAX_SEPARATE_INFORMERS,
)

# The namespace of an IndexQuery, and of its informer, that is not limited to one namespace.
CLUSTER_WIDE = ""


class Selection(NamedTuple):
    """The objects that a query needs, or that an informer lists."""

    namespace: str
    label_selector: str = ""
    field_selector: str = ""


class InformerPlan(NamedTuple):
    selection: Selection
    # The selections of the queries that it is started for.
    members: frozenset[Selection]
    # If its first list has more objects, it must be reported to `discard_oversized`.
    max_objects: float = math.inf


class IndexPlanner:
    def __init__(self) -> None:
        # The informers that must be running, in the order in which they were planned.
        self.plans: dict[InformerPlan, None] = {}
        self._plans_by_member: dict[Selection, InformerPlan] = {}
        # Every selection that was planned, by namespace.
        self._selections: defaultdict[str, set[Selection]] = defaultdict(set)
        # The namespaces, including CLUSTER_WIDE, in which a list exceeded its max_objects.
        self._oversized_namespaces: set[str] = set()
        self._is_cluster_wide_forbidden = False

    def find_plan(self, selection: Selection) -> InformerPlan | None:
        """Return the narrowest informer whose objects include those of `selection`."""
        candidates = [selection, Selection(selection.namespace)]
        if not self._is_cluster_wide_forbidden:
            candidates += [selection._replace(namespace=CLUSTER_WIDE), Selection(CLUSTER_WIDE)]
        return next(filter(None, map(self._plans_by_member.get, candidates)), None)

    def add_selections(self, max_objects_by_selection: Mapping[Selection, float]) -> None:
        """Update `plans` to cover the selections, which no plan covers yet. Only a prefetch has a finite limit."""
        by_namespace: defaultdict[str, set[Selection]] = defaultdict(set)
        for selection in max_objects_by_selection:
            by_namespace[selection.namespace].add(selection)
            self._selections[selection.namespace].add(selection)
        if self._should_list_cluster_wide():
            # A prefetch has no selector, so it would make this a list of the whole cluster.
            required = {selection for selection, limit in max_objects_by_selection.items() if limit == math.inf}
            if required:
                self._add_cluster_wide_plans(required)
            return
        for namespace, selections in by_namespace.items():
            unfiltered = Selection(namespace)
            if unfiltered in selections:
                self._add_plan(unfiltered, [unfiltered], max_objects=max_objects_by_selection[unfiltered])
            else:
                self._add_namespace_plans(namespace, selections)

    def discard_oversized(self, plan: InformerPlan) -> None:
        self._oversized_namespaces.add(plan.selection.namespace)
        self._remove_plan(plan)

    def mark_forbidden(self, plan: InformerPlan) -> None:
        """After a cluster-wide list is forbidden, the queries of each namespace get informers of their own."""
        if plan.selection.namespace == CLUSTER_WIDE:
            self._is_cluster_wide_forbidden = True

    def _should_list_cluster_wide(self) -> bool:
        limit = MAX_SEPARATE_INFORMERS if CLUSTER_WIDE in self._oversized_namespaces else MAX_INDEX_NAMESPACES
        return len(self._selections) > limit and not self._is_cluster_wide_forbidden

    def _add_cluster_wide_plans(self, selections: set[Selection]) -> None:
        # Other namespaces can have objects with the same labels, so even a merged selector can be too wide.
        selection_count = sum(map(len, self._selections.values()))
        can_split = len(self._selections) <= MAX_SEPARATE_INFORMERS
        max_objects = MAX_OBJECTS_PER_SELECTION * selection_count if can_split else math.inf
        widened = {selection._replace(namespace=CLUSTER_WIDE) for selection in selections}
        if not self._add_merged_plans(CLUSTER_WIDE, widened, max_objects=max_objects):
            self._add_plan(Selection(CLUSTER_WIDE), [Selection(CLUSTER_WIDE)], max_objects=max_objects)

    def _add_namespace_plans(self, namespace: str, selections: set[Selection]) -> None:
        selection_count = len(self._selections[namespace])
        can_split = selection_count <= MAX_SEPARATE_INFORMERS
        is_few = selection_count <= MAX_SELECTORS_PER_NAMESPACE
        if not is_few and self._add_merged_plans(namespace, selections, max_objects=math.inf):
            return
        if is_few or (can_split and namespace in self._oversized_namespaces):
            for selection in selections:
                self._add_plan(selection, [selection], max_objects=math.inf)
        else:
            max_objects = MAX_OBJECTS_PER_SELECTION * selection_count if can_split else math.inf
            self._add_plan(Selection(namespace), [Selection(namespace)], max_objects=max_objects)

    def _add_merged_plans(self, namespace: str, selections: set[Selection], *, max_objects: float) -> bool:
        """Return False, and change nothing, if the selectors cannot be merged into few enough informers."""
        if not all(selection.label_selector and not selection.field_selector for selection in selections):
            return False
        kept_plans = [
            plan
            for plan in self.plans
            if plan.selection.namespace == namespace
            and plan.selection.label_selector
            and not plan.selection.field_selector
        ]
        kept_plans.sort(key=lambda plan: len(plan.members), reverse=True)
        members, replaced_plans = set(selections), []
        if len(kept_plans) >= MAX_INFORMERS_BEFORE_COMPACTION:
            # An informer is replaced only by one with twice its members. For n queries that arrive one by one, that
            # bounds both the informers and the number of times that an object is listed by about log(n).
            while kept_plans and len(kept_plans[-1].members) <= len(members):
                replaced_plans.append(kept_plans.pop())
                members |= replaced_plans[-1].members
        merged = merge_label_selectors(
            (member.label_selector for member in members), max_groups=MAX_INFORMERS_BEFORE_COMPACTION
        )
        if len(kept_plans) + len(merged) > MAX_MERGED_INFORMERS:
            return False
        for plan in replaced_plans:
            self._remove_plan(plan)
        for merged_selector, selectors in merged.items():
            covered = (Selection(namespace, selector) for selector in selectors)
            self._add_plan(Selection(namespace, merged_selector), covered, max_objects=max_objects)
        return True

    def _add_plan(self, selection: Selection, members: Iterable[Selection], *, max_objects: float) -> None:
        plan = InformerPlan(selection, frozenset(members), max_objects)
        self.plans[plan] = None
        self._plans_by_member.update(dict.fromkeys(plan.members, plan))

    def _remove_plan(self, plan: InformerPlan) -> None:
        del self.plans[plan]
        for member in plan.members:
            del self._plans_by_member[member]
