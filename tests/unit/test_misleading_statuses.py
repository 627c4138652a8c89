"""Statuses that are easily misread as the opposite state, each with its expected state and message."""

import time

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.resource_types import BUILT_IN_BY_NAME
from ansible_collections.kubeready.core.plugins.module_utils._conditions.builtin.images import check_container_images
from ansible_collections.kubeready.core.plugins.module_utils._conditions.checks.dependent_runner import (
    run_dependent_checks,
)
from ansible_collections.kubeready.core.plugins.module_utils._conditions.readiness import compute_status

from tests.cluster import objects
from tests.cluster.objects import build_condition

from .support import FakeContext, get_object_key, parse_checks
from .test_custom_rules import build_argo_status, build_resource, build_status

WIDGET, BACKUP, APPLICATION = "example.com/Widget", "example.com/Backup", "argoproj.io/Application"
ROUTE, VOLUME = "gateway.networking.k8s.io/HTTPRoute", "longhorn.io/Volume"
SYNCED = {
    "health": {"status": "Healthy"},
    "sync": {"status": "Synced", "comparedTo": {"source": {"path": "v1", "helm": {}}}},
}
DEGRADED_RESOURCE = {
    "kind": "Deployment",
    "namespace": "a",
    "name": "web",
    "health": {"status": "Degraded", "message": "late"},
}
COUNTER = build_condition("cilium.io/IPsAvailable", "Unknown", message="254")


def build_parent_status(name, *types):
    return {"parentRef": {"name": name}, **build_status(*types)}


def build_route_spec(*names):
    return {"parentRefs": [{"name": name} for name in names]}


CUSTOM = [
    *(
        (BACKUP, {"phase": phase}, None, "pending", f"phase is {phase}, but the run has not completed")
        for phase in ("ReadyToStart", "TargetReady", "Accepted", "Created", "SnapshotCompleted")
    ),
    (BACKUP, build_status("Accepted", "Created"), None, "pending", "no status field indicates readiness"),
    (BACKUP, {"phase": "BackupCompleted"}, None, "ready", "phase is BackupCompleted"),
    (BACKUP, {"state": "ready"}, None, "ready", "state is ready"),
    (BACKUP, {"phase": "Enabled"}, {"schedule": "@daily"}, "ready", "phase is Enabled"),
    ("velero.io/Backup", {"phase": "PartiallyFailed"}, None, "failed", "phase is PartiallyFailed"),
    ("velero.io/Restore", {"phase": "FailedValidation"}, None, "failed", "phase is FailedValidation"),
    ("velero.io/Restore", None, None, "pending", "has not written a status"),
    ("velero.io/VolumeSnapshotLocation", None, None, "ready", "needs only to exist"),
    (WIDGET, build_status("Complete=True/TaskFailed"), None, "stuck", "Complete is True (TaskFailed)"),
    (BACKUP, build_status("Complete=True/TaskFailed"), None, "failed", "Complete is True (TaskFailed)"),
    (WIDGET, build_status("Ready=True/NoErrors"), None, "ready", "Ready is True"),
    (
        WIDGET,
        build_status("Ready", model={"status": "BlockedByError"}),
        None,
        "stuck",
        "model.status is BlockedByError",
    ),
    (WIDGET, build_status("Ready", a={"tasks": [{"state": "PENDING"}]}), None, "pending", "a.tasks.state is PENDING"),
    (
        WIDGET,
        build_status("Ready", sso={"state": "Inactive"}, lastRun={"state": "Failed"}),
        None,
        "ready",
        "Ready is True",
    ),
    (WIDGET, build_status("Ready", upgradeStatus="Failed"), None, "stuck", "upgradeStatus is Failed"),
    ("example.com/Analysis", {"state": "Completed", "pass": False}, None, "pending", "pass is false"),
    (
        WIDGET,
        build_status("Ready", pools=[{"replicas": 3, "readyReplicas": 0}]),
        None,
        "pending",
        "pools.readyReplicas is 0 of 3",
    ),
    (WIDGET, {"desiredPods": 2, "readyPods": 2}, None, "ready", "readyPods is 2 of 2"),
    (WIDGET, {"desiredPods": 0, "readyPods": 0}, None, "pending", "no status field"),
    (
        WIDGET,
        build_status("Ready", instances=2, readyInstances=2),
        {"instances": 3},
        "pending",
        "readyInstances is 2 of 3",
    ),
    (WIDGET, build_status("Ready", disk={"bytesAvailable": 1, "bytesTotal": 9}), None, "ready", "Ready is True"),
    (
        WIDGET,
        build_status("Available=False", replicas=0, readyReplicas=0),
        {"replicas": 0},
        "ready",
        "readyReplicas is 0 of 0",
    ),
    (WIDGET, {"phase": "Ready", "store": build_status("Rotated=False")}, None, "ready", "phase is Ready"),
    (WIDGET, {"replicas": 1, "readyReplicas": 1}, {"size": 3}, "pending", "readyReplicas is 1 of 3"),
    (WIDGET, {"ready": "0/0"}, None, "pending", "no status field"),
    (WIDGET, build_status("Reachable"), None, "ready", "Reachable is True"),
    ("postgresql.cnpg.io/Database", {"applied": True}, None, "ready", "applied is true"),
    (
        WIDGET,
        build_status("Ready", version="1.2.3"),
        {"version": "v1.3.0"},
        "pending",
        "(1.2.3) differs from spec.version (v1.3.0)",
    ),
    (APPLICATION, SYNCED, {"source": {"path": "v2"}}, "pending", "comparedTo differs from the source"),
    (APPLICATION, SYNCED, {"source": {"path": "v1"}}, "ready", "health is Healthy, sync is Synced"),
    (
        APPLICATION,
        build_argo_status("Degraded", "Synced", resources=[DEGRADED_RESOURCE]),
        None,
        "stuck",
        "Deployment a/web is Degraded: late",
    ),
    (
        ROUTE,
        {"parents": [build_parent_status("a", "Accepted")]},
        build_route_spec("a", "b"),
        "pending",
        "/b: the route is not accepted yet",
    ),
    (
        ROUTE,
        {"parents": [build_parent_status("a", "Accepted"), build_parent_status("b", "Accepted=False")]},
        build_route_spec("a"),
        "ready",
        "Accepted is True",
    ),
    (
        "helm.cattle.io/HelmChart",
        build_status("JobCreated", jobName="install"),
        None,
        "pending",
        "depends on Job install",
    ),
    (
        "cluster.x-k8s.io/Machine",
        build_status("Ready", "NodeHealthy=False", phase="Provisioned"),
        None,
        "pending",
        "NodeHealthy is False",
    ),
    ("cluster.x-k8s.io/Machine", build_status("Ready", phase="Provisioned"), None, "pending", "no running node yet"),
    ("cluster.x-k8s.io/Machine", build_status("Ready", "NodeHealthy", phase="Running"), None, "ready", "Ready is True"),
    (VOLUME, {"state": "attached", "robustness": "degraded"}, None, "stuck", "robustness is degraded"),
    (VOLUME, {"state": "detached", "robustness": "unknown"}, None, "ready", "state is detached"),
    (VOLUME, {"state": "detached", "robustness": "unknown"}, {"nodeID": "a"}, "pending", "state is detached"),
    (
        "config.openshift.io/ClusterVersion",
        build_status("Available", "ReleaseAccepted=False"),
        None,
        "stuck",
        "ReleaseAccepted is False",
    ),
    (
        "config.openshift.io/ClusterVersion",
        build_status("Available"),
        {"desiredUpdate": {"version": "4.20.1"}},
        "pending",
        "has not started",
    ),
    (
        "config.openshift.io/ClusterVersion",
        build_status("Available", "RetrievedUpdates=False/RemoteFailed"),
        None,
        "ready",
        "Available is True",
    ),
    (
        "machineconfiguration.openshift.io/MachineConfigPool",
        build_status("Updated"),
        {"configuration": {"name": "new"}},
        "pending",
        "new is not applied",
    ),
    (
        "operators.coreos.com/Subscription",
        {"state": "AtLatestKnown", "installedCSV": "v1", "currentCSV": "v2"},
        None,
        "pending",
        "the upgrade to v2 is in progress",
    ),
    (
        "cilium.io/CiliumLoadBalancerIPPool",
        {"conditions": [build_condition("cilium.io/PoolConflict", False), COUNTER]},
        None,
        "ready",
        "PoolConflict is False",
    ),
    (
        "cilium.io/CiliumLoadBalancerIPPool",
        build_status("cilium.io/PoolConflict"),
        None,
        "stuck",
        "PoolConflict is True",
    ),
    ("cilium.io/CiliumL2AnnouncementPolicy", None, None, "ready", "needs only to exist"),
    ("cilium.io/CiliumNetworkPolicy", build_status("Valid=False"), None, "pending", "Valid is False"),
    ("kafka.strimzi.io/KafkaNodePool", build_status(replicas=3), {"replicas": 3}, "ready", "3 of 3 replicas"),
    ("kafka.strimzi.io/KafkaNodePool", build_status(replicas=1), {"replicas": 3}, "pending", "1 of 3 replicas"),
    (
        "external-secrets.io/ExternalSecret",
        build_status("Ready", syncedResourceVersion="1-abc"),
        None,
        "pending",
        "observedGeneration (1) is behind",
    ),
    (
        "source.toolkit.fluxcd.io/HelmChart",
        build_status("Stalled=True/InvalidChartReference"),
        None,
        "stuck",
        "InvalidChartReference",
    ),
    (
        "helm.toolkit.fluxcd.io/HelmRelease",
        build_status("Ready", observedGeneration=1),
        {"suspend": True},
        "pending",
        "reconciliation is suspended",
    ),
    (
        "kustomize.toolkit.fluxcd.io/Kustomization",
        build_status("Ready=Unknown", "Healthy=False/Late/waiting for web"),
        None,
        "pending",
        "waiting for web",
    ),
    ("resource.k8s.io/ResourceClaim", None, None, "pending", "no device is allocated"),
    ("resource.k8s.io/ResourceClaim", {"allocation": {"devices": {}}}, None, "ready", "devices are allocated"),
]


def build_pvc_status_and_spec(requested, capacity):
    return {"phase": "Bound", "capacity": {"storage": capacity}}, {"resources": {"requests": {"storage": requested}}}


BUILT_IN = [
    ("pvc", *build_pvc_status_and_spec("10Gi", "1Gi"), "pending", "(1Gi) is less than the request (10Gi)"),
    ("pvc", *build_pvc_status_and_spec("1G", "1Gi"), "ready", "bound to 1Gi"),
    ("pod", build_status("Ready", "PodResizePending=True/Deferred"), None, "pending", "the resize is not complete"),
    ("pod", build_status("Ready", resize="Infeasible"), None, "stuck", "status.resize is Infeasible"),
    ("svc", None, {"type": "LoadBalancer", "externalIPs": ["192.0.2.1"]}, "ready", "external address 192.0.2.1"),
    (
        "deploy",
        {**objects.build_rollout_status(generation=2), "terminatingReplicas": 2},
        None,
        "ready",
        "2 old pods still terminating",
    ),
    ("quota", None, {"hard": {"pods": "2"}}, "pending", "has not computed status.used"),
    ("quota", {"hard": {"pods": "1"}, "used": {"pods": "0"}}, {"hard": {"pods": "2"}}, "pending", "has not computed"),
    ("quota", {"hard": {"pods": "2"}, "used": {"pods": "0"}}, {"hard": {"pods": "2"}}, "ready", "1 limit enforced"),
]


@pytest.mark.parametrize(("kind", "status", "spec", "state", "message"), CUSTOM + BUILT_IN)
def test_compute_status_misleading_status_returns_state_and_message(kind, status, spec, state, message):
    obj = build_resource(status, kind, spec)
    if kind in BUILT_IN_BY_NAME:
        obj.update(apiVersion=BUILT_IN_BY_NAME[kind].api_version, kind=BUILT_IN_BY_NAME[kind].kind)
    actual_status = compute_status(obj)
    assert actual_status.state == state
    assert message in actual_status.message


@pytest.mark.parametrize(
    ("kind", "status", "annotation"),
    [
        (APPLICATION, SYNCED, "argocd.argoproj.io/refresh"),
        ("source.toolkit.fluxcd.io/GitRepository", build_status("Ready"), "reconcile.fluxcd.io/requestedAt"),
    ],
)
def test_refresh_annotation_unhandled_is_pending(kind, status, annotation):
    actual_status = compute_status({**build_resource(status, kind), "metadata": {"annotations": {annotation: "now"}}})
    assert (actual_status.state, "the requested" in actual_status.message) == ("pending", True)


def test_rollout_complete_reports_terminating_pods():
    web = objects.build_deployment("web", "shop")
    old = objects.build_owned_pod(web, "old", metadata={"deletionTimestamp": objects.format_timestamp()})
    assert FakeContext(old).evaluate(web).message == "1 of 1 replicas available; 1 old pod still terminating"


@pytest.mark.parametrize(("seconds_ago", "state"), [(60, "ready"), (-5, "stuck")])
def test_manifest_cron_job_failure_before_wait_is_ignored(seconds_ago, state):
    job = objects.build_object(
        "batch/v1", "CronJob", "a", "shop", status={"lastScheduleTime": objects.format_timestamp(seconds_ago)}
    )
    [check] = parse_checks(definition={"objects": [{"apiVersion": "batch/v1", "kind": "CronJob", "name": "a"}]})
    actual_status = run_dependent_checks(
        check.evaluate_object(get_object_key(job), job, BUILT_IN_BY_NAME["cj"]), FakeContext(server_time=time.time())
    ).status
    assert (actual_status.state, actual_status.message.endswith("but that was before this wait")) == (
        state,
        state == "ready",
    )


@pytest.mark.parametrize(
    ("expected", "actual", "is_same"),
    [
        ("app:1", "mirror.example.com:5000/app:1@sha256:a", True),
        ("app", "app:latest", True),
        ("app:1@sha256:a", "app@sha256:a", True),
        ("app:2", "app:1", False),
        ("app:1@sha256:b", "app:1@sha256:a", False),
        ("app:1", "other@sha256:a", False),
    ],
)
def test_manifest_image_same_tag_or_digest_matches(expected, actual, is_same):
    assert (
        check_container_images({"app": expected}, objects.build_deployment("web", "shop", image=actual)) is None
    ) is is_same
