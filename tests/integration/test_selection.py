"""Selecting and counting objects: an empty selection is not ready, and all objects must be ready at the same time."""

import itertools
import time

import pytest

from tests.cluster import objects
from tests.cluster.objects import build_condition, build_node_status
from tests.cluster.processes import wait_until
from tests.support.ansible import build_task
from tests.support.modes import ALL_MODES, MODES_WITH_PLAIN_MODULE

from .common import SHORT_TIMEOUT_SECONDS, start_with_blocked_confirmation, wait_for_progress


def test_missing_objects_fail_at_the_deadline_and_are_named(modes, namespace):
    for nodes, resources in modes.run_tasks(
        build_task("wait_nodes", timeout=SHORT_TIMEOUT_SECONDS),
        build_task(
            "wait_resources",
            resources=["deploy/nowhere", "crd/absent.invalid", "Sprocket/one"],
            timeout=SHORT_TIMEOUT_SECONDS,
        ),
        modes=MODES_WITH_PLAIN_MODULE,
    ):
        assert nodes["failed"]
        assert nodes["msg"] == f"Not ready after {SHORT_TIMEOUT_SECONDS}s. Node: none found"
        assert SHORT_TIMEOUT_SECONDS <= nodes["elapsed"] < 2 * SHORT_TIMEOUT_SECONDS
        assert resources["failed"]
        assert resources["summary"] == {"ready": 0, "pending": 0, "missing": 3, "stuck": 0, "failed": 0}
        assert resources["msg"].startswith(f"Not ready after {SHORT_TIMEOUT_SECONDS}s: 3 of 3 objects.")
        assert (
            f"CustomResourceDefinition absent.invalid and Deployment {namespace}/nowhere: missing" in resources["msg"]
        )
        assert (
            f"Sprocket {namespace}/one: missing; the server has no kind Sprocket (is its CRD installed?)"
            in resources["msg"]
        )


def test_custom_resource_created_after_its_crd_becomes_ready(modes, api, namespace, group):
    run = modes.start(build_task("wait_resources", kind=f"widgets.{group}", name="one"), modes=ALL_MODES)
    modes.wait_for_requests(2)
    api.create_object(objects.build_crd("Widget", group))
    modes.wait_for_watches()
    widget = api.create_object(objects.build_object(f"{group}/v1", "Widget", "one", namespace))
    modes.assert_still_waiting()
    api.set_status(widget, {"conditions": [build_condition("Ready")]})
    for result in run.get_host_results():
        assert result["ready"]
        assert result["changed"] is False
        assert [(row["kind"], row["namespace"], row["name"]) for row in result["resources"]] == [
            ("Widget", namespace, "one")
        ]
        assert 0.7 < result["resources"][0]["elapsed"] <= result["elapsed"]


def test_node_that_joins_mid_wait_is_included(modes, api):
    first = api.create_object(objects.build_node("a", ready=False))
    run = modes.start(build_task("wait_nodes"))
    modes.wait_for_watches()
    second = api.create_object(objects.build_node("b", ready=False))
    api.set_status(first, build_node_status())
    modes.assert_still_waiting()
    api.set_status(second, build_node_status())
    for result in run.get_host_results():
        assert [row["name"] for row in result["resources"]] == ["a", "b"]


def test_nodes_never_ready_together_do_not_succeed(modes, api):
    first, second = (api.create_object(objects.build_node(name, ready=False)) for name in "ab")
    run = modes.start(build_task("wait_nodes"))
    modes.wait_for_watches()
    api.set_status(first, build_node_status())
    api.set_status(first, build_node_status(ready=False))
    api.set_status(second, build_node_status())
    wait_for_progress(modes, r"1 of 2 ready, .*Node a: Ready is False \(KubeletNotReady\): cni plugin not initialized")
    modes.assert_still_waiting(0)
    api.set_status(first, build_node_status())
    assert all(result["ready"] for result in run.get_host_results())


def test_pods_replaced_or_recreated_are_evaluated_again(modes, api, namespace):
    selected = api.create_object(objects.build_pod("web-1", namespace, ready=False, labels={"app": "web"}))
    named = api.create_object(objects.build_pod("db", namespace))
    run = modes.start(
        build_task("wait_resources", resources=["pod/db", {"kind": "pod", "label_selectors": {"app": "web"}}])
    )
    modes.wait_for_watches()
    api.delete_object(named)
    named = api.create_object(objects.build_pod("db", namespace, ready=False))
    api.delete_object(selected)
    api.create_object(objects.build_pod("web-2", namespace, labels={"app": "web"}))
    modes.assert_still_waiting()
    api.set_status(named, objects.build_pod_status())
    for result in run.get_host_results():
        assert sorted(row["name"] for row in result["resources"]) == ["db", "web-2"]


def test_timeout_with_several_objects_is_one_deadline(modes, api, namespace):
    deployments = [api.create_object(objects.build_deployment(name, namespace, ready=False)) for name in "abc"]
    run = modes.start(build_task("wait_resources", kind="deploy", names="a, b, c", timeout=20))
    modes.wait_for_watches()
    api.set_status(deployments[0], objects.build_rollout_status())
    # A deadline that restarted with each ready object would end at least 6 s later than the original one.
    time.sleep(6)
    api.set_status(deployments[1], objects.build_rollout_status())
    for result in run.get_host_results():
        assert result["failed"]
        assert 20 <= result["elapsed"] < 26
        assert [row["name"] for row in result["pending"]] == ["c"]
    for mode in modes.mode_names:
        # Requests on other paths belong to the diagnosis.
        requests = [request for request in modes.proxy.get_requests(mode) if request.path.endswith("deployments")]
        # After the initial list and its hedged duplicates, there are only watches: at most one every 5 s.
        later_requests = list(itertools.dropwhile(lambda request: not request.is_watch, requests))
        assert all(request.is_watch for request in later_requests)
        assert 1 <= len(later_requests) <= 4


def test_exact_count_with_terminating_pod_waits_for_its_deletion(modes, api, namespace):
    labels = {"component": "etcd"}
    for name in "abc":
        api.create_object(objects.build_pod(name, namespace, "etcd:3.5.1", labels=labels))
    terminating_pod = api.create_object(
        objects.build_pod("old", namespace, "etcd:3.4.9", labels=labels, nodeName="gone")
    )
    api.delete_object(terminating_pod, grace_period_seconds=600)
    run = modes.start(
        build_task("wait_resources", kind="pods", label_selectors="component=etcd", count=3, image_tag="3.5.1")
    )
    modes.wait_for_watches()
    modes.assert_still_waiting()
    api.delete_object(terminating_pod)
    for result in run.get_host_results():
        assert [row["name"] for row in result["resources"]] == ["a", "b", "c"]


def test_image_tag_matches_only_the_exact_tag(modes, api, namespace):
    digest = "@sha256:" + "a" * 64
    images = {
        "longer": "etcd:3.5.10",
        "port": "host:5000/etcd:3.5.1",
        "pinned": f"etcd:3.5.1{digest}",
        "bare": "host:3.5.1/etcd",
    }
    for name, image in images.items():
        api.create_object(objects.build_pod(name, namespace, image))
    for result in modes.run_tasks(build_task("wait_resources", kind="po", image_tag="3.5.1", timeout=0)):
        assert [row["name"] for row in result["pending"]] == ["bare", "longer"]
        assert result["pending"][1]["message"] == 'image "etcd:3.5.10" does not have the tag 3.5.1'


def test_terminated_pod_counts_only_until_replaced(modes, api, namespace):
    for app in ("replaced", "unreplaced"):
        pod_options = {"labels": {"app": app}, "metadata": objects.build_owner_metadata("ReplicaSet", app)}
        api.create_object(objects.build_pod(f"{app}-failed", namespace, ready=False, phase="Failed", **pod_options))
    api.create_object(
        objects.build_pod(
            "replaced-new",
            namespace,
            labels={"app": "replaced"},
            metadata=objects.build_owner_metadata("ReplicaSet", "replaced"),
        )
    )
    for replaced, unreplaced in modes.run_tasks(
        *(
            build_task("wait_resources", kind="pod", label_selectors=f"app={app}", count=1, timeout=0)
            for app in ("replaced", "unreplaced")
        )
    ):
        assert [row["name"] for row in replaced["resources"]] == ["replaced-new"]
        assert [(row["name"], row["state"]) for row in unreplaced["pending"]] == [("unreplaced-failed", "stuck")]


def test_counts_selectors_and_expressions_select_the_expected_pods(modes, api, namespace):
    for name, env, ready in (("a", "dev", True), ("b", "test", True), ("c", "test", False), ("d", "prod", False)):
        api.create_object(objects.build_pod(name, namespace, ready=ready, labels={"env": env}))
    satisfied_entries = [
        {"label_selectors": "env in (dev,test)", "min_count": 2, "max_count": 2},
        {"label_selectors": ["env in (dev,prod)", "env!=prod"], "count": 1},
        {"field_selectors": "metadata.name=b", "conditions": {"type": "ready", "status": True}},
        {"where": "metadata.labels.env == 'dev'", "phase": "running"},
        {"label_selectors": "env=none", "allow_empty": True},
        {"name": "gone", "state": "absent"},
        {"name": "d", "state": "present", "all_namespaces": True, "field_selectors": f"metadata.namespace={namespace}"},
    ]
    unsatisfied_entries = [
        {"label_selectors": "env=test", "min_count": 2},
        {"label_selectors": "env", "max_count": 1},
        {"label_selectors": "env=dev", "count": 2},
        {"name": "a", "where": "length(spec.nothing) > `0`", "min_count": 0},
    ]
    for ready_result, pending_result in modes.run_tasks(
        *(
            build_task("wait_resources", kind="Pod", resources=entries, timeout=0)
            for entries in (satisfied_entries, unsatisfied_entries)
        ),
        modes=MODES_WITH_PLAIN_MODULE,
    ):
        assert sorted(row["name"] for row in ready_result["resources"]) == ["a", "b", "d"]
        assert f"Pod in namespace {namespace} with env=test: 1 of 2 ready, expected at least 2" in pending_result["msg"]
        assert "2 of 4 ready, expected at least 1 and at most 1" in pending_result["msg"]
        assert "1 found, expected exactly 2" in pending_result["msg"]
        assert (
            "where cannot be evaluated for this object: length() needs string or array or object, but got null"
            in pending_result["msg"]
        )
    assert not [request for request in modes.proxy.requests if request.is_watch]


def test_node_role_version_and_schedulable_options_filter_nodes(modes, api):
    api.create_object(objects.build_node("new-cp", labels=objects.CONTROL_PLANE_LABELS, version="v1.34.3+k3s1"))
    api.create_object(
        objects.build_node("old-cp", labels={"node-role.kubernetes.io/master": "true"}, spec={"unschedulable": True})
    )
    api.create_object(objects.build_node("gpu", spec={"taints": [{"key": "gpu", "effect": "NoSchedule"}]}))
    api.create_object(
        objects.build_node(
            "early",
            spec={"taints": [{"key": "node.cloudprovider.kubernetes.io/uninitialized", "effect": "NoSchedule"}]},
        )
    )
    for control_plane, schedulable, named in modes.run_tasks(
        build_task("wait_nodes", role="control-plane", count=2, version="1.34"),
        build_task("wait_nodes", schedulable=True, timeout=0),
        build_task("wait_nodes", names="GPU", role="worker", extract="status.capacity.cpu"),
    ):
        assert [row["name"] for row in control_plane["resources"]] == ["new-cp", "old-cp"]
        assert {row["name"]: row["reason"] for row in schedulable["pending"]} == {
            "early": "Tainted",
            "old-cp": "Cordoned",
        }
        assert named["value"] == "8"
        assert "namespace" not in named["resources"][0]


def test_stable_for_after_interruption_restarts_the_timer(modes, api):
    node = api.create_object(objects.build_node("a"))
    task = build_task("wait_nodes", stable_for=4)
    with start_with_blocked_confirmation(modes, task, "/nodes", modes=ALL_MODES) as run:
        api.set_status(node, build_node_status(ready=False))
        recovery_time = time.monotonic()
        api.set_status(node, build_node_status())
    assert all(result["ready"] for result in run.get_host_results())
    assert all(record["end_time"] >= recovery_time + 4 for record in run.read_records())


def test_request_paths_grow_with_kinds_and_not_with_objects(modes, api, namespace):
    namespace_names = [
        api.create_object(objects.build_namespace(f"{namespace}-{index}"))["metadata"]["name"] for index in range(6)
    ]
    manifests = [
        objects.build_object("v1", "ConfigMap", f"c{index}", namespace_name)
        for namespace_name in namespace_names
        for index in range(5)
    ]
    manifests += [objects.build_deployment(f"d{index}", namespace) for index in range(20)]
    for obj in manifests:
        api.create_object(obj)
    for result in modes.run_tasks(build_task("wait_resources", definition=manifests)):
        assert result["summary"]["ready"] == 50
    for mode in modes.mode_names:
        assert {request.path for request in modes.proxy.get_requests(mode)} == {
            "/api/v1/configmaps",
            f"/apis/apps/v1/namespaces/{namespace}/deployments",
            f"/api/v1/namespaces/{namespace}/pods",
            "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases",
        }


def test_name_in_two_namespaces_does_not_replace_a_missing_name(modes, api, namespace):
    for namespace_name in (
        namespace,
        api.create_object(objects.build_namespace(f"{namespace}-other"))["metadata"]["name"],
    ):
        api.create_object(objects.build_minimal_object("ConfigMap", f"a-{namespace}", namespace_name))
    names = [f"a-{namespace}", f"b-{namespace}"]
    for result in modes.run_tasks(
        build_task("wait_resources", kind="cm", name=names, all_namespaces=True, count=2, timeout=0)
    ):
        assert [(row["name"], row["state"]) for row in result["pending"]] == [(f"b-{namespace}", "missing")]


@pytest.mark.live
def test_job_deleted_by_ttl_after_completion_stays_ready(modes, control_plane, api, namespace):
    api.create_object(objects.build_node("a"))
    api.create_object(objects.build_job("ttl", namespace, "slow", ttlSecondsAfterFinished=0))
    [pod] = wait_until(
        lambda: [pod for pod in api.list_objects("v1", "Pod", namespace) if pod["status"].get("podIP")], "the pod"
    )
    run = modes.start(build_task("wait_resources", resources=["job/ttl", "deploy/web"]), modes=ALL_MODES)
    modes.wait_for_watches(count=3)
    control_plane.kubelet.run_pod(pod, "exit0")
    wait_until(lambda: not api.list_objects("batch/v1", "Job", namespace), "the Job to be deleted")
    api.create_object(objects.build_workload("Deployment", "web", namespace))
    for result in run.get_host_results():
        assert [row["name"] for row in result["resources"]] == ["ttl", "web"]
