"""Custom resources whose status is easily misread, each with its expected state and message."""

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._conditions.operators.revisions import check_revision

from tests.cluster.objects import build_condition

from .test_built_in_edge_cases import assert_status
from .test_custom_rules import build_resource, build_status, compute_resource_status

NO_EVIDENCE = "no status field indicates readiness"
COMMIT = "0123456789abcdef0123456789abcdef01234567"
POOL, POLICY = "cilium.io/CiliumLoadBalancerIPPool", "gateway.networking.k8s.io/BackendTLSPolicy"
CONSTRAINT, TEMPLATE = "constraints.gatekeeper.sh/K8sRequiredLabels", "templates.gatekeeper.sh/ConstraintTemplate"
EXTERNAL_SECRET, JOB_SET = "external-secrets.io/ExternalSecret", "jobset.x-k8s.io/JobSet"
VOLUME, ATTACHED = "longhorn.io/Volume", {"state": "attached", "robustness": "healthy"}
SYNCED_EARLIER = build_status("Ready", syncedResourceVersion="1-abc")


def build_pool_status(counter_generation):
    counter = build_condition("cilium.io/IPsTotal", "Unknown", message="8", observedGeneration=counter_generation)
    return {"conditions": [build_condition("cilium.io/PoolConflict", False, observedGeneration=1), counter]}


def build_ancestors(old_controller="a", new_generation=2):
    return {
        "ancestors": [
            {
                "ancestorRef": {"name": name},
                "controllerName": controller,
                "conditions": [build_condition("Accepted", observedGeneration=generation)],
            }
            for name, controller, generation in (("old", old_controller, 1), ("new", "a", new_generation))
        ]
    }


def build_targets(kind, *names):
    return {"targetRefs": [{"kind": kind, "name": name} for name in names]}


def build_pod_entries(generation=2, **fields):
    return {"byPod": [{"id": "audit", "observedGeneration": generation, **fields}]}


def build_application_status(**destination):
    compared_to = {"source": {"path": "a"}, "destination": destination}
    return {"health": {"status": "Healthy"}, "sync": {"status": "Synced", "comparedTo": compared_to}}


# fmt: off
GENERIC_CASES = [
    *((build_status(step), None, "pending", f"({step} is True)")
      for step in ("CacheVolumeCreated", "StorageProvisioned", "SecretReady", "FinalizerAdded", "Launched")),
    (build_status("SecretCreated", "ServiceCreated"), None, "pending", NO_EVIDENCE),
    (build_status("WidgetCreated"), None, "ready", "WidgetCreated is True"),
    (build_status("DeploymentAvailable"), None, "ready", "DeploymentAvailable is True"),
    ({"phase": "Initialized"}, None, "pending", "phase is Initialized, which is only a preliminary step"),
    (build_status("Ready", phase="Initialized"), None, "ready", "Ready is True"),
    (build_status("Synced", "Ready=False/Upstream/503"), None, "pending", "Ready is False (Upstream): 503"),
    (build_status("Synced", "Ready=Unknown/Upstream/503"), None, "pending", "Ready is Unknown (Upstream): 503"),
    (build_status("Synced", "Reachable=False/Upstream/503"), None, "pending", "Reachable is False"),
    (build_status("Ready", "PartiallyDegraded"), None, "stuck", "PartiallyDegraded is True"),
    (build_status("Ready", "NotFoundError"), None, "stuck", "NotFoundError is True"),
    (build_status("NotDegraded", "Synced"), None, "ready", "NotDegraded is True"),
    (build_status("Complete=True/PartiallyFailed"), None, "stuck", "Complete is True (PartiallyFailed)"),
    (build_status("Accepted", "Backend=False/LookupFailed"), None, "stuck", "Backend is False (LookupFailed)"),
    ({"phase": "Active", "errors": [{"message": "no key"}]}, None, "stuck", "no key"),
    ({"phase": "ProvisioningSucceeded"}, None, "ready", "phase is ProvisioningSucceeded"),
    ({"phase": "WaitingForJobToComplete"}, None, "pending", "phase is WaitingForJobToComplete"),
    (build_status("Discoverable"), None, "ready", "Discoverable is True"),
    (build_status("Advertised", "Degraded=False"), None, "ready", "Advertised is True"),
    *((build_status(condition), None, "pending", NO_EVIDENCE)
      for condition in ("Discoverable=False", "Discoverable=True/Pending", "Undiscoverable", "Paused", "Deprecated",
                        "MemoryPressure", "Throttled", "Terminated")),
    (build_status("Discoverable", phase="Frobnicated"), None, "pending", NO_EVIDENCE),
    ({"conditions": [build_condition("Discoverable", observedGeneration=1)]}, None, "pending", "(1) is behind"),
    (build_status("Ready", replicas=6), {"replicas": 3, "shards": 2}, "ready", "Ready is True"),
    ({"lastScheduleTime": "noon"}, {"schedule": "@daily"}, "ready", "scheduled; lastScheduleTime is noon"),
    ({"observedGeneration": 2}, {"replicas": 0}, "ready", "scaled to 0 replicas"),
    ({"phase": "Pending"}, {"paused": True}, "pending", "reconciliation is paused (spec.paused is true)"),
]
OPERATOR_CASES = [
    ("gateway.networking.k8s.io/HTTPRoute",
     {"parents": [{"parentRef": {"name": "a"}, **build_status("Accepted", "PartiallyInvalid")}]},
     {"parentRefs": [{"name": "a"}]}, "stuck", "PartiallyInvalid is True"),
    ("cluster.x-k8s.io/Cluster", build_status("Ready", "TopologyReconciled=False", phase="Provisioned"), None,
     "pending", "TopologyReconciled is False"),
    ("controlplane.cluster.x-k8s.io/KubeadmControlPlane", build_status("Ready", replicas=4, readyReplicas=4),
     {"replicas": 3}, "pending", "replicas is 4, but spec.replicas is 3"),
    ("infrastructure.cluster.x-k8s.io/AWSMachineTemplate", {"capacity": {"cpu": "2"}}, None, "ready", "only to exist"),
    ("example.com/PoolTemplate", None, {"template": {}}, "ready", "only to exist"),
    ("example.com/PoolTemplate", build_status("Ready=False"), {"template": {}}, "pending", "Ready is False"),
    ("argoproj.io/Application", build_application_status(server="https://a"),
     {"source": {"path": "a"}, "destination": {"server": "https://b"}}, "pending", "comparedTo differs"),
    ("argoproj.io/Application", build_application_status(name="a"),
     {"source": {"path": "a"}, "destination": {"name": "b"}}, "pending", "comparedTo differs"),
    ("argoproj.io/Application", build_application_status(name="a", server="https://a"),
     {"source": {"path": "a"}, "destination": {"name": "a"}}, "ready", "sync is Synced"),
    ("s3.aws.upbound.io/Bucket", build_status("Synced"), {"forProvider": {}}, "pending", "no Ready condition yet"),
    ("example.com/Database", build_status("Synced"), {"compositionRef": {"name": "a"}}, "pending", "no Ready"),
    ("aws.upbound.io/StoreConfig", None, None, "ready", "only to exist"),
    ("helm.toolkit.fluxcd.io/HelmRelease", build_status("Released"), None, "pending", "no Ready condition yet"),
    ("kustomize.toolkit.fluxcd.io/Kustomization", build_status("Healthy"), None, "pending", "no Ready condition yet"),
    (POOL, build_pool_status(2), None, "ready", "PoolConflict is False"),
    (POOL, build_pool_status(1), None, "pending", "observedGeneration (1) is behind"),
    (EXTERNAL_SECRET, SYNCED_EARLIER, {"refreshPolicy": "CreatedOnce"}, "ready", "it is synced only once"),
    (EXTERNAL_SECRET, SYNCED_EARLIER, {"refreshInterval": "0s"}, "ready", "it is synced only once"),
    (EXTERNAL_SECRET, SYNCED_EARLIER, {"refreshPolicy": "OnChange", "refreshInterval": "0s"}, "pending", "is behind"),
    (POLICY, build_ancestors(), build_targets("Service", "web"), "ready", "Accepted is True"),
    (POLICY, build_ancestors("b"), build_targets("Gateway", "new"), "ready", "Accepted is True"),
    (POLICY, build_ancestors("b"), build_targets("Service", "web"), "pending", "(1) is behind"),
    (POLICY, build_ancestors(), build_targets("Gateway", "old", "new"), "pending", "(1) is behind"),
    (POLICY, build_ancestors(new_generation=1), build_targets("Gateway", "new"), "pending", "(1) is behind"),
    ("caching.internal.knative.dev/Image", None, None, "ready", "only to exist"),
    (CONSTRAINT, build_pod_entries(enforced=True), None, "ready", "loaded by 1 Gatekeeper pod"),
    (CONSTRAINT, build_pod_entries(), None, "pending", "pod audit does not enforce it yet"),
    (CONSTRAINT, build_pod_entries(1, enforced=True), None, "pending", "pod audit: observedGeneration (1) is behind"),
    (CONSTRAINT, None, None, "pending", "has not written a status"),
    (TEMPLATE, {"created": True, **build_pod_entries()}, None, "ready", "loaded by 1 Gatekeeper pod"),
    (TEMPLATE, build_pod_entries(), None, "pending", "status.created is not true"),
    (TEMPLATE, build_pod_entries(errors=[{"message": "rego_parse_error"}]), None, "stuck", "audit: rego_parse_error"),
    (JOB_SET, build_status("Failed=True/FailedJobs", terminalState="Failed"), None, "failed", "(FailedJobs)"),
    (JOB_SET, build_status("StartupPolicyCompleted"), None, "pending", NO_EVIDENCE),
    (JOB_SET, build_status("Completed", terminalState="Completed"), None, "ready", "Completed is True"),
    ("kubevirt.io/VirtualMachine", build_status("Ready=False", printableStatus="Stopped"), {"runStrategy": "Halted"},
     "ready", "stopped, as its spec specifies"),
    ("kubevirt.io/VirtualMachine", build_status("Ready=False", printableStatus="Stopped"), {"runStrategy": "Always"},
     "pending", "Ready is False"),
    ("cert-manager.io/CertificateRequest", build_status("Denied"), None, "failed", "Denied is True"),
    ("cert-manager.io/CertificateRequest", build_status("InvalidRequest"), None, "failed", "InvalidRequest is True"),
    ("acme.cert-manager.io/Order", {"state": "errored", "reason": "429"}, None, "failed", "state is errored: 429"),
    ("velero.io/Backup", {"phase": "Cancelled"}, None, "failed", "phase is Cancelled"),
    ("velero.io/Backup", {"phase": "Failed", "failureReason": "no bucket"}, None, "failed", "Failed: no bucket"),
    ("velero.io/Schedule", None, None, "pending", "has not written a status"),
    ("velero.io/Schedule", None, {"paused": True}, "ready", "paused, so no Backup is started"),
    ("velero.io/Schedule", {"phase": "Enabled"}, None, "ready", "phase is Enabled"),
    ("velero.io/Schedule", {"phase": "FailedValidation", "validationErrors": ["bad cron"]}, None, "stuck", "bad cron"),
    (VOLUME, {**ATTACHED, "restoreRequired": True, "isStandby": True}, None, "ready", "state is attached"),
    (VOLUME, {**ATTACHED, "cloneStatus": {"state": "initiated"}}, None, "pending", "a clone is in progress"),
    (VOLUME, {"state": "detached", "cloneStatus": {"state": "failed"}}, None, "stuck", "cloneStatus.state is failed"),
    (VOLUME, {**ATTACHED, "expansionRequired": True}, None, "pending", "an expansion is in progress"),
    (VOLUME, build_status("Restore=False/RestoreFailure", state="detached"), None, "stuck", "(RestoreFailure)"),
    ("kafka.strimzi.io/KafkaNodePool", build_status("Warning", replicas=3), {"replicas": 3}, "ready", "3 of 3"),
    ("kafka.strimzi.io/Kafka", build_status("NotReady=True/InvalidResourceException"), None, "stuck", "NotReady"),
    ("kafka.strimzi.io/KafkaRebalance", build_status("ProposalReady"), None, "ready", "awaits approval"),
    ("postgresql.cnpg.io/Backup", {"phase": "failed", "error": "no key"}, None, "failed", "phase is failed: no key"),
    ("postgresql.cnpg.io/Backup", {"phase": "invalid backup definition"}, None, "failed", "invalid backup definition"),
    ("postgresql.cnpg.io/Pooler", {"phase": "failed"}, None, "stuck", "phase is failed"),
    ("postgresql.cnpg.io/Pooler", {"instances": 2}, {"instances": 2}, "ready", "only to exist"),
    ("postgresql.cnpg.io/Pooler", None, None, "pending", "has not written a status"),
    ("postgresql.cnpg.io/Pooler", {"phase": "active", "instances": 1}, {"instances": 2}, "pending", "1 of 2 instances"),
    ("postgresql.cnpg.io/Pooler", {"phase": "inactive", "phaseReason": "quota"}, None, "pending", "inactive: quota"),
    ("postgresql.cnpg.io/ScheduledBackup", {"lastCheckTime": "noon"}, None, "ready", "only to exist"),
    ("velero.io/Restore", {"phase": "Finalizing"}, None, "pending", "phase is Finalizing"),
    ("velero.io/Restore", {"phase": "FinalizingPartiallyFailed"}, None, "failed", "FinalizingPartiallyFailed"),
    ("velero.io/Restore", {"phase": "Completed"}, None, "ready", "phase is Completed"),
    (EXTERNAL_SECRET, SYNCED_EARLIER, {"refreshInterval": "0h0m0s"}, "ready", "it is synced only once"),
    (EXTERNAL_SECRET, SYNCED_EARLIER, {"refreshInterval": "0h10m"}, "pending", "is behind"),
    ("kibana.k8s.elastic.co/Kibana", {"health": "green", "availableNodes": 1}, {"count": 3}, "pending", "1 of 3 nodes"),
    ("elasticsearch.k8s.elastic.co/Elasticsearch", {"phase": "Invalid"}, {"nodeSets": [{"count": 3}]},
     "stuck", "phase is Invalid; 0 of 3 nodes available"),
    ("acid.zalan.do/postgresql", {"PostgresClusterStatus": "Updating"}, None, "pending", "is Updating"),
    ("acid.zalan.do/postgresql", {"PostgresClusterStatus": "Invalid"}, None, "stuck", "is Invalid"),
]
# fmt: on


@pytest.mark.parametrize(("status", "spec", "state", "message"), GENERIC_CASES)
def test_generic_rule_ambiguous_status_returns_state_and_message(status, spec, state, message):
    assert_status(compute_resource_status(status, spec=spec), state, message)


@pytest.mark.parametrize(("kind", "status", "spec", "state", "message"), OPERATOR_CASES)
def test_operator_kind_ambiguous_status_returns_state_and_message(kind, status, spec, state, message):
    assert_status(compute_resource_status(status, kind, spec), state, message)


@pytest.mark.parametrize(
    ("chart_version", "expected", "matches"),
    [
        (f"1.2.3+{COMMIT[:12]}", COMMIT, True),
        (f"1.2.3+{COMMIT[:12]}.4", COMMIT, True),
        (f"1.2.3+{COMMIT[:12]}", COMMIT[:7], True),
        (f"1.2.3+{COMMIT[:12]}", f"main@sha1:{COMMIT}", True),
        (f"1.2.3+{COMMIT[1:13]}", COMMIT, False),
        ("1.2.3", COMMIT, False),
    ],
)
def test_check_revision_chart_version_with_short_commit_matches_the_commit(chart_version, expected, matches):
    release = build_resource({"history": [{"status": "deployed", "chartVersion": chart_version}]})
    status = check_revision(expected, release)
    assert (status and status.message) == (
        None if matches else f"the applied revision is {chart_version}, expected {expected}"
    )
