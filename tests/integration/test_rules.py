"""Readiness rules, on objects that the real API server has validated and defaulted."""

import pytest

from tests.cluster import objects
from tests.cluster.objects import build_condition, build_object
from tests.cluster.processes import wait_until
from tests.support.ansible import build_task
from tests.support.modes import ALL_MODES

from .common import SHORT_TIMEOUT_SECONDS


def get_pending_states(result):
    return {row["name"]: (row["state"], row["message"]) for row in result["pending"]}


def test_built_in_kinds_not_ready_report_the_cause(modes, api, namespace):
    changed = api.create_object(objects.build_deployment("changed", namespace))
    api.patch_object(changed, {"spec": {"replicas": 2}})
    old_pods = {**objects.build_rollout_status(2), "updatedReplicas": 1, "conditions": [build_condition("Available")]}
    none_ready = {**objects.build_rollout_status(1, 0), "conditions": [build_condition("Available")]}
    on_delete = {"updateStrategy": {"type": "OnDelete"}, "replicas": 2}
    gated = objects.build_pod("gated", namespace, ready=False, readinessGates=[{"conditionType": "example.com/lb"}])
    container = {"name": "app", "image": "app:1", "imageID": "", "ready": True, "restartCount": 0}
    gated["status"]["containerStatuses"] = [container]
    backend = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}
    api.delete_object(
        api.create_object(objects.build_pod("terminating", namespace, nodeName="node-1")), grace_period_seconds=600
    )
    for obj in (
        objects.build_workload("Deployment", "new", namespace),
        objects.build_workload("Deployment", "old-pods", namespace, status=old_pods),
        objects.build_workload("Deployment", "none-ready", namespace, status=none_ready),
        objects.build_workload(
            "StatefulSet", "on-delete", namespace, status=objects.build_rollout_status(2, 1), **on_delete
        ),
        gated,
        objects.build_pod("done", namespace, ready=False, phase="Succeeded", restartPolicy="Never"),
        objects.build_job("running", namespace, status={"active": 1}),
        objects.build_pvc("data", namespace, "fast"),
        objects.build_service("load-balancer", namespace, "LoadBalancer"),
        objects.build_service("plain", namespace),
        build_object("networking.k8s.io/v1", "Ingress", "ingress", namespace, spec=backend),
        objects.build_node("no-network", conditions=[build_condition("Ready"), build_condition("NetworkUnavailable")]),
        objects.build_node(
            "ready-first", conditions=[build_condition("Ready"), build_condition("DiskPressure", False)]
        ),
    ):
        api.create_object(obj)
    kinds = ("deploy", "sts", "pods", "Job", "pvc", "services", "ingresses.v1.networking.k8s.io", "no")
    for result in modes.run_tasks(
        build_task("wait_resources", resources=[{"kind": kind} for kind in kinds], timeout=0), modes=ALL_MODES
    ):
        assert result["summary"] == {"ready": 3, "pending": 12, "missing": 0, "stuck": 0, "failed": 0}
        assert {row["name"]: row["message"] for row in result["pending"]} == {
            "changed": "status.observedGeneration (1) is behind metadata.generation (2)",
            "new": "not observed by the controller yet (no status.observedGeneration)",
            "old-pods": "1 of 1 replicas updated, 1 old still running",
            "none-ready": "0 of 1 updated replicas available",
            "on-delete": "1 of 2 replicas ready",
            "terminating": "being deleted; waiting for node node-1 to stop the pod",
            "gated": "readiness gate example.com/lb is not True",
            "running": "0 of 1 completions, 1 running",
            "data": 'Pending: not bound to a volume yet (storage class "fast")',
            "load-balancer": "no load balancer has assigned an address yet (status.loadBalancer.ingress)",
            "ingress": "no ingress controller has assigned an address yet (status.loadBalancer.ingress)",
            "no-network": "NetworkUnavailable is True",
        }


def test_crd_unserved_or_conflicting_is_not_ready(modes, api, group):
    usable_crd = api.create_object(objects.build_crd("Widget", group))
    api.create_object(objects.build_crd("Hidden", group, served=False))
    conflicting_crd = api.create_object(objects.build_crd("Widget", group, plural="conflicts"))
    wait_until(lambda: api.get_object(conflicting_crd)["status"].get("conditions"), "the name conflict")
    names = [f"{plural}.{group}" for plural in ("hiddens", "conflicts")] + [f"widgets.{group}/v2"]
    for ready_result, pending_result in modes.run_tasks(
        build_task(
            "wait_crds", definition=[usable_crd, objects.build_namespace("not-a-crd")], names=f"widgets.{group}/v1"
        ),
        build_task("wait_crds", names=names, timeout=0),
        modes=ALL_MODES,
    ):
        assert ready_result["msg"].endswith(f"CustomResourceDefinition widgets.{group}: serves v1.")
        pending_states = get_pending_states(pending_result)
        assert pending_states[f"hiddens.{group}"] == ("stuck", "0 of 1 versions are served")
        assert pending_states[f"widgets.{group}"] == ("pending", "serves v1, but not v2")
        assert "is already in use" in pending_states[f"conflicts.{group}"][1]


def test_custom_resources_are_evaluated_by_generic_rules(modes, api, namespace, group):
    api_version = f"{group}/v1"
    for kind in ("Widget", "Deployment", "AllowList"):
        api.create_object(objects.build_crd(kind, group))
    api.create_object(objects.build_crd("Setting", group, status=False))
    ready = {"conditions": [build_condition("Ready", observedGeneration=1)]}
    api.patch_object(
        api.create_object(build_object(api_version, "Widget", "behind", namespace, status=ready)), {"spec": {"size": 2}}
    )
    malformed_status = {"conditions": None, "observedGeneration": "5f7c", "replicas": [], "phase": {"a": 1}}
    for obj in (
        build_object(api_version, "Widget", "untouched", namespace),
        build_object(api_version, "Widget", "malformed", namespace, status=malformed_status),
        build_object(
            api_version,
            "Widget",
            "degraded",
            namespace,
            status={"conditions": [build_condition("Degraded", True, "NoDisk")]},
        ),
        build_object(api_version, "Deployment", "same-kind-name", namespace, status=ready),
        build_object(api_version, "AllowList", "list-suffix", namespace, status=ready),
        build_object(api_version, "Setting", "plain", namespace),
    ):
        api.create_object(obj)
    passing = [f"deployments.{group}/same-kind-name", f"allowlist.{group}/list-suffix", f"Setting.{group}/plain"]
    passing.append({"kind": "Widget", "api_version": api_version, "name": "behind", "check_generation": False})
    for ready_result, pending_result in modes.run_tasks(
        build_task("wait_resources", resources=passing),
        build_task("wait_resources", kind=f"widgets.{group}", timeout=0),
    ):
        assert sorted(row["kind"] for row in ready_result["resources"]) == [
            "AllowList",
            "Deployment",
            "Setting",
            "Widget",
        ]
        pending_states = get_pending_states(pending_result)
        assert pending_states["behind"] == (
            "pending",
            "condition Ready: observedGeneration (1) is behind metadata.generation (2)",
        )
        assert pending_states["untouched"][1].endswith(f"rules: [{{kind: Widget.{group}, state: present}}]")
        assert pending_states["malformed"][0] == "pending"
        assert pending_states["degraded"] == ("stuck", "Degraded is True (NoDisk)")
        assert pending_result["pending"][0]["name"] == "degraded"


def test_kind_in_two_api_groups_is_rejected_naming_both(modes, api, namespace, group):
    kind = f"Twin{namespace[2:]}"
    for api_group in (group, f"other.{group}"):
        api.create_object(objects.build_crd(kind, api_group))
        wait_until(
            lambda api_group=api_group: (
                api.is_available(f"/apis/{api_group}") and api.get_collection_path(f"{api_group}/v1", kind)
            ),
            "discovery",
        )
    for result in modes.run_tasks(build_task("wait_resources", kind=kind, name="a"), modes=ALL_MODES):
        assert result["elapsed"] < 30
        assert f"{kind.lower()}s.{group}" in result["msg"]
        assert f"{kind.lower()}s.other.{group}" in result["msg"]


def test_state_absent_for_unknown_kind_needs_confirmation_by_discovery(modes, api, namespace, group):
    for crd in (objects.build_crd("Widget", group), objects.build_crd("Hidden", group, served=False)):
        api.create_object(crd)
    api.get_collection_path(f"{group}/v1", "Widget")
    api_version = f"{group}/v1"
    unconfirmed_entries = [
        {"kind": "Flange", "name": "no-group"},
        {"kind": "Widgte", "api_version": api_version, "name": "misspelt"},
        {"kind": "Widget", "api_version": f"{group}/v9", "name": "other-version"},
        {"kind": "Hidden", "api_version": api_version, "name": "unserved"},
        {"kind": "Deploymnet", "api_version": "apps/v1", "name": "built-in"},
    ]
    for removed, unknown in modes.run_tasks(
        build_task("wait_resources", kind="Flange", api_version=api_version, state="absent"),
        build_task("wait_resources", resources=unconfirmed_entries, state="absent", timeout=0),
    ):
        assert removed["msg"].endswith(f"there is no Flange in namespace {namespace}.")
        assert sorted(get_pending_states(unknown)) == sorted(entry["name"] for entry in unconfirmed_entries)
        assert "name its group in api_version" in get_pending_states(unknown)["no-group"][1]


def test_extract_returns_the_value_and_fail_if_ends_the_wait(modes, api, namespace):
    service = api.create_object(objects.build_service("gateway", namespace, "LoadBalancer"))
    pod = api.create_object(objects.build_pod("worker", namespace, ready=False))
    run = modes.start(
        build_task(
            "wait_resources", resources=["svc/gateway"], state="present", extract="status.loadBalancer.ingress[0].ip"
        ),
        build_task(
            "wait_resources", kind="pod", name="worker", fail_if="metadata.labels.broken == 'yes'", fail_fast=False
        ),
    )
    modes.wait_for_watches()
    api.set_status(service, {"loadBalancer": {"ingress": [{"ip": "192.0.2.9"}]}})
    api.patch_object(pod, {"metadata": {"labels": {"broken": "yes"}}})
    for gateway, failed in run.get_host_results():
        assert gateway["value"] == gateway["resources"][0]["value"] == "192.0.2.9"
        assert failed["failed"]
        assert failed["elapsed"] < 30
        assert get_pending_states(failed) == {
            "worker": ("failed", "fail_if is true: metadata.labels.broken == 'yes' (found \"yes\")")
        }


@pytest.mark.live
def test_rollout_is_ready_only_when_the_new_pods_are(modes, control_plane, api, namespace):
    for name in "ab":
        api.create_object(objects.build_node(name))
    workloads = [
        api.create_object(
            objects.build_workload(
                "Deployment", "web", namespace, replicas=2, strategy={"rollingUpdate": {"maxUnavailable": 1}}
            )
        ),
        api.create_object(objects.build_workload("StatefulSet", "db", namespace, replicas=2)),
        api.create_object(objects.build_workload("DaemonSet", "agent", namespace)),
    ]

    def list_running_pods():
        return [pod for pod in api.list_objects("v1", "Pod", namespace) if pod["status"]["phase"] == "Running"]

    wait_until(lambda: len(list_running_pods()) == 6, "the first pods")
    for workload in workloads:
        api.patch_object(workload, {"spec": {"template": {"spec": objects.build_pod_spec("app:slow")}}})
    run = modes.start(
        *(build_task("wait_resources", resources=[name]) for name in ("deploy/web", "sts/db", "ds/agent"))
    )
    for finished_count, app in enumerate(("web", "db", "agent")):
        for _pod in range(2):

            def list_starting_pods(app=app):
                pods = api.list_objects("v1", "Pod", namespace, labelSelector=f"app={app}")
                return [pod for pod in pods if pod["status"]["phase"] == "Pending" and pod["status"].get("podIP")]

            pod = wait_until(list_starting_pods, f"a new pod of {app}")[0]
            modes.wait_for_watches(count=1)
            modes.assert_still_waiting(0.3, finished_count)
            control_plane.kubelet.run_pod(pod, "app:2")
        modes.wait_for_tasks(finished_count + 1)
    for results in run.get_host_results():
        assert [result["ready"] for result in results] == [True] * 3
    assert [pod["spec"]["containers"][0]["image"] for pod in list_running_pods()] == ["app:slow"] * 6


@pytest.mark.live
def test_partitioned_or_scaled_down_workload_is_ready_with_a_note(modes, api, namespace):
    api.create_object(objects.build_node("a"))
    partition = {"rollingUpdate": {"partition": 1}}
    staged = api.create_object(
        objects.build_workload("StatefulSet", "staged", namespace, replicas=2, updateStrategy=partition)
    )
    wait_until(lambda: api.get_object(staged)["status"].get("readyReplicas") == 2, "the first pods")
    api.patch_object(staged, {"spec": {"template": {"spec": objects.build_pod_spec("app:2")}}})
    api.create_object(objects.build_workload("Deployment", "idle", namespace, replicas=0))
    api.create_object(objects.build_workload("ReplicaSet", "plain", namespace, replicas=2))
    api.create_object(objects.build_job("once", namespace))
    api.create_object(objects.build_service("plain", namespace, selector={"app": "plain"}))
    pdb_spec = {"minAvailable": 2, "selector": {"matchLabels": {"app": "plain"}}}
    api.create_object(build_object("policy/v1", "PodDisruptionBudget", "plain", namespace, spec=pdb_spec))
    slices = {"kind": "EndpointSlice", "label_selectors": "kubernetes.io/service-name=plain"}
    resources = [
        "sts/staged",
        "deploy/idle",
        "rs/plain",
        "job/once",
        "pdb/plain",
        "ep/plain",
        "svc/plain",
        f"ns/{namespace}",
        slices,
    ]
    for result in modes.run_tasks(build_task("wait_resources", resources=resources)):
        assert result["summary"]["ready"] == 9
        assert f"StatefulSet {namespace}/staged: 2 of 2 replicas ready, 1 updated (partition 1)" in result["msg"]
        assert f"Deployment {namespace}/idle: scaled to 0 replicas" in result["msg"]


@pytest.mark.live
def test_daemon_set_with_zero_desired_pods_waits_for_a_usable_node(modes, api, namespace):
    node = api.create_object(
        objects.build_node("a", spec={"taints": [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]})
    )
    api.create_object(objects.build_workload("DaemonSet", "gpu", namespace, pod_spec={"nodeSelector": {"gpu": "yes"}}))
    api.create_object(objects.build_workload("DaemonSet", "agent", namespace, "app:slow"))
    run = modes.start(
        build_task("wait_resources", resources=["ds/gpu"]),
        # The controller updates each DaemonSet separately.
        build_task("wait_resources", resources=["ds/agent"], expect="status.desiredNumberScheduled == `1`"),
        build_task("wait_resources", resources=["ds/agent"], timeout=0),
    )
    modes.wait_for_requests(4)
    modes.assert_still_waiting()
    api.patch_object(node, {"spec": {"taints": None}})
    for gpu, _updated, agent in run.get_host_results():
        assert gpu["msg"].endswith(f"DaemonSet {namespace}/gpu: 0 pods desired: the DaemonSet selects no node.")
        assert get_pending_states(agent) == {"agent": ("pending", "0 of 1 pods available")}


@pytest.mark.live
def test_failed_job_ends_the_wait_immediately_with_the_reason(modes, api, namespace):
    api.create_object(objects.build_node("a"))
    api.create_object(objects.build_job("migrate", namespace, "exit1", backoffLimit=0))
    for failed, without_fail_fast in modes.run_tasks(
        build_task("wait_resources", resources=["job/migrate"], conditions=["Complete"], on_timeout="warn"),
        build_task(
            "wait_resources",
            resources=["job/migrate"],
            fail_fast=False,
            timeout=SHORT_TIMEOUT_SECONDS,
            on_timeout="warn",
        ),
    ):
        assert failed["failed"]
        assert failed["elapsed"] < 30
        assert "BackoffLimitExceeded: Job has reached the specified backoff limit" in failed["msg"]
        assert 'container "app" terminated with exit code 1' in failed["pending"][0]["causes"][0]
        assert (without_fail_fast["failed"], without_fail_fast["ready"]) == (False, False)
        assert without_fail_fast["elapsed"] >= SHORT_TIMEOUT_SECONDS
    assert f"[WARNING]: Not ready after {SHORT_TIMEOUT_SECONDS}s: 1 of 1 object." in modes.run.stderr


@pytest.mark.live
def test_manifests_with_unbound_pvc_and_expired_job_are_ready(modes, api, ansible, namespace):
    api.create_object(objects.build_node("a"))
    storage_class = build_object(
        "storage.k8s.io/v1",
        "StorageClass",
        namespace,
        provisioner="example.com/disk",
        volumeBindingMode="WaitForFirstConsumer",
    )
    applied = [
        storage_class,
        objects.build_pvc("data", namespace, namespace),
        objects.build_workload("Deployment", "web", namespace),
    ]
    ttl_job = objects.build_job("ttl", namespace, ttlSecondsAfterFinished=0)
    results = [{"changed": True, "method": "create", "result": api.create_object(obj)} for obj in (*applied, ttl_job)]
    wait_until(lambda: not api.list_objects("batch/v1", "Job", namespace), "the Job to be deleted")
    directory = ansible.directory / "files/app"
    directory.mkdir(parents=True)
    (directory / "notes.txt").write_text("not a manifest")
    (directory / "web.YML").write_bytes(
        b"\xef\xbb\xbf# the app\r\n---\r\n---\r\napiVersion: apps/v1\r\nkind: Deployment\r\n"
        b"metadata: {name: web}\r\nsign: =\r\n"
        b"---\r\napiVersion: batch/v1\r\nkind: Job\r\nmetadata: {name: test, annotations: {helm.sh/hook: test}}\r\n"
    )
    for from_files, registered, only_job in modes.run_tasks(
        build_task("wait_resources", src="app"),
        build_task(
            "wait_resources", definition={"changed": True, "results": [*results, {"changed": False, "skipped": True}]}
        ),
        build_task("wait_resources", definition=[*applied, ttl_job], kinds="jobs", timeout=0),
    ):
        assert [row["name"] for row in from_files["resources"]] == ["web"]
        assert registered["summary"]["ready"] == 4
        assert f"PersistentVolumeClaim {namespace}/data: waiting for its first consumer" in registered["msg"]
        assert f"Job {namespace}/ttl: does not exist; assumed to have completed" in registered["msg"]
        assert get_pending_states(only_job)["ttl"][0] == "missing"
