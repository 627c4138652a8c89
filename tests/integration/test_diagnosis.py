"""The diagnosis in a failure result, on pods that the real controllers and scheduler have processed."""

import pytest

from tests.cluster import faults, objects
from tests.cluster.objects import build_object, build_workload
from tests.cluster.processes import wait_until
from tests.support.ansible import build_task
from tests.support.modes import ALL_MODES

from .common import SHORT_TIMEOUT_SECONDS


def get_explanations(result):
    return {row["name"]: "\n".join([row["message"], *row["causes"]]) for row in result["pending"]}


def wait_for_event_reasons(api, namespace, *reasons):
    wait_until(
        lambda: {event["reason"] for event in api.list_objects("v1", "Event", namespace)} >= set(reasons),
        f"events {reasons}",
    )


@pytest.mark.live
def test_diagnosis_of_failing_workloads_groups_pods_by_cause(modes, api, namespace):
    api.create_object(objects.build_node("a"))
    oversized_pod_spec = {"containers": [{"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "64"}}}]}
    volume = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    for obj in (
        objects.build_pvc("data", namespace, "absent"),
        build_workload("Deployment", "pull", namespace, "shop/missing:1.4.O", replicas=2),
        build_workload("DaemonSet", "crash", namespace, "crash"),
        build_workload("StatefulSet", "oom", namespace, "oom"),
        build_workload("Deployment", "oversized", namespace, pod_spec=oversized_pod_spec, replicas=3),
        build_workload("Deployment", "probe", namespace, "unhealthy", replicas=2),
        build_workload("Deployment", "storage", namespace, pod_spec=volume),
    ):
        api.create_object(obj)
    wait_for_event_reasons(api, namespace, "Failed", "Unhealthy", "FailedScheduling", "ProvisioningFailed")
    wait_until(
        lambda: sum(bool(pod["status"].get("conditions")) for pod in api.list_objects("v1", "Pod", namespace)) == 10,
        "the status of every pod",
    )
    quota = api.create_object(build_object("v1", "ResourceQuota", "full", namespace, spec={"hard": {"pods": "1"}}))
    wait_until(lambda: api.get_object(quota)["status"].get("used"), "status.used of the quota")
    api.create_object(build_workload("Deployment", "quota", namespace))
    api.create_object(build_workload("StatefulSet", "quota-set", namespace))
    wait_for_event_reasons(api, namespace, "FailedCreate")
    kinds = [{"kind": kind} for kind in ("deploy", "ds", "sts")]
    for result in modes.run_tasks(build_task("wait_resources", resources=kinds, timeout=0)):
        explanations = get_explanations(result)
        assert explanations["pull"].splitlines() == [
            "0 of 2 updated replicas available",
            '2 pods: ImagePullBackOff: Back-off pulling image "shop/missing:1.4.O"',
            '2 pods: Failed to pull image "shop/missing:1.4.O": not found',
        ]
        assert 'CrashLoopBackOff: container "app" terminated with exit code 3' in explanations["crash"]
        assert (
            '1 pod (oom-0): CrashLoopBackOff: container "app" ran out of memory (OOMKilled, exit code 137)'
            in explanations["oom"]
        )
        assert "3 pods: Unschedulable: 0/1 nodes are available: 1 Insufficient cpu" in explanations["oversized"]
        assert (
            "2 pods: Unhealthy: Readiness probe failed: HTTP probe failed with statuscode: 503" in explanations["probe"]
        )
        assert 'PVC data: Pending: not bound to a volume yet (storage class "absent")' in explanations["storage"]
        assert 'storageclass.storage.k8s.io "absent" not found' in explanations["storage"]
        assert "exceeded quota: full" in explanations["quota"]
        assert "FailedCreate: create Pod quota-set-0" in explanations["quota-set"]
        assert "ImagePullBackOff" in result["msg"]
        assert "\n" not in result["msg"]
    assert (
        f"[remote_agent]   Deployment {namespace}/pull: 0 of 2 updated replicas available\n"
        "  [remote_agent]     2 pods: Image" in modes.run.stderr
    )
    # Paths: the three workload kinds, PVCs, events, pods, nodes and Leases.
    # Pods are listed with at most three more selectors.
    list_requests = [request for request in modes.proxy.get_requests("in_process") if not request.is_watch]
    assert len({request.path for request in list_requests}) == 8
    assert len({request.url for request in list_requests}) <= 11


@pytest.mark.live
def test_stuck_timeout_on_workload_depends_on_its_current_pods(modes, api, namespace):
    api.create_object(objects.build_node("a"))
    api.create_object(build_workload("Deployment", "crashing", namespace, "crash"))
    api.create_object(objects.build_pod("bare", namespace, "missing", nodeName="a", ready=False, phase="Pending"))
    fixed_deployment = api.create_object(build_workload("Deployment", "fixed", namespace, "crash"))
    wait_until(
        lambda: sum(bool(pod["status"].get("podIP")) for pod in api.list_objects("v1", "Pod", namespace)) == 3,
        "the status of every pod",
    )
    api.patch_object(fixed_deployment, {"spec": {"template": {"spec": objects.build_pod_spec("slow")}}})
    wait_until(lambda: len(api.list_objects("v1", "Pod", namespace)) == 4, "the pod of the fixed template")
    for crashing, bare, recovering in modes.run_tasks(
        build_task("wait_resources", resources=["deploy/crashing"], stuck_timeout=1),
        build_task("wait_resources", resources=["pod/bare"], stuck_timeout=0.5),
        build_task("wait_resources", resources=["deploy/fixed"], stuck_timeout=0.5, timeout=2),
    ):
        assert 1 <= crashing["elapsed"] < 30
        assert "stuck for 1s (stuck_timeout)" in crashing["msg"]
        assert "exit code 3" in crashing["msg"]
        assert 0.5 <= bare["elapsed"] < 30
        assert bare["pending"][0]["state"] == "stuck"
        assert recovering["elapsed"] >= 2
        assert "Crash" not in recovering["msg"]


@pytest.mark.live
def test_diagnosis_of_blocked_deletion_names_the_finalizers(modes, api, namespace):
    terminating_namespace = api.create_object(objects.build_namespace(f"{namespace}-terminating"))
    name = terminating_namespace["metadata"]["name"]
    finalized_object = api.create_object(
        build_object("v1", "ConfigMap", "finalized", name, metadata={"finalizers": ["example.com/backup"]})
    )
    api.create_object(build_object("v1", "ConfigMap", "not-deleted", namespace))
    api.delete_object(terminating_namespace)
    wait_until(lambda: api.get_object(terminating_namespace)["status"].get("conditions"), "the namespace controller")
    resources = [f"ns/{name}", "cm/not-deleted", {"kind": "cm", "name": "finalized", "namespace": name}]
    for result in modes.run_tasks(build_task("wait_resources", resources=resources, state="absent", timeout=0)):
        explanations = get_explanations(result)
        assert explanations["finalized"] == "being deleted; blocked by the finalizers example.com/backup"
        assert "example.com/backup in 1 resource instances" in explanations[name]
        assert explanations["not-deleted"] == "still exists, and is not being deleted"
    api.patch_object(finalized_object, {"metadata": {"finalizers": None}})


def test_diagnosis_of_missing_objects_and_unready_node_gives_hints(modes, api, namespace):
    other_namespace = api.create_object(objects.build_namespace(f"{namespace}-other"))["metadata"]["name"]
    api.create_object(objects.build_deployment("frontend", namespace))
    api.create_object(objects.build_deployment(f"only-{namespace}", other_namespace))
    node = api.create_object(objects.build_node("unready", ready=False))
    api.create_object(objects.build_event(node, "ContainerGCFailed", "the runtime is down"))
    api.create_object(objects.build_event(node, "Rebooted", "long ago", seconds_ago=3000))
    resources = [
        "deploy/frontned",
        f"deploy/only-{namespace}",
        "node/unready",
        {"kind": "cm", "name": "orphan", "namespace": "nowhere"},
    ]
    for result in modes.run_tasks(build_task("wait_resources", resources=resources, timeout=0), modes=ALL_MODES):
        assert get_explanations(result) == {
            "frontned": "missing\ndid you mean frontend?",
            f"only-{namespace}": f"missing\nan object of this name exists in namespace {other_namespace}",
            "orphan": "missing\nthere is no namespace nowhere",
            "unready": "Ready is False (KubeletNotReady): cni plugin not initialized\n"
            "ContainerGCFailed: the runtime is down",
        }


def test_diagnosis_with_frozen_reads_or_many_objects_is_bounded(modes, api, proxy, namespace):
    api.create_object(objects.build_deployment("web", namespace, ready=False))
    proxy.fault = lambda request: faults.freeze_request if request.path.endswith(("replicasets", "events")) else None
    resources = ["deploy/web", *(f"cm/absent-{index}" for index in range(80))]
    run = modes.start(
        build_task("wait_resources", resources=resources[:1], timeout=SHORT_TIMEOUT_SECONDS),
        build_task("wait_resources", resources=resources, timeout=0),
        modes=["in_process"],
    )
    for frozen, many_missing in run.get_host_results():
        assert frozen["msg"].endswith("available; the diagnosis is incomplete, because the API server was slow")
        assert len(many_missing["pending"]) == 50
        assert many_missing["summary"]["missing"] == 80
    # The frozen reads never return. A diagnosis that ignored the deadline would wait 15 s for them.
    assert run.read_records()[0]["end_time"] - proxy.requests[0].start_time < SHORT_TIMEOUT_SECONDS + 10
    # The diagnosis is limited to 30 reads. The wait's own list has the URL of one of them, as has a hedged duplicate.
    urls = {
        request.url for request in proxy.requests if "configmaps" in request.path or request.path.endswith("namespaces")
    }
    assert len(urls) == 30
