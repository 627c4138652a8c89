"""The heartbeat checks of nodes and leaders, on a clock that the test sets."""

import time

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.probes import KubeletHealthProbe, ProbeResult
from ansible_collections.kubeready.core.plugins.module_utils._conditions.dependent import leaders

from tests.cluster.objects import build_lease, build_node

from .support import FakeContext

CLOCK_SKEWS = [0, 600, -600]


def build_context(*objects, kubelet_responds=False, **options):
    probe_results = {KubeletHealthProbe: ProbeResult(None, succeeded=kubelet_responds)}
    return FakeContext(*objects, server_time=time.time(), probe_results=probe_results, **options)


def get_state_and_reason(status):
    return status.state, status.reason


@pytest.mark.parametrize("node_count", [3, 101])
@pytest.mark.parametrize("clock_skew", CLOCK_SKEWS)
def test_node_with_any_clock_skew_is_ready_until_its_last_renewal_expires(clock_skew, node_count):
    context, node = build_context(build_lease("a", 20, clock_skew)), build_node("a")
    context.peer_count = node_count
    assert get_state_and_reason(context.evaluate(node)) == ("pending", "NoSignOfLife")
    context.objects = [build_lease("a", -5, clock_skew)]
    for now in (5, 19):
        assert get_state_and_reason(context.evaluate(node, now)) == ("ready", "Ready")
    assert get_state_and_reason(context.evaluate(node, now=22)) == ("pending", "NoSignOfLife")
    assert bool(context.sent_probes) == (node_count <= 100)


@pytest.mark.parametrize(("node_count", "state"), [(100, "pending"), (101, "ready")])
def test_renewal_before_the_wait_is_sufficient_only_above_100_nodes(node_count, state):
    context = build_context(build_lease("a", 5))
    context.peer_count = node_count
    assert context.evaluate(build_node("a")).state == state


def test_missing_heartbeat_is_provisional_for_one_renewal_period():
    context = build_context(build_lease("a"))
    assert [bool(context.evaluate(build_node("a"), now).pending_on) for now in (0, 14, 16)] == [True, True, False]


@pytest.mark.parametrize(
    ("context", "skipped_checks"),
    [
        (build_context(), ()),
        (build_context(build_lease("a", 900), kubelet_responds=True), ()),
        (build_context(forbidden=["Lease"]), ("list leases in kube-node-lease",)),
    ],
    ids=["no Lease", "the kubelet responds", "Leases are forbidden"],
)
def test_node_without_a_renewal_is_ready_if_no_heartbeat_is_known_to_be_missing(context, skipped_checks):
    status = context.evaluate(build_node("a"))
    assert (status.state, status.skipped_checks) == ("ready", skipped_checks)


@pytest.mark.parametrize(
    ("key", "state"),
    [
        ("node.cloudprovider.kubernetes.io/uninitialized", "pending"),
        ("node.cilium.io/agent-not-ready", "pending"),
        ("karpenter.sh/unregistered", "pending"),
        ("example.com/gpu", "ready"),
    ],
)
def test_startup_taint_blocks_state_ready_but_not_the_ready_condition(key, state):
    node = build_node("a", spec={"taints": [{"key": key, "effect": "NoExecute"}]})
    assert build_context().evaluate(node).state == state
    assert build_context().evaluate(node, state="present", conditions="Ready").state == "ready"


@pytest.mark.parametrize("clock_skew", CLOCK_SKEWS)
def test_leader_with_any_clock_skew_is_ready_only_while_it_renews(clock_skew):
    def check_scheduler(now):
        context.now = now
        return get_state_and_reason(leaders.check_leader("kube-scheduler", context))

    context = build_context(build_lease("kube-scheduler", 6, clock_skew, "kube-system"))
    assert check_scheduler(0) == ("pending", "NotRenewing")
    context.objects = [build_lease("kube-scheduler", -2, clock_skew, "kube-system")]
    assert check_scheduler(2) == ("ready", "Leading")
    assert check_scheduler(9) == ("pending", "NotRenewing")
    context.objects[0]["spec"]["holderIdentity"] = ""
    assert check_scheduler(9) == ("pending", "NoLeader")


def test_renewal_first_seen_after_an_outage_is_not_a_current_heartbeat():
    context, node = build_context(build_lease("a", 5)), build_node("a")
    assert context.evaluate(node).state == "pending"
    context.forbidden = ["Lease"]
    context.evaluate(node, now=1)
    # The node renewed its Lease 2 s into the outage, and then lost power.
    context.forbidden, context.objects = [], [build_lease("a", -3)]
    assert get_state_and_reason(context.evaluate(node, now=30)) == ("pending", "NoSignOfLife")
    context.objects = [build_lease("a", -33)]
    assert context.evaluate(node, now=33).state == "ready"
