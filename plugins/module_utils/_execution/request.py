"""The input of a wait. All execution modes take the same WaitRequest."""

from __future__ import annotations

from typing import NamedTuple

from .._options.wait_options import WaitOptions

_REQUEST_LOG_VERBOSITY = 3
_DEBUG_LOG_VERBOSITY = 4


class WaitRequest(NamedTuple):
    """Times are durations in seconds, not timestamps, because the target's clock differs from the controller's."""

    options: WaitOptions
    check_mode: bool = False
    no_log: bool = False
    verbosity: int = 0
    # How long the task has already run.
    elapsed: float = 0
    # How much of a shared timeout (`timeout_from`) was spent before the task started.
    spent_before_task: float = 0

    @property
    def has_request_log(self) -> bool:
        return self.verbosity >= _REQUEST_LOG_VERBOSITY and not self.no_log

    @property
    def has_debug_log(self) -> bool:
        return self.verbosity >= _DEBUG_LOG_VERBOSITY and not self.no_log


def compute_spent_time(timeout_from: float | None, start_time: float) -> float:
    """Return the seconds from `timeout_from` to `start_time`, which are both times since the epoch."""
    return max(start_time - (timeout_from or start_time), 0)
