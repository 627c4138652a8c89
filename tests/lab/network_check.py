"""Reads the results of wait_network, and finds what it has created in the cluster and on the nodes."""

from tests.cluster.processes import wait_until

CHECKS = ("pod_start", "dns", "service", "pod_to_pod", "kubelet")
NODE_NAMES = ("node1", "node2", "node3")
_OBJECT_NAME_PREFIX = "kubeready-"
_CREATED_KINDS = {
    "Job": "batch/v1",
    "Pod": "v1",
    "Service": "v1",
    "Endpoints": "v1",
    "EndpointSlice": "discovery.k8s.io/v1",
}
_PROBE_USER_ID = 65534


def list_checks(result, state):
    """Return the (node, check) pairs of the wait_network result `result` that have `state`."""
    return {
        (node, check)
        for node, checks in result["nodes"].items()
        for check, status in checks.items()
        if status["state"] == state
    }


def assert_all_checks_passed(result, node_names=NODE_NAMES):
    assert (result["failed"], result["ready"], result["changed"]) == (False, True, False), result["msg"]
    assert list_checks(result, "passed") == {(node, check) for node in node_names for check in CHECKS}, result
    assert result["unchecked"] == []


def list_created_objects(cluster):
    """Return the objects of wait_network in all namespaces. They are found by name, in case one lacks the label."""
    return [
        obj
        for kind, api_version in _CREATED_KINDS.items()
        for obj in cluster.api.list_objects(api_version, kind)
        if obj["metadata"]["name"].startswith(_OBJECT_NAME_PREFIX)
    ]


def list_probe_processes(cluster):
    command_line = f"pgrep -a -u {_PROBE_USER_ID}; true"
    return [line for machine in cluster.machines if machine.is_on for line in machine.run(command_line).splitlines()]


def wait_for_cleanup(cluster, timeout=60):
    """Wait until no object of wait_network exists, and no node runs a process of its pods."""
    wait_until(lambda: not list_created_objects(cluster), "the objects of wait_network to be deleted", timeout)
    wait_until(lambda: not list_probe_processes(cluster), "the probe containers to exit", timeout)


def assert_task_deleted_its_objects(cluster):
    """Assert that a finished task has itself deleted its objects, and wait until they are gone."""
    # The control plane deletes a Service's Endpoints and EndpointSlices asynchronously.
    remaining_names = [
        f"{obj['kind']}/{obj['metadata']['name']}"
        for obj in list_created_objects(cluster)
        if not obj["kind"].startswith("Endpoint") and "deletionTimestamp" not in obj["metadata"]
    ]
    assert remaining_names == []
    wait_for_cleanup(cluster)
