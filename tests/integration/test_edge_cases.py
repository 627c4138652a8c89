"""Cases that involve several objects, in which a default could give a false success or a false timeout."""

import json

import pytest

from tests.cluster import objects
from tests.cluster.objects import build_condition, build_object
from tests.support.ansible import build_single_pass_task, build_task
from tests.support.modes import ALL_MODES, MODES_WITH_PLAIN_MODULE

COMPLETE_JOB_STATUS = {
    "conditions": [build_condition("SuccessCriteriaMet"), build_condition("Complete")],
    "startTime": objects.format_timestamp(),
    "completionTime": objects.format_timestamp(),
}
FAILED_JOB_STATUS = {
    "conditions": [build_condition("FailureTarget", reason="BackoffLimitExceeded")],
    "startTime": objects.format_timestamp(),
}


def build_schema(**status):
    return {"type": "object", "properties": {"status": {"type": "object", **status}}}


@pytest.mark.parametrize("can_read_crds", [True, False])
def test_custom_resource_without_status_is_evaluated_by_its_crd_schema(
    modes, api, user, namespace, group, can_read_crds
):
    api.create_object(
        objects.build_crd("Export", group, status=False, schema=build_schema(properties={"phase": {"type": "string"}}))
    )
    api.create_object(objects.build_crd("Setting", group, status=False, schema=build_schema()))
    api.create_object(objects.build_crd("Marker", group, status=True, schema=build_schema()))
    pool_fields = {"phase": {"type": "string"}, "replicas": {"type": "integer"}, "readyReplicas": {"type": "integer"}}
    api.create_object(objects.build_crd("Pool", group, schema=build_schema(properties=pool_fields)))
    api.create_object(build_object(f"{group}/v1", "Pool", "a", namespace, status={"phase": "Running", "replicas": 2}))
    export, *_others = (
        api.create_object(build_object(f"{group}/v1", kind, "a", namespace)) for kind in ("Export", "Setting", "Marker")
    )
    api.grant_permissions(
        user,
        None,
        ["get", "list", "watch"],
        "exports",
        "settings",
        "markers",
        "pools",
        *["customresourcedefinitions"] * can_read_crds,
    )
    modes.start(
        build_task("wait_resources", resources=[f"settings.{group}/a", f"markers.{group}/a"]),
        build_single_pass_task(resources=[f"exports.{group}/a", f"pools.{group}/a"]),
        build_task("wait_resources", resources=[f"exports.{group}/a"]),
        modes=ALL_MODES,
    )
    modes.wait_for_tasks(2)
    api.patch_object(export, {"status": {"phase": "Completed"}})
    for statusless, pending_result, ready_result in modes.run.get_host_results():
        assert statusless["ready"]
        assert "no controller has written status yet" in pending_result["msg"]
        assert "readyReplicas is 0 of 2" in pending_result["msg"]
        assert "phase is Completed" in ready_result["msg"]


def test_src_directory_with_subdirectories_reports_skipped_files(modes, ansible, api, namespace):
    directory = ansible.directory / "app"
    (directory / "web").mkdir(parents=True)
    (directory / "a.json").write_text(
        json.dumps(api.create_object(objects.build_minimal_object("ConfigMap", "a", namespace)))
    )
    (directory / "web/web.json").write_text(
        json.dumps(api.create_object(objects.build_deployment("web", namespace, ready=False)))
    )
    for name in ("db.yaml.j2", "empty.yaml"):
        (directory / name).touch()
    for unspecified, recursive, non_recursive in modes.run_tasks(
        build_single_pass_task(src="app"),
        build_single_pass_task(src="app", recursive=True),
        build_single_pass_task(src="app", recursive=False),
        modes=MODES_WITH_PLAIN_MODULE,
    ):
        assert "has manifests in a subdirectory, such as web/web.json" in unspecified["msg"]
        assert [row["name"] for row in recursive["pending"]] == ["web"]
        assert non_recursive["left_out"] == [
            f"{directory}/db.yaml.j2 (not .yaml, .yml or .json)",
            f"{directory}/empty.yaml (no object)",
        ]
        assert "Note: skipped in src: " in non_recursive["msg"]


def test_helm_hook_is_optional_but_evaluated_if_present(modes, api, namespace):
    settings, hook = (
        api.create_object(objects.build_minimal_object("ConfigMap", "a", namespace)),
        objects.build_job("migrate", namespace),
    )
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-upgrade"}
    modes.start(
        build_single_pass_task(definition=[settings, hook]),
        build_task("wait_resources", resources=["job/migrate"]),
        build_single_pass_task(definition=[settings, hook]),
    )
    modes.wait_for_tasks(1)
    api.create_object({**hook, "status": FAILED_JOB_STATUS})
    for absent, _job_result, failed in modes.run.get_host_results():
        assert absent["ready"]
        assert f"Job {namespace}/migrate: BackoffLimitExceeded" in failed["msg"]


def test_missing_job_with_ttl_is_not_assumed_complete(modes, api, namespace):
    settings = api.create_object(objects.build_minimal_object("ConfigMap", "a", namespace))
    long_ttl_job, zero_ttl_job = (
        objects.build_job(name, namespace, ttlSecondsAfterFinished=ttl)
        for name, ttl in (("long-ttl", 3600), ("zero-ttl", 0))
    )
    api.create_object(
        objects.build_event(zero_ttl_job, "BackoffLimitExceeded", "Job has reached the specified backoff limit")
    )
    for missing, failed in modes.run_tasks(
        build_single_pass_task(definition=[settings, long_ttl_job]),
        build_single_pass_task(definition=[settings, zero_ttl_job]),
    ):
        assert "missing; ttlSecondsAfterFinished (3600) cannot have elapsed" in missing["msg"]
        assert [(row["state"], row["reason"]) for row in failed["pending"]] == [("failed", "BackoffLimitExceeded")]


def test_workload_with_image_different_from_manifest_is_not_ready(modes, api, namespace):
    api.create_object(objects.build_deployment("web", namespace, image="mirror.example.com/app:1"))
    old, new = (objects.build_deployment("web", namespace, image=image) for image in ("app:1", "app:2"))
    for matching, mismatching, unchecked, by_expect in modes.run_tasks(
        build_single_pass_task(definition=old),
        build_single_pass_task(definition=new),
        build_single_pass_task(definition=new, match_images=False),
        build_single_pass_task(definition=new, expect="spec"),
    ):
        assert (matching["ready"], unchecked["ready"], by_expect["ready"]) == (True, True, False)
        assert 'has the image "mirror.example.com/app:1"; the manifest has "app:2"' in mismatching["msg"]


def test_helm_chart_with_install_job_has_the_status_of_the_job(modes, api, namespace):
    api.create_object(objects.build_crd("HelmChart", "helm.cattle.io"))
    api.create_object(
        build_object(
            "helm.cattle.io/v1",
            "HelmChart",
            "dns",
            namespace,
            status={"jobName": "install", "conditions": [build_condition("JobCreated")]},
        )
    )
    job = api.create_object(objects.build_job("install", namespace))
    chart = {"resources": ["helmcharts.helm.cattle.io/dns"]}
    modes.start(build_single_pass_task(**chart), build_task("wait_resources", **chart))
    modes.wait_for_tasks(1)
    api.set_status(job, COMPLETE_JOB_STATUS)
    for pending_result, ready_result in modes.run.get_host_results():
        assert "Job install: 0 of 1 completions" in pending_result["msg"]
        assert ready_result["ready"]


def test_kustomization_with_unready_inventory_object_names_it_as_cause(modes, api, namespace):
    api.create_object(objects.build_crd("Kustomization", "kustomize.toolkit.fluxcd.io"))
    api.create_objects(
        [objects.build_deployment("web", namespace, ready=False), objects.build_deployment("db", namespace)]
    )
    inventory = {"entries": [{"id": f"{namespace}_{name}_apps_Deployment"} for name in ("web", "db")]}
    status = {"conditions": [build_condition("Ready", "Unknown")], "inventory": inventory}
    api.create_object(build_object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "apps", namespace, status=status))
    for result in modes.run_tasks(build_single_pass_task(resources=["kustomization/apps"])):
        assert result["pending"][0]["causes"] == [f"Deployment {namespace}/web: 0 of 1 updated replicas available"]


def test_result_message_per_outcome_describes_the_cluster_state(modes, api, namespace):
    api.create_objects(
        [objects.build_node("a"), objects.build_node("b"), objects.build_minimal_object("ConfigMap", "a", namespace)]
    )
    api.create_object(
        build_object(
            "storage.k8s.io/v1", "StorageClass", namespace, provisioner="a", volumeBindingMode="WaitForFirstConsumer"
        )
    )
    api.create_object(objects.build_pvc("data", namespace, namespace))
    tasks_by_suffix = {
        "there is no Pod in namespace shpo. Note: the namespace shpo does not exist.": build_single_pass_task(
            kind="pod", namespace="shpo", state="absent"
        ),
        "no matching objects. Note: the namespace shpo does not exist.": build_single_pass_task(
            kind="pod", namespace="shpo", allow_empty=True
        ),
        f"there is no ConfigMap {namespace}/a where data.stale.": build_single_pass_task(
            resources=["cm/a"], where="data.stale", state="absent"
        ),
        "2 found, expected exactly 3: a, b": build_single_pass_task(kind="node", count=3),
        "Node a: Ready is True.": build_single_pass_task(resources=["node/a"], conditions="Ready"),
        "volumeBindingMode is WaitForFirstConsumer, and no pod uses the PVC yet": build_single_pass_task(
            resources=["pvc/data"]
        ),
    }
    for results in modes.run_tasks(*tasks_by_suffix.values()):
        for suffix, result in zip(tasks_by_suffix, results, strict=True):
            assert result["msg"].endswith(suffix)


def test_rejected_request_without_credentials_reports_that_none_were_sent(modes):
    modes.write_kubeconfigs({})
    for result in modes.run_tasks(build_task("wait_api", timeout=0), modes=ALL_MODES):
        assert "no credentials" in result["msg"]
        assert "were sent" in result["msg"]


def test_max_count_with_pending_dependent_checks_counts_those_objects(modes, api, namespace):
    api.create_objects([objects.build_node("a"), *(objects.build_deployment(name, namespace) for name in "ab")])
    zero_count = {"min_count": 0, "max_count": 0}
    for results in modes.run_tasks(
        build_single_pass_task(kind="deploy", max_count=1),
        build_single_pass_task(kind="deploy", **zero_count),
        build_single_pass_task(kind="node", **zero_count),
    ):
        assert [result["ready"] for result in results] == [False] * 3
        assert "2 of 2 ready, expected at least 1 and at most 1" in results[0]["msg"]


def test_kind_list_with_unserved_kind_reports_that_kind(modes, api, namespace):
    api.create_object(objects.build_deployment("web", namespace))
    for result in modes.run_tasks(build_single_pass_task(kind=["deploy", "stss"])):
        assert (result["summary"]["ready"], result["pending"]) == (1, [])
        assert "the server has no kind stss" in result["msg"]
