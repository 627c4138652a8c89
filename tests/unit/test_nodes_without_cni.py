"""The rule for nodes with `cni: false`."""

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.probes import KubeletHealthProbe
from ansible_collections.kubeready.core.plugins.module_utils._options.errors import OptionError

from tests.cluster.objects import build_condition, build_lease, build_node

from .support import FakeContext, parse_task

NO_CNI = (
    "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady "
    "message:Network plugin returns error: cni plugin not initialized"
)


def build_tainted_node(key):
    return build_node("a", ready=False, spec={"taints": [{"key": key, "effect": "NoSchedule"}]})


def evaluate_node(node, **options):
    return FakeContext().evaluate(node, module="wait_nodes", cni=False, **options)


@pytest.mark.parametrize(
    ("status", "message", "expected_state", "expected_message"),
    [
        (True, "", "ready", "Ready is True"),
        (False, NO_CNI, "ready", "only because of a missing network plugin"),
        (False, f"[container runtime is down, {NO_CNI}]", "pending", "container runtime is down"),
        (False, f"[{NO_CNI}, CSINode is not yet initialized]", "pending", "CSINode"),
        (False, "PLEG is not healthy", "pending", "PLEG"),
        ("Unknown", NO_CNI, "pending", "Ready is Unknown"),
    ],
)
def test_node_without_cni_passes_only_with_no_other_error(status, message, expected_state, expected_message):
    conditions = [build_condition("Ready", status, "Kubelet", message), build_condition("NetworkUnavailable")]
    result = evaluate_node(build_node("a", conditions=conditions))
    assert result.state == expected_state
    assert expected_message in result.message


def test_node_without_cni_with_startup_taint_passes_with_note():
    result = evaluate_node(build_tainted_node("node.cilium.io/agent-not-ready"))
    assert (result.state, result.has_note) == ("ready", True)
    assert "node.cilium.io/agent-not-ready" in result.message


@pytest.mark.parametrize(("taint", "expected_state"), [("not-ready", "ready"), ("disk-pressure", "pending")])
def test_schedulable_without_cni_ignores_only_network_taints(taint, expected_state):
    assert evaluate_node(build_tainted_node(f"node.kubernetes.io/{taint}"), schedulable=True).state == expected_state


@pytest.mark.parametrize(
    ("module", "options", "expected"),
    [
        ("wait_nodes", {"cni": False, "state": "present"}, "cni applies to state: ready"),
        ("wait_resources", {"resources": [{"kind": "Pod", "cni": False}]}, "cni is for nodes"),
    ],
)
def test_cni_where_it_cannot_apply_is_rejected(module, options, expected):
    with pytest.raises(OptionError, match=expected):
        parse_task(module, **options)


def test_node_without_cni_and_without_heartbeat_is_pending():
    context = FakeContext(build_lease("a", seconds_ago=900), forbidden=[KubeletHealthProbe])
    result = context.evaluate(build_node("a", ready=False), module="wait_nodes", cni=False)
    assert (result.state, result.reason) == ("pending", "NoSignOfLife")
    assert "missing network plugin, but the node has no heartbeat" in result.message
