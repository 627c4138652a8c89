"""WorkQueue: the items that must be evaluated again, now or at a later time."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Hashable, Iterable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item", bound=Hashable)


class WorkQueue(Generic[Item]):
    """An item that is added several times is processed once. Not thread-safe: only the wait loop uses it."""

    def __init__(self) -> None:
        self._dirty: set[Item] = set()
        # A heap of (due time, sequence number, item). The sequence number keeps items from being compared.
        self._timers: list[tuple[float, int, Item]] = []
        self._sequence_numbers = itertools.count()
        # The earliest due time of each item. Any other timer of that item in the heap is obsolete.
        self._due_times: dict[Item, float] = {}

    @property
    def next_due_time(self) -> float:
        """No item becomes due before this time. It is infinite if there is no timer."""
        return self._timers[0][0] if self._timers else math.inf

    @property
    def has_dirty_items(self) -> bool:
        return bool(self._dirty)

    def add(self, item: Item) -> None:
        self._dirty.add(item)

    def add_all(self, items: Iterable[Item]) -> None:
        self._dirty.update(items)

    def add_at(self, item: Item, due_time: float) -> None:
        """Add `item` at `due_time`, unless it already has an earlier timer."""
        if due_time < self._due_times.get(item, math.inf):
            self._due_times[item] = due_time
            heapq.heappush(self._timers, (due_time, next(self._sequence_numbers), item))

    def remove_item(self, item: Item) -> None:
        """Remove `item` and cancel its timer."""
        self._dirty.discard(item)
        self._due_times.pop(item, None)

    def pop_due_items(self, now: float) -> Iterator[Item]:
        """Remove and yield the items that are dirty or due at `now`, including those added during the iteration."""
        while self._timers and self._timers[0][0] <= now:
            due_time, _sequence_number, item = heapq.heappop(self._timers)
            if self._due_times.get(item) == due_time:
                del self._due_times[item]
                self._dirty.add(item)
        while self._dirty:
            yield self._dirty.pop()
        # pop scans the set's hash table, which stays as large as the initial list made it until clear shrinks it.
        self._dirty.clear()
