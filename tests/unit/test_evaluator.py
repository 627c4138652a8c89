import math

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._client.errors import (
    ClientError,
    FatalError,
    ForbiddenError,
)
from ansible_collections.kubeready.core.plugins.module_utils._conditions.model.status import make_pending_on_timer
from ansible_collections.kubeready.core.plugins.module_utils._engine.tunables import MAX_CHECK_NAMESPACES

from .engine_builders import (
    PENDING_STATUS,
    READY_STATUS,
    build_object,
    build_probe_check,
    build_resource_check,
    check_indexed_objects,
)
from .fake_informers import EvaluatorHarness


def test_evaluator_object_change_reevaluates_only_that_object():
    calls = []
    harness = EvaluatorHarness(build_resource_check(run=lambda name, context: calls.append(name)))
    (reflector,) = harness.reflectors
    reflector.post_snapshot(*map(build_object, "abc"))
    assert sorted(calls) == ["a", "b", "c"]
    calls.clear()
    harness.advance_clock(100)
    reflector.post_change(build_object("b"))
    assert calls == ["b"]


def test_evaluator_dependency_change_reevaluates_only_its_dependents():
    calls = []

    def run_check(name, context):
        calls.append(name)
        return check_indexed_objects(context, name)

    harness = EvaluatorHarness(build_resource_check(run=run_check))
    harness.reflectors[0].post_snapshot(*map(build_object, "abcde"))
    _, index = harness.reflectors
    index.post_snapshot(build_object("secret", app="b"))
    calls.clear()
    index.post_change(build_object("secret", app="b"))
    index.post_change(build_object("unrelated", "pending", app="other"))
    assert calls == []
    index.post_change(build_object("secret", "pending", app="b"))
    assert (calls, harness.get_status("b").reason) == (["b"], "Pending")
    calls.clear()
    # A different index key affects the dependents of the old key and of the new one.
    index.post_change(build_object("secret", "pending", app="c"))
    assert sorted(calls) == ["b", "c"]
    assert [harness.get_status(name).reason == "Pending" for name in "bc"] == [False, True]
    index.post_deletion(build_object("secret"))
    assert harness.get_aggregate_status() == "SATISFIED"


def test_evaluator_requeue_runs_once_at_earliest_time():
    call_times = []

    def run_check(context):
        call_times.append(context.now - context.start_time)
        if context.now >= context.start_time + 5:
            return READY_STATUS
        for delay in (9, 5, 7):
            context.requeue_at(context.start_time + delay)
        return make_pending_on_timer("Timer", "timer")

    harness = EvaluatorHarness(build_probe_check(run_check))
    assert harness.evaluator.next_requeue_time == harness.clock.now + 5
    harness.advance_clock(4)
    assert harness.get_aggregate_status() == "PENDING_ON_TIMER"
    harness.advance_clock(1)
    assert (harness.get_aggregate_status(), harness.evaluator.next_requeue_time) == ("SATISFIED", math.inf)
    harness.advance_clock(100)
    assert call_times == [0, 5]


def test_evaluator_earlier_requeue_replaces_later_timer():
    delays, call_times = [10, 3], []

    def run_check(name, context):
        call_times.append(context.now - context.start_time)
        if delays:
            context.requeue_at(context.now + delays.pop(0))

    harness = EvaluatorHarness(build_resource_check(run=run_check))
    harness.reflectors[0].post_snapshot(build_object("a"))
    harness.reflectors[0].post_change(build_object("a"))
    for _ in range(20):
        harness.advance_clock(1)
    assert call_times == [0, 0, 3]


def test_evaluator_deleted_object_cancels_its_timer():
    calls = []

    def run_check(name, context):
        calls.append(name)
        context.requeue_at(context.now + 5)
        return make_pending_on_timer("Timer", "timer")

    harness = EvaluatorHarness(build_resource_check(run=run_check))
    harness.reflectors[0].post_snapshot(build_object("a"))
    harness.reflectors[0].post_deletion(build_object("a"))
    harness.advance_clock(5)
    assert (calls, harness.get_aggregate_status()) == (["a"], "UNSATISFIED")


def test_context_requeue_of_one_entry_does_not_affect_another():
    calls = []

    def run_check(name, context):
        calls.append(name)
        if name == "a":
            context.requeue_at(context.now + 1)

    harness = EvaluatorHarness(build_resource_check(run=run_check))
    harness.reflectors[0].post_snapshot(build_object("a"))
    harness.reflectors[0].post_change(build_object("b"))
    harness.advance_clock(1)
    assert calls == ["a", "b", "a"]


def test_context_tracked_value_keeps_first_seen_time_until_it_changes():
    values, records = ["x", "x", "y"], []

    def run_check(context):
        tracked = context.track_value("key", values.pop(0))
        records.append((tracked.first_seen - context.start_time, tracked.has_changed))
        context.requeue_at(context.now + 1)

    harness = EvaluatorHarness(build_probe_check(run_check))
    harness.advance_clock(1)
    harness.advance_clock(1)
    assert records == [(0, False), (0, False), (2, True)]


def test_added_checks_follow_their_token():
    tokens = {"current": "a"}

    def run_check(context):
        context.requeue_at(context.now + 1)
        if token := tokens["current"]:
            context.add_checks(token, lambda: [build_resource_check(token)])
        return READY_STATUS

    harness = EvaluatorHarness(build_probe_check(run_check))
    harness.advance_clock(1)
    (first,) = harness.reflectors
    first.post_snapshot(build_object("a", "failed"))
    assert harness.get_aggregate_status() == "FAILED"

    tokens["current"] = "b"
    harness.advance_clock(1)
    _, second = harness.reflectors
    assert (first.is_running, second.is_running, harness.get_aggregate_status()) == (False, True, "UNSATISFIED")
    second.post_snapshot(build_object("b", "pending"))
    assert harness.get_confirmation_sources() == {second}

    tokens["current"] = None
    harness.advance_clock(1)
    assert (second.is_running, harness.get_aggregate_status()) == (False, "SATISFIED")
    assert (len(harness.evaluator.check_states), harness.get_confirmation_sources()) == (1, set())


def test_added_checks_deleted_parent_removes_nested_checks():
    def add_grandchild(context):
        context.add_checks("grandchild", lambda: [build_resource_check("missing")])
        return PENDING_STATUS

    def add_child(name, context):
        context.add_checks("child", lambda: [build_probe_check(add_grandchild)])

    harness = EvaluatorHarness(build_resource_check(run=add_child))
    harness.reflectors[0].post_snapshot(build_object("parent"))
    assert (len(harness.evaluator.check_states), harness.evaluator.has_pending_reads) == (3, True)
    harness.reflectors[0].post_deletion(build_object("parent"))
    assert (len(harness.evaluator.check_states), harness.evaluator.has_pending_reads) == (1, False)
    assert [reflector.is_running for reflector in harness.reflectors] == [True, False]


def test_check_informer_same_kind_and_namespace_is_shared():
    harness = EvaluatorHarness(build_resource_check("a"), build_resource_check("b"))
    (reflector,) = harness.reflectors
    assert list(reflector.scope.names.values()) == [{"a", "b"}]
    reflector.post_snapshot(build_object("a"), build_object("b", "pending"), build_object("other", "failed"))
    assert [state.is_satisfied for state in harness.evaluator.check_states] == [True, False]
    assert harness.get_aggregate_status() == "UNSATISFIED"


@pytest.mark.parametrize(
    ("namespace_count", "informer_count"), [(MAX_CHECK_NAMESPACES, MAX_CHECK_NAMESPACES), (MAX_CHECK_NAMESPACES + 1, 1)]
)
def test_check_informers_above_namespace_limit_are_merged(namespace_count, informer_count):
    checks = [build_resource_check("a", namespaces=(f"ns{index}",)) for index in range(namespace_count)]
    harness = EvaluatorHarness(*checks)
    assert len(harness.reflectors) == informer_count
    for reflector in harness.reflectors:
        reflector.post_snapshot(build_object("a", namespace="ns1"))
    assert [state.check for state in harness.evaluator.check_states if state.is_satisfied] == [checks[1]]


def test_stuck_timer_restarts_after_outage_but_not_after_relist():
    harness = EvaluatorHarness(build_resource_check(), stuck_timeout=10)
    (reflector,) = harness.reflectors

    def is_stuck_after(seconds):
        harness.advance_clock(seconds)
        return harness.evaluator.is_stuck(harness.clock.now)

    reflector.post_snapshot(build_object("a", "stuck"))
    assert not is_stuck_after(9)
    reflector.post_event(ClientError("connection refused"))
    assert not is_stuck_after(60)
    reflector.post_snapshot()
    assert not is_stuck_after(9)
    reflector.post_snapshot()
    assert is_stuck_after(1)


@pytest.mark.parametrize(
    ("state", "error", "fail_fast", "expected_status"),
    [
        ("ready", None, True, "SATISFIED"),
        ("pending", None, True, "UNSATISFIED"),
        ("stuck", None, True, "UNSATISFIED"),
        ("failed", None, True, "FAILED"),
        ("failed", None, False, "UNSATISFIED"),
        # The cache proves nothing during an outage.
        ("ready", ClientError("connection refused"), True, "UNSATISFIED"),
        ("failed", ClientError("connection refused"), True, "UNSATISFIED"),
        ("ready", FatalError("invalid selector"), True, "REJECTED"),
    ],
)
def test_aggregate_status_follows_objects_and_errors(state, error, fail_fast, expected_status):
    harness = EvaluatorHarness(build_resource_check(), fail_fast=fail_fast)
    assert (harness.get_aggregate_status(), harness.evaluator.has_pending_reads) == ("UNSATISFIED", True)
    harness.reflectors[0].post_snapshot(build_object("a"), build_object("b", state))
    if error:
        harness.reflectors[0].post_event(error)
    assert (harness.get_aggregate_status(), harness.evaluator.has_pending_reads) == (expected_status, False)


@pytest.mark.parametrize(
    ("if_permitted", "has_synced", "expected_status"),
    [(True, False, "SATISFIED"), (True, True, "UNSATISFIED"), (False, False, "UNSATISFIED")],
)
def test_forbidden_check_is_skipped_only_if_permitted_and_never_synced(if_permitted, has_synced, expected_status):
    harness = EvaluatorHarness(build_resource_check(if_permitted=if_permitted))
    if has_synced:
        harness.reflectors[0].post_snapshot(build_object("a", "pending"))
    harness.reflectors[0].post_event(ForbiddenError("forbidden"))
    assert harness.get_aggregate_status() == expected_status
