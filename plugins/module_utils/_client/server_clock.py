"""Estimates the API server's time, for comparison with object timestamps. This host's clock may be skewed."""

from __future__ import annotations

from .._common.clock import SYSTEM_CLOCK, Clock

# A sample that is this far behind the estimate means that the server's clock was set back.
_CLOCK_STEP_SECONDS = 5


class ServerClock:
    def __init__(self, *, clock: Clock = SYSTEM_CLOCK) -> None:
        self._clock = clock
        # Server time minus monotonic time.
        self._offset: float | None = None
        self._last_date_header = ""

    def record_date_header(self, date_header: str, response_time: float) -> None:
        """Update the offset. Truncation to seconds and latency both make a sample too low, so the maximum is kept."""
        if date_header == self._last_date_header:
            return
        self._last_date_header = date_header
        # Imported late to keep it out of a task's startup. With the HTTPS transport, http.client has imported it.
        from email.utils import mktime_tz, parsedate_tz

        try:
            date_fields = parsedate_tz(date_header)
            if not date_fields:
                return
            offset = mktime_tz(date_fields) - response_time
        except (ValueError, OverflowError, IndexError):
            return
        if self._offset is None or not self._offset - _CLOCK_STEP_SECONDS < offset < self._offset:
            self._offset = offset

    def get_server_time(self, monotonic_time: float) -> float:
        """Convert to seconds since the epoch, up to 1s too low. Before the first response, use this host's clock."""
        if self._offset is None:
            return monotonic_time + self._clock.get_wall_time() - self._clock.get_monotonic_time()
        return monotonic_time + self._offset
