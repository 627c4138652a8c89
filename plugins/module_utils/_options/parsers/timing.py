"""Parses the options that control how long a task waits."""

from __future__ import annotations

from ..argument_specs import Options
from ..values import build_option_error, parse_duration, parse_optional
from ..wait_options import TimingOptions

_MIN_POLL_INTERVAL_SECONDS = 0.1


def parse_timing(validated: Options) -> TimingOptions:
    timing = TimingOptions(
        timeout=parse_duration("timeout", validated["timeout"]),
        stable_for=parse_duration("stable_for", validated["stable_for"]),
        stuck_timeout=parse_optional(validated, "stuck_timeout", parse_duration),
        poll_interval=parse_duration("poll_interval", validated["poll_interval"]),
        fail_fast=validated["fail_fast"],
    )
    if timing.poll_interval < _MIN_POLL_INTERVAL_SECONDS:
        problem = f"must be at least {_MIN_POLL_INTERVAL_SECONDS}s"
        raise build_option_error("poll_interval", validated["poll_interval"], problem)
    if 0 < timing.timeout <= timing.stable_for:
        problem = f"must be less than timeout, which is {validated['timeout']}"
        raise build_option_error("stable_for", validated["stable_for"], problem)
    return timing
