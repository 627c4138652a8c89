"""Many probes, slow probes beside fast reads, long logs, and pods that the task does not select."""

import itertools
import sys
import time

import pytest

from tests.cluster import faults, objects
from tests.cluster.container_log import SimulatedLog
from tests.support.ansible import build_single_pass_task, build_task

NODE_COUNT = 24


@pytest.fixture
def node_names(api, namespace):
    """Ready nodes with the label test=`namespace`, and Leases that only the test renews."""
    names = [f"{namespace}-{index}" for index in range(NODE_COUNT)]
    nodes = [objects.build_node(name, labels={"test": namespace}) for name in names]
    created_objects = api.create_objects([*nodes, *map(objects.build_lease, names)])
    yield names
    for obj in created_objects:
        api.delete_object(obj)


def start_with_silent_kubelets(modes, mode, service_responses, **options):
    """Start a wait for the nodes and the Service `web`, and return once a kubelet has been probed."""

    def select_fault(request):
        if "/services/" in request.path and "/proxy/" in request.path:
            return faults.build_response(next(service_responses), "")
        return faults.freeze_request if request.path.endswith("/proxy/healthz") else None

    modes.proxy.fault = select_fault
    resources = [
        {"kind": "Node", "label_selectors": [f"test={modes.namespace}"]},
        {"kind": "Service", "name": "web", "http": "/", "state": "present"},
    ]
    modes.start(build_task("wait_resources", resources=resources, **options), modes=[mode])
    modes.wait_until(lambda _mode: count_requests(modes.proxy, "/proxy/healthz"), "a kubelet probe")


def count_requests(proxy, path_suffix):
    return sum(request.path.endswith(path_suffix) for request in proxy.requests)


def renew_leases(api, names):
    for name in names:
        lease = objects.build_lease(name)
        api.patch_object(lease, {"spec": lease["spec"]})


def test_http_response_older_than_slow_kubelet_probes_is_not_a_success(modes, api, proxy, namespace, node_names):
    api.create_object(objects.build_service("web", namespace))
    start_with_silent_kubelets(modes, "in_process", itertools.chain([200], itertools.repeat(500)), timeout=15)
    time.sleep(2)
    renew_leases(api, node_names)
    [result] = modes.run.get_host_results()
    assert not result["ready"]
    assert "GET / returned 500" in result["msg"]


def test_kubelet_probes_stopped_by_lease_renewal_are_not_sent(modes, api, proxy, namespace, node_names):
    api.create_object(objects.build_service("web", namespace))
    start_with_silent_kubelets(modes, "kubectl_transport", itertools.repeat(200), stable_for=1)
    renew_leases(api, node_names)
    [result] = modes.run.get_host_results()
    assert count_requests(proxy, "/proxy/healthz") < NODE_COUNT
    assert result["ready"]


def test_pod_lists_for_any_shape_of_selection_exclude_other_pods(modes, api, proxy, namespace):
    other_namespaces = [f"{namespace}-{index}" for index in range(9)]
    api.create_objects(map(objects.build_namespace, other_namespaces))
    spread = [objects.build_deployment(name, name) for name in other_namespaces]
    neighbors = [objects.build_deployment(name, namespace) for name in "abcd"]
    with_expression = objects.build_deployment("e", namespace)
    # A pod that is not ready blocks its Deployment, which shows that the list included it.
    pods = [
        objects.build_owned_pod(deployment, f"{deployment['metadata']['name']}-1", ready=False)
        for deployment in (*spread, *neighbors, with_expression)
    ]
    with_expression["spec"]["selector"] = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["e"]}]}
    other_pods = [objects.build_pod(f"other-{index}", namespace) for index in range(60)]
    api.create_objects([*spread, *neighbors, with_expression, *pods, *other_pods])
    tasks = [
        build_single_pass_task(
            resources=[{"kind": "Deployment", "name": name, "namespace": name} for name in other_namespaces]
        ),
        build_single_pass_task(kind="Deployment", names=list("abcd"), namespace=namespace),
        build_single_pass_task(resources="deploy/e"),
    ]
    [results] = modes.run_tasks(*tasks, modes=["in_process"])
    assert [len(result["pending"]) for result in results] == [9, 4, 1]
    assert all(entry["pods"] for result in results for entry in result["pending"])
    pod_queries = [request.query for request in proxy.requests if request.path.endswith("/pods")]
    # The only list without a selector is one page of the prefetch for four Deployments.
    assert {(query.get("limit"), "continue" in query) for query in pod_queries if "labelSelector" not in query} == {
        ("41", False)
    }


def test_log_check_after_first_read_fetches_only_new_lines(modes, api, proxy, namespace):
    api.create_object(objects.build_pod("a", namespace))
    log = SimulatedLog(["x" * 999] * 2000)
    proxy.fault = log.select_fault
    modes.start(build_task("wait_resources", kind="Pod", log=r"^ready \d+$"), modes=["in_process"])
    modes.wait_until(lambda _mode: len(log.response_sizes) > 1, "a second read of the log")
    log.append_line("ready 1")
    [result] = modes.run.get_host_results()
    assert result["ready"]
    assert [size for size in log.response_sizes if size > 100] == [2_000_000]


def test_dry_run_and_log_probes_in_limited_address_space_succeed(modes, ansible, api, proxy, namespace):
    interpreter = ansible.directory / "limited-python"
    interpreter.write_text(f'#!/bin/sh\nulimit -v {2 << 20}\nexec {sys.executable} "$@"\n')
    interpreter.chmod(0o755)
    api.create_objects(objects.build_pod(f"pod-{index}", namespace) for index in range(200))
    proxy.fault = SimulatedLog(["ready 1"]).select_fault
    manifests = [objects.build_minimal_object("ConfigMap", f"config-{index}", namespace) for index in range(300)]
    keywords = {"vars": {"ansible_python_interpreter": str(interpreter)}}
    [results] = modes.run_tasks(
        build_task("wait_resources", keywords, definition=manifests, state="accepted"),
        build_task("wait_resources", keywords, kind="Pod", log=r"^ready \d+$"),
        modes=["remote_agent"],
    )
    assert [result["msg"] for result in results if not result.get("ready")] == []
    assert [result["summary"]["ready"] for result in results] == [300, 200]
