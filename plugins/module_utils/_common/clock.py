"""The source of time for the client and the engine. Unit tests inject a subclass that never blocks."""

from __future__ import annotations

import queue
import threading
import time
from typing import TypeVar

Item = TypeVar("Item")


class Clock:
    def get_monotonic_time(self) -> float:
        return time.monotonic()

    def get_wall_time(self) -> float:
        """Return seconds since the epoch."""
        return time.time()

    def wait_for_event(self, event: threading.Event, timeout: float | None) -> bool:
        """Block until `event` is set or `timeout` seconds have passed, and return whether it is set."""
        return event.wait(timeout)

    def wait_for_item(self, items: queue.SimpleQueue[Item], timeout: float | None) -> Item:
        """Remove and return the next of `items`. Raises queue.Empty after `timeout` seconds."""
        return items.get(timeout=timeout)


SYSTEM_CLOCK = Clock()
