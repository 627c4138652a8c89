"""Built-in kinds whose status alone is easily misread, each with its expected state and message."""

import base64

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._conditions.builtin.nodes import has_role
from ansible_collections.kubeready.core.plugins.module_utils._conditions.readiness import compute_status

from tests.cluster import objects

from .test_built_in_rules import build_object
from .test_custom_rules import build_resource, build_status

TOKEN_METADATA = {"annotations": {"kubernetes.io/service-account.name": "ci"}}
TOKEN_TYPE = "kubernetes.io/service-account-token"
POD_REQUEST, FLOW_SCHEMA = "certificates.k8s.io/PodCertificateRequest", "flowcontrol.apiserver.k8s.io/FlowSchema"
MIGRATION = "storagemigration.k8s.io/StorageVersionMigration"


def assert_status(status, state, message):
    assert status.state == state, status
    assert message in status.message


def build_webhook(ca_bundle, namespace="shop", service="hook"):
    return objects.build_webhook("a", namespace, service, ca_bundle and base64.b64encode(ca_bundle).decode())


@pytest.mark.parametrize(
    ("webhook", "state", "message"),
    [
        (build_webhook(b"\n"), "pending", "caBundle contains no PEM certificate"),
        (build_webhook(b"placeholder"), "pending", "caBundle contains no PEM certificate"),
        (build_webhook(b"-----BEGIN CERTIFICATE-----\n-----END CERTIFICATE-----"), "pending", "no PEM certificate"),
        (objects.build_webhook("a", "shop", "hook", "é"), "pending", "no PEM certificate"),
        (objects.build_webhook("a", "shop", "hook"), "ready", "has the caBundle"),
        (build_webhook(None, "default", "kubernetes"), "ready", "the caBundle that it needs"),
        (build_webhook(None, "shop", "kubernetes"), "pending", "has no CA bundle yet"),
    ],
)
def test_webhook_ca_bundle_needs_a_certificate_except_for_the_api_server(webhook, state, message):
    assert_status(compute_status(webhook), state, message)


@pytest.mark.parametrize(
    ("current", "state", "message"),
    [
        (2, "pending", "status.currentReplicas (2) is below minReplicas (5)"),
        (5, "ready", "5 replicas"),
        (9, "pending", "status.currentReplicas (9) is above maxReplicas (8)"),
    ],
)
def test_hpa_replicas_outside_its_range_is_pending(current, state, message):
    status = build_status("AbleToScale", "ScalingActive", currentReplicas=current)
    assert_status(compute_status(build_object("hpa", status, {"minReplicas": 5, "maxReplicas": 8})), state, message)


@pytest.mark.parametrize(
    ("requested", "capacity", "state", "message"),
    [
        *(
            (requested, "1Gi", "pending", f"(1Gi) is less than the request ({requested})")
            for requested in ("1288490188800m", "+2Gi", ".5Ti", "2.Gi", "2e+9", "2E9", "1E", "1073741824000001u", 2**31)
        ),
        *((requested, "1Gi", "ready", "bound to 1Gi") for requested in ("1073741824000m", "1024Mi", "1e-3", "1G")),
        ("2Gi", "1288490188800m", "pending", "is less than the request (2Gi)"),
        ("2Gi", "0", "pending", "(0) is less than the request"),
        ("2GB", "1Gi", "pending", "cannot compare status.capacity.storage (1Gi) with the request (2GB)"),
    ],
)
def test_pvc_quantities_in_any_notation_are_compared_exactly(requested, capacity, state, message):
    status, spec = {"phase": "Bound", "capacity": {"storage": capacity}}, {"requests": {"storage": requested}}
    assert_status(compute_status(build_object("pvc", status, {"resources": spec})), state, message)


@pytest.mark.parametrize(
    ("key", "state"),
    [
        ("cni.istio.io/not-ready", "pending"),
        ("ignore-taint.cluster-autoscaler.kubernetes.io/cilium-agent-not-ready", "pending"),
        ("startup-taint.cluster-autoscaler.kubernetes.io/drivers", "pending"),
        ("readiness.k8s.io/NetworkReady", "pending"),
        ("node.gardener.cloud/critical-components-not-ready", "pending"),
        ("ebs.csi.aws.com/agent-not-ready", "pending"),
        ("status-taint.cluster-autoscaler.kubernetes.io/gpu", "ready"),
        ("node.kubernetes.io/not-ready", "ready"),
        ("CriticalAddonsOnly", "ready"),
    ],
)
def test_node_with_startup_taint_is_pending(key, state):
    node = build_object("node", build_status("Ready"), {"taints": [{"key": key, "effect": "NoSchedule"}]})
    assert_status(compute_status(node), state, f"startup taint {key}" if state == "pending" else "Ready is True")


@pytest.mark.parametrize(
    ("label", "role"),
    [
        ("node.kubernetes.io/microk8s-controlplane", "control-plane"),
        ("node.kubernetes.io/microk8s-worker", "worker"),
        ("node-role.kubernetes.io/controlplane", "control-plane"),
    ],
)
def test_has_role_distribution_label_selects_one_role(label, role):
    node = {"metadata": {"labels": {label: "true"}}}
    assert [name for name in ("control-plane", "worker") if has_role(node, name)] == [role]


def build_modified_pvc(state):
    modification = {"status": state, "targetVolumeAttributesClassName": "fast"}
    return build_object("pvc", {"phase": "Bound", "modifyVolumeStatus": modification})


@pytest.mark.parametrize(
    ("obj", "state", "message"),
    [
        (build_resource(build_status("Denied"), POD_REQUEST), "failed", "Denied is True"),
        (build_resource(build_status("Failed"), POD_REQUEST), "failed", "Failed is True"),
        (build_resource(None, POD_REQUEST, {"signerName": "a.io/b"}), "pending", "not signed by a.io/b yet"),
        (build_resource(build_status("Issued"), POD_REQUEST), "ready", "the certificate is issued"),
        (build_resource(build_status("Dangling"), FLOW_SCHEMA), "stuck", "Dangling is True"),
        (build_resource(build_status("Dangling=False"), FLOW_SCHEMA), "ready", "not dangling"),
        (build_resource(build_status("Running"), MIGRATION), "pending", "Running is True"),
        (build_resource(build_status("Failed"), MIGRATION), "failed", "Failed is True"),
        (build_resource(build_status("Running=False", "Succeeded"), MIGRATION), "ready", "Succeeded is True"),
        (build_object("secret", metadata=TOKEN_METADATA, type=TOKEN_TYPE), "pending", 'for ServiceAccount "ci"'),
        (build_object("secret", type=TOKEN_TYPE, data={"token": "YQ=="}), "ready", "only to exist"),
        (build_object("secret", metadata=TOKEN_METADATA, type="Opaque"), "ready", "only to exist"),
        (build_modified_pvc("InProgress"), "pending", 'VolumeAttributesClass "fast" is InProgress'),
        (build_modified_pvc("Infeasible"), "stuck", 'VolumeAttributesClass "fast" is Infeasible'),
    ],
)
def test_kind_completed_by_a_controller_needs_more_than_to_exist(obj, state, message):
    assert_status(compute_status(obj), state, message)
