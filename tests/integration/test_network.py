"""wait_network against a real API server. The kubelet is simulated: tests/nodes runs the pods on real nodes."""

import json
import signal
from collections import Counter

import pytest

from tests.cluster import binaries, faults, objects
from tests.cluster.kubelet import SimulatedKubelet
from tests.cluster.probe_pods import RUN_LABEL, build_probe_status, is_client_pod, serve_pod_logs
from tests.cluster.processes import wait_until
from tests.support.ansible import build_task
from tests.support.modes import ALL_MODES

NODES = ("node1", "node2", "node3")
CHECKS = ("pod_start", "pod_to_pod", "service", "dns", "kubelet")
CREATED_KINDS = (("v1", "Pod"), ("v1", "Service"), ("batch/v1", "Job"))
IN_PROCESS = ("in_process",)


@pytest.fixture
def simulator(api, proxy):
    """Runs the probe pods. The control plane has no garbage collector, so only the task can delete its objects."""
    kubelet = SimulatedKubelet(api)
    proxy.fault = serve_pod_logs
    yield kubelet.probe_pods
    kubelet.stop()


@pytest.fixture
def nodes(api):
    api.create_objects([objects.build_node(name) for name in NODES])


@pytest.fixture
def check_network(namespace):
    """A function that returns a wait_network task in the test's namespace."""
    return lambda keywords=None, **options: build_task("wait_network", keywords, **{"namespace": namespace, **options})


def list_leftovers(api, namespace):
    return [
        f"{kind} {obj['metadata']['name']}"
        for api_version, kind in CREATED_KINDS
        for obj in api.list_objects(api_version, kind, namespace, labelSelector=RUN_LABEL)
    ]


def list_writes(proxy):
    return [request for request in proxy.requests if request.method != "GET"]


def get_states(result):
    return {node: [check["state"] for check in checks.values()] for node, checks in result["nodes"].items()}


def assert_fails_unless_best_effort(modes, check_network, cause, **options):
    """Both tasks would outlast the test if they waited for their timeout."""
    tasks = (
        check_network(timeout="1h", stuck_timeout=0.1, **options),
        check_network(timeout="1h", best_effort=True, **options),
    )
    for strict, lenient in modes.run_tasks(*tasks, modes=("in_process", "kubectl_transport")):
        assert strict["failed"], strict
        assert cause in strict["msg"]
        assert lenient["ready"], lenient
        [line] = lenient["unchecked"]
        assert line.startswith("not checked: ")
        assert cause in line
        assert line in lenient["notes"]
    assert "[WARNING]: not checked: " in modes.run.stderr
    return lenient


@pytest.mark.usefixtures("nodes")
def test_healthy_cluster_in_all_modes_at_once_passes_and_leaves_nothing(
    modes, api, namespace, simulator, check_network
):
    tasks = check_network(), check_network(timeout=0), check_network({"async": 120, "poll": 1})
    results = [result for results in modes.run_tasks(*tasks, modes=ALL_MODES) for result in results]
    for result in results:
        assert (result["ready"], result["changed"], result["unchecked"]) == (True, False, []), result
        assert "3 nodes passed pod_start, pod_to_pod, service, dns, kubelet." in result["msg"]
        assert get_states(result) == {node: ["passed"] * len(CHECKS) for node in NODES}
    assert {pod["metadata"]["labels"][RUN_LABEL] for pod in simulator.pods} == {result["run_id"] for result in results}
    assert len({result["run_id"] for result in results}) == len(results)
    assert list_leftovers(api, namespace) == []


@pytest.mark.usefixtures("nodes")
def test_isolated_node_is_named_and_failure_leaves_nothing(modes, api, namespace, simulator, check_network):
    simulator.get_outcome = lambda node, kind, peer: (
        "timeout" if kind == "peer" and [node, peer].count("node3") == 1 else "ok"
    )
    for result in modes.run_tasks(check_network(timeout=0), modes=ALL_MODES):
        assert result["failed"]
        assert "Node node3: pod_to_pod: pods on node3 cannot reach any other node" in result["msg"]
        assert [row["name"] for row in result["pending"]] == ["node3"]
        assert [result["nodes"][node]["pod_to_pod"]["state"] for node in NODES] == ["blocked", "blocked", "failed"]
    assert list_leftovers(api, namespace) == []


@pytest.mark.usefixtures("nodes")
def test_fault_repaired_during_wait_passes(modes, simulator, check_network):
    simulator.get_outcome = lambda node, kind, _peer: "timeout" if (node, kind) == ("node2", "resolver") else "ok"
    run = modes.start(check_network(progress=True))
    modes.wait_until(
        lambda _mode: run.stderr.count("Node node2: dns: kubernetes.default") >= 2, "the cause in progress"
    )
    modes.assert_still_waiting()
    simulator.get_outcome = lambda *_arguments: "ok"
    assert [result["ready"] for result in run.get_host_results()] == [True, True]


@pytest.mark.usefixtures("nodes")
def test_sandbox_failure_reports_warning_event_even_with_best_effort(modes, api, simulator, check_network):
    def fail_sandbox(pod):
        if pod["spec"]["nodeName"] != "node2":
            return None
        api.create_object(objects.build_event(pod, "FailedCreatePodSandBox", "no IP addresses available"))
        return build_probe_status(pod, "Pending", {"waiting": {"reason": "ContainerCreating"}})

    simulator.get_start_fault = fail_sandbox
    for result in modes.run_tasks(check_network(timeout=0, best_effort=True)):
        assert result["msg"] == (
            "Not ready: 1 of 3 objects. "
            "Node node2: pod_start: the pod has not started: FailedCreatePodSandBox: no IP addresses available"
        )


@pytest.mark.usefixtures("simulator")
def test_unreachable_kubelet_fails(modes, api, proxy, check_network):
    api.create_object(objects.build_node("node1"))
    error = 'Get "https://node1:10250/containerLogs": remote error: tls: internal error'
    proxy.fault = lambda request: serve_pod_logs(request) and faults.build_rejection(500, "InternalError", error)
    for result in modes.run_tasks(check_network(timeout=0, checks="kubelet"), modes=ALL_MODES):
        assert "Node node1: kubelet: the API server cannot reach the kubelet: " in result["msg"]
        assert "tls: internal error" in result["msg"]


@pytest.mark.usefixtures("nodes", "simulator")
def test_no_permission_to_create_pods_is_not_checked(modes, api, namespace, user, check_network):
    api.grant_permissions(user, None, ["list", "watch"], "nodes", "pods", "endpointslices")
    api.grant_permissions(user, namespace, ["create", "delete"], "jobs", "services")
    result = assert_fails_unless_best_effort(modes, check_network, f"no permission to create pods in {namespace}")
    assert get_states(result) == {node: ["skipped"] * len(CHECKS) for node in NODES}
    assert list_leftovers(api, namespace) == []


@pytest.mark.usefixtures("nodes", "user")
def test_no_permission_at_all_is_not_checked(modes, proxy, check_network):
    assert_fails_unless_best_effort(modes, check_network, "no permission to list nodes")
    assert list_writes(proxy) == []


@pytest.mark.usefixtures("nodes", "simulator")
def test_required_permissions_without_deletecollection_pass_and_leave_nothing(
    modes, api, namespace, user, check_network
):
    api.grant_permissions(user, None, ["list", "watch"], "nodes", "endpointslices")
    api.grant_permissions(user, namespace, ["create", "get", "delete"], "jobs", "services")
    api.grant_permissions(user, namespace, ["create", "list", "watch", "delete"], "pods")
    for result in modes.run_tasks(check_network()):
        assert result["ready"], result
    assert list_leftovers(api, namespace) == []


def create_pod_rejection(api, namespace):
    """Make admission reject every pod in `namespace`, and return a part of its message."""
    if binaries.KUBERNETES_MINOR_VERSION < 30:
        limits = [{"type": "Pod", "min": {"memory": "64Gi"}}]
        api.create_object(objects.build_object("v1", "LimitRange", "large", namespace, spec={"limits": limits}))
        return "minimum memory usage per Pod is 64Gi"
    version = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    selector = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    policy_spec = {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": selector},
        "validations": [{"expression": "false", "message": "images must be signed"}],
    }
    binding_spec = {"policyName": namespace, "validationActions": ["Deny"]}
    api.create_object(objects.build_object(version, "ValidatingAdmissionPolicy", namespace, spec=policy_spec))
    api.create_object(objects.build_object(version, "ValidatingAdmissionPolicyBinding", namespace, spec=binding_spec))
    return "images must be signed"


@pytest.mark.usefixtures("nodes", "simulator")
def test_admission_policy_that_rejects_pods_is_not_checked(modes, api, namespace, check_network):
    expected_message = create_pod_rejection(api, namespace)
    wait_until(lambda: not api.is_admitted(objects.build_pod("test", namespace)), "the policy to apply")
    result = assert_fails_unless_best_effort(modes, check_network, "admission rejected the pod: ")
    assert expected_message in result["msg"]
    assert list_leftovers(api, namespace) == []


@pytest.mark.usefixtures("nodes", "simulator")
def test_quota_that_rejects_service_leaves_other_checks(modes, api, namespace, check_network):
    limit = {"services": "0"}
    status = {"hard": limit, "used": limit}
    api.create_object(objects.build_object("v1", "ResourceQuota", "q", namespace, spec={"hard": limit}, status=status))
    service = objects.build_service("test", namespace)
    wait_until(lambda: not api.is_admitted(service), "the quota to apply")
    result = assert_fails_unless_best_effort(modes, check_network, "a ResourceQuota rejected the Service: ")
    assert get_states(result)["node1"] == ["passed", "passed", "skipped", "passed", "passed"]


@pytest.mark.usefixtures("nodes", "simulator")
def test_image_that_cannot_be_pulled_is_not_checked(modes, check_network):
    result = assert_fails_unless_best_effort(
        modes, check_network, "the image missing:1 cannot be pulled", image="missing:1"
    )
    assert get_states(result)["node1"] == ["skipped"] * 4 + ["passed"]


@pytest.mark.usefixtures("nodes")
def test_network_policy_that_blocks_pods_is_not_checked(modes, api, namespace, simulator, check_network):
    spec = {"podSelector": {}, "policyTypes": ["Ingress"]}
    api.create_object(objects.build_object("networking.k8s.io/v1", "NetworkPolicy", "deny", namespace, spec=spec))
    simulator.get_outcome = lambda _node, kind, _peer: "timeout" if kind in ("peer", "service") else "ok"
    result = assert_fails_unless_best_effort(
        modes, check_network, f"the NetworkPolicy {namespace}/deny blocks the pods"
    )
    assert get_states(result)["node1"] == ["passed", "skipped", "skipped", "passed", "passed"]


@pytest.mark.usefixtures("nodes", "simulator")
def test_restricted_namespace_admits_pods(modes, api, namespace, check_network):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    api.patch_object(objects.build_namespace(namespace), {"metadata": {"labels": labels}})
    wait_until(lambda: not api.is_admitted(objects.build_pod("test", namespace)), "Pod Security to apply")
    [result] = modes.run_tasks(check_network(image_pull_secrets="login"), modes=IN_PROCESS)
    assert result["ready"], result


def test_windows_virtual_and_cordoned_nodes_are_left_out(modes, api, simulator, check_network):
    api.create_objects(
        [
            objects.build_node("tainted", spec={"taints": [{"key": "dedicated", "effect": "NoExecute"}]}),
            objects.build_node("win", labels={"kubernetes.io/os": "windows"}),
            objects.build_node("aci", labels={"type": "virtual-kubelet"}),
            objects.build_node("drained", spec={"unschedulable": True}),
        ]
    )
    [(result, none_left, no_match, missing)] = modes.run_tasks(
        check_network(),
        check_network(timeout=0, ignore="node/tainted"),
        check_network(timeout=0, label_selectors="pool=gpu", best_effort=True),
        check_network(timeout=0, names=["Tainted", "absent"], best_effort=True),
        modes=IN_PROCESS,
    )
    assert result["ready"], result
    assert result["excluded_nodes"] == {"win": "windows", "aci": "virtual", "drained": "cordoned"}
    assert "nodes left out: 1 cordoned (drained), 1 virtual (aci), 1 windows (win)" in result["notes"]
    assert {pod["spec"]["nodeName"] for pod in simulator.pods} == {"tainted"}
    assert [outcome["failed"] for outcome in (none_left, no_match, missing)] == [True] * 3
    assert "no eligible node: 1 cordoned (drained)" in none_left["msg"]
    assert "no node matches pool=gpu" in no_match["msg"]
    assert missing["msg"] == "Not ready: 1 of 2 objects. Node absent: missing"


@pytest.mark.usefixtures("nodes")
def test_check_mode_sends_no_write(modes, proxy, check_network):
    for result in modes.run_tasks(check_network({"check_mode": True}), modes=ALL_MODES):
        assert (result["ready"], result["changed"], result.get("failed", False)) == (False, False, False)
        assert "check mode: no pods were created" in result["msg"]
        assert get_states(result) == {node: ["skipped"] * len(CHECKS) for node in NODES}
    assert proxy.requests
    assert list_writes(proxy) == []


@pytest.mark.usefixtures("nodes", "simulator")
def test_lost_response_to_create_makes_no_duplicate(modes, api, proxy, namespace, check_network):
    seen_objects = set()

    def drop_first_response(request):
        if request.method != "POST":
            return serve_pod_logs(request)
        obj = json.loads(request.body)
        if (key := (obj["kind"], obj["metadata"]["name"])) in seen_objects:
            return None
        seen_objects.add(key)
        api.create_object(obj)
        return faults.drop_connection

    proxy.fault = drop_first_response
    [result] = modes.run_tasks(check_network(), modes=IN_PROCESS)
    assert result["ready"], result
    assert list_leftovers(api, namespace) == []


def test_500_nodes_pods_and_requests_stay_within_max_nodes(modes, api, proxy, simulator, check_network):
    max_nodes, zone_label = 25, "topology.kubernetes.io/zone"
    api.create_objects([objects.build_node(f"n{i % 5}-{i}", labels={zone_label: f"z{i % 5}"}) for i in range(500)])
    [result] = modes.run_tasks(check_network(max_nodes=max_nodes), modes=IN_PROCESS)
    assert result["ready"], result
    assert "checked a sample of 25 of 500 nodes, across zones (max_nodes)" in result["notes"]
    assert Counter(name[:2] for name in result["nodes"]) == {f"n{zone}": 5 for zone in range(5)}
    assert {pod["spec"]["nodeName"] for pod in simulator.pods} == result["nodes"].keys()
    assert sum(not is_client_pod(pod) for pod in simulator.pods) == max_nodes
    # For each node: two pods and two log requests. The rest allows for one more round of clients on a loaded machine.
    assert len(proxy.requests) <= 8 * max_nodes + 30


@pytest.mark.live
@pytest.mark.usefixtures("nodes")
def test_killed_task_leaves_nothing_after_its_deadline(modes, ansible, api, namespace, check_network):
    # Without serve_pod_logs the kubelet check fails, so the task cannot end before its timeout.
    run = modes.start(check_network(timeout=12), modes=IN_PROCESS)
    modes.wait_until(lambda _mode: any("server" in name for name in list_leftovers(api, namespace)), "a pod")
    ansible.send_signal(run, signal.SIGKILL)
    run.process.wait()
    assert list_leftovers(api, namespace)
    wait_until(lambda: not list_leftovers(api, namespace), "the garbage collector", timeout=90)


def test_invalid_options_fail_without_writes(modes, proxy, check_network):
    [results] = modes.run_tasks(
        check_network(checks=["dsn"]),
        check_network(dns_names=["$(reboot)"]),
        check_network(max_nodes=0),
        modes=IN_PROCESS,
    )
    assert [result["msg"].partition(":")[0] for result in results] == ["checks", "dns_names", "max_nodes"]
    assert list_writes(proxy) == []
