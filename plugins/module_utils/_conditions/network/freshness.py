"""When the reports of clients that have passed must be renewed before the wait can succeed."""

from __future__ import annotations

from collections.abc import Sequence

from .node_probe import NodeProbe
from .reader import RunReader

INITIAL_MAX_AGE_SECONDS = 10.0
# The time between two rounds of clients during stable_for.
STABILITY_INTERVAL_SECONDS = 5.0


class FreshnessPolicy:
    def __init__(self, *, stable_for: float) -> None:
        self._stable_for = stable_for
        self._passing_since: float | None = None
        self._max_age = INITIAL_MAX_AGE_SECONDS

    def record_failure(self) -> None:
        self._passing_since = None

    def confirm_success(self, probes: Sequence[NodeProbe], reader: RunReader) -> bool:
        """Call this when every check passes. Return whether that is final; otherwise `is_outdated` will be set."""
        if self._passing_since is None:
            self._passing_since = reader.now
        if any(probe.is_outdated for probe in probes):
            return False
        stable_time = self._passing_since + self._stable_for
        reports = [(probe, probe.latest) for probe in probes if probe.latest]
        if not reports:
            return reader.has_elapsed(stable_time)
        if self._stable_for and any(report.start_time < stable_time for _probe, report in reports):
            last_end_time = max(report.end_time for _probe, report in reports)
            if reader.has_elapsed(min(stable_time, last_end_time + STABILITY_INTERVAL_SECONDS)):
                for probe, _report in reports:
                    probe.is_outdated = True
                reader.context.requeue_at(reader.now)
            return False
        if not reader.has_elapsed(min(report.end_time for _probe, report in reports) + self._max_age):
            return True
        for probe, report in reports:
            probe.is_outdated = reader.now - report.end_time > self._max_age / 2
        # Where one round of clients takes longer than the limit, a fixed limit would never be met.
        self._max_age *= 2
        reader.context.requeue_at(reader.now)
        return False
