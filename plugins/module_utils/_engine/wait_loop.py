"""WaitLoop: the event loop of a wait. All I/O is on other threads, so no request can delay it past its deadline."""

from __future__ import annotations

import queue
from collections.abc import Callable, Sequence

from .._client.api_client import ApiClient
from .._client.cache.source import ObjectChange, PollSettings, Snapshot, SourceEvent
from .._client.errors import ClientError
from .._common.log import LOGGER
from .._conditions.checks.check import Check
from .evaluator import Evaluator
from .informer_factory import InformerFactory
from .informers import Informer
from .state_machine import AggregateStatus, Observation, Phase, State, Timing, WaitOutcome, decide_next_step
from .tunables import MIN_WAIT_SECONDS, TICK_SECONDS

_STATUSES_THAT_CAN_BE_STUCK = AggregateStatus.UNSATISFIED, AggregateStatus.PENDING_ON_TIMER


class WaitLoop:
    def __init__(
        self,
        checks: Sequence[Check],
        client: ApiClient,
        timing: Timing,
        start_time: float,
        *,
        factory_class: type[InformerFactory] = InformerFactory,
    ) -> None:
        """Start the initial reads. `start_time` is the monotonic time from which `timing.timeout` counts."""
        if not checks:
            raise ValueError("a wait needs at least one check")
        self.client = client
        self.timing = timing
        self._clock = client.clock
        now = self._clock.get_monotonic_time()
        earliest_deadline = now + min(timing.timeout, MIN_WAIT_SECONDS)
        self.state = State(start_time, max(start_time + timing.timeout - timing.spent_before_task, earliest_deadline))
        self._events: queue.SimpleQueue[tuple[Informer, SourceEvent]] = queue.SimpleQueue()
        poll_settings = PollSettings(timing.poll_interval, replay_events=bool(timing.stable_for))
        self._factory = factory_class(
            client, poll_settings, lambda informer, event: self._events.put((informer, event))
        )
        self.evaluator = Evaluator(checks, self._factory, timing, now)

    def run(self, on_tick: Callable[[], None]) -> WaitOutcome:
        """Process events until the wait ends, and call `on_tick` every TICK_SECONDS."""
        next_tick_time = self.state.start_time + TICK_SECONDS
        informer: Informer | None = None
        event: SourceEvent | None = None
        while True:
            now = self._clock.get_monotonic_time()
            is_tick = now >= next_tick_time
            # While a check is unsatisfied anyway, consecutive object changes are evaluated as one batch.
            is_batching = (
                isinstance(event, ObjectChange) and self.state.phase is Phase.WAITING and not self._events.empty()
            )
            if is_tick or not is_batching:
                outcome = self._run_step(informer, event, now, is_tick=is_tick)
                if outcome:
                    return outcome
            if is_tick:
                on_tick()
                next_tick_time = self._clock.get_monotonic_time() + TICK_SECONDS
            wake_time = min(next_tick_time, self.evaluator.next_requeue_time, self.state.deadline)
            informer, event = self.receive_event(wake_time)

    def receive_event(self, deadline: float) -> tuple[Informer | None, SourceEvent | None]:
        """Apply the next event and return it with its informer.

        Returns (None, None) if no event arrives by `deadline`, or if the event's informer has been stopped.
        """
        if not self._events.empty():
            # Fast path for a batch of events. No other thread removes items, so this cannot block.
            informer, event = self._events.get()
        else:
            timeout = max(deadline - self._clock.get_monotonic_time(), 0)
            try:
                informer, event = self._clock.wait_for_item(self._events, timeout)
            except queue.Empty:
                return None, None
        if isinstance(event, Exception) and not isinstance(event, ClientError):
            # An unexpected exception ended the thread of the event source.
            raise event
        if informer not in self._factory.running_informers:
            return None, None
        self.evaluator.apply_event(informer, event, self._clock.get_monotonic_time())
        return informer, event

    def close(self) -> None:
        self._factory.close()

    def _run_step(
        self, informer: Informer | None, event: SourceEvent | None, now: float, *, is_tick: bool
    ) -> WaitOutcome | None:
        """Update the statuses, advance the state machine and carry out its decision."""
        evaluator = self.evaluator
        evaluator.process_queue(now)
        status = evaluator.get_aggregate_status()
        if is_tick and status in _STATUSES_THAT_CAN_BE_STUCK and evaluator.is_stuck(now):
            status = AggregateStatus.STUCK
        read = event.read_info if isinstance(event, Snapshot) and informer and not informer.skip_confirmation else None
        informers = evaluator.get_confirmation_informers()
        observation = Observation(status, informers, evaluator.has_pending_reads, informer, read)
        decision = decide_next_step(self.timing, self.state, observation, now)
        _log_transition(self.state, decision.state, observation, informer)
        self.state = decision.state
        if decision.sources_to_confirm:
            _request_confirmations(informers & decision.sources_to_confirm)
        if decision.should_start_watches:
            LOGGER.debug("starting watches")
            self._factory.start_watches()
        return decision.outcome


def _request_confirmations(informers: frozenset[Informer]) -> None:
    descriptions = sorted({informer.description for informer in informers})
    LOGGER.debug("requesting confirmation from %d informers: %s", len(informers), ", ".join(descriptions))
    for informer in informers:
        informer.request_confirmation()


def _log_transition(old: State, new: State, observation: Observation, informer: Informer | None) -> None:
    if old.satisfied_since is not None and new.satisfied_since != old.satisfied_since:
        if observation.status is not AggregateStatus.SATISFIED:
            cause = f"the aggregate status is {observation.status.value}"
        elif observation.read and observation.read.has_gap:
            cause = "watch events were lost"
        else:
            cause = "objects changed between two polls"
        voided = "confirmation" if old.phase is Phase.CONFIRMING else "stable_for interval"
        LOGGER.debug("%s voided by %s: %s", voided, informer.description if informer else "a timer", cause)
    if new.phase is not old.phase:
        LOGGER.debug("phase changed from %s to %s", old.phase.value, new.phase.value)
