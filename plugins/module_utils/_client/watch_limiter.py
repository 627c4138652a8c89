"""Shares a transport's limited watch slots. Sources whose checks are satisfied have lower priority than the others."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from .._common.clock import SYSTEM_CLOCK, Clock

# Must be less than a transport's max_watches, to leave slots for unsatisfied sources.
_MAX_LOW_PRIORITY_WATCHES = 2
# An object that has just become ready is the most likely to regress, so its source keeps its priority this long.
_DEMOTION_DELAY_SECONDS = 10.0


class WatchLimiter:
    def __init__(self, *, max_watches: int, clock: Clock = SYSTEM_CLOCK) -> None:
        self._max_watches = max_watches
        self._clock = clock
        # The sources that need a watch.
        self._sources: set[object] = set()
        # When each source becomes low priority. A source that only dependent checks read has no entry, and never does.
        self._demotion_times: dict[object, float] = {}
        # The callback that ends each long-lived watch.
        self._interrupts: dict[object, Callable[[], None]] = {}
        self._slots = threading.Semaphore(max_watches)
        self._low_priority_slots = threading.Semaphore(_MAX_LOW_PRIORITY_WATCHES)

    @property
    def is_saturated(self) -> bool:
        """Whether there are more sources than slots."""
        return len(self._sources) > self._max_watches

    def is_low_priority(self, source: object) -> bool:
        return self.is_saturated and self._demotion_times.get(source, math.inf) <= self._clock.get_monotonic_time()

    def must_share(self, source: object) -> bool:
        """Return whether `source` is limited to short watches, so that other sources can use its slot."""
        return self.is_saturated and (
            self.is_low_priority(source)
            or sum(not self.is_low_priority(other) for other in self._sources.copy()) >= self._max_watches
        )

    def mark_satisfied(self, source: object) -> None:
        """Demote `source`: immediately if it was never unsatisfied, otherwise after a delay."""
        if self._demotion_times.setdefault(source, -math.inf) == math.inf:
            self._demotion_times[source] = self._clock.get_monotonic_time() + _DEMOTION_DELAY_SECONDS

    def mark_unsatisfied(self, source: object) -> None:
        self._demotion_times[source] = math.inf

    def remove(self, source: object) -> None:
        self._sources.discard(source)
        self._demotion_times.pop(source, None)

    @contextmanager
    def register_watch(self, source: object, interrupt: Callable[[], None]) -> Iterator[bool]:
        """Yield whether the watch of `source` may be long-lived. Interrupt the open watches that must start sharing."""
        self._sources.add(source)
        for other, interrupt_other in self._interrupts.copy().items() if self.is_saturated else ():
            if self.must_share(other):
                interrupt_other()
        is_long_lived = not self.must_share(source)
        if is_long_lived:
            self._interrupts[source] = interrupt
        try:
            yield is_long_lived
        finally:
            self._interrupts.pop(source, None)

    @contextmanager
    def acquire_slot(self, *, is_low_priority: bool) -> Iterator[None]:
        with self._low_priority_slots if is_low_priority else nullcontext(), self._slots:
            yield
