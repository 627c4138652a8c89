import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.resource_types import BUILT_IN_BY_NAME
from ansible_collections.kubeready.core.plugins.module_utils._conditions.builtin import images, nodes, pods
from ansible_collections.kubeready.core.plugins.module_utils._conditions.model import versions
from ansible_collections.kubeready.core.plugins.module_utils._conditions.readiness import compute_status

from tests.cluster.objects import build_condition, build_rollout_status


def build_object(kind, status=None, spec=None, metadata=None, **top_level_fields):
    resource = BUILT_IN_BY_NAME[kind]
    metadata = {"generation": 1, **(metadata or {})}
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": metadata,
        "spec": spec,
        "status": status,
        **top_level_fields,
    }


def build_status(*conditions, **status):
    return {"conditions": list(conditions), **status}


def build_daemon_set_status(desired, updated, available):
    return {
        "observedGeneration": 1,
        "desiredNumberScheduled": desired,
        "updatedNumberScheduled": updated,
        "numberAvailable": available,
    }


def build_container_status(**fields):
    return {"phase": "Running", "containerStatuses": [{"name": "app", "image": "app:1", **fields}]}


THREE_REPLICAS = {"replicas": 3}
PARTITIONED = {**THREE_REPLICAS, "updateStrategy": {"rollingUpdate": {"partition": 2}}}
ON_DELETE = {**THREE_REPLICAS, "updateStrategy": {"type": "OnDelete"}}
DEADLINE_EXCEEDED = build_status(build_condition("Progressing", False, "ProgressDeadlineExceeded"))
CRASHED = {"terminated": {"exitCode": 2}}
ESTABLISHED = build_status(build_condition("Established"), build_condition("NamesAccepted"))
SCHEDULED = {"lastScheduleTime": "2026-01-02T00:00:00Z"}

# fmt: off
CASES = [
    (build_object("deploy", build_rollout_status(3), THREE_REPLICAS), "ready", "3 of 3 replicas available"),
    (build_object("deploy", None, {"replicas": 0}), "pending", "not observed by the controller yet"),
    (build_object("deploy", build_rollout_status(3), THREE_REPLICAS, {"generation": 2}),
     "pending", "(1) is behind metadata.generation (2)"),
    (build_object("deploy", {**build_rollout_status(3), "observedGeneration": "1"}, THREE_REPLICAS, {"generation": 2}),
     "pending", "observedGeneration (1)"),
    (build_object("deploy", build_rollout_status(3, 1), THREE_REPLICAS),
     "pending", "1 of 3 updated replicas available"),
    (build_object("deploy", build_rollout_status(4), THREE_REPLICAS), "pending", "4 replicas running, 3 desired"),
    (build_object("deploy", {**build_rollout_status(3, 1), **DEADLINE_EXCEEDED}, THREE_REPLICAS),
     "stuck", "ProgressDeadlineExceeded: 1 of 3"),
    (build_object("deploy", build_rollout_status(1), {**THREE_REPLICAS, "paused": True}),
     "pending", "1 of 3 replicas updated; the rollout is"),
    (build_object("deploy", build_rollout_status(0), {"replicas": 0}), "ready", "scaled to 0 replicas"),
    (build_object("deploy", {**build_rollout_status(0), "terminatingReplicas": 1}, {"replicas": 0}),
     "pending", "1 replica running"),
    (build_object("rs", build_rollout_status(3, 2), THREE_REPLICAS), "pending", "2 of 3 replicas available"),
    (build_object("rc", build_rollout_status(3), THREE_REPLICAS), "ready", "3 of 3"),
    (build_object("rs", build_status(build_condition("ReplicaFailure", message="quota"), **build_rollout_status(0)),
                  THREE_REPLICAS),
     "stuck", "quota"),
    (build_object("sts", {**build_rollout_status(3), "updatedReplicas": 2}, THREE_REPLICAS),
     "pending", "2 of 3 replicas updated"),
    (build_object("sts", {**build_rollout_status(3), "currentRevision": "a", "updateRevision": "b"}, THREE_REPLICAS),
     "pending", "status.currentRevision (a) differs from status.updateRevision (b)"),
    (build_object("sts", {**build_rollout_status(3), "availableReplicas": 2}, {**THREE_REPLICAS, "minReadySeconds": 9}),
     "pending", "2 of 3"),
    (build_object("sts", {**build_rollout_status(3), "updatedReplicas": 0}, PARTITIONED),
     "pending", "0 of 1 replicas updated"),
    (build_object("sts", {**build_rollout_status(3), "updatedReplicas": 1}, PARTITIONED),
     "ready", "1 updated (partition 2)"),
    (build_object("sts", build_rollout_status(3, 2), ON_DELETE), "pending", "2 of 3 replicas ready"),
    (build_object("sts", {**build_rollout_status(3), "updatedReplicas": 0}, ON_DELETE),
     "ready", "0 updated (OnDelete)"),
    (build_object("ds", build_daemon_set_status(3, 2, 3)), "pending", "2 of 3 pods updated"),
    (build_object("ds", build_daemon_set_status(3, 3, 2)), "pending", "2 of 3 pods available"),
    (build_object("ds", build_daemon_set_status(3, 0, 3), ON_DELETE), "ready", "(OnDelete)"),
    (build_object("ds", build_daemon_set_status(0, 0, 0)), "ready", "0 pods desired"),
    (build_object("ds", {"desiredNumberScheduled": 0}), "pending", "not observed by the controller yet"),
    (build_object("job", {"active": 1, "failed": 2}), "pending", "0 of 1 completions, 2 pods failed, 1 running"),
    (build_object("job", build_status(build_condition("Complete"), succeeded=1)), "ready", "1 of 1 completions"),
    (build_object("job", build_status(build_condition("FailureTarget", True, "DeadlineExceeded"))),
     "failed", "DeadlineExceeded"),
    (build_object("job", build_status(build_condition("Failed", False)), {"suspend": True}), "pending", "suspended"),
    (build_object("cj"), "ready", "0 runs so far"),
    (build_object("cj", SCHEDULED), "stuck", "did not succeed"),
    (build_object("cj", {**SCHEDULED, "active": [{}]}), "ready", "1 Job running"),
    (build_object("cj", {**SCHEDULED, "lastSuccessfulTime": "2026-01-02T00:00:09Z"}), "ready", "succeeded"),
    (build_object("po", build_status(build_condition("Ready")), metadata={"deletionTimestamp": "now"}),
     "pending", "being deleted"),
    (build_object("po", {"phase": "Succeeded"}, {"restartPolicy": "Never"}), "ready", "ran to completion"),
    (build_object("po", {"phase": "Succeeded"}, {"restartPolicy": "Always"}), "failed", "has terminated"),
    (build_object("po", {"phase": "Failed", "reason": "Evicted", "message": "low disk"}),
     "failed", "Evicted: low disk"),
    (build_object("po", {"phase": "Failed"}, metadata={"ownerReferences": [{"controller": True}]}),
     "stuck", "has terminated"),
    (build_object("po", build_status(build_condition("PodScheduled", False, "SchedulingGated", "gated"))),
     "pending", "gated"),
    (build_object("po", build_container_status(state={"waiting": {"reason": "ErrImagePull", "message": "no"}})),
     "stuck", '"app:1": no'),
    (build_object("po", build_container_status(state={"running": {}}, lastState=CRASHED)), "stuck", "exit code 2"),
    (build_object("po", build_container_status(state={"running": {}})), "pending", "0 of 1 containers ready"),
    (build_object("po", {"initContainerStatuses": [{"name": "init", "state": CRASHED}]}),
     "stuck", '"init" terminated with'),
    (build_object("no", build_status(build_condition("Ready", "Unknown", "NodeStatusUnknown"))),
     "pending", "Ready is Unknown"),
    (build_object("no", build_status(build_condition("Ready")), {"unschedulable": True}), "ready", "Ready is True"),
    (build_object("no", {"conditions": None}), "pending", "no Ready condition yet"),
    (build_object("pvc", {"phase": "Bound", "capacity": {"storage": "1Gi"}}), "ready", "1Gi"),
    (build_object("pvc", {"phase": "Lost"}, {"volumeName": "v"}), "failed", "PersistentVolume v no longer exists"),
    (build_object("pv", {"phase": "Available"}), "ready", "Available"),
    (build_object("pv", {"phase": "Released"}), "stuck", "not been reclaimed"),
    (build_object("pv", {"phase": "Failed", "message": "no plugin"}), "failed", "no plugin"),
    (build_object("volumeattachment", {"attachError": {"message": "busy"}}), "stuck", "busy"),
    (build_object("svc", {"loadBalancer": {"ingress": [{}]}}, {"type": "LoadBalancer"}), "pending", "an address"),
    (build_object("ing", {"loadBalancer": {"ingress": [{"hostname": "lb"}]}}), "ready", "has the address lb"),
    (build_object("ep", subsets=[{"notReadyAddresses": [{}, {}]}]), "pending", "0 of 2 endpoints ready"),
    (build_object("endpointslice", endpoints=[{}, {"conditions": {"ready": False}}]),
     "ready", "1 of 2 endpoints ready"),
    (build_object("endpointslice", endpoints=None), "pending", "0 of 0"),
    (build_object("ns", {"phase": "Active"}), "ready", "Active"),
    (build_object("apiservice", build_status(build_condition("Available", False, "MissingEndpoints"))),
     "pending", "MissingEndpoints"),
    (build_object("crd", ESTABLISHED, {"versions": [{"name": "v1", "served": False}]}), "stuck", "0 of 1 versions"),
    (build_object("crd", build_status(build_condition("NamesAccepted"))), "pending", "no Established condition yet"),
    (build_object("hpa"), "pending", "no ScalingActive condition yet"),
    (build_object("hpa", build_status(build_condition("AbleToScale"), build_condition("ScalingActive"),
                  currentReplicas=2)),
     "ready", "2 repl"),
    (build_object("hpa", build_status(build_condition("ScalingActive", False, "FailedGetResourceMetric"))),
     "stuck", "FailedGet"),
    (build_object("hpa", build_status(build_condition("ScalingActive", False, "ScalingDisabled"))),
     "ready", "scaled to 0"),
    (build_object("pdb", {"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 2}),
     "pending", "1 of 2 required"),
    (build_object("csr", build_status(build_condition("Approved"))), "pending", "approved, but not signed"),
    (build_object("csr", build_status(build_condition("Denied"))), "failed", "Denied is True"),
    (build_object("csr", build_status(build_condition("Approved"), certificate="x")), "ready", "issued"),
    (build_object("cs", conditions=[build_condition("Healthy", False)]), "pending", "Healthy is False"),
    (build_object("cm"), "ready", "needs only to exist"),
    ({"kind": "ConfigMap"}, "pending", "no controller"),
]
# fmt: on


@pytest.mark.parametrize(("obj", "state", "message"), CASES)
def test_compute_status_built_in_kind_returns_state_and_message(obj, state, message):
    actual_status = compute_status(obj)
    assert actual_status.state == state
    assert message in actual_status.format_with_reason()


@pytest.mark.parametrize(
    ("expected_version", "matches"),
    [
        ("1.34", True),
        ("v1.34.3", True),
        ("v1.34.3+k3s1", True),
        ("1.3", False),
        ("1.34.30", False),
        ("1.34.3+k3s", False),
    ],
)
def test_kubelet_version_prefix_matches_whole_components(expected_version, matches):
    node = {"status": {"nodeInfo": {"kubeletVersion": "v1.34.3+k3s1"}}}
    assert (
        nodes.check_kubelet_version(versions.VersionConstraint(expected_version, is_minimum=False), node) is None
    ) is matches


@pytest.mark.parametrize(
    ("image", "tag"),
    [
        ("app", "latest"),
        ("host:5000/app", "latest"),
        ("host:5000/app:1", "1"),
        ("app:1@sha256:a", "1"),
        ("app@sha256:a", ""),
    ],
)
def test_parse_image_tag_any_reference_returns_tag(image, tag):
    assert images.parse_image_tag(image) == tag


def test_main_container_default_annotation_overrides_first():
    spec = {"containers": [{"name": "proxy", "image": "proxy:1"}, {"name": "app", "image": "app:2"}]}
    annotated = {"metadata": {"annotations": {"kubectl.kubernetes.io/default-container": "app"}}, "spec": spec}
    assert pods.get_main_container({"spec": spec})["image"] == "proxy:1"
    assert pods.get_main_container({"spec": {"jobTemplate": {"spec": {"template": annotated}}}})["image"] == "app:2"
