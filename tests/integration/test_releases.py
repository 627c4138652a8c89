"""Waiting for a Helm release, a GitOps revision, or every workload in a list of namespaces."""

import json

import pytest

from tests.cluster import objects
from tests.cluster.helm import Helm
from tests.cluster.objects import build_condition, build_object
from tests.cluster.processes import kill_process, wait_until
from tests.support.ansible import build_single_pass_task, build_task
from tests.support.modes import ALL_MODES, MODES_WITH_PLAIN_MODULE


@pytest.fixture
def helm(ansible, control_plane, namespace):
    return Helm(ansible.directory, control_plane.kubeconfig, namespace)


def build_web_deployment(namespace=None, image="app:1"):
    return objects.build_deployment("web", namespace, image=image)


def test_helm_release_installed_and_upgraded_mid_wait_uses_the_latest_revision(modes, api, helm, namespace):
    modes.start(
        build_single_pass_task(helm_release="shop"),
        build_task("wait_resources", helm_release="shop", timeout=140),
        modes=ALL_MODES,
        arguments=["-vvv"],
    )
    modes.wait_for_tasks(1)
    secret = build_object("v1", "Secret", "old", stringData={"a": "the-secret-value"})
    assert helm.upgrade_release("shop", [build_web_deployment(), secret], "--set=password=the-secret-value").wait() == 0
    modes.wait_until(
        lambda mode: any("deployments" in request.path for request in modes.proxy.get_requests(mode)),
        "a Deployment request",
    )
    assert (
        helm.upgrade_release(
            "shop", [build_web_deployment(image="app:2"), objects.build_deployment("new", None)]
        ).wait()
        == 0
    )
    api.set_status(build_web_deployment(namespace), objects.build_rollout_status(generation=2))
    modes.assert_still_waiting(1.5, finished_tasks=1)
    api.set_status(objects.build_deployment("new", namespace), objects.build_rollout_status())
    for missing, ready_result in modes.run.get_host_results():
        assert missing["msg"].endswith(f"Helm release shop: missing: namespace {namespace} has no release of that name")
        assert sorted(row["name"] for row in ready_result["resources"]) == ["new", "shop", "web"]
    assert "the-secret-value" not in modes.run.output + json.dumps(modes.run.read_records())


def test_helm_release_pending_or_failed_reports_its_status(modes, api, helm, namespace):
    helm_process = helm.upgrade_release("slow", [objects.build_deployment("slow", None)], "--wait")
    try:
        assert helm.upgrade_release("broken", [build_web_deployment()], "--wait", "--timeout=1s").wait() == 1
        wait_until(lambda: len(api.list_objects("apps/v1", "Deployment", namespace)) == 2, "helm to install")
        for pending, failed in modes.run_tasks(
            build_single_pass_task(helm_release="slow"),
            build_task("wait_resources", helm_release="broken", namespace=namespace),
            modes=ALL_MODES,
        ):
            assert "revision 1 is pending-install: Initial install underway" in pending["msg"]
            assert "waiting will not help" in failed["msg"]
            assert failed["msg"].endswith("revision 1 is failed: context deadline exceeded")
    finally:
        kill_process(helm_process)


def test_helm_release_failed_is_reported_without_its_values(modes, helm):
    invalid = build_object("v1", "ConfigMap", "a", labels={"a": "{{ .Values.password }}!"})
    assert helm.upgrade_release("shop", [invalid], "--set=password=the-secret-value").wait() == 1
    for result in modes.run_tasks(build_single_pass_task(helm_release="shop"), modes=MODES_WITH_PLAIN_MODULE):
        assert "metadata.labels: Invalid value: (not shown)" in result["msg"]
    assert "the-secret-value" not in modes.run.output


def test_helm_release_deployed_combines_with_other_entries(modes, api, helm, namespace):
    assert (
        helm.upgrade_release(
            "shop", [build_web_deployment(), objects.build_minimal_object("ConfigMap", "settings", None)]
        ).wait()
        == 0
    )
    api.create_object(objects.build_minimal_object("Secret", "other", namespace))
    api.create_object(
        build_object(
            "v1",
            "Secret",
            "invalid",
            namespace,
            {"owner": "helm", "name": "invalid", "version": "1", "status": "deployed"},
        )
    )
    for unready, filtered, absent, invalid in modes.run_tasks(
        build_single_pass_task(resources=[{"helm_release": "shop"}, "secret/other"]),
        build_single_pass_task(helm_release="shop", kinds="cm", resources=["secret/other"]),
        build_single_pass_task(helm_release="other", state="absent"),
        build_single_pass_task(helm_release="invalid"),
    ):
        assert (unready["summary"]["ready"], [row["name"] for row in unready["pending"]]) == (3, ["web"])
        assert (filtered["ready"], filtered["summary"]["ready"], absent["ready"]) == (True, 3, True)
        assert "does not contain a valid Helm release" in invalid["msg"]


def test_names_with_ignore_or_several_namespaces_match_per_kind_and_namespace(modes, api, namespace):
    api.create_objects([build_web_deployment(namespace), objects.build_workload("StatefulSet", "db", namespace)])
    for other_kind, absent, ignored, two_namespaces in modes.run_tasks(
        build_single_pass_task(kind="workloads", name=["web", "db"], ignore=f"deploy/{namespace}/db"),
        build_single_pass_task(kind="workloads", name=["gone", "db"], ignore=f"deploy/{namespace}/db", state="absent"),
        build_single_pass_task(
            kind="sts,deploy", name=["web", "db"], ignore=[f"*/{namespace}/db", f"sts/{namespace}/web"]
        ),
        build_single_pass_task(kind="workloads", name="web", namespace=[namespace, "default"]),
    ):
        assert [[row["name"] for row in result["pending"]] for result in (other_kind, absent)] == [["db"], ["db"]]
        assert [row["name"] for row in ignored["resources"]] == ["web"]
        assert [(row["namespace"], row["state"]) for row in two_namespaces["pending"]] == [("default", "missing")]


def test_helm_release_empty_or_in_missing_namespace_is_reported(modes, helm):
    assert helm.upgrade_release("empty", []).wait() == 0
    for empty, missing_namespace in modes.run_tasks(
        build_single_pass_task(helm_release="empty", http="/"),
        build_single_pass_task(helm_release="a", namespace="shpo", state="absent"),
    ):
        assert "contains no object to which the task's options apply" in empty["msg"]
        assert missing_namespace["msg"].endswith("not installed in namespace shpo, which does not exist.")


def test_revision_option_waits_for_the_applied_revision(modes, api, namespace, group):
    api.create_object(objects.build_crd("Kustomization", group))
    status = {"conditions": [build_condition("Ready")], "lastAppliedRevision": f"main@sha1:{'a' * 40}"}
    kustomization = api.create_object(build_object(f"{group}/v1", "Kustomization", "apps", namespace, status=status))
    options = {"kind": f"kustomizations.{group}", "revision": "bbbbbbb"}
    modes.start(build_single_pass_task(**options), build_task("wait_resources", **options), modes=ALL_MODES)
    modes.wait_for_tasks(1)
    api.set_status(kustomization, {"lastAppliedRevision": f"main@sha1:{'b' * 40}"})
    for old, new in modes.run.get_host_results():
        assert f"the applied revision is main@sha1:{'a' * 40}, expected bbbbbbb" in old["msg"]
        assert new["ready"]


def test_kind_lists_and_categories_select_the_expected_objects(modes, api, namespace, group):
    other_namespace = api.create_object(objects.build_namespace(f"{namespace}-b"))["metadata"]["name"]
    crd, nightly = objects.build_crd("Gadget", group), objects.build_job("nightly", namespace)
    crd["spec"]["names"]["categories"] = ["all"]
    nightly["metadata"].update(objects.build_owner_metadata("CronJob", "nightly"))
    api.create_objects(
        [
            crd,
            nightly,
            build_web_deployment(namespace),
            objects.build_service("web", other_namespace),
            objects.build_pod("a", other_namespace, ready=False, phase="Pending"),
        ]
    )
    api.create_object(build_object(f"{group}/v1", "Gadget", "a", namespace))
    for workloads, empty, all_category, mixed, named, phases in modes.run_tasks(
        build_single_pass_task(kind="workloads", namespace=[namespace, other_namespace, "shpo"]),
        build_single_pass_task(kind="workloads", namespace=other_namespace),
        build_single_pass_task(kind="all"),
        build_single_pass_task(kind="deploy,svc", namespace=[namespace, other_namespace]),
        build_single_pass_task(kind=["deploy", "svc"], name="web"),
        build_single_pass_task(kind="pod", namespace=other_namespace, phase=["Running", "Pending"]),
        modes=ALL_MODES,
    ):
        assert [row["name"] for row in workloads["resources"]] == ["web"]
        assert workloads["msg"].endswith("Note: the namespace shpo does not exist.")
        assert "none found" in empty["msg"]
        assert sorted(row["kind"] for row in all_category["pending"]) == ["Gadget", "Job"]
        assert (mixed["summary"]["ready"], phases["ready"]) == (2, True)
        assert [(row["kind"], row["state"]) for row in named["pending"]] == [("Service", "missing")]
    api.delete_object(crd)
