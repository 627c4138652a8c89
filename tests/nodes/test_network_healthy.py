"""Healthy clusters pass the role. It warns of a network check that cannot be made, where wait_network fails."""

import json
import re

import pytest

from tests.cluster import objects
from tests.cluster.control_plane import build_kubeconfig, encode_base64
from tests.cluster.processes import wait_until
from tests.lab import reconfiguration
from tests.lab.artifacts import REGISTRY
from tests.lab.modes import read_stages
from tests.lab.network_check import (
    CHECKS,
    NODE_NAMES,
    assert_all_checks_passed,
    assert_task_deleted_its_objects,
    list_checks,
)
from tests.support.ansible import build_single_pass_task

_ADMISSION_API = "admissionregistration.k8s.io/v1"
_PROBE_IMAGE = f"{REGISTRY}/probe:1"


def run_passing_role(cluster, modes, mode, network_status="ready", **variables):
    """Assert that the role passes and cleans up. Return its wait_network result, and its output on one line."""
    modes.select_modes(mode)
    [run] = modes.start_role(**variables)
    stages = read_stages(run)
    assert [stages[name]["status"] for name in ("network", "settled")] == [network_status, "ready"], run.output
    assert_task_deleted_its_objects(cluster)
    [result] = [record["result"] for record in run.read_records() if "run_id" in record["result"]]
    return result, " ".join(run.output.split())


def assert_role_checks_everything(cluster, modes, mode, node_names=NODE_NAMES, **variables):
    result, output = run_passing_role(cluster, modes, mode, **variables)
    assert_all_checks_passed(result, node_names)
    assert "WARNING" not in output
    return result


def assert_role_warns_and_module_fails(cluster, modes, mode, cause_pattern, *, network, status="ready", **connection):
    """Run both with the wait_network options `network`, and return the result of the role's network stage.

    `status` is that stage's expected status, which is "skipped" if no check at all can be made.
    """
    role_result, output = run_passing_role(cluster, modes, mode, status, network=network, **connection)
    assert re.search(rf"\[WARNING\]: [^\[]*not checked: [^\[]*{cause_pattern}", output), output
    [module_result] = modes.run_tasks(build_single_pass_task("wait_network", **network, **connection))
    assert module_result["failed"]
    assert re.search(cause_pattern, module_result["msg"]), module_result["msg"]
    assert_task_deleted_its_objects(cluster)
    return role_result


def wait_for_pod_rejection(cluster, namespace):
    pod = objects.build_pod("privileged", namespace, hostNetwork=True)
    wait_until(lambda: not cluster.api.is_admitted(pod), f"admission to reject a pod in {namespace}")


def test_role_on_three_nodes_checks_every_node(cluster, modes):
    assert_role_checks_everything(cluster, modes, "kubectl_transport")


def test_role_with_only_tainted_nodes_checks_every_node(cluster, modes):
    with (
        reconfiguration.add_taint(cluster, cluster.workers[0], "NoSchedule"),
        reconfiguration.add_taint(cluster, cluster.workers[1], "NoExecute"),
    ):
        assert all(node["spec"]["taints"] for node in cluster.api.list_objects("v1", "Node"))
        assert_role_checks_everything(cluster, modes, "in_process")


def test_role_with_another_cluster_domain_resolves_names_in_it(cluster, modes):
    with reconfiguration.set_cluster_domain(cluster, "corp.test"):
        assert_role_checks_everything(cluster, modes, "remote_agent")


def test_role_in_a_restricted_namespace_checks_every_node(cluster, modes, namespace):
    cluster.run_kubectl(f"label namespace {namespace} pod-security.kubernetes.io/enforce=restricted")
    wait_for_pod_rejection(cluster, namespace)
    assert_role_checks_everything(cluster, modes, "in_process", network={"namespace": namespace})
    assert cluster.api.list_objects("v1", "Event", namespace, fieldSelector="reason=Started")


def test_role_with_windows_and_virtual_nodes_excludes_them(cluster, modes):
    windows_node = objects.build_node("windows", labels={"kubernetes.io/os": "windows"})
    taint = {"key": "virtual-kubelet.io/provider", "value": "test", "effect": "NoSchedule"}
    virtual_node = objects.build_node("virtual", labels={"type": "virtual-kubelet"}, spec={"taints": [taint]})
    with reconfiguration.register_nodes(cluster, windows_node, virtual_node):
        result = assert_role_checks_everything(cluster, modes, "in_process")
    assert result["excluded_nodes"] == {"windows": "windows", "virtual": "virtual"}


def test_role_with_an_image_missing_on_one_node_checks_the_others(cluster, modes):
    with (
        reconfiguration.add_busybox_tag(cluster.machines[0], _PROBE_IMAGE),
        reconfiguration.add_busybox_tag(cluster.machines[1], _PROBE_IMAGE),
    ):
        result = assert_role_warns_and_module_fails(
            cluster, modes, "remote_agent", f"node3.*{_PROBE_IMAGE} cannot be pulled", network={"image": _PROBE_IMAGE}
        )
    assert list_checks(result, "passed") >= {(node, check) for node in ("node1", "node2") for check in CHECKS}
    assert ("node3", "pod_to_pod") in list_checks(result, "skipped")


def test_role_with_an_image_missing_on_all_nodes_warns(cluster, modes):
    image = f"{REGISTRY}/absent:1"
    result = assert_role_warns_and_module_fails(
        cluster, modes, "in_process", f"{image} cannot be pulled", network={"image": image}
    )
    assert list_checks(result, "skipped") >= {(node, "pod_to_pod") for node in NODE_NAMES}


def test_role_without_permission_to_create_pods_warns(cluster, ansible, modes, namespace):
    user = f"system:serviceaccount:{namespace}:default"
    cluster.api.grant_permissions(user, None, ["get", "list", "watch"], "*")
    cluster.api.grant_permissions(user, "kube-system", ["*"], "jobs", "services")
    cluster_config = {
        "server": cluster.server,
        "certificate-authority-data": encode_base64(cluster.ca_file.read_bytes()),
    }
    credentials = {"token": cluster.run_kubectl(f"-n {namespace} create token default").strip()}
    kubeconfig = ansible.directory / "limited.conf"
    kubeconfig.write_text(json.dumps(build_kubeconfig(cluster_config, credentials)))
    cause = "no permission to create pods in kube-system"
    assert_role_warns_and_module_fails(
        cluster, modes, "in_process", cause, network={}, status="skipped", kubeconfig=kubeconfig
    )


def build_rejecting_policy(namespace):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    selector = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    policy_spec = {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": selector},
        "validations": [{"expression": "false", "message": "only signed images"}],
    }
    binding_spec = {"policyName": namespace, "validationActions": ["Deny"]}
    return [
        objects.build_object(_ADMISSION_API, "ValidatingAdmissionPolicy", namespace, spec=policy_spec),
        objects.build_object(_ADMISSION_API, "ValidatingAdmissionPolicyBinding", namespace, spec=binding_spec),
    ]


def build_exhausted_quota(namespace):
    limits = {"hard": {"pods": "0"}}
    status = {**limits, "used": {"pods": "0"}}
    return [objects.build_object("v1", "ResourceQuota", "no-pods", namespace, spec=limits, status=status)]


@pytest.mark.parametrize(
    ("build_manifests", "mode", "cause_pattern"),
    [
        pytest.param(
            build_rejecting_policy, "kubectl_transport", "admission rejected the pod: .*only signed images", id="policy"
        ),
        pytest.param(build_exhausted_quota, "in_process", "a ResourceQuota rejected the pod: .*no-pods", id="quota"),
    ],
)
def test_role_with_pods_rejected_by_admission_warns(cluster, modes, namespace, build_manifests, mode, cause_pattern):
    with reconfiguration.create_objects(cluster, *build_manifests(namespace)):
        wait_for_pod_rejection(cluster, namespace)
        assert_role_warns_and_module_fails(
            cluster, modes, mode, cause_pattern, network={"namespace": namespace}, status="skipped"
        )


def test_role_on_a_single_control_plane_node_passes(cluster, modes):
    with reconfiguration.remove_workers(cluster):
        assert_role_checks_everything(cluster, modes, "remote_agent", node_names=["node1"], node_count=1)
    assert_role_checks_everything(cluster, modes, "in_process", node_count=3)
