"""Runs the state machine against random histories of a few sources behind an unreliable network, in simulated time."""

import bisect
import heapq
import itertools
import math
import random
from typing import NamedTuple

from ansible_collections.kubeready.core.plugins.module_utils._client.cache.source import ReadInfo

TIMEOUT_SECONDS, TICK_SECONDS = 60, 0.1
# The oracle accepts a source that regressed at most this long, plus this multiple of its read duration, before the end.
MAX_REGRESSION_AGE_SECONDS, MAX_REGRESSION_AGE_READ_DURATIONS = 4, 4


class Change(NamedTuple):
    timestamp: float
    is_satisfied: bool
    resource_version: int


class SimulatedSource:
    """The true history of one informer's objects, and what the engine has received of it."""

    def __init__(self, changes, *, has_versions, probe_seconds=0):
        self.changes, self.has_versions = changes, has_versions
        # The time that a probe's backend takes to respond.
        self.probe_seconds = probe_seconds
        self.max_read_duration = 0
        # An additional delay of its events, as for a fast probe that is repeated only after an idle interval.
        self.event_delay = 0
        self.is_cache_satisfied, self.is_synced, self.has_responded = False, False, False
        self.last_sent_index = 0
        # A source has one thread, so its events arrive in order.
        self.last_arrival_time = 0

    def get_change_index(self, timestamp):
        return bisect.bisect_right(self.changes, timestamp, key=lambda change: change.timestamp) - 1

    def get_satisfied_intervals(self):
        ends = [change.timestamp for change in self.changes[1:]] + [math.inf]
        return [(change.timestamp, end) for change, end in zip(self.changes, ends, strict=True) if change.is_satisfied]


class Simulation:
    def __init__(self, seed, *, converges, has_slow_probes=False):
        """If `converges`, all sources stay satisfied after about 10 seconds, while the network faults continue."""
        self.rng = rng = random.Random(seed)
        self.converges = converges
        self.stable_for, self.latency = rng.choice([0, 0, 2]), rng.choice([0.01, 0.3, 1.5])
        change_interval, source_count = rng.choice([0.2, 1, 4]), rng.randint(1, 4)
        if has_slow_probes:
            # With frequent changes, no success would be possible within a slow probe's duration.
            change_interval, source_count = 8, rng.randint(1, 2)
            self.latency = rng.choice([0.01, 0.01, 0.3, 1.5])
        histories = [[Change(-1, rng.random() < 0.6, 0)] for _ in range(source_count)]
        timestamp, self.change_times = 0, []
        end_time = 10 if converges else TIMEOUT_SECONDS
        while (timestamp := timestamp + rng.expovariate(source_count / change_interval)) < end_time:
            self._append_change(rng.choice(histories), timestamp)
        for changes in histories if converges else ():
            if not changes[-1].is_satisfied:
                self._append_change(changes, timestamp := timestamp + 0.01)
        self.sources = [SimulatedSource(changes, has_versions=rng.random() < 0.8) for changes in histories]
        # Until this time, a read that needs no confirmation is pending, such as the probe of a silent kubelet.
        self.unconfirmed_read_time = 0
        self.watch_failure_end_time = math.inf
        if has_slow_probes:
            self._add_slow_probes()
            # Each watch failure voids a confirmation, and one with a slow probe rarely fits between two failures.
            self.watch_failure_end_time = end_time
        self._events, self._sequence_numbers = [], itertools.count()

    def _add_slow_probes(self):
        for source in () if self.converges else self.sources:
            source.event_delay = 10
        probe_count = self.rng.randint(0, 2)
        self.unconfirmed_read_time = self.rng.choice([0, 8]) if probe_count else 8
        for _ in range(probe_count):
            probe_seconds = self.rng.choice([3, 10])
            self.sources.append(SimulatedSource([Change(-1, True, 0)], has_versions=False, probe_seconds=probe_seconds))

    def _append_change(self, changes, timestamp):
        self.change_times.append(timestamp)
        changes.append(Change(timestamp, not changes[-1].is_satisfied, len(self.change_times)))

    def _post_event(self, source, arrival_time, event_type, is_satisfied=None, read=None):
        source.last_arrival_time = max(source.last_arrival_time, arrival_time)
        event = source, event_type, is_satisfied, read
        heapq.heappush(self._events, (source.last_arrival_time, next(self._sequence_numbers), event))

    def _post_changes(self, source, last_index, arrival_time):
        for change in source.changes[source.last_sent_index + 1 : last_index + 1]:
            self._post_event(source, arrival_time, "change", change.is_satisfied)
        source.last_sent_index = max(source.last_sent_index, last_index)

    def _simulate_list(self, source, now, *, has_gap=False, is_initial=False):
        rng = self.rng
        request_time = max(now, source.last_arrival_time)
        # Dropped requests are retried.
        while rng.random() < 0.2:
            request_time += rng.uniform(0.05, 1)
        response_time = request_time + rng.uniform(0, 2 * self.latency) + source.probe_seconds
        source.max_read_duration = max(source.max_read_duration, response_time - now)
        read_time = rng.uniform(request_time, response_time)
        index = max(source.get_change_index(read_time), source.last_sent_index)
        read = ReadInfo(request_time, response_time, has_gap=has_gap)
        if source.has_versions:
            read = read._replace(
                resource_version=sum(timestamp <= read_time for timestamp in self.change_times),
                max_object_version=source.changes[index].resource_version,
            )
        if not (has_gap or is_initial):
            self._post_changes(source, index, response_time)
        source.last_sent_index = index
        self._post_event(source, response_time, "snapshot", source.changes[index].is_satisfied, read)

    def _simulate_watch(self, source, now):
        """A watch lags by a random time, and occasionally expires or is disconnected."""
        if now < source.last_arrival_time or source.probe_seconds:
            return
        sample = self.rng.uniform(0 if now < self.watch_failure_end_time else 0.006, 1)
        if sample < 0.004:
            self._simulate_list(source, now + self.rng.uniform(0, 2), has_gap=True)
        elif sample < 0.006:
            self._post_event(source, now, "error")
            self._simulate_list(source, now + self.rng.uniform(0, 2))
        elif sample < 0.15:
            lag = source.event_delay + self.rng.expovariate(1)
            self._post_changes(source, source.get_change_index(now - lag), now)

    def _build_observation(self, module, event_source, read, now):
        is_read_pending = now < self.unconfirmed_read_time
        is_satisfied = not is_read_pending and all(
            source.is_synced and source.is_cache_satisfied for source in self.sources
        )
        return module.Observation(
            module.AggregateStatus.SATISFIED if is_satisfied else module.AggregateStatus.UNSATISFIED,
            frozenset(source for source in self.sources if source.is_synced),
            has_pending_reads=is_read_pending or not all(source.has_responded for source in self.sources),
            event_source=event_source,
            read=read,
        )

    def run_wait(self, module):
        """Return the name of the outcome and its time. `module` is state_machine or a mutant of it."""
        timing, state = module.Timing(TIMEOUT_SECONDS, stable_for=self.stable_for), module.State(0, TIMEOUT_SECONDS)
        for source in self.sources:
            self._simulate_list(source, 0, is_initial=True)
        next_tick_time, is_watching = 0, False
        while True:
            sender = read = None
            if self._events and self._events[0][0] <= next_tick_time:
                now, _, (sender, event_type, is_satisfied, read) = heapq.heappop(self._events)
                sender.is_synced = event_type == "snapshot" or (sender.is_synced and event_type == "change")
                sender.has_responded = True
                if is_satisfied is not None:
                    sender.is_cache_satisfied = is_satisfied
            else:
                now, next_tick_time = next_tick_time, next_tick_time + TICK_SECONDS
                for source in self.sources if is_watching else ():
                    self._simulate_watch(source, now)
            decision = module.decide_next_step(timing, state, self._build_observation(module, sender, read, now), now)
            if decision.outcome:
                return decision.outcome.name, now
            state, is_watching = decision.state, is_watching or decision.should_start_watches
            for source in self.sources:
                if source in decision.sources_to_confirm:
                    self._simulate_list(source, now)

    def is_success_justified(self, end_time):
        """The oracle: whether all sources were satisfied simultaneously, for stable_for, before `end_time`.

        Without stable_for, a source that has no resource versions may be one second apart from the others.
        """
        tolerance = (
            0 if self.stable_for or all(source.has_versions or source.probe_seconds for source in self.sources) else 1
        )
        intervals_by_source = [source.get_satisfied_intervals() for source in self.sources]
        candidate_times = [max(start, 0) for intervals in intervals_by_source for start, _ in intervals]
        return any(
            all(
                any(start <= candidate and candidate + self.stable_for < end + tolerance for start, end in intervals)
                for intervals in intervals_by_source
            )
            for candidate in candidate_times
            if candidate + self.stable_for <= end_time
        )

    def is_success_recent(self, end_time):
        """The oracle: whether each source was satisfied shortly before `end_time`, relative to its read duration."""
        for source in self.sources:
            max_age = MAX_REGRESSION_AGE_SECONDS + MAX_REGRESSION_AGE_READ_DURATIONS * source.max_read_duration
            intervals = source.get_satisfied_intervals()
            if not any(start <= end_time and end >= end_time - max_age for start, end in intervals):
                return False
        return True


def iter_oracle_violations(module, seeds, *, has_slow_probes=False):
    for seed in seeds:
        simulation = Simulation(seed, converges=seed % 4 == 0, has_slow_probes=has_slow_probes)
        outcome, end_time = simulation.run_wait(module)
        if outcome == "SATISFIED" and not simulation.is_success_justified(end_time):
            yield seed, "false success"
        elif outcome == "SATISFIED" and not simulation.is_success_recent(end_time):
            yield seed, "success on an old read"
        elif outcome != "SATISFIED" and simulation.converges:
            yield seed, "false timeout"
