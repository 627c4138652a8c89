"""Workloads on failed nodes, the endpoints of Services and webhooks, and checks against the real kube-scheduler."""

import pytest

from tests.cluster import faults, objects
from tests.cluster.objects import build_endpoint_slice, build_lease, build_object
from tests.cluster.processes import wait_until
from tests.support.ansible import build_task

from .common import wait_for_progress

SCHEDULER_LEASE = build_lease("kube-scheduler", namespace="kube-system")


@pytest.fixture(autouse=True)
def _clean_cluster(api):
    yield
    for lease in api.list_objects("coordination.k8s.io/v1", "Lease"):
        if lease["metadata"]["name"].startswith("kube-") or lease["metadata"]["namespace"] == "kube-node-lease":
            api.delete_object(lease)
    api.delete_collection("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")


def build_single_pass_task(**options):
    return build_task("wait_resources", timeout=0, **options)


def renew_lease(api, name):
    lease = build_lease(name)
    api.patch_object(lease, {"spec": lease["spec"]})


def test_deployment_with_overdue_node_lease_is_pending_until_the_renewal(modes, api, proxy, namespace):
    deployment = objects.build_deployment("web", namespace)
    api.create_objects([deployment, objects.build_owned_pod(deployment, "web-1", nodeName="a"), build_lease("a", 17)])
    # More Leases than are prefetched.
    api.create_objects(build_lease(f"other-{index}") for index in range(60))
    run = modes.start(build_task("wait_resources", resources=["deploy/web"]))
    wait_for_progress(modes, "1 of 1 replicas available, but pod web-1 is on node a, whose Lease is overdue")
    modes.assert_still_waiting(0)
    renew_lease(api, "a")
    assert [(result["ready"], result["notes"]) for result in run.get_host_results()] == [(True, [])] * 2
    unfiltered_lists = [
        request.query
        for request in proxy.requests
        if request.path.endswith("/leases") and "fieldSelector" not in request.query
    ]
    assert {(query.get("limit"), query.get("continue")) for query in unfiltered_lists} == {("51", None)}


def test_node_with_silent_kubelet_passes_by_its_lease_with_a_note(modes, api):
    api.create_objects([objects.build_node("a"), objects.build_node("b"), build_lease("a")])
    run = modes.start(build_task("wait_nodes"))
    wait_for_progress(modes, "its kubelet does not respond")
    renew_lease(api, "a")
    for result in run.get_host_results():
        [note] = result["notes"]
        assert note.startswith("Node a: Ready is True; its Lease is renewed, but its kubelet did not respond")


def test_daemon_set_held_back_by_a_not_ready_node_names_the_node(modes, api, namespace):
    api.create_objects([objects.build_node("a"), objects.build_node("b", ready=False)])
    counts = {"desiredNumberScheduled": 2, "currentNumberScheduled": 2, "numberReady": 1, "numberAvailable": 1}
    for name, updated_count in (("unready", 2), ("terminating", 1)):
        status = {"observedGeneration": 1, "numberMisscheduled": 0, "updatedNumberScheduled": updated_count, **counts}
        daemon_set = api.create_object(objects.build_workload("DaemonSet", name, namespace, status=status))
        api.create_object(objects.build_owned_pod(daemon_set, f"{name}-a", nodeName="a"))
        pod = api.create_object(objects.build_owned_pod(daemon_set, f"{name}-b", ready=False, nodeName="b"))
    api.delete_object(pod, grace_period_seconds=600)
    for result in modes.run_tasks(build_single_pass_task(kind="DaemonSet")):
        assert [row["state"] for row in result["pending"]] == ["pending"] * 2
        for row in result["pending"]:
            assert row["causes"][0].startswith("Node b: Ready is False")
        assert "Node b: Ready is False" in result["msg"]


def test_service_needs_a_ready_endpoint_only_if_the_task_selects_it_directly(modes, api, proxy, namespace):
    idle, web = (objects.build_service(name, namespace, selector={"app": name}) for name in ("idle", "web"))
    hook = objects.build_service("hook", namespace, ports=[{"port": 443}])
    slices = [build_endpoint_slice(name, namespace, (f"{name}-1", True, "a")) for name in ("web", "hook", "deleted")]
    webhooks = [objects.build_webhook(name, namespace, name) for name in ("hook", "deleted")]
    api.create_objects([idle, web, hook, *slices, *webhooks])
    # Without an Endpoints object, the API server rejects the proxy request before it connects to anything.
    proxy.fault = lambda request: faults.build_delay() if "/services/https:" in request.path else None
    for named, present, manifest, category, webhook in modes.run_tasks(
        build_single_pass_task(resources=["svc/idle", "svc/web", "svc/hook", "validatingwebhookconfiguration/deleted"]),
        build_single_pass_task(resources=["svc/idle"], state="present"),
        build_single_pass_task(definition=idle),
        build_single_pass_task(kind="all"),
        build_single_pass_task(kind="ValidatingWebhookConfiguration", name="hook"),
    ):
        assert [(row["name"], row["state"], row["message"]) for row in named["pending"]] == [
            ("idle", "pending", "has no endpoints for its selector app=idle"),
            ("deleted", "pending", f"webhook a.example.com: Service {namespace}/deleted does not exist"),
        ]
        assert "was not probed: its Service has only EndpointSlices" in webhook["msg"]
        assert [result["ready"] for result in (present, manifest, category, webhook)] == [True] * 4


def test_components_on_openshift_use_the_lease_in_the_scheduler_namespace(modes, api):
    lease = build_lease("kube-scheduler", namespace="openshift-kube-scheduler")
    lease["spec"]["leaseDurationSeconds"] = 270
    api.create_object(objects.build_namespace("openshift-kube-scheduler"))
    api.create_objects([lease, {**SCHEDULER_LEASE, "spec": {"holderIdentity": "", "leaseDurationSeconds": 1}}])
    for result in modes.run_tasks(build_task("wait_api", components=True, timeout=0)):
        assert "Component kube-scheduler: renews its Lease" in result["msg"]


def test_scheduler_without_leader_election_passes_and_a_killed_one_fails(modes, api, proxy, control_plane):
    def send_component_statuses(handler):
        """As the API server does, but for the scheduler's own port, because a test cannot own the default port."""
        conditions = [objects.build_condition("Healthy", control_plane.is_scheduler_healthy())]
        items = [build_object("v1", "ComponentStatus", "scheduler", conditions=conditions)]
        faults.build_response(200, {"kind": "ComponentStatusList", "metadata": {}, "items": items})(handler)

    proxy.fault = lambda request: send_component_statuses if request.path.endswith("/componentstatuses") else None
    durations = {"lease-duration": "3s", "renew-deadline": "2500ms", "retry-period": "500ms"}
    with control_plane.run_scheduler({f"leader-elect-{name}": value for name, value in durations.items()}):
        wait_until(lambda: api.is_available(api.get_object_path(SCHEDULER_LEASE)), "the scheduler's Lease")
    run = modes.start(build_task("wait_api", components=True, stable_for=2))
    wait_for_progress(modes, "kube-scheduler: is not running: .* has stopped renewing its Lease")
    modes.assert_still_waiting(0)
    with control_plane.run_scheduler({"leader-elect": "false"}):
        for result in run.get_host_results():
            assert result["ready"]
            assert "its ComponentStatus is Healthy, so leader election is assumed to be off" in result["msg"]


@pytest.mark.live
def test_allow_unplaced_passes_beside_a_control_plane_taint_but_not_a_startup_taint(modes, api, namespace):
    def build_tainted_node(name, key):
        return objects.build_node(name, spec={"taints": [{"key": key, "effect": "NoSchedule"}]})

    def has_scheduling_failure():
        pods = api.list_objects("v1", "Pod", namespace)
        conditions = [condition for pod in pods for condition in pod["status"].get("conditions", [])]
        return any("anti-affinity" in condition.get("message", "") for condition in conditions)

    control_node = build_tainted_node("control", "node-role.kubernetes.io/control-plane")
    starting_node = build_tainted_node("starting", "node.cloudprovider.kubernetes.io/uninitialized")
    api.create_objects([objects.build_node("worker"), control_node, starting_node])
    term = {"labelSelector": {"matchLabels": {"app": "dns"}}, "topologyKey": "kubernetes.io/hostname"}
    pod_spec = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}
    api.create_object(objects.build_workload("Deployment", "dns", namespace, replicas=2, pod_spec=pod_spec))
    wait_until(has_scheduling_failure, "an unschedulable replica")
    entry = {"kind": "Deployment", "name": "dns", "allow_unplaced": True}
    run = modes.start(build_task("wait_resources", resources=[entry]))
    wait_for_progress(modes, "1 of 2 updated replicas available")
    modes.assert_still_waiting()
    api.delete_object(starting_node)
    for result in run.get_host_results():
        assert result["msg"].endswith("1 of 2 replicas running; the rest need another node.")
