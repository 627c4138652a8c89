"""A clock that advances only when a test moves it or the code under test waits."""

import queue

from ansible_collections.kubeready.core.plugins.module_utils._common.clock import Clock


class FakeClock(Clock):
    def __init__(self, now=1000.0, epoch_offset=1_700_000_000.0):
        self.now = now
        self.epoch_offset = epoch_offset

    def advance(self, seconds):
        self.now += seconds

    def get_monotonic_time(self):
        return self.now

    def get_wall_time(self):
        return self.now + self.epoch_offset

    def wait_for_event(self, event, timeout):
        if not event.is_set():
            assert timeout is not None, "the code under test would block forever"
            self.advance(timeout)
        return event.is_set()

    def wait_for_item(self, items, timeout):
        if items.empty():
            assert timeout is not None, "the code under test would block forever"
            self.advance(timeout)
            raise queue.Empty
        return items.get()
