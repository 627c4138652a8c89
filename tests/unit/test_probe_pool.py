import math
import queue
import threading

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._client.cache.source import PollSettings
from ansible_collections.kubeready.core.plugins.module_utils._client.errors import FatalError, TooManyRequestsError
from ansible_collections.kubeready.core.plugins.module_utils._client.probes.pool import FairQueue, WorkerPool
from ansible_collections.kubeready.core.plugins.module_utils._client.probes.prober import Prober
from ansible_collections.kubeready.core.plugins.module_utils._common.clock import SYSTEM_CLOCK
from ansible_collections.kubeready.core.plugins.module_utils._common.probes import ApiHealthProbe, ProbeResult
from ansible_collections.kubeready.core.plugins.module_utils._engine.state_machine import (
    AggregateStatus,
    Observation,
    State,
    Timing,
    WaitOutcome,
    decide_next_step,
)

from .fake_clock import FakeClock


class FakeJob:
    def __init__(self, category, was_slow=None, max_concurrency=math.inf, run=None):
        self.category, self.was_slow, self.max_concurrency, self.run = category, was_slow, max_concurrency, run


def build_queue(jobs, capacity=3):
    job_queue = FairQueue(capacity)
    for job in jobs:
        job_queue.schedule_job(job, 0)
    return job_queue


def start_jobs(job_queue, now=0):
    return list(iter(lambda: job_queue.start_next_job(now), None))


def test_fair_queue_removed_job_never_starts():
    jobs = [FakeJob("kubelet") for _ in range(5)]
    job_queue = build_queue(jobs)
    assert start_jobs(job_queue) == jobs[:3]
    job_queue.remove_job(jobs[3])
    job_queue.finish_job(jobs[0])
    job_queue.finish_job(jobs[1])
    assert start_jobs(job_queue) == [jobs[4]]


def test_fair_queue_other_category_overtakes_a_backlog():
    http_job = FakeJob("http")
    assert http_job in start_jobs(build_queue([*(FakeJob("kubelet") for _ in range(100)), http_job]))


def test_fair_queue_slow_jobs_leave_a_slot_for_a_quick_one_of_their_category():
    job_queue = build_queue([FakeJob("http") for _ in range(100)])
    for job in start_jobs(job_queue):
        job.was_slow = True
        job_queue.schedule_job(job, 0)
        job_queue.finish_job(job)
    assert len(start_jobs(job_queue)) == 2
    quick_job = FakeJob("http", was_slow=False)
    job_queue.schedule_job(quick_job, 0)
    assert start_jobs(job_queue) == [quick_job]


def test_fair_queue_max_concurrency_limits_a_category():
    assert len(start_jobs(build_queue([FakeJob("log", max_concurrency=2) for _ in range(5)]))) == 2


def test_fair_queue_job_scheduled_while_running_repeats_after_it_finishes():
    job = FakeJob("http")
    job_queue = build_queue([job])
    assert start_jobs(job_queue) == [job]
    job_queue.schedule_job(job, 1)
    job_queue.schedule_job(job, 10)
    assert start_jobs(job_queue, now=2) == []
    job_queue.finish_job(job)
    assert start_jobs(job_queue, now=2) == [job]
    job_queue.finish_job(job)
    assert start_jobs(job_queue, now=20) == []


def test_worker_pool_with_many_jobs_uses_exactly_its_capacity():
    pool, barrier, threads = WorkerPool(4, SYSTEM_CLOCK), threading.Barrier(4), queue.SimpleQueue()

    def run_job():
        barrier.wait(60)
        threads.put(threading.current_thread())

    for _ in range(300):
        pool.schedule_job(FakeJob("dry run", run=run_job), SYSTEM_CLOCK.get_monotonic_time() + 0.01)
    distinct_threads = {threads.get(timeout=60) for _ in range(300)}
    pool.close()
    for thread in distinct_threads:
        thread.join(60)
    assert [thread.is_alive() for thread in distinct_threads] == [False] * 4


class ProberHarness:
    """A started Prober whose runs return or raise `outcomes`."""

    def __init__(self, *outcomes):
        self.clock, self.job_queue, self.outcomes, self.events = FakeClock(now=0), FairQueue(1), list(outcomes), []
        settings = PollSettings(2, replay_events=False)
        self.prober = Prober(
            ApiHealthProbe(""), self._run_probe, self.job_queue, settings, self.events.append, clock=self.clock
        )
        self.request_times = []
        self.prober.start()

    def _run_probe(self):
        self.request_times.append(self.clock.now)
        outcome = self.outcomes.pop(0)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def run_until(self, end_time):
        while self.job_queue.next_due_time <= end_time:
            self.clock.now = max(self.clock.now, self.job_queue.next_due_time)
            for job in start_jobs(self.job_queue, self.clock.now):
                job.run()
                self.job_queue.finish_job(job)
        self.clock.now = end_time
        return self.request_times


def test_prober_repeats_only_between_start_watching_and_stop():
    harness = ProberHarness(*[ProbeResult(None, succeeded=False)] * 3)
    assert harness.run_until(5) == [0]
    harness.prober.start_watching()
    assert harness.run_until(6) == [0, 5, 5.5]
    harness.prober.stop()
    assert harness.run_until(60) == [0, 5, 5.5]


def test_prober_confirmation_respects_retry_after():
    harness = ProberHarness(TooManyRequestsError("429", retry_after=3), ProbeResult(None))
    harness.run_until(1)
    harness.prober.request_confirmation()
    assert harness.run_until(60) == [0, 3]


@pytest.mark.parametrize("error", [FatalError("rejected"), KeyError("metadata")])
def test_prober_fatal_or_unexpected_error_is_posted_and_not_retried(error):
    harness = ProberHarness(error)
    harness.run_until(1)
    harness.prober.request_confirmation()
    assert (harness.run_until(60), harness.events) == ([0], [error])


def count_requests_until_success(probe_count, request_seconds):
    """Run the state machine on successful probes that share one worker."""
    clock, job_queue, events = FakeClock(now=0), FairQueue(1), []

    def run_probe():
        clock.advance(request_seconds)
        return ProbeResult(None)

    settings, probers = PollSettings(2, replay_events=False), {}
    for probe in (ApiHealthProbe(str(index)) for index in range(probe_count)):
        probers[probe] = Prober(probe, run_probe, job_queue, settings, events.append, clock=clock)
        probers[probe].start()
    timing, state, sources = Timing(3600), State(0, 3600), frozenset()
    while True:
        job = job_queue.start_next_job(clock.now)
        job.run()
        job_queue.finish_job(job)
        (probe,) = events[-1].changes
        sources |= {probe}
        is_pending = len(sources) < probe_count
        status = AggregateStatus.UNSATISFIED if is_pending else AggregateStatus.SATISFIED
        observation = Observation(status, sources, is_pending, probe, events[-1].read_info)
        decision = decide_next_step(timing, state, observation, clock.now)
        if decision.outcome:
            assert decision.outcome is WaitOutcome.SATISFIED
            return len(events)
        state = decision.state
        for prober in probers.values() if decision.should_start_watches else ():
            prober.start_watching()
        for source in decision.sources_to_confirm:
            probers[source].request_confirmation()


@pytest.mark.parametrize("request_seconds", [0.02, 0.05, 0.2, 1])
def test_probes_that_saturate_the_pool_succeed_within_four_rounds(request_seconds):
    assert count_requests_until_success(100, request_seconds) <= 400
