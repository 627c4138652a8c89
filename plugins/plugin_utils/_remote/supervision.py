"""Adds a timeout to Ansible's blocking calls to a target, and cleans up there when the task is interrupted."""

from __future__ import annotations

import contextvars
import os
import queue
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Generic, TypeVar

from ...module_utils._common.threads import start_thread

Result = TypeVar("Result")

_INTERRUPT_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_INTERRUPT_CLEANUP_SECONDS = 10.0
_ABORT_SECONDS = 1.0
_KILL_INTERVAL_SECONDS = 0.05


def _kill_child_processes() -> None:
    for children_path in Path("/proc/self/task").glob("*/children"):
        with suppress(OSError):
            for pid in children_path.read_text().split():
                os.kill(int(pid), signal.SIGKILL)


class RemoteCall(Generic[Result]):
    """Calls `function` on a thread, because Ansible blocks indefinitely on a stalled connection."""

    def __init__(self, function: Callable[[], Result]) -> None:
        context = contextvars.copy_context()
        self._get_result = start_thread(lambda: context.run(function))

    def wait_for_result(self, *, timeout: float) -> Result:
        """Return or raise what the function has. Raises queue.Empty after `timeout` seconds."""
        return self._get_result(max(timeout, 0))

    def abort(self) -> None:
        """Kill the call's ssh process, which would outlive the task, and those that Ansible starts to retry it."""
        deadline = time.monotonic() + _ABORT_SECONDS
        while True:
            _kill_child_processes()
            if time.monotonic() > deadline:
                return
            # The caller reports the timeout, not the exception that results from the kill.
            with suppress(Exception):
                try:
                    self.wait_for_result(timeout=_KILL_INTERVAL_SECONDS)
                except queue.Empty:
                    continue
            return


@contextmanager
def clean_up_on_interrupt(clean_up: Callable[[], None]) -> Iterator[None]:
    """Call `clean_up` on SIGINT or SIGTERM. Ansible's own handlers end the worker without running `finally`."""

    def restore_handlers() -> None:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)

    def handle_signal(signal_number: int, _frame: FrameType | None) -> None:
        # On its way out, Ansible's main process signals its workers again.
        for number in _INTERRUPT_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        call = RemoteCall(clean_up)
        # The task is ending, and cannot report an error.
        with suppress(Exception):
            try:
                call.wait_for_result(timeout=_INTERRUPT_CLEANUP_SECONDS)
            except queue.Empty:
                call.abort()
        restore_handlers()
        signal.raise_signal(signal_number)

    previous_handlers = {
        number: signal.signal(number, handle_signal)
        for number in _INTERRUPT_SIGNALS
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield
    finally:
        restore_handlers()
