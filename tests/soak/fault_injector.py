"""Injects random faults into one proxy, and logs when each was active."""

import time
from typing import NamedTuple

from tests.cluster import faults

# While one of these is active, no request succeeds or a watch is stale. The value is the proxy's responder.
TRANSIENT_FAULTS = {
    "429": faults.build_rejection(429, "TooManyRequests", headers={"Retry-After": 1}),
    "500": faults.build_rejection(500, "InternalError"),
    "503": faults.build_rejection(503, "ServiceUnavailable"),
    "401": faults.build_rejection(401, "Unauthorized"),
    "403": faults.build_rejection(403, "Forbidden"),
    "410": faults.build_rejection(410, "Expired"),
    "dropped connections": faults.drop_connection,
    "truncated responses": faults.truncate_response,
    "lagging watch": None,
    "frozen connections": faults.freeze_request,
}
# These leave the API server usable, so a long wait on ready objects must succeed while one stays active.
PERSISTENT_FAULTS = ("latency", "intermittent 429", "endpoint down", "endpoint frozen")


class FaultInterval(NamedTuple):
    start_time: float
    end_time: float
    name: str


class FaultInjector:
    def __init__(self, proxy):
        self._proxy = proxy
        self.history = []
        self.fault_count = 0

    def inject_random_fault(self, rng):
        """Sleep for a random time, then keep a random fault active for some seconds."""
        time.sleep(rng.uniform(1, 9))
        name, start_time = rng.choice([*TRANSIENT_FAULTS, *PERSISTENT_FAULTS]), time.monotonic()
        if name in PERSISTENT_FAULTS:
            self.start_persistent_fault(name, rng)
            time.sleep(rng.uniform(2, 6))
            self.clear_faults()
        else:
            self._inject_transient_fault(name, rng)
        # A persistent fault is logged too: it can cause a timeout in a short wait, which has no time to spare.
        self.history.append(FaultInterval(start_time, time.monotonic(), name))

    def _inject_transient_fault(self, name, rng):
        self.fault_count += 1
        watches = self._proxy.get_open_watches()
        self._proxy.fault = lambda _request: TRANSIENT_FAULTS[name]
        lagging_watches = rng.sample(watches, min(len(watches), 1)) if name == "lagging watch" else []
        for watch in watches if name == "frozen connections" else lagging_watches:
            watch.is_frozen = True
        if name not in ("lagging watch", "frozen connections"):
            self._proxy.close_connections()
        time.sleep(rng.uniform(0.2, 3))
        self._proxy.clear_fault()
        for watch in lagging_watches:
            watch.is_frozen = False

    def start_persistent_fault(self, name, rng):
        self.fault_count += 1
        if name == "latency":
            self._proxy.fault = lambda _request: faults.build_delay(rng.uniform(0, 0.8), rng.uniform(0, 0.8))
        elif name == "intermittent 429":
            self._proxy.fault = lambda _request: TRANSIENT_FAULTS["429"] if rng.random() < 0.25 else None
        else:
            is_frozen = name == "endpoint frozen"
            self._proxy.endpoints = ["healthy", "frozen" if is_frozen else "down"]
            for watch in self._proxy.get_open_watches()[::2]:
                watch.is_frozen = is_frozen
                if not is_frozen:
                    self._proxy.close_connections([watch])

    def clear_faults(self):
        self._proxy.endpoints = ["healthy"]
        self._proxy.clear_fault()
