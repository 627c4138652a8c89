"""StatusCounter: whether the objects of a check satisfy its CountConstraint. An update takes constant time."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterator

from ..._common.resource_types import ObjectKey
from ..._common.sets import set_membership
from ..builtin.pods import is_replaced
from ..model import reasons
from ..model.details import PodLineage
from ..model.evaluation import Evaluation
from ..model.status import FAILED, READY, STUCK, SUPERSEDED, PodProblem, make_pending
from .count_constraint import CountConstraint

# The status of a deleted or excluded object, which belongs to none of the counted sets.
_UNCOUNTED = make_pending("", "")


class _ReplacementGroup:
    """Pods that can replace one another."""

    def __init__(self) -> None:
        # Sorted, so that the last is the newest pod's.
        self.creation_orders: list[tuple[float, int]] = []
        self.terminated: dict[ObjectKey, PodLineage] = {}


class StatusCounter:
    def __init__(self, constraint: CountConstraint) -> None:
        self.constraint = constraint
        self.evaluations: dict[ObjectKey, Evaluation] = {}
        # Terminated pods that a newer pod has replaced.
        self.replaced: set[ObjectKey] = set()
        # Those, and the objects that their owners no longer count. They are excluded from every count.
        self._excluded: set[ObjectKey] = set()
        self.ready_since: dict[ObjectKey, float] = {}
        self._stuck: set[ObjectKey] = set()
        # Also has the objects that are recovering from a crash, whose timer keeps running.
        self._stuck_since: dict[ObjectKey, float] = {}
        self._inconclusive: set[ObjectKey] = set()
        self._failed: set[ObjectKey] = set()
        # An object in these two sets blocks the check even with min_count or max_count.
        self._where_errors: set[ObjectKey] = set()
        self._fail_if_matches: set[ObjectKey] = set()
        self._name_counts: Counter[str] = Counter()
        self._replacement_groups: dict[tuple[str, ...], _ReplacementGroup] = {}

    def update(self, key: ObjectKey, evaluation: Evaluation | None, now: float) -> None:
        """Record the `evaluation` of one object; None if the object was deleted."""
        previous = self.evaluations.get(key)
        if evaluation:
            self.evaluations[key] = evaluation
        elif previous:
            del self.evaluations[key]
        if self.constraint.names and bool(evaluation) != bool(previous):
            self._name_counts[key.name] += 1 if evaluation else -1
            if not self._name_counts[key.name]:
                del self._name_counts[key.name]
        old_lineage, new_lineage = previous and previous.lineage, evaluation and evaluation.lineage
        if old_lineage != new_lineage:
            self._update_lineage(key, old_lineage, new_lineage, now)
        # Fast path for the initial list of a ready cluster: a new ready object is in none of the other sets.
        if not previous and evaluation and evaluation.status.state is READY and not new_lineage:
            self.ready_since[key] = now
        else:
            self._classify_object(key, now)

    def _classify_object(self, key: ObjectKey, now: float) -> None:
        evaluation = self.evaluations.get(key)
        is_excluded = key in self.replaced or bool(evaluation and evaluation.status is SUPERSEDED)
        set_membership(self._excluded, key, is_member=is_excluded)
        status = evaluation.status if evaluation and not is_excluded else _UNCOUNTED
        if status.state is READY:
            self.ready_since.setdefault(key, now)
        else:
            self.ready_since.pop(key, None)
        is_stuck = status.state is STUCK or status.pod_problem is PodProblem.STUCK
        if is_stuck:
            self._stuck_since.setdefault(key, now)
        elif status.pod_problem is not PodProblem.RECOVERING:
            self._stuck_since.pop(key, None)
        set_membership(self._stuck, key, is_member=is_stuck)
        set_membership(self._inconclusive, key, is_member=status.state is not READY and status.is_inconclusive)
        set_membership(self._failed, key, is_member=status.state is FAILED)
        set_membership(self._where_errors, key, is_member=status.reason == reasons.WHERE_ERROR)
        set_membership(self._fail_if_matches, key, is_member=status.reason == reasons.FAIL_IF)

    def _update_lineage(self, key: ObjectKey, old: PodLineage | None, new: PodLineage | None, now: float) -> None:
        """Move the pod `key` between replacement groups, and recompute which of their pods are replaced."""
        self.replaced.discard(key)
        groups = self._replacement_groups
        group_keys = {lineage.replacement_group for lineage in (old, new) if lineage}
        previous_newest = {
            name: groups.setdefault(name, _ReplacementGroup()).creation_orders[-1:] for name in group_keys
        }
        if old:
            group = groups[old.replacement_group]
            del group.creation_orders[bisect_left(group.creation_orders, old.creation_order)]
            group.terminated.pop(key, None)
        if new:
            group = groups[new.replacement_group]
            insort(group.creation_orders, new.creation_order)
            if new.is_terminated:
                group.terminated[key] = new
        for group_key in group_keys:
            group = groups[group_key]
            has_newest_changed = group.creation_orders[-1:] != previous_newest[group_key]
            for pod_key in group.terminated if has_newest_changed else group.terminated.keys() & {key}:
                has_replacement = is_replaced(group.terminated[pod_key], group.creation_orders[-1])
                set_membership(self.replaced, pod_key, is_member=has_replacement)
                self._classify_object(pod_key, now)
            if not group.creation_orders:
                del groups[group_key]

    def reset_stuck_timers(self, now: float) -> None:
        self._stuck_since = dict.fromkeys(self._stuck_since, now)

    @property
    def match_count(self) -> int:
        return len(self.evaluations) - len(self._excluded)

    def iter_evaluations(self) -> Iterator[tuple[ObjectKey, Evaluation]]:
        return ((key, evaluation) for key, evaluation in self.evaluations.items() if key not in self._excluded)

    def _has_missing_names(self) -> bool:
        constraint = self.constraint
        if constraint.absent or constraint.allow_missing or (constraint.allow_empty and not self.evaluations):
            return False
        return len(self._name_counts) < len(constraint.names)

    def get_missing_names(self) -> list[str]:
        return sorted(self.constraint.names.difference(self._name_counts)) if self._has_missing_names() else []

    def _describe_range_mismatch(self) -> str:
        ready_count, inconclusive_count = len(self.ready_since), len(self._inconclusive)
        min_count, max_count = self.constraint.get_min_count(self.match_count), self.constraint.max_count
        if min_count <= ready_count and (max_count is None or ready_count + inconclusive_count <= max_count):
            return ""
        counts = f"{ready_count} of {self.match_count} ready"
        if max_count is None:
            return f"{counts}, expected at least {min_count}"
        if min_count <= ready_count <= max_count:
            return f"{counts} and {inconclusive_count} more still being checked, expected at most {max_count}"
        return f"{counts}, expected at least {min_count} and at most {max_count}"

    def describe_count_mismatch(self) -> str:
        """Return how the number of objects violates the constraint, or "" if it does not."""
        constraint, match_count = self.constraint, self.match_count
        if constraint.is_range:
            return self._describe_range_mismatch()
        if constraint.exact_count is not None:
            # The missing names are reported one by one, which already explains the count.
            is_explained = self._has_missing_names() and constraint.exact_count == len(constraint.names) > match_count
            if match_count == constraint.exact_count or is_explained:
                return ""
            return f"{match_count} found, expected exactly {constraint.exact_count}"
        return "" if match_count or constraint.names or constraint.allow_empty or constraint.absent else "none found"

    def is_satisfied(self) -> bool:
        if self.constraint.absent:
            return not self.evaluations
        if self.constraint.is_range:
            return not (self._where_errors or self._fail_if_matches or self.describe_count_mismatch())
        are_all_ready = len(self.ready_since) == self.match_count
        return are_all_ready and not (self._has_missing_names() or self.describe_count_mismatch())

    def has_failed(self, *, fail_fast: bool) -> bool:
        """Return whether fail_if is true or, with `fail_fast`, the constraint needs an object that has failed."""
        constraint = self.constraint
        if self._fail_if_matches:
            return True
        if not (fail_fast and self._failed):
            return False
        if not constraint.is_range:
            return True
        remaining_count = len(constraint.names) - len({key.name for key in self._failed})
        return bool(constraint.names) and remaining_count < constraint.get_min_count(self.match_count)

    def is_stuck_since(self, timestamp: float) -> bool:
        """Return whether objects that have been stuck since `timestamp` keep the constraint from being satisfied."""
        stuck = {key for key in self._stuck if self._stuck_since[key] <= timestamp}
        if not stuck or not self.constraint.is_range:
            return bool(stuck)
        # Unlike a failure, stuck_timeout also ends a range that objects not yet created could still satisfy.
        remaining_count = max(self.match_count, len(self.constraint.names)) - len(stuck | self._failed)
        return remaining_count < self.constraint.get_min_count(self.match_count)
