import logging

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.log import LOGGER
from ansible_collections.kubeready.core.plugins.module_utils._engine.state_machine import Timing, WaitOutcome
from ansible_collections.kubeready.core.plugins.module_utils._engine.wait_loop import WaitLoop

from .engine_builders import build_object, build_resource_check
from .fake_informers import FakeInformerFactory, build_fake_client


@pytest.fixture
def debug_log(caplog):
    """LOGGER does not propagate to the root logger, where caplog listens."""
    LOGGER.addHandler(caplog.handler)
    with caplog.at_level(logging.DEBUG, logger=LOGGER.name):
        yield caplog
    LOGGER.removeHandler(caplog.handler)


def start_wait(timeout=30, **timing):
    """Return a WaitLoop for all ConfigMaps, and its reflector."""
    client = build_fake_client()
    wait_loop = WaitLoop(
        [build_resource_check()], client, Timing(timeout, **timing), client.clock.now, factory_class=FakeInformerFactory
    )
    (informer,) = wait_loop.evaluator.check_informers
    return wait_loop, informer.source


def run_wait(wait_loop, *actions):
    """Return the outcome and the elapsed seconds. One of `actions` is called for each elapsed second."""
    clock, start_time, schedule = wait_loop.client.clock, wait_loop.state.start_time, list(enumerate(actions, 1))

    def run_due_action():
        if schedule and clock.now >= start_time + schedule[0][0]:
            schedule.pop(0)[1]()

    return wait_loop.run(run_due_action), pytest.approx(clock.now - start_time, abs=0.25)


def test_wait_loop_ready_initial_read_succeeds_without_watch():
    wait_loop, reflector = start_wait()
    reflector.post_snapshot(build_object("a"))
    assert run_wait(wait_loop) == (WaitOutcome.SATISFIED, 0)
    assert (reflector.is_watching, reflector.confirmation_count) == (False, 0)


def test_wait_loop_unanswered_confirmation_times_out():
    wait_loop, reflector = start_wait()
    reflector.post_snapshot(build_object("a", "pending"))
    assert run_wait(wait_loop, lambda: reflector.post_change(build_object("a"))) == (WaitOutcome.TIMED_OUT, 30)
    assert (reflector.is_watching, reflector.confirmation_count) == (True, 1)


@pytest.mark.parametrize(
    ("post_event", "expected_cause"),
    [
        (lambda source: source.post_change(build_object("a", "pending")), "the aggregate status is unsatisfied"),
        (lambda source: source.post_snapshot(has_gap=True), "watch events were lost"),
        (
            lambda source: source.post_snapshot(is_atomic=False, has_unseen_changes=True),
            "objects changed between two polls",
        ),
    ],
)
def test_wait_loop_voided_confirmation_logs_its_cause(debug_log, post_event, expected_cause):
    wait_loop, reflector = start_wait()
    reflector.post_snapshot(build_object("a", "pending"))
    run_wait(wait_loop, lambda: reflector.post_change(build_object("a")), lambda: post_event(reflector))
    assert debug_log.messages[:5] == [
        "phase changed from initial read to waiting",
        "starting watches",
        "phase changed from waiting to confirming",
        "requesting confirmation from 1 informers: informer of ConfigMap",
        f"confirmation voided by informer of ConfigMap: {expected_cause}",
    ]


def test_wait_loop_stable_for_succeeds_on_first_snapshot_after_interval():
    wait_loop, reflector = start_wait(stable_for=2.5)
    reflector.post_snapshot(build_object("a"))
    assert run_wait(wait_loop, *[reflector.post_snapshot] * 5) == (WaitOutcome.SATISFIED, 3)
    assert reflector.confirmation_count == 1


def test_wait_loop_stuck_object_ends_at_stuck_timeout():
    wait_loop, reflector = start_wait(stuck_timeout=5)
    reflector.post_snapshot(build_object("a", "stuck"))
    assert run_wait(wait_loop) == (WaitOutcome.STUCK, 5)


@pytest.mark.parametrize(("spent_seconds", "expected_seconds"), [(0, 30), (20, 10), (60, 1)])
def test_wait_loop_time_spent_before_task_shortens_deadline(spent_seconds, expected_seconds):
    wait_loop, _ = start_wait(spent_before_task=spent_seconds)
    assert run_wait(wait_loop) == (WaitOutcome.TIMED_OUT, expected_seconds)


def test_wait_loop_unexpected_source_exception_is_raised():
    wait_loop, reflector = start_wait()
    reflector.post_event(KeyError("metadata"))
    with pytest.raises(KeyError, match="metadata"):
        run_wait(wait_loop)


def test_wait_loop_event_from_stopped_source_is_ignored():
    wait_loop, reflector = start_wait()
    wait_loop.close()
    reflector.post_snapshot(build_object("a"))
    assert (reflector.is_running, wait_loop.receive_event(0)) == (False, (None, None))
    assert wait_loop.evaluator.has_pending_reads
