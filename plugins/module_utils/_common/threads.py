"""Daemon threads. concurrent.futures joins its workers at exit, so a stalled request would block the exit."""

from __future__ import annotations

import math
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_PARALLEL_CALLS = 8
# The kernel may deliver a signal to any thread, but Python runs the handler only when the main thread wakes up.
_SIGNAL_POLL_SECONDS = 0.1


def start_daemon_thread(target: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=target, daemon=True)
    thread.start()
    return thread


def start_thread(function: Callable[[], Result]) -> Callable[..., Result]:
    """Call `function` on a daemon thread, and return a function that waits for its result.

    That function re-raises the exception of `function`, and raises queue.Empty after its optional timeout in seconds.
    """
    outcomes: queue.SimpleQueue[Result | Exception] = queue.SimpleQueue()

    def run_function() -> None:
        try:
            outcomes.put(function())
        except Exception as error:
            outcomes.put(error)

    def wait_for_result(timeout: float = math.inf) -> Result:
        deadline = time.monotonic() + timeout
        while True:
            remaining_seconds = max(deadline - time.monotonic(), 0)
            try:
                outcome = outcomes.get(timeout=min(remaining_seconds, _SIGNAL_POLL_SECONDS))
            except queue.Empty:
                if remaining_seconds <= _SIGNAL_POLL_SECONDS:
                    raise
            else:
                if isinstance(outcome, Exception):
                    raise outcome
                return outcome

    start_daemon_thread(run_function)
    return wait_for_result


def map_in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return the results of `function` in the order of `items`, or raise the first exception."""
    pending = deque(enumerate(items))
    results: dict[int, Result] = {}
    errors: list[Exception] = []

    def process_items() -> None:
        with suppress(IndexError):
            while not errors:
                index, item = pending.popleft()
                try:
                    results[index] = function(item)
                except Exception as error:
                    errors.append(error)

    threads = [start_daemon_thread(process_items) for _index in range(min(MAX_PARALLEL_CALLS, len(pending)))]
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
    return [results[index] for index in sorted(results)]
