import pytest
from ansible_collections.kubeready.core.plugins.module_utils._conditions.readiness import compute_status

from tests.cluster.objects import build_condition


def build_status(*types, **status):
    """Build a status from conditions in the form Type or Type=Status/Reason."""
    conditions = []
    for condition_spec in types:
        kind, _equals, rest = condition_spec.partition("=")
        conditions.append(build_condition(kind, *(rest or "True").split("/")))
    return {"conditions": conditions, **status}


def build_resource(status, kind="example.com/Widget", spec=None):
    group, _slash, name = kind.partition("/")
    return {"apiVersion": f"{group}/v1", "kind": name, "metadata": {"generation": 2}, "spec": spec, "status": status}


def compute_resource_status(*args, **kwargs):
    return compute_status(build_resource(*args, **kwargs))


GENERIC_CASES = {
    "ready": [
        build_status("Ready"),
        build_status("Ready", "BackupReady=False", "Active=False", "Paused=Unknown"),
        build_status("Available", "Progressing=False", "Degraded=False"),
        build_status("Available", "Progressing=True/NewReplicaSetAvailable"),
        build_status("DashboardSynchronized", "NoWarnings", "ErrorOccurred=False"),
        build_status("Running=True/Successful"),
        build_status("Ready", observedGeneration="7d9f"),
        {"conditions": [{"type": "Ready", "status": True}]},
        {"conditions": [build_condition("Ready", False), build_condition("Ready")]},
        {"parents": [build_status("Accepted", "ResolvedRefs")]},
        {"phase": "Running"},
        {"state": "HEALTHY"},
        {"clusterStatus": "Running"},
        {"statuses": {"west": {"state": "Accepted"}}},
        {"readyToUse": True},
        {"replicas": 2, "readyReplicas": 2},
        {"ready": "3/3"},
        "Ready",
    ],
    "pending": [
        None,
        {},
        {"conditions": []},
        {"observedGeneration": 2},
        {"phase": "Frobnicated"},
        {"phase": "NotReady"},
        {"phase": "ScalingDown"},
        build_status("Ready", observedGeneration=1),
        build_status("Ready", observedGeneration=-1),
        {"conditions": [build_condition("Ready", observedGeneration=1)]},
        {"conditions": [build_condition("Stalled", observedGeneration=1)]},
        build_status("Ready=Unknown"),
        build_status("Ready", "Reconciling"),
        build_status("Ready", "ControlPlaneUpdating"),
        build_status("Ready", phase="Provisioning"),
        build_status("Ready", replicas=3, readyReplicas=2),
        build_status("Available", "Progressing=True/ReplicaSetUpdated"),
        build_status("Installed", "Healthy=False"),
        build_status("Initialized"),
        build_status("Degraded=False"),
        build_status("Running=True/Running"),
        {"parents": [build_status("Accepted"), build_status()]},
        {"phase": "Ready", "health": "yellow"},
        {"phase": "Ready", "ceph": {"health": "HEALTH_WARN"}},
        {"phase": "Running", "ready": False},
        {"replicas": 2, "readyReplicas": 2, "updatedReplicas": 1},
        {"history": [{"state": "Completed"}]},
    ],
    "stuck": [
        build_status("Ready=False/InstallFailed"),
        build_status("Ready", "Synced=False/ReconcileError"),
        build_status("Ready", "Degraded"),
        build_status("Failed"),
        build_status("Available", "Progressing=False/ProgressDeadlineExceeded"),
        {"phase": "Failed"},
        {"state": "CrashLoopBackOff"},
        {"readyToUse": False, "error": {"message": "no driver"}},
    ],
    "failed": [build_status("Stalled", "Ready=False")],
}


@pytest.mark.parametrize(
    ("state", "status"), [(state, status) for state, statuses in GENERIC_CASES.items() for status in statuses]
)
def test_generic_rule_any_status_returns_expected_state(state, status):
    assert compute_resource_status(status).state == state


def test_generic_rule_not_ready_message_names_field():
    assert compute_resource_status({"readyReplicas": 1}, spec={"replicas": 3}).message == "readyReplicas is 1 of 3"
    assert compute_resource_status({"phase": "Failed", "message": "no disk"}).message == "phase is Failed: no disk"
    assert (
        "(phase is Frobnicated); specify what to wait for" in compute_resource_status({"phase": "Frobnicated"}).message
    )


def test_run_to_completion_kind_running_is_pending():
    assert [
        compute_resource_status({"phase": phase}, "example.com/SparkJob").state for phase in ("Running", "Completed")
    ] == [
        "pending",
        "ready",
    ]


def test_kind_without_status_subresource_evaluates_only_existing_status():
    widget = {"apiVersion": "example.com/v1", "kind": "Widget"}
    assert compute_status(widget, has_status=False).state == "ready"
    assert compute_status({**widget, "status": {"phase": "Pending"}}, has_status=False).state == "pending"
    assert (
        compute_status({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}, has_status=False).state
        == "pending"
    )


def build_argo_status(health, sync, **kwargs):
    return {"health": {"status": health}, "sync": {"status": sync}, **kwargs}


# fmt: off
OPERATOR_CASES = [
    ("cert-manager.io/CertificateRequest", build_status("Approved"), None, "pending"),
    ("cert-manager.io/CertificateRequest", build_status("Ready=False/Denied"), None, "failed"),
    ("cert-manager.io/Certificate", build_status("Ready", "Issuing"), None, "pending"),
    ("acme.cert-manager.io/Order", {"state": "ready"}, None, "pending"),
    ("source.toolkit.fluxcd.io/HelmRepository", None, {"type": "oci"}, "ready"),
    ("source.toolkit.fluxcd.io/HelmRepository", None, {}, "pending"),
    ("argoproj.io/Application", build_argo_status("Healthy", "Synced"), None, "ready"),
    ("argoproj.io/Application", build_argo_status("Healthy", "OutOfSync"), None, "pending"),
    ("argoproj.io/Application", build_argo_status("Healthy", "Synced", operationState={"phase": "Running"}),
     None, "pending"),
    ("argoproj.io/Application", build_argo_status("Degraded", "Synced"), None, "stuck"),
    ("argoproj.io/AppProject", None, None, "ready"),
    ("argoproj.io/Workflow", {"phase": "Failed"}, None, "failed"),
    ("argoproj.io/Rollout", {"phase": "Paused"}, None, "pending"),
    ("argoproj.io/Rollout", {"phase": "Degraded"}, None, "stuck"),
    ("pkg.crossplane.io/Provider", build_status("Installed"), None, "pending"),
    ("s3.aws.upbound.io/Bucket", build_status("Synced"), {"forProvider": {"region": "x"}}, "pending"),
    ("aws.upbound.io/ProviderConfig", None, None, "ready"),
    ("cluster.x-k8s.io/Cluster", build_status("Available", "RollingOut", phase="Provisioned"), None, "pending"),
    ("cluster.x-k8s.io/Cluster", build_status("Available", "Paused=False", phase="Provisioned"), None, "ready"),
    ("gateway.networking.k8s.io/Gateway", build_status("Accepted"), None, "pending"),
    ("gateway.networking.k8s.io/Gateway", build_status("Accepted", "Programmed"), None, "ready"),
    ("operators.coreos.com/Subscription", {"state": "AtLatestKnown", "installedCSV": "v1"}, None, "ready"),
    ("operators.coreos.com/Subscription", build_status("ResolutionFailed"), None, "stuck"),
    ("operators.coreos.com/ClusterServiceVersion", {"phase": "InstallReady"}, None, "pending"),
    ("machineconfiguration.openshift.io/MachineConfigPool", build_status("Updated=False", machineCount=3),
     None, "pending"),
    ("monitoring.coreos.com/ServiceMonitor", None, None, "ready"),
    ("external-secrets.io/ExternalSecret", build_status("Ready=False/SecretSyncedError"), None, "stuck"),
    ("networking.istio.io/VirtualService", None, None, "ready"),
    ("metallb.io/IPAddressPool", {"assignedIPv4": 0}, None, "ready"),
    ("elasticsearch.k8s.elastic.co/Elasticsearch", {"phase": "Ready"}, {"nodeSets": [{"count": 3}]}, "pending"),
    ("acid.zalan.do/postgresql", {"PostgresClusterStatus": "CreateFailed"}, None, "stuck"),
]
# fmt: on


@pytest.mark.parametrize(("kind", "status", "spec", "state"), OPERATOR_CASES)
def test_operator_rule_known_kind_returns_expected_state(kind, status, spec, state):
    assert compute_resource_status(status, kind, spec).state == state
