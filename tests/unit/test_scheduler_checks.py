"""Leftover leader Leases, and `allow_unplaced` with the messages of several scheduler versions."""

import time

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.resource_types import BUILT_IN_BY_NAME
from ansible_collections.kubeready.core.plugins.module_utils._conditions.checks.dependent_runner import (
    run_dependent_checks,
)
from ansible_collections.kubeready.core.plugins.module_utils._conditions.dependent.leaders import check_leader

from tests.cluster import objects
from tests.cluster.objects import CONTROL_PLANE_LABELS, build_condition, build_lease

from .support import FakeContext, get_object_key, parse_checks

OPENSHIFT_NAMESPACE = "openshift-kube-scheduler"
ROLE_TAINT = "node-role.kubernetes.io/control-plane"
CONFLICT = "1 node(s) didn't match pod anti-affinity rules"
TAINT_FAILURES = [
    "1 node(s) had untolerated taint(s)",
    f"1 node(s) had untolerated taint {{{ROLE_TAINT}: }}",
    f"1 node(s) had taint {{{ROLE_TAINT}: }}, that the pod didn't tolerate",
]


def build_static_pod(*flags, ready=True):
    pod = objects.build_pod("kube-scheduler-a", "kube-system", ready=ready, nodeName="a")
    pod["spec"]["containers"][0]["command"] = ["kube-scheduler", *flags]
    return pod


def build_component_status(is_healthy, name="scheduler"):
    return objects.build_object("v1", "ComponentStatus", name, conditions=[build_condition("Healthy", is_healthy)])


def build_leader_lease(seconds_ago, namespace="kube-system", **spec):
    lease = build_lease("kube-scheduler", seconds_ago, namespace=namespace)
    return {**lease, "spec": {**lease["spec"], **spec}}


@pytest.mark.parametrize("holder", ["", "holder"])
@pytest.mark.parametrize(
    ("evidence", "state", "message"),
    [
        ([], "pending", "is not running"),
        ([build_static_pod("--leader-elect=false")], "ready", "runs with --leader-elect=false"),
        ([build_static_pod("--leader-elect=true", "--leader-elect=False")], "ready", "is a leftover"),
        ([build_static_pod("--leader-elect=false", ready=False)], "pending", "its static pod is not ready"),
        ([build_static_pod(), build_component_status(True)], "pending", "is not running"),
        ([build_static_pod("--config=/a.yaml"), build_component_status(True)], "ready", "ComponentStatus is Healthy"),
        ([build_component_status(True)], "ready", "ComponentStatus is Healthy"),
        ([build_component_status(False), build_component_status(True, "etcd-0")], "pending", "is not running"),
    ],
)
def test_abandoned_leader_lease_passes_only_with_evidence_that_the_component_runs(holder, evidence, state, message):
    context = FakeContext(build_leader_lease(900, holderIdentity=holder), *evidence, server_time=time.time())
    status = check_leader("kube-scheduler", context)
    assert (status.state, status.has_note) == (state, state == "ready")
    assert message in status.message


def test_healthy_component_status_is_ignored_until_a_standby_could_have_taken_over():
    context = FakeContext(build_leader_lease(8), build_component_status(True), server_time=time.time())
    assert check_leader("kube-scheduler", context).pending_on
    context.now = 13
    assert check_leader("kube-scheduler", context).state == "ready"


@pytest.mark.parametrize("has_bootstrap_lease", [True, False])
@pytest.mark.parametrize(("seconds_ago", "reason"), [(25, "Leading"), (200, "NotRenewing")])
def test_openshift_scheduler_is_evaluated_by_its_own_lease(has_bootstrap_lease, seconds_ago, reason):
    leases = [build_leader_lease(seconds_ago, OPENSHIFT_NAMESPACE, leaseDurationSeconds=137)]
    leases += [build_leader_lease(9000, holderIdentity="")] * has_bootstrap_lease
    assert check_leader("kube-scheduler", FakeContext(*leases, server_time=time.time())).reason == reason


def build_tainted_node(key, labels=None):
    return objects.build_node(key, labels=labels, spec={"taints": [{"key": key, "effect": "NoSchedule"}]})


def evaluate_unplaced(failures, nodes, tolerations=(), forbidden=()):
    """Return the status, with allow_unplaced, of a Deployment whose second replica is rejected with `failures`."""
    status, pod_spec = objects.build_rollout_status(2, 1), {"tolerations": list(tolerations)}
    deployment = objects.build_workload("Deployment", "dns", "shop", status=status, replicas=2, pod_spec=pod_spec)
    pods = [objects.build_owned_pod(deployment, name) for name in ("dns-1", "dns-2")]
    message = f"0/2 nodes are available: {', '.join(failures)}. preemption: 0/2 nodes are available: 2 No victims."
    pods[1]["status"]["conditions"] = [build_condition("PodScheduled", False, "Unschedulable", message)]
    [check] = parse_checks(resources=[{"kind": "Deployment", "allow_unplaced": True}])
    evaluation = check.evaluate_object(get_object_key(deployment), deployment, BUILT_IN_BY_NAME["deploy"])
    return run_dependent_checks(evaluation, FakeContext(*pods, *nodes, forbidden=forbidden)).status


@pytest.mark.parametrize("taint_failure", TAINT_FAILURES)
@pytest.mark.parametrize(
    ("nodes", "tolerations", "is_ready"),
    [
        ([build_tainted_node(ROLE_TAINT)], [], True),
        ([build_tainted_node("CriticalAddonsOnly", CONTROL_PLANE_LABELS)], [], True),
        ([build_tainted_node(ROLE_TAINT), build_tainted_node("gpu")], [{"key": "gpu", "operator": "Exists"}], True),
        ([build_tainted_node(ROLE_TAINT), build_tainted_node("gpu")], [{"key": "gpu", "value": "other"}], False),
        ([build_tainted_node("node.kubernetes.io/not-ready", CONTROL_PLANE_LABELS)], [], False),
        ([build_tainted_node(ROLE_TAINT), build_tainted_node("node.kubernetes.io/unreachable")], [], False),
        # The taint has been removed, so the scheduler is about to place the pod.
        ([objects.build_node("a")], [], False),
    ],
)
def test_allow_unplaced_accepts_only_the_taints_of_a_node_role(taint_failure, nodes, tolerations, is_ready):
    status = evaluate_unplaced([CONFLICT, taint_failure], nodes, tolerations)
    assert (status.state == "ready", status.has_note) == (is_ready, is_ready)


@pytest.mark.parametrize(
    ("failures", "state", "skipped_checks"),
    [
        ([CONFLICT], "ready", ()),
        ([CONFLICT, TAINT_FAILURES[0]], "ready", ("list nodes",)),
        ([CONFLICT, "1 Insufficient cpu"], "pending", ()),
        ([TAINT_FAILURES[0]], "pending", ()),
    ],
)
def test_allow_unplaced_without_permission_for_nodes_is_decided_by_the_message(failures, state, skipped_checks):
    status = evaluate_unplaced(failures, [], forbidden=["Node"])
    assert (status.state, status.skipped_checks) == (state, skipped_checks)
