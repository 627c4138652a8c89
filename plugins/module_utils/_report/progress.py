"""Progress lines, which are rate-limited and written only when the status has changed."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._common.formatting import format_duration
from .._engine.state_machine import Phase
from .._engine.wait_loop import WaitLoop
from .diagnosis_runner import DiagnosisRunner
from .messages import format_cause_lines, list_blockers
from .overview import Cause, Overview

_FIRST_LINE_SECONDS = 1.0
# How often the status is compared with the last line, while it does not change.
_CHECK_INTERVAL_SECONDS = 1.0
# After a line, the next follows no sooner than a tenth of the elapsed time, within these bounds.
_MIN_LINE_INTERVAL_SECONDS = 2.0
_MAX_LINE_INTERVAL_SECONDS = 10.0
# An unchanged status is repeated this often, to show that the task is running.
_HEARTBEAT_SECONDS = 30.0
# A large cluster takes a while to list even when it is ready, so a responsive first read is silent for this long.
_SILENT_READ_SECONDS = 5.0


class ProgressStatus(NamedTuple):
    ready_count: int
    total_count: int
    blocker: str


class ProgressReporter:
    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._next_check_time = _FIRST_LINE_SECONDS
        self._last_status: ProgressStatus | None = None
        self._last_causes: Sequence[Cause] = ()
        self._last_write_time = 0.0

    def is_due(self, elapsed: float) -> bool:
        return elapsed >= self._next_check_time

    def write_status(
        self,
        status: ProgressStatus,
        causes: Sequence[Cause] = (),
        *,
        elapsed: float,
        remaining: float,
        remaining_uptime: float = 0,
    ) -> None:
        """Write `status` and its new `causes`, unless nothing has changed and no heartbeat is due.

        `remaining_uptime` is how many more seconds the pods of the blocker must run.
        """
        new_causes = [cause for cause in causes if cause not in self._last_causes]
        is_unchanged = status == self._last_status and not new_causes
        if is_unchanged and elapsed - self._last_write_time < _HEARTBEAT_SECONDS:
            self._next_check_time = elapsed + _CHECK_INTERVAL_SECONDS
            return
        counts = f"{status.ready_count} of {status.total_count} ready, " if status.total_count else ""
        line = f"{'still ' if is_unchanged else ''}{counts}{format_duration(round(remaining))} left: {status.blocker}"
        if remaining_uptime > 0:
            line += f" ({format_duration(math.ceil(remaining_uptime))} more)"
        self._write("\n  ".join([line, *format_cause_lines(new_causes)]))
        self._last_status, self._last_causes, self._last_write_time = status, causes, elapsed
        interval = min(max(elapsed / 10, _MIN_LINE_INTERVAL_SECONDS), _MAX_LINE_INTERVAL_SECONDS)
        self._next_check_time = elapsed + interval

    def report_progress(self, loop: WaitLoop, diagnosis: DiagnosisRunner) -> None:
        now, state, stable_for = loop.client.clock.get_monotonic_time(), loop.state, loop.timing.stable_for
        elapsed = now - state.start_time
        is_only_reading = state.phase in (Phase.INITIAL_READ, Phase.CONFIRMING) and loop.client.last_response_time
        if not self.is_due(elapsed) or (is_only_reading and not stable_for and elapsed < _SILENT_READ_SECONDS):
            return
        overview = Overview(loop.evaluator.check_states, loop.client)
        # An object that is missing may only be late, so an error of another object is shown first.
        entries = sorted(overview.list_unready_entries(), key=lambda entry: not entry.has_error)
        if blockers := list_blockers(entries):
            blocker = blockers[0].message
        else:
            blocker = f"waiting for stable_for ({format_duration(stable_for)})" if stable_for else "confirming"
        total_count = sum(overview.count_by_state().values()) + overview.missing_count
        status = ProgressStatus(len(overview.ready_objects), total_count, blocker)
        entry = next(iter(entries), None)
        pods = entry.status.blocking_pods if entry else ()
        # While one pod is unready for another reason, the uptime of the others does not predict the end.
        uptime_end_times = [pod.status.uptime_end_time for pod in pods]
        self.write_status(
            status,
            diagnosis.list_known_causes(entry),
            elapsed=elapsed,
            remaining=state.deadline - now,
            remaining_uptime=max(uptime_end_times) - now if pods and all(uptime_end_times) else 0,
        )
