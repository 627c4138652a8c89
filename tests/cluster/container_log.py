"""A container log that is served as the kubelet serves it."""

import time

from . import faults


class SimulatedLog:
    def __init__(self, lines=(), get_time=time.monotonic):
        """`lines` were written an hour ago."""
        self._get_time = get_time
        self._entries = [(get_time() - 3600, f"{line}\n") for line in lines]
        self.response_sizes = []

    def append_line(self, line):
        self._entries.append((self._get_time(), f"{line}\n"))

    def read_text(self, query):
        """limitBytes applies after tailLines and sinceSeconds, so it cuts off the newest lines."""
        entries = self._entries[-int(query.get("tailLines", 0)) :]
        since = self._get_time() - float(query.get("sinceSeconds", "inf"))
        text = "".join([line for timestamp, line in entries if timestamp >= since])[: int(query["limitBytes"])]
        self.response_sizes.append(len(text))
        return text

    def select_fault(self, request):
        """A value for `Proxy.fault` that serves this log for every pod."""
        return faults.build_response(200, self.read_text(request.query)) if request.path.endswith("/log") else None
