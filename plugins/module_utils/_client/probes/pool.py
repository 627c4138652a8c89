"""A bounded pool of threads for probes. Jobs queue here and not in the client, so a removed job sends no request."""

from __future__ import annotations

import heapq
import itertools
import math
import threading
from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple, Protocol

from ..._common.clock import Clock
from ..._common.threads import start_daemon_thread


class Job(Protocol):
    # Jobs of one category share `max_concurrency`, and are assumed to be equally slow until they have run.
    category: Hashable
    max_concurrency: float
    # Whether the last run was slow. None before the first run.
    was_slow: bool | None

    def run(self) -> None:
        """This must not raise."""


class _Group(NamedTuple):
    category: Hashable
    was_slow: bool | None


class FairQueue:
    """Shares `capacity` slots between groups of jobs, and keeps the last slot from slow ones. Not thread-safe."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._due_times: dict[Job, float] = {}
        # A heap of (due time, sequence number, job). An entry that differs from _due_times is obsolete.
        self._timers: list[tuple[float, int, Job]] = []
        self._sequence_numbers = itertools.count()
        # The jobs that are due, as ordered sets. The group that was served last is at the end.
        self._due_jobs: dict[_Group, dict[Job, None]] = {}
        self._running_jobs: dict[Job, _Group] = {}
        self._was_first_run_slow: dict[Hashable, bool | None] = {}

    @property
    def has_jobs(self) -> bool:
        """Whether any job is scheduled, for now or later."""
        return bool(self._due_times)

    @property
    def next_due_time(self) -> float:
        return self._timers[0][0] if self._timers else math.inf

    def schedule_job(self, job: Job, due_time: float) -> None:
        """Run `job` at `due_time`, unless it is due earlier. A running job is repeated only after it has finished."""
        if due_time < self._due_times.get(job, math.inf):
            self._due_times[job] = due_time
            self._add_timer(job)

    def remove_job(self, job: Job) -> None:
        self._due_times.pop(job, None)
        for jobs in self._due_jobs.values():
            jobs.pop(job, None)

    def start_next_job(self, now: float) -> Job | None:
        """Return the first due job of the group that has the fewest running, or None if no job may start."""
        while self.next_due_time <= now:
            due_time, _sequence_number, job = heapq.heappop(self._timers)
            if self._due_times.get(job) == due_time and job not in self._running_jobs:
                self._due_jobs.setdefault(_Group(job.category, job.was_slow), {})[job] = None
        running_counts = Counter(self._running_jobs.values())
        groups = [group for group, jobs in self._due_jobs.items() if jobs and self._can_start(group, next(iter(jobs)))]
        if not groups:
            return None
        group = min(groups, key=running_counts.__getitem__)
        jobs = self._due_jobs[group] = self._due_jobs.pop(group)
        job = next(iter(jobs))
        del jobs[job], self._due_times[job]
        self._running_jobs[job] = group
        return job

    def finish_job(self, job: Job) -> None:
        if self._running_jobs.pop(job).was_slow is None:
            self._was_first_run_slow[job.category] = job.was_slow
        if job in self._due_times:
            self._add_timer(job)

    def _add_timer(self, job: Job) -> None:
        heapq.heappush(self._timers, (self._due_times[job], next(self._sequence_numbers), job))

    def _can_start(self, group: _Group, job: Job) -> bool:
        is_slow = self._was_first_run_slow.get(group.category) if group.was_slow is None else group.was_slow
        slot_count = max(self._capacity - 1, 1) if is_slow else self._capacity
        category_count = sum(other.category == group.category for other in self._running_jobs.values())
        return len(self._running_jobs) < slot_count and category_count < job.max_concurrency


class WorkerPool:
    """Runs the jobs of a FairQueue on at most `capacity` daemon threads, which start on demand."""

    def __init__(self, capacity: int, clock: Clock) -> None:
        self._capacity = capacity
        self._clock = clock
        # Guards all of the following fields.
        self._condition = threading.Condition()
        self._queue = FairQueue(capacity)
        self._thread_count = self._busy_count = 0
        self._is_closed = False

    def schedule_job(self, job: Job, due_time: float) -> None:
        with self._condition:
            self._queue.schedule_job(job, due_time)
            self._wake_worker()

    def remove_job(self, job: Job) -> None:
        with self._condition:
            self._queue.remove_job(job)

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()

    def _wake_worker(self) -> None:
        if self._busy_count < self._thread_count:
            self._condition.notify()
        elif self._thread_count < self._capacity:
            start_daemon_thread(self._run_worker)
            self._thread_count += 1

    def _run_worker(self) -> None:
        while job := self._wait_for_job():
            job.run()
            with self._condition:
                self._busy_count -= 1
                self._queue.finish_job(job)

    def _wait_for_job(self) -> Job | None:
        """Return None when the pool is closed."""
        with self._condition:
            while not self._is_closed:
                now = self._clock.get_monotonic_time()
                if job := self._queue.start_next_job(now):
                    self._busy_count += 1
                    if self._queue.has_jobs:
                        # Another worker must take the next job, or wait for its timer.
                        self._wake_worker()
                    return job
                self._condition.wait(min(self._queue.next_due_time - now, threading.TIMEOUT_MAX))
        return None
