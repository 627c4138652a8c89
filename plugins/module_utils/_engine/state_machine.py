"""When a wait ends: a pure function of state, observation and time, so that it can be tested against any history.

The caches show all checks satisfied from `satisfied_since` on. That is only when the events arrived, and a watch can
lag or be dead. A success therefore needs a confirmation: every source is read again after that time, with no gap in
its events. The intervals in which each source is known to be satisfied then overlap for at least `stable_for`.

A slow source must not make a success rest on old reads of the others, so reads that have expired by then are repeated.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from enum import Enum
from typing import NamedTuple

from .._client.cache.source import ReadInfo
from .tunables import (
    INITIAL_READ_GRACE_SECONDS,
    MAX_CONFIRMATION_RETRIES,
    MAX_INITIAL_READ_SPREAD_SECONDS,
    MAX_READ_AGE_SECONDS,
    MIN_CONFIRMATION_INTERVAL_SECONDS,
)


class Timing(NamedTuple):
    """The options that determine when a wait ends. Durations are in seconds."""

    timeout: float
    # Check once, and do not wait for a change (`timeout: 0`).
    single_pass: bool = False
    stable_for: float = 0
    fail_fast: bool = True
    stuck_timeout: float | None = None
    poll_interval: float = 2
    # The part of `timeout` that had elapsed before the task started.
    spent_before_task: float = 0


class AggregateStatus(Enum):
    """The status of all checks according to the caches, without confirmation."""

    SATISFIED = "satisfied"
    UNSATISFIED = "unsatisfied"
    # Unsatisfied, and an object waits for a short timer or a Lease renewal. Even a single pass waits for that.
    PENDING_ON_TIMER = "pending on a timer"
    FAILED = "failed"
    STUCK = "stuck"
    # A request ended in a FatalError.
    REJECTED = "rejected"


class WaitOutcome(Enum):
    SATISFIED = "satisfied"
    TIMED_OUT = "timed out"
    FAILED = "failed"
    STUCK = "stuck"
    REJECTED = "rejected"


class Phase(Enum):
    # No source has posted anything but its initial read.
    INITIAL_READ = "initial read"
    WAITING = "waiting"
    # The caches show all checks satisfied, but not yet for `stable_for`.
    STABILIZING = "stabilizing"
    CONFIRMING = "confirming"


class Observation(NamedTuple):
    status: AggregateStatus
    # The sources that a success would be based on.
    sources: frozenset[Hashable]
    # Some source has not posted its first event yet.
    has_pending_reads: bool = False
    # The source of the event that caused this observation, if any, and its ReadInfo if that event is a snapshot.
    event_source: Hashable = None
    read: ReadInfo | None = None


class ReceivedRead(NamedTuple):
    info: ReadInfo
    arrival_time: float
    # How long the source took to deliver the read, including queueing, further pages and the replay of events.
    duration: float


class State(NamedTuple):
    start_time: float
    deadline: float
    phase: Phase = Phase.INITIAL_READ
    is_watching: bool = False
    satisfied_since: float | None = None
    last_reads: Mapping[Hashable, ReceivedRead] = {}
    # When a confirmation was last requested: from each source, and from any source.
    confirmation_times: Mapping[Hashable, float] = {}
    last_confirmation_time: float = -math.inf
    # How many confirmations were voided by unseen changes since the status became SATISFIED.
    confirmation_retries: int = 0
    # How many times expired reads were requested again since `satisfied_since`.
    refresh_count: int = 0


class Decision(NamedTuple):
    """The next state, and what the wait loop must do."""

    state: State
    # If set, the wait ends.
    outcome: WaitOutcome | None = None
    sources_to_confirm: frozenset[Hashable] = frozenset()
    should_start_watches: bool = False


def decide_next_step(timing: Timing, state: State, observation: Observation, now: float) -> Decision:
    """Call this on every tick, and for every event before or after which the status is SATISFIED."""
    state = _record_event(state, observation, now)
    if observation.status is AggregateStatus.SATISFIED:
        decision = _decide_when_satisfied(timing, state, observation, now)
    else:
        decision = _decide_when_unsatisfied(timing, state, observation, now)
    if decision.outcome:
        return decision
    state = decision.state
    if now >= state.deadline:
        return Decision(state, WaitOutcome.TIMED_OUT)
    if not state.is_watching and _needs_watches(timing, state, observation, now):
        return decision._replace(state=state._replace(is_watching=True), should_start_watches=True)
    return decision


def _record_event(state: State, observation: Observation, now: float) -> State:
    """Record the read, if there is one. A second event from any source ends Phase.INITIAL_READ."""
    source = observation.event_source
    if observation.read:
        is_subsequent_event = source in state.last_reads
        start_time = observation.read.request_time - observation.read.queue_seconds
        if _is_confirmation_pending(state, source):
            start_time = min(start_time, state.confirmation_times[source])
        read = ReceivedRead(observation.read, arrival_time=now, duration=now - start_time)
        state = state._replace(last_reads={**state.last_reads, source: read})
    else:
        is_subsequent_event = source in observation.sources
    return state._replace(phase=Phase.WAITING) if is_subsequent_event and state.phase is Phase.INITIAL_READ else state


def _is_confirmation_pending(state: State, source: Hashable) -> bool:
    read = state.last_reads.get(source)
    return read is not None and read.info.request_time < state.confirmation_times.get(source, -math.inf)


def _get_expired_sources(state: State, sources: frozenset[Hashable], now: float) -> frozenset[Hashable]:
    """Return the sources whose last read is too old for a success at `now`."""

    def is_expired(read: ReceivedRead) -> bool:
        return now - read.arrival_time > (MAX_READ_AGE_SECONDS + read.duration) * 2.0**state.refresh_count

    return frozenset(source for source in sources if is_expired(state.last_reads[source]))


def _do_versions_agree(reads: list[ReadInfo]) -> bool:
    """Return whether no object is newer than the oldest list."""
    return max(read.max_object_version for read in reads) <= min(read.resource_version for read in reads)


def _is_one_instant(reads: list[ReadInfo]) -> bool:
    if not reads or (len(reads) == 1 and reads[0].is_atomic):
        return True
    spread = max(read.response_time for read in reads) - min(read.request_time for read in reads)
    return _do_versions_agree(reads) and spread <= MAX_INITIAL_READ_SPREAD_SECONDS


def _apply_unseen_changes(timing: Timing, state: State, observation: Observation) -> State:
    """Reset `satisfied_since` if a poll shows that objects changed without an event."""
    read = observation.read
    # With stable_for, nothing is reset: the result notes that polling can miss a change.
    if not (read and read.has_unseen_changes) or state.satisfied_since is None or timing.stable_for:
        return state
    # A single atomic list shows one instant, so it needs no other read to agree with it.
    if state.confirmation_retries >= MAX_CONFIRMATION_RETRIES or (len(observation.sources) == 1 and read.is_atomic):
        return state
    was_confirming = state.satisfied_since <= state.last_confirmation_time
    return state._replace(satisfied_since=None, confirmation_retries=state.confirmation_retries + was_confirming)


def _decide_when_satisfied(timing: Timing, state: State, observation: Observation, now: float) -> Decision:
    if state.phase is Phase.INITIAL_READ and not timing.stable_for:
        reads = [state.last_reads[source].info for source in observation.sources]
        if _is_one_instant(reads) and not _get_expired_sources(state, observation.sources, now):
            return Decision(state, WaitOutcome.SATISFIED)
        if _do_versions_agree(reads):
            # The latest reads count as one instant, so only the earlier ones need a confirmation.
            state = state._replace(satisfied_since=now - MAX_INITIAL_READ_SPREAD_SECONDS)
    state = _apply_unseen_changes(timing, state, observation)
    has_gap = observation.read and observation.read.has_gap
    satisfied_since = now if state.satisfied_since is None or has_gap else state.satisfied_since
    if satisfied_since != state.satisfied_since:
        state = state._replace(refresh_count=0)
    stable_at = satisfied_since + timing.stable_for
    if now < stable_at:
        return Decision(state._replace(satisfied_since=satisfied_since, phase=Phase.STABILIZING))
    state = state._replace(satisfied_since=satisfied_since, phase=Phase.CONFIRMING)
    unconfirmed = [source for source in observation.sources if state.last_reads[source].info.request_time < stable_at]
    if not unconfirmed:
        return _decide_when_confirmed(state, observation.sources, now)
    sources = frozenset(source for source in unconfirmed if state.confirmation_times.get(source, -math.inf) < stable_at)
    if not sources or now < state.last_confirmation_time + MIN_CONFIRMATION_INTERVAL_SECONDS:
        return Decision(state)
    return _request_confirmations(state, sources, now)


def _decide_when_confirmed(state: State, sources: frozenset[Hashable], now: float) -> Decision:
    """Succeed unless a read has expired. Repeat the expired reads when the previous round of repetitions has ended."""
    if state.refresh_count and any(_is_confirmation_pending(state, source) for source in sources):
        return Decision(state)
    expired = _get_expired_sources(state, sources, now)
    if not expired:
        return Decision(state, WaitOutcome.SATISFIED)
    return _request_confirmations(state._replace(refresh_count=state.refresh_count + 1), expired, now)


def _request_confirmations(state: State, sources: frozenset[Hashable], now: float) -> Decision:
    confirmation_times = {**state.confirmation_times, **dict.fromkeys(sources, now)}
    state = state._replace(confirmation_times=confirmation_times, last_confirmation_time=now)
    return Decision(state, sources_to_confirm=sources)


def _decide_when_unsatisfied(timing: Timing, state: State, observation: Observation, now: float) -> Decision:
    status, has_pending_reads = observation.status, observation.has_pending_reads
    phase = Phase.INITIAL_READ if state.phase is Phase.INITIAL_READ and has_pending_reads else Phase.WAITING
    state = state._replace(satisfied_since=None, confirmation_retries=0, phase=phase)
    if status is AggregateStatus.REJECTED:
        return Decision(state, WaitOutcome.REJECTED)
    if status is AggregateStatus.FAILED and not (has_pending_reads and _is_in_grace_period(state, now)):
        return Decision(state, WaitOutcome.FAILED)
    if status is AggregateStatus.STUCK:
        return Decision(state, WaitOutcome.STUCK)
    if timing.single_pass and not has_pending_reads and status is not AggregateStatus.PENDING_ON_TIMER:
        return Decision(state, WaitOutcome.TIMED_OUT)
    return Decision(state)


def _needs_watches(timing: Timing, state: State, observation: Observation, now: float) -> bool:
    if timing.single_pass:
        return observation.status is AggregateStatus.PENDING_ON_TIMER
    return state.phase in (Phase.WAITING, Phase.STABILIZING) or not _is_in_grace_period(state, now)


def _is_in_grace_period(state: State, now: float) -> bool:
    return now < state.start_time + INITIAL_READ_GRACE_SECONDS
