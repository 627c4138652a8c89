"""Releases of Helm 3 and Helm 4 whose stored record does not name their objects as the cluster serves them."""

import base64
import gzip
import json

import yaml

from tests.cluster import binaries, objects
from tests.cluster.helm import Helm
from tests.cluster.objects import build_condition, build_object
from tests.support.ansible import build_single_pass_task

HELM_VERSIONS = {"helm3": binaries.HELM_3_VERSION, "helm4": binaries.HELM_4_VERSION}
FAILED_JOB_STATUS = {
    "startTime": objects.format_timestamp(),
    "conditions": [build_condition(name, reason="BackoffLimitExceeded") for name in ("FailureTarget", "Failed")],
}


def copy_release(api, name, namespace, storage_namespace, transform_manifest):
    """Store the release `name` in `storage_namespace`, as Flux does, with the text from `transform_manifest`."""
    [secret] = api.list_objects("v1", "Secret", namespace, labelSelector=f"owner=helm,name={name}")
    record = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))
    record["manifest"] = transform_manifest(record["manifest"])
    data = {"release": base64.b64encode(gzip.compress(json.dumps(record).encode())).decode()}
    metadata = secret["metadata"]
    api.create_object(
        build_object("v1", "Secret", metadata["name"], storage_namespace, metadata["labels"], stringData=data)
    )


def test_helm_release_in_other_namespace_with_unserved_versions_checks_its_objects(
    modes, api, control_plane, namespace, group
):
    storage_namespace = api.create_object(objects.build_namespace(f"{namespace}-flux"))["metadata"]["name"]
    crd = api.create_object(objects.build_crd("Widget", group, status=False))
    api.get_collection_path(f"{group}/v1", "Widget")
    removed = build_object("policy/v1beta1", "PodSecurityPolicy", "restricted")
    generated = build_object("batch/v1", "Job", None, metadata={"generateName": "migrate-"})

    def build_stored_manifest(text):
        for served, unserved in (("policy/v1", "policy/v1beta1"), ("apps/v1", "extensions/v1beta1")):
            text = text.replace(f"apiVersion: {served}", f"apiVersion: {unserved}")
        return text.replace(f"{group}/v1", f"{group}/v1alpha1") + "\n---\n" + yaml.safe_dump_all([removed, generated])

    for name, version in HELM_VERSIONS.items():
        manifests = [
            objects.build_deployment(name, None),
            objects.build_pdb(name, None, {"app": name}, disruptions_allowed=0),
            build_object(f"{group}/v1", "Widget", name, status={"phase": "Ready"}),
        ]
        helm = Helm(modes.ansible.directory, control_plane.kubeconfig, namespace, version)
        assert helm.upgrade_release(name, manifests).wait() == 0
        deployment, pdb, widget = ({**obj, "metadata": {"name": name, "namespace": namespace}} for obj in manifests)
        api.set_status(pdb, pdb["status"])
        api.patch_object(widget, {"status": widget["status"]})
        api.set_status(deployment, objects.build_rollout_status(available=int(name == "helm4")))
        copy_release(api, name, namespace, storage_namespace, build_stored_manifest)
    for unready, ready in modes.run_tasks(
        *(build_single_pass_task(helm_release=name, namespace=storage_namespace) for name in HELM_VERSIONS)
    ):
        assert unready["msg"].endswith(f"Deployment {namespace}/helm3: 0 of 1 updated replicas available")
        assert unready["summary"]["ready"] == 3
        assert ready["ready"], ready["msg"]
        kinds = sorted(row["kind"] for row in ready["resources"] if row["namespace"] == namespace)
        assert kinds == ["Deployment", "PodDisruptionBudget", "Widget"]
        assert "PodSecurityPolicy restricted is not checked, because Kubernetes has removed that kind" in ready["msg"]
        assert "Job migrate-* has only generateName, so it need not exist" in ready["msg"]
    api.delete_object(crd)


def test_helm_4_release_generated_failed_or_uninstalled_reports_its_status(modes, api, control_plane, namespace):
    helm = Helm(modes.ansible.directory, control_plane.kubeconfig, namespace, binaries.HELM_4_VERSION)
    job = {**objects.build_job("unused", None), "metadata": {"generateName": "migrate-"}}
    # Server-side apply, the default of Helm 4, needs a name.
    assert helm.upgrade_release("generated", [job], "--server-side=false").wait() == 0
    [created_job] = api.list_objects("batch/v1", "Job", namespace)
    api.set_status(created_job, FAILED_JOB_STATUS)
    invalid = build_object("v1", "ConfigMap", "a", labels={"a": "{{ .Values.password }}!"})
    assert helm.upgrade_release("invalid", [invalid], "--set=password=the-secret-value").wait() == 1
    assert helm.upgrade_release("gone", [objects.build_minimal_object("ConfigMap", "gone", None)]).wait() == 0
    assert helm.start("uninstall", "gone", "--keep-history").wait() == 0
    for generated, failed, absent in modes.run_tasks(
        build_single_pass_task(helm_release="generated"),
        build_single_pass_task(helm_release="invalid"),
        build_single_pass_task(helm_release="gone", state="absent"),
    ):
        assert [(row["name"], row["state"]) for row in generated["pending"]] == [
            (created_job["metadata"]["name"], "failed")
        ]
        assert "BackoffLimitExceeded" in generated["msg"]
        assert failed["pending"][0]["state"] == "failed"
        assert "metadata.labels: Invalid value: (not shown)" in failed["msg"]
        assert absent["msg"].endswith(f"not installed in namespace {namespace}.")
    assert "the-secret-value" not in modes.run.output
