"""Objects whose readiness also depends on their manifest, their schema or one other object."""

import time

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common import probes
from ansible_collections.kubeready.core.plugins.module_utils._common.resource_types import (
    BUILT_IN_BY_NAME,
    ApiResource,
    KindName,
)
from ansible_collections.kubeready.core.plugins.module_utils._conditions.checks.dependent_runner import (
    run_dependent_checks,
)
from ansible_collections.kubeready.core.plugins.module_utils._manifests.objects import iter_manifests

from tests.cluster import objects
from tests.cluster.objects import build_object, build_running_container, build_terminated_state

from .support import WIDGETS, FakeContext, get_object_key, parse_checks
from .test_built_in_edge_cases import TOKEN_METADATA, assert_status
from .test_custom_rules import build_status
from .test_pod_uptime import build_pod

OLM = "operators.coreos.com/v1alpha1"
SUBSCRIPTIONS = ApiResource("operators.coreos.com", "v1alpha1", "Subscription", "subscriptions", namespaced=True)


def evaluate_object(obj, resource, context, **options):
    [check] = parse_checks(**options)
    return run_dependent_checks(check.evaluate_object(get_object_key(obj), obj, resource), context).status


def evaluate_against_manifest(manifest, obj):
    resource = BUILT_IN_BY_NAME.get(obj["kind"].lower(), WIDGETS)
    return evaluate_object(obj, resource, FakeContext(), definition=list(iter_manifests(manifest, "test")))


@pytest.mark.parametrize(
    ("expected", "actual", "state", "message"),
    [
        ("ghcr.io/acme/new-app", "nginx", "pending", 'has the image "nginx"; the manifest has "ghcr.io/acme/new-app"'),
        ("acme/app:1", "acme/new-app:1", "pending", 'has the image "acme/new-app:1"'),
        ("app:1", "nginx@sha256:a", "pending", 'has the image "nginx@sha256:a"'),
        ("ghcr.io/acme/app", "mirror.example.com:5000/cache/acme/app", "ready", "1 of 1 replicas available"),
        ("acme/app:1", "example.com/mirrored-acme-app:1", "ready", "1 of 1 replicas available"),
        ("app:1", "app@sha256:a", "ready", 'container "app" has a digest, which cannot be compared with "app:1"'),
    ],
)
def test_manifest_image_repository_and_tag_are_compared_if_possible(expected, actual, state, message):
    manifest, deployment = (objects.build_deployment("web", "shop", image=image) for image in (expected, actual))
    status = evaluate_against_manifest(manifest, deployment)
    assert_status(status, state, message)
    assert status.has_note == ("cannot be compared" in message)


@pytest.mark.parametrize(
    ("api_version", "kind", "field", "status"),
    [
        ("batch/v1", "Job", "suspend", {}),
        ("apps/v1", "Deployment", "paused", {"observedGeneration": 1}),
        ("example.com/v1", "Widget", "suspend", {"observedGeneration": -1}),
        ("example.com/v1", "Widget", "paused", {"phase": "Pending"}),
    ],
)
def test_idle_object_is_ready_only_if_its_manifest_makes_it_idle(api_version, kind, field, status):
    idle = build_object(api_version, kind, "a", "shop", spec={field: True, "replicas": 1}, status=status)
    idle_status = evaluate_against_manifest(idle, idle)
    assert_status(idle_status, "ready", ", as its manifest specifies")
    assert idle_status.has_note
    # A queue controller such as Kueue suspends a Job that its manifest does not.
    assert_status(evaluate_against_manifest({**idle, "spec": {}}, idle), "pending", field)


def test_pooler_paused_by_its_manifest_is_ready():
    spec, status = {"pgbouncer": {"paused": True}}, {"phase": "paused", "instances": 1}
    pooler = build_object("postgresql.cnpg.io/v1", "Pooler", "a", "shop", spec=spec, status=status)
    assert_status(evaluate_against_manifest(pooler, pooler), "ready", "phase is paused, as its manifest specifies")


@pytest.mark.parametrize(
    ("phase", "options", "state", "message"),
    [
        (None, {}, "pending", "ClusterServiceVersion db.v1 does not exist"),
        ("Installing", {}, "pending", "ClusterServiceVersion db.v1: phase is Installing"),
        ("Failed", {}, "stuck", "ClusterServiceVersion db.v1: phase is Failed"),
        ("Succeeded", {}, "ready", "db.v1 is installed"),
        ("Installing", {"extract": "status.installedCSV"}, "ready", "db.v1 is installed"),
    ],
)
def test_subscription_at_latest_known_follows_its_cluster_service_version(phase, options, state, message):
    status = {"state": "AtLatestKnown", "installedCSV": "db.v1"}
    subscription = build_object(OLM, "Subscription", "db", "shop", status=status)
    versions = [build_object(OLM, "ClusterServiceVersion", "db.v1", "shop", status={"phase": phase})] if phase else []
    actual_status = evaluate_object(
        subscription, SUBSCRIPTIONS, FakeContext(*versions), kind="sub", name="db", **options
    )
    assert_status(actual_status, state, message)


@pytest.mark.parametrize(
    ("is_served", "has_service", "ca_bundle", "state", "message"),
    [
        (True, False, None, "pending", "webhook for conversion to v2: Service shop/hook does not exist"),
        (True, True, "Cg==", "pending", "webhook for conversion to v2 has no CA bundle yet"),
        (True, True, objects.CA_BUNDLE, "ready", "serves v1, v2"),
        (False, False, None, "ready", "serves v1"),
    ],
)
def test_crd_conversion_webhook_is_checked_if_a_served_version_needs_it(
    is_served, has_service, ca_bundle, state, message
):
    crd = {**objects.build_crd("Widget", "example.com"), "status": build_status("Established", "NamesAccepted")}
    client_config = {"service": {"namespace": "shop", "name": "hook"}, "caBundle": ca_bundle}
    crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": {"clientConfig": client_config}}
    crd["spec"]["versions"].append({"name": "v2", "served": is_served})
    labels = {"kubernetes.io/service-name": "hook"}
    slices = [build_object("discovery.k8s.io/v1", "EndpointSlice", "a", "shop", labels, endpoints=[{}])]
    probe_results = dict.fromkeys((probes.DiscoveryProbe, probes.WebhookProbe), probes.ProbeResult(frozenset()))
    context = FakeContext(*(slices if has_service else ()), probe_results=probe_results)
    assert_status(context.evaluate(crd), state, message)


@pytest.mark.parametrize(
    ("replicas", "counts", "declared_field", "state", "message"),
    [
        (3, {}, "readyReplicas", "pending", "readyReplicas is 0 of 3"),
        (3, {}, "availableReplicas", "pending", "availableReplicas is 0 of 3"),
        (3, {}, "url", "ready", "phase is Running"),
        (0, {}, "readyReplicas", "ready", "phase is Running"),
        (3, {"readyReplicas": 3}, "availableReplicas", "ready", "phase is Running"),
    ],
)
def test_omitted_ready_count_that_the_schema_declares_is_zero(replicas, counts, declared_field, state, message):
    status = {"phase": "Running", **counts}
    widget = build_object("example.com/v1", "Widget", "a", "shop", spec={"replicas": replicas}, status=status)
    context = FakeContext(probe_results={probes.StatusFieldsProbe: probes.ProbeResult(frozenset({declared_field}))})
    assert_status(context.evaluate(widget), state, message)


def test_omitted_ready_count_of_a_completed_run_is_ignored():
    run = build_object("example.com/v1", "TestRun", "a", "shop", spec={"replicas": 3}, status={"phase": "Completed"})
    assert_status(FakeContext().evaluate(run), "ready", "phase is Completed")


def test_secret_metadata_with_token_annotation_is_pending_unless_it_has_another_type():
    [check] = parse_checks(kind="secret")
    assert check.needs_only_metadata(KindName("secret"))
    secret = build_object("v1", "Secret", "ci", "shop", metadata=TOKEN_METADATA)
    assert_status(FakeContext().evaluate(secret), "pending", 'has not issued a token for ServiceAccount "ci"')
    # The context represents the list of Secrets that are not of the token type.
    assert_status(FakeContext(secret).evaluate(secret), "ready", "only to exist")
    annotations = {**TOKEN_METADATA["annotations"], "kubernetes.io/service-account.uid": "1"}
    issued = build_object("v1", "Secret", "ci", "shop", metadata={"annotations": annotations})
    assert_status(FakeContext().evaluate(issued), "ready", "only to exist")


@pytest.mark.parametrize(("restart_count", "previous_run"), [(1, 1200), (1, 90), (7, 1200)])
def test_restart_after_a_long_run_needs_only_min_uptime(restart_count, previous_run):
    last_state = build_terminated_state(1, previous_run)
    pod = build_pod(build_running_container(1, restartCount=restart_count, lastState=last_state), has_probe=True)
    context = FakeContext(server_time=time.time())
    assert_status(context.evaluate(pod), "pending", "has restarted, and has not run for 5s yet")
    assert_status(context.evaluate(pod, now=5), "ready", "1 of 1 containers ready")
