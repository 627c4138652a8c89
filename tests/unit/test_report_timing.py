"""When the report sends requests, writes progress and gives up, on a fake clock."""

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.probes import ProbeResult
from ansible_collections.kubeready.core.plugins.module_utils._engine.state_machine import Timing, WaitOutcome
from ansible_collections.kubeready.core.plugins.module_utils._engine.wait_loop import WaitLoop
from ansible_collections.kubeready.core.plugins.module_utils._report.diagnosis_runner import DiagnosisRunner
from ansible_collections.kubeready.core.plugins.module_utils._report.progress import ProgressReporter
from ansible_collections.kubeready.core.plugins.module_utils._report.result import build_failure_result

from .engine_builders import build_object, build_resource_check
from .fake_informers import FakeInformerFactory, build_fake_client

TIMEOUT = 30


class UnreadyWait:
    """A wait for one ConfigMap that never becomes ready. The API server answers only its first list."""

    def __init__(self):
        client = build_fake_client()
        client.last_response_time = client.clock.now
        self.clock, self.start_time = client.clock, client.clock.now
        self.loop = WaitLoop(
            [build_resource_check()], client, Timing(TIMEOUT), self.start_time, factory_class=self._create_factory
        )
        obj = build_object("a", "pending")
        obj["metadata"]["uid"] = "uid-a"
        self.factory.reflectors[0].post_snapshot(obj)

    def _create_factory(self, *arguments):
        self.factory = FakeInformerFactory(*arguments)
        return self.factory

    @property
    def elapsed(self):
        return self.clock.now - self.start_time


def test_diagnosis_starts_its_requests_shortly_before_the_deadline():
    wait, ticks_with_requests = UnreadyWait(), []
    diagnosis = DiagnosisRunner(wait.loop, log_lines=0)

    def on_tick():
        diagnosis.prefetch_causes()
        if wait.factory.probers:
            ticks_with_requests.append(wait.elapsed)

    assert wait.loop.run(on_tick) is WaitOutcome.TIMED_OUT
    assert ticks_with_requests[0] == pytest.approx(TIMEOUT - 1.5, abs=0.11)


@pytest.mark.parametrize(("is_answered", "overrun"), [(True, 0), (False, 1)])
def test_diagnosis_without_a_response_ends_one_second_after_the_deadline(is_answered, overrun):
    wait = UnreadyWait()
    diagnosis = DiagnosisRunner(wait.loop, log_lines=0)
    outcome = wait.loop.run(diagnosis.prefetch_causes)
    if is_answered:
        wait.factory.probers[0].post_result(ProbeResult([]))
    result = build_failure_result(wait.loop, outcome, diagnosis, wait.elapsed)
    assert wait.elapsed == pytest.approx(TIMEOUT + overrun, abs=0.02)
    assert ("the diagnosis is incomplete" in result["msg"]) is not is_answered


def test_progress_is_silent_for_the_first_second():
    wait, write_times = UnreadyWait(), []
    reporter = ProgressReporter(lambda _line: write_times.append(wait.elapsed))
    diagnosis = DiagnosisRunner(wait.loop, log_lines=0)
    wait.loop.run(lambda: reporter.report_progress(wait.loop, diagnosis))
    assert write_times[0] == pytest.approx(1.05, abs=0.06)


def test_progress_shows_a_cause_once_and_the_final_diagnosis_reads_it_again():
    wait, lines = UnreadyWait(), []
    reporter, diagnosis = ProgressReporter(lines.append), DiagnosisRunner(wait.loop, log_lines=0)
    event = {"involvedObject": {"uid": "uid-a"}, "reason": "SyncFailed", "message": "quota exceeded"}

    def on_tick():
        diagnosis.prefetch_causes()
        reporter.report_progress(wait.loop, diagnosis)
        for prober in wait.factory.probers[:1]:
            prober.post_result(
                ProbeResult([prober.probe.transform({**event, "lastTimestamp": "2999-01-01T00:00:00Z"})])
            )

    wait.loop.run(on_tick)
    assert [line.splitlines()[1:] for line in lines] == [[], ["  SyncFailed: quota exceeded"]]
    assert [prober.is_running for prober in wait.factory.probers] == [False, True]
