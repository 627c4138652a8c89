"""Classifies the result of a short wait, from the logs of status writes and of faults."""

import itertools
import math
from typing import NamedTuple

from .intervals import compute_intersection, exclude_intervals

# All values are in seconds.
SHORT_TIMEOUT = 8
MAX_OVERRUN = 2
# The objects must have been ready this recently when a task succeeds: the allowed age of a list response, plus the
# time to return the result to Ansible.
MAX_STALENESS = 1.5
# A wait must succeed if the objects are ready, with no fault, for this long in addition to `stable_for`.
MAX_DETECTION_DELAY = 3.5
# The time that a wait may take to recover from a frozen connection.
FREEZE_RECOVERY_TIME = 12


class StatusWrite(NamedTuple):
    """A status update, which takes effect at an unknown time between `start_time` and `end_time`."""

    start_time: float
    end_time: float
    is_ready: bool


def _find_ready_intervals(writes, *, is_certain):
    """Return the intervals in which one object was certainly ready or, with `is_certain=False`, possibly ready."""
    transitions = [next(group) for _is_ready, group in itertools.groupby(writes, key=lambda write: write.is_ready)]
    pairs = itertools.pairwise([*transitions, StatusWrite(math.inf, math.inf, is_ready=False)])
    return [
        (write.end_time, next_write.start_time) if is_certain else (write.start_time, next_write.end_time)
        for write, next_write in pairs
        if write.is_ready
    ]


class Oracle:
    def __init__(self, writes_by_object, fault_history, outages):
        """`writes_by_object` has a list of StatusWrite for each of two objects. `outages` is a list of intervals."""
        self._fault_history = fault_history
        fault_intervals = [
            (fault.start_time, fault.end_time + (FREEZE_RECOVERY_TIME if "frozen" in fault.name else 0))
            for fault in fault_history
        ]
        self._possibly_ready, certainly_ready = (
            compute_intersection(*(_find_ready_intervals(writes, is_certain=is_certain) for writes in writes_by_object))
            for is_certain in (False, True)
        )
        self._ready_without_faults = exclude_intervals(certainly_ready, fault_intervals + outages)

    def classify_wait(self, record, stable_for):
        """Yield "overrun" if the task ended late, then "success", "false success", "timeout" or "false failure"."""
        start_time, end_time, result = record["start_time"], record["end_time"], record["result"]
        if end_time - start_time > SHORT_TIMEOUT + MAX_OVERRUN:
            yield "overrun"
        if result["ready"]:
            intervals = compute_intersection(self._possibly_ready, [(start_time, end_time)])
            is_valid = any(end > end_time - MAX_STALENESS and end - start >= stable_for for start, end in intervals)
            yield "success" if is_valid else "false success"
        else:
            intervals = compute_intersection(self._ready_without_faults, [(start_time + 1, start_time + SHORT_TIMEOUT)])
            was_detectable = any(end - start > MAX_DETECTION_DELAY + stable_for for start, end in intervals)
            yield "false failure" if was_detectable or result["elapsed"] < SHORT_TIMEOUT else "timeout"

    def describe_timeline(self, record):
        """Return the faults that could affect a task and, if it succeeded, the intervals of readiness."""
        start_time, end_time = record["start_time"], record["end_time"]
        entries = [
            fault
            for fault in self._fault_history
            if start_time - FREEZE_RECOVERY_TIME < fault.end_time and fault.start_time < end_time
        ]
        if record["result"]["ready"]:
            ready_intervals = compute_intersection(self._possibly_ready, [(start_time, end_time)])
            entries += [(start, end, "both objects ready") for start, end in ready_intervals]
        return [f"{name} from {start - start_time:.1f}s to {end - start_time:.1f}s" for start, end, name in entries]
