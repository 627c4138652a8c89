"""Builds the Timing of the wait loop."""

from __future__ import annotations

from ..._engine.state_machine import Timing
from ..wait_options import TimingOptions

_MAX_SINGLE_PASS_SECONDS = 30.0


def build_timing(timing_options: TimingOptions, *, check_mode: bool, spent_before_task: float = 0) -> Timing:
    """`spent_before_task` is how many seconds of the timeout had passed since `timeout_from` when the task started."""
    timeout = timing_options.timeout
    if check_mode or not timeout:
        limit = min(timeout or _MAX_SINGLE_PASS_SECONDS, _MAX_SINGLE_PASS_SECONDS)
        return Timing(
            timeout=limit,
            single_pass=True,
            fail_fast=timing_options.fail_fast,
            # The default limit of a single pass is not part of a shared timeout.
            spent_before_task=spent_before_task if limit == timeout else 0,
        )
    return Timing(
        timeout=timeout,
        stable_for=timing_options.stable_for,
        fail_fast=timing_options.fail_fast,
        stuck_timeout=timing_options.stuck_timeout,
        poll_interval=timing_options.poll_interval,
        spent_before_task=spent_before_task,
    )
