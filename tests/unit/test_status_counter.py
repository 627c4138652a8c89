import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.resource_types import ObjectKey
from ansible_collections.kubeready.core.plugins.module_utils._conditions.builtin.pods import get_lineage
from ansible_collections.kubeready.core.plugins.module_utils._conditions.checks.count_constraint import CountConstraint
from ansible_collections.kubeready.core.plugins.module_utils._conditions.checks.status_counter import StatusCounter
from ansible_collections.kubeready.core.plugins.module_utils._conditions.model.evaluation import Evaluation
from ansible_collections.kubeready.core.plugins.module_utils._conditions.model.status import (
    PodProblem,
    ResourceStatus,
    State,
)

from tests.cluster import objects


def build_key(name, namespace=""):
    return ObjectKey("", "Pod", namespace, name)


def build_evaluation(state, reason="", pod_problem=None, lineage=None):
    return Evaluation(ResourceStatus(State(state), reason, "", pod_problem=pod_problem), lineage=lineage)


def build_counter(constraint, **states):
    counter = StatusCounter(constraint)
    for name, state in states.items():
        counter.update(build_key(name), build_evaluation(state), 0)
    return counter


@pytest.mark.parametrize(
    ("constraint", "has_failed"),
    [
        (CountConstraint(), True),
        (CountConstraint(min_count=2), False),
        (CountConstraint(frozenset("abc"), min_count=2), False),
        (CountConstraint(frozenset("ab"), min_count=2), True),
    ],
)
def test_failed_object_fails_the_check_only_if_the_constraint_needs_it(constraint, has_failed):
    counter = build_counter(constraint, a="failed", b="ready")
    assert counter.has_failed(fail_fast=True) is has_failed
    assert not counter.has_failed(fail_fast=False)


def test_one_name_in_two_namespaces_does_not_replace_a_missing_name():
    counter = StatusCounter(CountConstraint(frozenset("ab"), exact_count=2))
    for namespace in ("x", "y"):
        counter.update(build_key("a", namespace), build_evaluation("ready"), 0)
    assert not counter.is_satisfied()
    assert counter.get_missing_names() == ["b"]


@pytest.mark.parametrize(
    ("intermediate", "stuck_since"),
    [
        (build_evaluation("ready"), 11),
        (build_evaluation("pending"), 11),
        (build_evaluation("pending", pod_problem=PodProblem.RECOVERING), 0),
    ],
)
def test_stuck_timer_is_reset_unless_the_object_was_between_two_crashes(intermediate, stuck_since):
    counter = build_counter(CountConstraint(), a="stuck")
    counter.update(build_key("a"), intermediate, 1)
    assert not counter.is_stuck_since(10)
    counter.update(build_key("a"), build_evaluation("stuck"), 11)
    assert [counter.is_stuck_since(timestamp) for timestamp in (stuck_since - 1, stuck_since)] == [False, True]


def build_lineage(owner, created, phase="Running", labels=None, version=1, finished=None, **spec):
    """The times `created` and `finished` are HH:MM."""
    metadata = {
        **objects.build_owner_metadata(*owner.split("/")),
        "creationTimestamp": f"2026-01-01T{created}:00Z",
        "resourceVersion": str(version),
    }
    pod = objects.build_pod("p", "ns", phase=phase, labels=labels, metadata=metadata, **spec)
    terminated = {"finishedAt": finished and f"2026-01-01T{finished}:00Z"}
    pod["status"]["containerStatuses"] = [{"state": {"terminated": terminated}}]
    return get_lineage(pod)


def test_replaced_pod_does_not_trigger_fail_if():
    counter = StatusCounter(CountConstraint())
    failed_lineage = build_lineage("Job/a", "01:00", "Failed")
    counter.update(build_key("old"), build_evaluation("failed", "FailIf", lineage=failed_lineage), 0)
    assert counter.has_failed(fail_fast=True)
    counter.update(build_key("new"), build_evaluation("ready", lineage=build_lineage("Job/a", "02:00")), 0)
    assert counter.is_satisfied()
    assert not counter.has_failed(fail_fast=True)


@pytest.mark.parametrize(
    ("terminated", "other", "is_replaced"),
    [
        (build_lineage("Job/a", "01:00", "Failed"), build_lineage("Job/a", "02:00"), True),
        (build_lineage("Job/a", "01:00", "Failed"), build_lineage("Job/b", "02:00"), False),
        (build_lineage("Job/a", "08:00", "Failed", finished="12:00"), build_lineage("Job/a", "09:00"), False),
        (build_lineage("Job/a", "08:00", "Failed", finished="12:00"), build_lineage("Job/a", "11:59"), True),
        (build_lineage("Job/a", "01:00", "Failed", version=9), build_lineage("Job/a", "01:00", version=5), False),
        (build_lineage("Job/a", "01:00", "Failed", version=9), build_lineage("Job/a", "01:00", version=10), True),
        (
            build_lineage("DaemonSet/a", "01:00", "Failed", nodeName="x"),
            build_lineage("DaemonSet/a", "02:00", nodeName="y"),
            False,
        ),
        (
            build_lineage("ReplicaSet/web-old", "01:00", "Failed", {"pod-template-hash": "old"}),
            build_lineage("ReplicaSet/web-new", "02:00", labels={"pod-template-hash": "new"}),
            True,
        ),
    ],
)
def test_terminated_pod_is_replaced_only_by_a_later_pod_of_its_group(terminated, other, is_replaced):
    counter = StatusCounter(CountConstraint())
    for name, lineage in {"terminated": terminated, "other": other}.items():
        counter.update(build_key(name), build_evaluation("stuck", lineage=lineage), 0)
    assert counter.replaced == ({build_key("terminated")} if is_replaced else set())
