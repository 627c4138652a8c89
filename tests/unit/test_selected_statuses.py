"""The state and message of objects that a task selects by node role or by applied revision."""

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.resource_types import BUILT_IN_BY_NAME

from tests.cluster import objects

from .support import FakeContext, get_object_key, parse_checks
from .test_built_in_edge_cases import assert_status
from .test_custom_edge_cases import COMMIT
from .test_custom_rules import build_status


def test_microk8s_control_plane_node_is_ready_for_its_role_and_is_no_worker():
    node = objects.build_node("a", labels={"node.kubernetes.io/microk8s-controlplane": "microk8s-controlplane"})
    control_plane, worker = (
        parse_checks("wait_nodes", role=role)[0].evaluate_object(get_object_key(node), node, BUILT_IN_BY_NAME["node"])
        for role in ("control-plane", "worker")
    )
    assert_status(control_plane.status, "ready", "Ready is True")
    assert worker is None


@pytest.mark.parametrize(
    ("digits", "state", "message"),
    [(COMMIT[:12], "ready", "Ready is True"), (COMMIT[1:13], "pending", f"expected {COMMIT}")],
)
def test_helm_release_object_with_short_commit_is_ready_for_that_revision(digits, state, message):
    status = build_status("Ready", history=[{"status": "deployed", "chartVersion": f"1.2.3+{digits}"}])
    release = objects.build_object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "a", "shop", status=status)
    assert_status(FakeContext().evaluate(release, revision=COMMIT), state, message)
