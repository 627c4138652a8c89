"""Faults that no status shows. wait_network must name the node and the check, and pass after the repair."""

import re

import pytest

from tests.lab import faults, reconfiguration
from tests.lab.modes import read_stages, wait_for_progress
from tests.lab.network_check import assert_all_checks_passed, assert_task_deleted_its_objects, list_checks
from tests.support.ansible import build_single_pass_task, build_task

_NOT_STARTED = "pod_start: the pod has not started: FailedCreatePodSandBox: "
_NOT_RESOLVED = r"dns: kubernetes\.default\.svc\.cluster\.local does not resolve"
_KUBELET_UNREACHABLE = "kubelet: the API server cannot reach the kubelet"
_MTU_PATTERN = r"pod_to_pod: .*64 kB stalls \(MTU\?\)"
_ROUTE_PATTERN = "Node node[23]: pod_to_pod: (node2 -> node3|node3 -> node2): no connection"
# Each row has a fault, an execution mode, and a regex for the progress line.
_FAULT_CASES = [
    (faults.drop_pod_traffic, "remote_agent", "Node node3: .*pod_to_pod: pods on node3 cannot"),
    (faults.delete_route, "in_process", _ROUTE_PATTERN),
    (faults.drop_large_packets, "kubectl_transport", f"Node node3: {_MTU_PATTERN}"),
    (faults.drop_service_traffic, "in_process", "Node node3: .*service: cannot connect to"),
    (faults.remove_kube_proxy, "remote_agent", "Node node3: .*service: cannot connect to"),
    (faults.drop_dns_traffic, "kubectl_transport", f"Node node3: {_NOT_RESOLVED}"),
    (faults.serve_wrong_dns_zone, "in_process", f"Node node1 and 2 more: {_NOT_RESOLVED}"),
    (faults.fill_pod_address_range, "remote_agent", f"Node node3: {_NOT_STARTED}.*no IP addresses available"),
    (faults.remove_cni_binary, "in_process", f'Node node3: {_NOT_STARTED}.*failed to find plugin "ptp"'),
    (faults.remove_pause_image, "kubectl_transport", f"Node node3: {_NOT_STARTED}.*lab.invalid/pause"),
    (faults.fail_runc_create, "in_process", f"Node node3: {_NOT_STARTED}.*OCI runtime create failed"),
    (faults.drop_kubelet_traffic, "kubectl_transport", f"Node node3: {_KUBELET_UNREACHABLE}"),
    (faults.reset_kubelet_connections, "remote_agent", f"Node node3: {_KUBELET_UNREACHABLE}"),
]


@pytest.fixture(scope="module", autouse=True)
def coredns_on_control_node(cluster):
    with reconfiguration.move_coredns(cluster, cluster.control_node):
        yield


@pytest.mark.parametrize(
    ("inject_fault", "mode", "pattern"),
    [pytest.param(*case, id=f"{case[0].__name__}-{case[1]}") for case in _FAULT_CASES],
)
def test_fault_repaired_during_the_wait_is_named_and_then_passes(cluster, modes, inject_fault, mode, pattern):
    modes.select_modes(mode)
    with inject_fault(cluster):
        # The role sets best_effort, which must not take a fault for a check that cannot be made.
        run = modes.start(build_task("wait_network", best_effort=True))
        wait_for_progress(run, pattern)
        assert run.read_records() == []
    [result] = run.get_host_results()
    assert_all_checks_passed(result)
    assert_task_deleted_its_objects(cluster)


def test_firewalled_node_fails_an_async_task_and_is_the_only_node_at_fault(cluster, modes):
    modes.select_modes("kubectl_transport")
    with faults.drop_pod_traffic(cluster):
        [result] = modes.run_tasks(build_single_pass_task("wait_network", keywords={"async": 120, "poll": 1}))
    assert (result["failed"], result["ready"]) == (True, False)
    assert re.search("Node node3: .*pod_to_pod: pods on node3 cannot", result["msg"]), result["msg"]
    assert [(row["kind"], row["name"]) for row in result["pending"]] == [("Node", "node3")]
    assert ("node3", "pod_to_pod") in list_checks(result, "failed")
    assert {("node3", "pod_start"), ("node3", "kubelet"), ("node2", "dns")} <= list_checks(result, "passed")
    assert_task_deleted_its_objects(cluster)


def test_mtu_fault_fails_only_pod_to_pod_at_the_deadline(cluster, modes):
    modes.select_modes("in_process")
    with faults.drop_large_packets(cluster):
        [result] = modes.run_tasks(build_task("wait_network", timeout=35))
    assert (result["failed"], result["ready"]) == (True, False)
    assert re.search(f"Node node3: {_MTU_PATTERN}", result["msg"]), result["msg"]
    assert list_checks(result, "failed") == {("node3", "pod_to_pod")}
    assert_task_deleted_its_objects(cluster)


def test_missing_route_fails_the_network_stage_of_the_role(cluster, modes):
    modes.select_modes("remote_agent")
    with faults.delete_route(cluster):
        [stage] = modes.find_unmet_stages(timeout=0)
    assert stage["name"] == "network"
    assert re.search(_ROUTE_PATTERN, stage["msg"]), stage["msg"]
    assert_task_deleted_its_objects(cluster)


@pytest.mark.parametrize(
    ("inject_fault", "mode", "cause"),
    [
        (faults.cordon_all_nodes, "remote_agent", "cordoned"),
        (faults.report_disk_pressure, "in_process", "DiskPressure"),
    ],
)
def test_unschedulable_cluster_fails_the_nodes_stage_until_repaired(cluster, modes, inject_fault, mode, cause):
    cause_pattern = rf"Scheduling: .*node2 \({cause}\), node3 \({cause}\)"
    modes.select_modes(mode)
    with inject_fault(cluster):
        [run] = modes.start_role()
        [stage] = modes.find_unmet_stages(timeout=0)
        wait_for_progress(run, cause_pattern)
    assert stage["name"] == "nodes"
    assert re.search(cause_pattern, stage["msg"]), stage["msg"]
    assert {stage["status"] for name, stage in read_stages(run).items() if name in ("network", "settled")} == {"ready"}
