"""Probes that read a container's log."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from urllib.parse import urlencode

from ..._common.probes import LogMatchProbe, LogTailProbe, ProbeResult
from ..api_client import ApiClient
from .api_proxy import build_object_path, send_proxied_request
from .executor import REGISTRATIONS, ProbeClients, Registration, register_executor
from .regex import NO_MATCH

_LOG_TIMEOUT_SECONDS = 20.0
_TAIL_TIMEOUT_SECONDS = 3.0
# The `log` option searches the first _MAX_LOG_BYTES and, if the log is longer, the last _MAX_LOG_LINES.
_MAX_LOG_BYTES = 8 << 20
_MAX_LOG_LINES = 10_000
# Each search holds up to twice _MAX_LOG_BYTES in memory.
_MAX_CONCURRENT_SEARCHES = 8
# `log_lines` reads this much for each line, and at least _MIN_TAIL_BYTES.
_TAIL_BYTES_PER_LINE = 4 << 10
_MIN_TAIL_BYTES = 64 << 10
# A read of new lines overlaps the previous read by this much, plus twice the duration of the previous request.
_OVERLAP_SECONDS = 2
# A step of the node's clock can hide lines from sinceSeconds, so the whole log is read again after this interval,
# which doubles each time.
_INITIAL_FULL_READ_INTERVAL_SECONDS = 60.0
# Syntax that can relate lines that were written far apart: a newline, DOTALL, an anchor of the whole text, or one of
# the idioms for any character.
_MULTILINE_SYNTAX = re.compile(r"\n|\\[nAZz]|\(\?[a-zA-Z]*s|\\s\\S|\\S\\s|\\w\\W|\\W\\w|\\d\\D|\\D\\d|\.\|\\s|\\s\|\.")


class _UnreadableLogError(Exception):
    """The message is the cause."""


def _read_log(
    client: ApiClient, probe: LogMatchProbe | LogTailProbe, *, max_bytes: int, timeout: float, **parameters: object
) -> bytes:
    query = urlencode({"container": probe.container, "limitBytes": max_bytes, **parameters})
    path = f"{build_object_path('pods', probe.namespace, probe.pod)}/log?{query}"
    response = send_proxied_request(client, path, max_bytes=2 * max_bytes, timeout=timeout)
    # The kubelet reports this error with HTTP status 200.
    if response.status != 200 or response.error or response.body.startswith(b"unable to retrieve container logs"):
        raise _UnreadableLogError(response.error or response.body[:300].decode(errors="replace"))
    return response.body


def _iter_tails(
    client: ApiClient,
    probe: LogMatchProbe | LogTailProbe,
    *,
    line_count: int,
    max_bytes: int,
    timeout: float,
    is_previous: bool = False,
) -> Iterator[bytes]:
    """Yield shorter and shorter tails, until one includes the newest line: limitBytes cuts off the end of a tail."""
    while line_count:
        previous = str(is_previous).lower()
        tail = _read_log(client, probe, max_bytes=max_bytes, timeout=timeout, tailLines=line_count, previous=previous)
        line_count = min(line_count // 2, max(tail.count(b"\n"), 1)) if len(tail) >= max_bytes else 0
        yield tail


class LogSearch:
    """Searches one run of a container. After the first read, it reads only the lines that were written since."""

    def __init__(self, probe: LogMatchProbe, clients: ProbeClients) -> None:
        self._probe = probe
        self._clients = clients
        self._clock = clients.api.clock
        self._has_matched = False
        self._mismatch = NO_MATCH
        # No line that was written before this monotonic time matches.
        self._searched_until = -math.inf
        self._request_duration = 0.0
        self._next_full_read_time = -math.inf
        self._full_read_interval = _INITIAL_FULL_READ_INTERVAL_SECONDS

    def __call__(self) -> ProbeResult[None]:
        try:
            self._has_matched = self._has_matched or self._search_log()
        except _UnreadableLogError as error:
            return ProbeResult(None, succeeded=False, error=f"cannot be read: {error}")
        return ProbeResult(None) if self._has_matched else ProbeResult(None, succeeded=False, error=self._mismatch)

    def _search_log(self) -> bool:
        start_time = self._clock.get_monotonic_time()
        if start_time >= self._next_full_read_time:
            is_match = self._search_content(self._read_from_start())
            if self._mismatch.startswith(NO_MATCH):
                self._searched_until = start_time
                self._next_full_read_time = self._clock.get_monotonic_time() + self._full_read_interval
                self._full_read_interval *= 2
            return is_match
        # The kubelet subtracts sinceSeconds from its own clock, so a clock offset does not matter.
        since_seconds = math.ceil(start_time - self._searched_until + _OVERLAP_SECONDS + 2 * self._request_duration)
        content = self._read_from_start(sinceSeconds=since_seconds)
        # A request that reached the kubelet late may have skipped lines. The next one then covers them.
        has_gap = start_time + self._request_duration - since_seconds > self._searched_until
        if content and _MULTILINE_SYNTAX.search(self._probe.pattern):
            content = self._read_from_start()
        if content and self._search_content(content):
            return True
        if self._mismatch.startswith(NO_MATCH) and not has_gap:
            self._searched_until = start_time
        return False

    def _read_from_start(self, **parameters: object) -> bytes:
        start_time = self._clock.get_monotonic_time()
        content = _read_log(
            self._clients.api, self._probe, max_bytes=_MAX_LOG_BYTES, timeout=_LOG_TIMEOUT_SECONDS, **parameters
        )
        self._request_duration = self._clock.get_monotonic_time() - start_time
        return content

    def _search_content(self, content: bytes) -> bool:
        """Search `content` and, if it is truncated, the end of the log."""
        is_match = self._has_match(content)
        if is_match or len(content) < _MAX_LOG_BYTES:
            return is_match
        tails = _iter_tails(
            self._clients.api,
            self._probe,
            line_count=_MAX_LOG_LINES,
            max_bytes=_MAX_LOG_BYTES,
            timeout=_LOG_TIMEOUT_SECONDS,
        )
        is_match = any(map(self._has_match, tails))
        self._mismatch += f" in its first {_MAX_LOG_BYTES >> 20} MiB or its last {_MAX_LOG_LINES} lines"
        return is_match

    def _has_match(self, content: bytes) -> bool:
        if len(content) >= _MAX_LOG_BYTES:
            # `$` must not match where limitBytes has cut a line.
            content = content[: content.rfind(b"\n") + 1] or content
        self._mismatch = self._clients.matcher.describe_mismatch(self._probe.pattern, content)
        return not self._mismatch


REGISTRATIONS[LogMatchProbe] = Registration(LogSearch, is_proxied=True, max_concurrency=_MAX_CONCURRENT_SEARCHES)


@register_executor(LogTailProbe, is_proxied=True)
def _read_log_tail(probe: LogTailProbe, clients: ProbeClients) -> ProbeResult[list[str]]:
    # The container may have restarted or exited since its status was read, so the other run is the fallback.
    for is_previous in (probe.is_previous, not probe.is_previous):
        try:
            *_truncated_tails, tail = _iter_tails(
                clients.api,
                probe,
                line_count=probe.line_count,
                max_bytes=max(probe.line_count * _TAIL_BYTES_PER_LINE, _MIN_TAIL_BYTES),
                timeout=_TAIL_TIMEOUT_SECONDS,
                is_previous=is_previous,
            )
        except _UnreadableLogError:
            continue
        if tail:
            return ProbeResult(tail.decode(errors="replace").splitlines()[-probe.line_count :])
    return ProbeResult([])
