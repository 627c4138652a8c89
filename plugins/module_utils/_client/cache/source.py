"""The interface of reflectors and probers, and the events that they post to the engine."""

from __future__ import annotations

import random
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, Union

from ..._common.clock import SYSTEM_CLOCK, Clock
from ..._common.resource_types import ApiResource, ObjectKey
from ..._common.threads import start_daemon_thread
from ..errors import ClientError, FatalError
from ..tunables import INITIAL_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS


class ReadInfo(NamedTuple):
    """Metadata of one read. The store matched the server at some time between request_time and response_time."""

    request_time: float
    response_time: float
    is_atomic: bool = True
    # The resourceVersion of the list, and the highest among its objects. A probe has neither.
    resource_version: float = float("inf")
    max_object_version: float = 0
    # Watch events since the previous read were lost.
    has_gap: bool = False
    # The source polls, so changes between two reads are not observed.
    is_polled: bool = False
    # Objects changed since the previous read, with no watch event for the change.
    has_unseen_changes: bool = False
    # How long a probe waited for a worker before request_time.
    queue_seconds: float = 0


class Snapshot(NamedTuple):
    """The store is synced after it applies `changes`: the transformed value of each key, or None if deleted."""

    read_info: ReadInfo
    changes: Mapping[Any, Any]
    resource: ApiResource | None = None


class ObjectChange(NamedTuple):
    """One watch event. `value` is the transformed object, or None if it was deleted or is no longer selected."""

    key: ObjectKey
    value: Any


# After an exception, the source is not synced until its next Snapshot.
SourceEvent = Union[Snapshot, ObjectChange, Exception]


class PollSettings(NamedTuple):
    poll_interval: float
    # Set with stable_for: a confirmation must also account for objects that were created and deleted in between.
    replay_events: bool


class EventSource(Protocol):
    def start(self) -> None:
        """Make the first read."""

    def start_watching(self) -> None:
        """Continue after the first read. Many waits need only that read."""

    def request_confirmation(self) -> None:
        """Post a Snapshot whose request starts after this call."""

    def stop(self) -> None: ...

    def interrupt_wait(self) -> None:
        """Cancel the watch that is open or waiting for a slot, so that it restarts with the current priority."""


class Backoff:
    """Exponential backoff with jitter."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._seconds = INITIAL_BACKOFF_SECONDS

    def get_next_delay(self, error: ClientError) -> float:
        jittered_delay = self._seconds * random.uniform(0.7, 1)  # noqa: S311
        self._seconds = min(self._seconds * 2, MAX_BACKOFF_SECONDS)
        return max(jittered_delay, error.retry_after)


class ThreadedSource:
    """An EventSource that calls `_run_step` in a loop on a daemon thread, with backoff after a ClientError."""

    def __init__(
        self, poll_settings: PollSettings, post_event: Callable[[SourceEvent], None], *, clock: Clock = SYSTEM_CLOCK
    ) -> None:
        self._clock = clock
        self._poll_settings = poll_settings
        self._post_event = post_event
        self._is_watching = False
        self._is_read_requested = True
        self._wakeup = threading.Event()
        self._stopped = threading.Event()
        self._backoff = Backoff()

    def start(self) -> None:
        start_daemon_thread(self._run_loop)

    def start_watching(self) -> None:
        self._is_watching = True
        self._wakeup.set()

    def request_confirmation(self) -> None:
        self._is_read_requested = True
        self.interrupt_wait()

    def stop(self) -> None:
        self._stopped.set()
        self.interrupt_wait()

    def interrupt_wait(self) -> None:
        self._wakeup.set()

    def _sleep(self, seconds: float) -> bool:
        """Return True after `seconds`, or False as soon as a read or a stop is requested.

        Before `start_watching` is called, there is no timeout.
        """
        deadline = self._clock.get_monotonic_time() + seconds
        while not (self._is_read_requested or self._stopped.is_set()):
            remaining_seconds = deadline - self._clock.get_monotonic_time()
            if self._is_watching and remaining_seconds <= 0:
                return True
            self._clock.wait_for_event(self._wakeup, remaining_seconds if self._is_watching else None)
            self._wakeup.clear()
        return False

    def _run_loop(self) -> None:
        while not self._stopped.is_set():
            try:
                self._run_step()
            except ClientError as error:
                error.__context__ = error.__traceback__ = None
                if isinstance(error, FatalError):
                    self._post_event(error)
                    return
                self._handle_error(error)
                self._clock.wait_for_event(self._stopped, self._backoff.get_next_delay(error))
            except Exception as error:
                self._post_event(error)
                return

    def _run_step(self) -> None:
        raise NotImplementedError

    def _handle_error(self, error: ClientError) -> None:
        raise NotImplementedError
