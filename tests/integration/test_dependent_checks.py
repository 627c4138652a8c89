"""Heartbeat, crash loop and webhook checks. The proxy responds for kubelets and webhooks; tests/nodes has real ones."""

import threading

import pytest

from tests.cluster import faults, objects
from tests.cluster.objects import build_lease, build_object, build_running_container, build_terminated_state
from tests.support.ansible import build_task
from tests.support.modes import ALL_MODES

from .common import SHORT_TIMEOUT_SECONDS, count_distinct_queries


@pytest.fixture(autouse=True)
def _clean_cluster(api):
    yield
    for namespace in ("kube-node-lease", "kube-system"):
        api.send_request(
            "DELETE", f"{api.get_collection_path('coordination.k8s.io/v1', 'Lease', namespace)}?labelSelector=test"
        )
    api.delete_collection("v1", "Pod", "kube-system")
    api.delete_collection("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")


@pytest.fixture
def renew_leases(api):
    """A function that takes (Lease, clock skew in seconds) pairs, and renews those Leases until the test ends."""
    stopped, threads = threading.Event(), []

    def run_renewal_loop(lease_skews):
        while not stopped.wait(0.5):
            for lease, skew in lease_skews:
                api.patch_object(lease, {"spec": {"renewTime": build_lease("", clock_skew=skew)["spec"]["renewTime"]}})

    def start_renewing(*lease_skews):
        threads.append(threading.Thread(target=run_renewal_loop, args=(lease_skews,)))
        threads[-1].start()

    yield start_renewing
    stopped.set()
    for thread in threads:
        thread.join()


def set_fault_by_path_suffix(proxy, suffix, responder):
    proxy.fault = lambda request: responder if request.path.endswith(suffix) else None


def test_node_heartbeat_by_kubelet_or_skewed_lease_is_ready(modes, api, proxy, renew_leases):
    names = "responsive", "fast", "slow", "leaseless"
    api.create_objects(map(objects.build_node, names))
    api.create_object(build_lease("responsive", 900))
    fast, slow = (
        api.create_object(build_lease("fast", clock_skew=600)),
        api.create_object(build_lease("slow", clock_skew=-600)),
    )
    set_fault_by_path_suffix(proxy, "/responsive/proxy/healthz", faults.build_response(200, "ok"))
    run = modes.start(
        build_task("wait_nodes", timeout=SHORT_TIMEOUT_SECONDS), build_task("wait_nodes", timeout=0), modes=ALL_MODES
    )
    modes.wait_for_tasks(1)
    renew_leases((fast, 600), (slow, -600))
    for not_renewed, renewed in run.get_host_results():
        assert [row["name"] for row in not_renewed["pending"]] == ["fast", "slow"]
        assert "no heartbeat: its Lease has not been renewed, and its kubelet does not respond" in not_renewed["msg"]
        assert renewed["summary"]["ready"] == 4
    assert not [request for request in proxy.requests if "leaseless/proxy" in request.path]


def test_node_heartbeat_above_100_nodes_probes_no_kubelet(modes, api, proxy):
    api.create_objects(objects.build_node(f"n{index}") for index in range(101))
    api.create_object(build_lease("n0", 60))
    # Most nodes have no Lease, so that no Lease expires while the others are being created.
    api.create_object(build_lease("n1", -1))
    for result in modes.run_tasks(build_task("wait_nodes", timeout=SHORT_TIMEOUT_SECONDS)):
        assert "n0" in [row["name"] for row in result["pending"]]
        assert result["summary"]["ready"] >= 99
    assert not [request for request in proxy.requests if "/proxy/" in request.path]
    assert count_distinct_queries(proxy.get_requests("in_process")) < 10


def test_dependent_checks_without_permissions_are_skipped_and_reported(modes, api, namespace, user):
    webhook = objects.build_webhook(namespace, namespace, "hook")
    api.create_objects(
        [objects.build_node("a"), build_lease("a", 900), objects.build_deployment("web", namespace), webhook]
    )
    api.grant_permissions(user, None, ["list", "watch"], "nodes", "deployments", "validatingwebhookconfigurations")
    resources = ["node/a", "deploy/web", f"validatingwebhookconfiguration/{namespace}", {"api": {"components": True}}]
    for result in modes.run_tasks(build_task("wait_resources", resources=resources), modes=ALL_MODES):
        for action in (
            "list leases in kube-node-lease (Node a)",
            f"list pods (Deployment {namespace}/web",
            "list leases in kube-system",
            "list the endpointslices and services of webhooks",
        ):
            assert f"not checked: no permission to {action}" in result["msg"]


def test_node_heartbeat_without_proxy_permission_uses_the_lease(modes, api, user, renew_leases):
    api.create_object(objects.build_node("a"))
    renew_leases((api.create_object(build_lease("a")), 0))
    api.grant_permissions(user, None, ["list", "watch"], "nodes", "leases")
    modes.proxy.fault = lambda _request: faults.build_delay()
    for result in modes.run_tasks(build_task("wait_nodes"), modes=ALL_MODES):
        assert result["msg"].endswith("Node a: Ready is True.")


def test_node_role_and_schedulable_false_select_cordoned_workers(modes, api):
    api.create_object(objects.build_node("etcd", labels={"node-role.kubernetes.io/etcd": "true"}))
    api.create_object(objects.build_node("worker", spec={"unschedulable": True}))
    for workers, cordoned in modes.run_tasks(
        build_task("wait_nodes", role="worker", schedulable=False),
        build_task("wait_nodes", schedulable=False, timeout=0),
    ):
        assert [row["name"] for row in workers["resources"]] == ["worker"]
        assert [(row["name"], row["message"]) for row in cordoned["pending"]] == [("etcd", "not cordoned")]


def test_crash_loop_is_one_cause_and_includes_the_log_only_with_log_lines(modes, api, proxy, namespace):
    owner = api.create_object(objects.build_deployment("web", namespace))
    last_state = build_terminated_state(2, 50, message="bad \x1b[2Jconfig")
    backing_off = objects.build_container_status(
        {"waiting": {"reason": "CrashLoopBackOff"}}, restartCount=5, lastState=last_state
    )
    crashing = api.create_object(objects.build_owned_pod(owner, "web-1", [backing_off], ready=False, nodeName="a"))
    api.create_object(
        objects.build_owned_pod(
            owner, "web-2", [build_running_container(1, restartCount=2, lastState=last_state)], nodeName="b"
        )
    )
    api.create_object(objects.build_event(crashing, "FailedMount", "long past", seconds_ago=200))
    set_fault_by_path_suffix(
        proxy, "/web-1/log", faults.build_response(200, "starting\nCorefile:17 - Error {{ 7 * 7 }}\n")
    )
    options = {"resources": ["deploy/web"], "timeout": 0}
    crash_cause = '2 pods: CrashLoopBackOff: container "app" terminated with exit code 1 after 50s, 6 times so far'
    for plain, logged, _no_log_result in modes.run_tasks(
        build_task("wait_resources", **options),
        build_task("wait_resources", log_lines=1, **options),
        build_task("wait_resources", {"no_log": True}, log_lines=2, **options),
        modes=ALL_MODES,
    ):
        hint = f"  kubectl logs -n {namespace} web-1 -c app --previous"
        assert plain["pending"][0]["causes"] == [crash_cause, r"  bad \x1b[2Jconfig", hint]
        assert logged["pending"][0]["causes"][2:] == ["  Corefile:17 - Error {{ 7 * 7 }}"]
        [first, second] = sorted(logged["pending"][0]["pods"], key=lambda pod: pod["name"])
        assert (first["node"], first["reason"], first["container"], first["restarts"]) == (
            "a",
            "CrashLoopBackOff",
            "app",
            5,
        )
        assert (second["reason"], second["log"]) == ("Restarted", "Corefile:17 - Error {{ 7 * 7 }}")
        assert "log" not in plain["pending"][0]["pods"][0]
    assert [request.query["tailLines"] for request in proxy.requests if request.path.endswith("/log")] == ["1"] * 3


def test_pod_stable_after_two_crashes_becomes_ready(modes, api, namespace):
    owner = api.create_object(objects.build_deployment("web", namespace))
    api.create_object(
        objects.build_owned_pod(
            owner,
            "web-1",
            [build_running_container(0, restartCount=2, lastState=build_terminated_state(0, 4))],
            nodeName="a",
        )
    )
    manifest = objects.build_deployment("web", namespace)
    for result in modes.run_tasks(build_task("wait_resources", definition=manifest, stuck_timeout=1), modes=ALL_MODES):
        assert result["ready"]


def test_components_with_stale_lease_or_unready_static_pod_are_pending(modes, api, renew_leases):
    scheduler = api.create_object(build_lease("kube-scheduler", 60, namespace="kube-system"))
    api.create_object(
        objects.build_pod(
            "etcd-a", "kube-system", ready=False, metadata=objects.build_owner_metadata("Node", "a"), nodeName="a"
        )
    )
    run = modes.start(
        build_task("wait_api", components=True, timeout=0),
        build_task("wait_api", components=True, ignore="pod/kube-system/etcd-*"),
        modes=ALL_MODES,
    )
    modes.wait_for_tasks(1)
    renew_leases((scheduler, 0))
    for not_renewed, renewed in run.get_host_results():
        assert {row["name"]: row["message"] for row in not_renewed["pending"]} == {
            "kube-scheduler": "is not running: holder has stopped renewing its Lease",
            "static pods": "1 of 1 not ready: etcd-a",
        }
        assert "has no leader-election Lease to check; Component kube-scheduler: renews its Lease" in renewed["msg"]


@pytest.mark.parametrize(
    "responder",
    [
        faults.build_response(404, "no such page"),
        faults.build_rejection(403, "Forbidden", 'forbidden: User "system:anonymous" cannot get path "/"'),
        faults.build_rejection(
            503, "ServiceUnavailable", "error trying to reach service: remote error: tls: certificate required"
        ),
    ],
    ids=["404", "403", "client certificate"],
)
def test_webhook_needs_ca_bundle_endpoint_and_tls_response(modes, api, proxy, namespace, responder):
    webhook = objects.build_webhook(namespace, namespace, "hook", ca_bundle=None)
    webhook["webhooks"].append(
        {
            **objects.build_webhook(namespace, namespace, "absent")["webhooks"][0],
            "name": "b.example.com",
            "failurePolicy": "Ignore",
        }
    )
    api.create_objects([webhook, objects.build_service("hook", namespace)])
    run = modes.start(build_task("wait_resources", definition=webhook), modes=ALL_MODES)

    def wait_for_message(message):
        modes.wait_until(lambda _mode: message in run.stderr, message)

    wait_for_message("webhook a.example.com has no CA bundle yet")
    api.patch_object(webhook, {"webhooks": objects.build_webhook(namespace, namespace, "hook")["webhooks"]})
    wait_for_message(f"Service {namespace}/hook has no ready endpoint")
    slice_fields = {"addressType": "IPv4", "endpoints": [{"addresses": ["192.0.2.1"], "targetRef": {"kind": "Pod"}}]}
    api.create_object(
        build_object(
            "discovery.k8s.io/v1",
            "EndpointSlice",
            "hook",
            namespace,
            {"kubernetes.io/service-name": "hook"},
            **slice_fields,
        )
    )
    wait_for_message("does not accept TLS connections on port 443: dial tcp: i/o timeout")
    modes.assert_still_waiting(0)
    set_fault_by_path_suffix(proxy, "/services/https:hook:443/proxy/", responder)
    assert [result["ready"] for result in run.get_host_results()] == [True] * 3
