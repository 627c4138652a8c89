"""Pods, workloads and Services on a node whose Lease is overdue, and the note about a silent kubelet."""

import time

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.probes import KubeletHealthProbe, ProbeResult
from ansible_collections.kubeready.core.plugins.module_utils._conditions.model.context import NotSyncedError

from tests.cluster import objects
from tests.cluster.objects import build_endpoint_slice, build_lease

from .support import FakeContext

DEPLOYMENT = objects.build_deployment("web", "shop")
POD = objects.build_owned_pod(DEPLOYMENT, "web-1", nodeName="a")
SERVICE = objects.build_service("web", "shop", selector={"app": "web"})
SUBJECTS = pytest.mark.parametrize("subject", [POD, DEPLOYMENT, SERVICE], ids=lambda obj: obj["kind"])
NO_HEARTBEAT = "node a has no heartbeat: its Lease has not been renewed, and its kubelet does not respond"


def build_context(*leases, kubelet_responds=False, **options):
    probe_results = {KubeletHealthProbe: ProbeResult(None, succeeded=kubelet_responds)}
    cluster_objects = POD, build_endpoint_slice("web", "shop", ("web-1", True, "a")), *leases
    return FakeContext(*cluster_objects, server_time=time.time(), probe_results=probe_results, **options)


@pytest.mark.parametrize("min_uptime", [0, 5])
@pytest.mark.parametrize(
    ("subject", "message"),
    [
        (POD, NO_HEARTBEAT),
        (DEPLOYMENT, "1 of 1 replicas available, but pod web-1 is on node a, whose Lease is overdue"),
        (SERVICE, f"no ready endpoint is on a live node: {NO_HEARTBEAT}"),
    ],
)
def test_subject_on_node_with_overdue_lease_is_pending_and_names_the_node(subject, message, min_uptime):
    status = build_context(build_lease("a", 17)).evaluate(subject, min_uptime=min_uptime)
    assert (status.state, status.reason, status.message) == ("pending", "NoSignOfLife", message)


@SUBJECTS
def test_fresh_lease_is_sufficient_without_a_probe_until_it_is_overdue(subject):
    context = build_context(build_lease("a", 9))
    assert (context.evaluate(subject).state, context.sent_probes) == ("ready", [])
    assert context.evaluate(subject, now=8).state == "pending"


@SUBJECTS
@pytest.mark.parametrize("clock_skew", [600, -600])
def test_node_with_clock_skew_passes_once_a_renewal_is_observed(subject, clock_skew):
    context = build_context(build_lease("a", 0, clock_skew))
    assert context.evaluate(subject).pending_on
    context.objects[-1] = build_lease("a", -10, clock_skew)
    assert [context.evaluate(subject, now).state for now in (10, 24, 26)] == ["ready", "ready", "pending"]


@SUBJECTS
@pytest.mark.parametrize(
    ("leases", "options", "skipped_checks"),
    [
        ([], {}, ()),
        ([build_lease("a", 900)], {"kubelet_responds": True}, ()),
        ([], {"forbidden": ["Lease"]}, ("list leases in kube-node-lease",)),
    ],
    ids=["no Lease", "the kubelet responds", "Leases are forbidden"],
)
def test_subject_is_ready_if_no_heartbeat_is_known_to_be_missing(subject, leases, options, skipped_checks):
    status = build_context(*leases, **options).evaluate(subject)
    assert (status.state, status.skipped_checks) == ("ready", skipped_checks)


def test_completed_pod_on_node_with_overdue_lease_is_ready():
    pod = objects.build_pod("done", "shop", ready=False, phase="Succeeded", nodeName="a")
    assert build_context(build_lease("a", 900)).evaluate(pod).reason == "Completed"


def test_daemon_set_pod_with_overdue_lease_blocks_unless_its_node_is_ignored():
    counts = dict.fromkeys(("desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable"), 2)
    daemon_set = objects.build_workload("DaemonSet", "agent", "shop", status={"observedGeneration": 1, **counts})
    pods = [objects.build_owned_pod(daemon_set, f"agent-{node}", nodeName=node) for node in "ab"]
    context = build_context(*pods, build_lease("a", 900), build_lease("b"))
    states = [context.evaluate(daemon_set, ignore=[f"node/{name}"]).state for name in ("a", "b", "other")]
    assert states == ["ready", "pending", "pending"]


@pytest.mark.parametrize(
    ("endpoints", "state", "message"),
    [
        ([], "pending", "has no endpoints for its selector app=web"),
        ([("web-1", False, "b")], "pending", "0 of 1 endpoints ready"),
        ([("web-1", False, "b"), ("web-2", True, "b")], "ready", "1 of 2 endpoints ready"),
        ([("web-1", True, "a"), ("web-2", True, "b")], "ready", "2 of 2 endpoints ready"),
    ],
)
def test_dual_stack_service_needs_one_ready_endpoint_on_a_live_node(endpoints, state, message):
    context = build_context()
    context.objects = [build_lease("a", 900), build_lease("b")]
    context.objects += [build_endpoint_slice("web", "shop", *endpoints, address_type=name) for name in ("IPv4", "IPv6")]
    status = context.evaluate(SERVICE)
    assert (status.state, status.message) == (state, message)


@pytest.mark.parametrize(
    ("spec", "state"),
    [
        ({"kind": "NodePort", "selector": {"app": "web"}}, "pending"),
        ({"clusterIP": "None", "selector": {"app": "web"}}, "pending"),
        ({"kind": "ExternalName", "selector": {"app": "web"}}, "ready"),
        ({}, "ready"),
    ],
)
def test_service_without_endpoints_is_pending_only_if_it_selects_pods(spec, state):
    assert FakeContext().evaluate(objects.build_service("web", "shop", **spec)).state == state


@pytest.mark.parametrize(
    ("outcome", "renewal_time", "has_note"),
    [("failure", 1, True), ("pending", 3, True), ("pending", 1, False), ("success", 3, False), ("forbidden", 3, False)],
)
def test_node_that_passes_by_its_lease_has_a_note_only_if_its_kubelet_was_silent(outcome, renewal_time, has_note):
    def raise_pending(_probe):
        raise NotSyncedError.from_pending_request("the server")

    forbidden = [KubeletHealthProbe] if outcome == "forbidden" else []
    context = build_context(build_lease("a", 5), kubelet_responds=outcome == "success", forbidden=forbidden)
    if outcome == "pending":
        context.get_probe_result = raise_pending
    node = objects.build_node("a")
    for now in (0, renewal_time - 0.5):
        context.evaluate(node, now)
    context.objects = [build_lease("a", -renewal_time)]
    status = context.evaluate(node, renewal_time)
    assert (status.state, status.has_note, "kubelet did not respond" in status.message) == ("ready", has_note, has_note)
