"""Objects whose readiness depends on an owner, a manifest or one other object, read from a real API server."""

from tests.cluster import objects
from tests.cluster.objects import build_condition, build_object, build_owner_metadata
from tests.support.ansible import build_single_pass_task

OLM_GROUP = "operators.coreos.com"
TOKEN_TYPE = "kubernetes.io/service-account-token"


def build_finished_job(name, namespace, succeeded, **fields):
    """From Kubernetes 1.31, the API server requires the interim condition and the timestamps."""
    now = objects.format_timestamp()
    types = ("SuccessCriteriaMet", "Complete") if succeeded else ("FailureTarget", "Failed")
    outcome = {"succeeded": 1, "completionTime": now} if succeeded else {"failed": 1}
    status = {"startTime": now, "conditions": list(map(build_condition, types)), **outcome}
    return objects.build_job(name, namespace, status=status, **fields)


def create_cron_job_runs(api, namespace, cron_job, outcomes):
    """Create a Job and its pod for each of `outcomes`, from oldest to newest, with the label `app: cron_job`."""
    for index, succeeded in enumerate(outcomes):
        name, labels = f"{cron_job}-{index}", {"app": cron_job}
        job = build_finished_job(name, namespace, succeeded, labels=labels)
        job["metadata"].update(build_owner_metadata("CronJob", cron_job))
        api.create_object(job)
        fields = {"labels": labels, "metadata": build_owner_metadata("Job", name), "restartPolicy": "Never"}
        phase = "Succeeded" if succeeded else "Failed"
        api.create_object(objects.build_pod(f"{name}-a", namespace, ready=False, phase=phase, **fields))


def list_pending_states(result):
    return {row["name"]: row["state"] for row in result["pending"]}


def test_failed_cron_job_run_blocks_only_without_a_newer_success(modes, api, namespace):
    create_cron_job_runs(api, namespace, "recovered", [False, True])
    create_cron_job_runs(api, namespace, "broken", [True, False])
    for everything, pods, broken in modes.run_tasks(
        build_single_pass_task(kind="all", label_selectors="app=recovered"),
        build_single_pass_task(kind="pod", label_selectors="app=recovered", count=1),
        build_single_pass_task(kind="all", label_selectors="app=broken", fail_fast=False),
    ):
        assert sorted(row["name"] for row in everything["resources"]) == ["recovered-1", "recovered-1-a"]
        assert pods["msg"].endswith(f"Pod {namespace}/recovered-1-a: ran to completion.")
        assert list_pending_states(broken) == {"broken-1": "failed", "broken-1-a": "stuck"}
        assert f"Job {namespace}/broken-1: Failed: the Job failed" in broken["msg"]


def create_subscriptions(api, namespace, phases):
    """Create, for each name and phase in `phases`, a Subscription and a ClusterServiceVersion in that phase."""
    for name, phase in phases.items():
        status = {"state": "AtLatestKnown", "installedCSV": f"{name}.v1"}
        api.create_object(build_object(f"{OLM_GROUP}/v1", "Subscription", name, namespace, status=status))
        api.create_object(
            build_object(f"{OLM_GROUP}/v1", "ClusterServiceVersion", f"{name}.v1", namespace, status={"phase": phase})
        )


def build_converted_crd(group, namespace):
    """Return a CRD that serves two versions, with a conversion webhook whose Service does not exist."""
    crd = objects.build_crd("Widget", group)
    crd["spec"]["versions"].append({**crd["spec"]["versions"][0], "name": "v2", "storage": False})
    webhook = {"clientConfig": {"service": {"namespace": namespace, "name": "hook"}}}
    crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": {**webhook, "conversionReviewVersions": ["v1"]}}
    return crd


def test_related_object_or_manifest_decides_the_state_and_message(modes, api, namespace, group):
    olm_crds = [objects.build_crd(kind, OLM_GROUP) for kind in ("Subscription", "ClusterServiceVersion")]
    loopback_webhook = objects.build_webhook(namespace, "default", "kubernetes", ca_bundle=None)
    cluster_objects = api.create_objects([build_converted_crd(group, namespace), *olm_crds, loopback_webhook])
    account = {"annotations": {"kubernetes.io/service-account.name": "ci"}}
    suspended = objects.build_job("suspended", namespace, suspend=True)
    hook = objects.build_job("seed", namespace, image="app:2")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "post-install"}
    try:
        api.get_collection_path(f"{group}/v1", "Widget")
        create_subscriptions(api, namespace, {"installed": "Succeeded", "installing": "Installing", "broken": "Failed"})
        api.create_objects(
            [
                build_object("v1", "Secret", "token", namespace, metadata=account, type=TOKEN_TYPE),
                build_object("v1", "Secret", "opaque", namespace, metadata=account),
                suspended,
                build_finished_job("seed", namespace, succeeded=True, image="app:1"),
            ]
        )
        selections = [{"kind": f"subscriptions.{OLM_GROUP}"}, {"kind": "secret"}, f"crd/widgets.{group}"]
        results = modes.run_tasks(
            build_single_pass_task(
                resources=[*selections, "job/suspended", f"validatingwebhookconfiguration/{namespace}"]
            ),
            build_single_pass_task(definition=[suspended, hook]),
        )
    finally:
        for obj in cluster_objects:
            api.delete_object(obj)
    expected = {
        "installing": ("pending", "ClusterServiceVersion installing.v1: phase is Installing"),
        "broken": ("stuck", "ClusterServiceVersion broken.v1: phase is Failed"),
        "token": ("pending", 'has not issued a token for ServiceAccount "ci"'),
        f"widgets.{group}": ("pending", "webhook for conversion to v2"),
        "suspended": ("pending", "suspended at 0 of 1 completions"),
    }
    for selected, from_manifests in results:
        assert list_pending_states(selected) == {name: state for name, (state, _message) in expected.items()}
        assert all(expected[row["name"]][1] in row["message"] for row in selected["pending"]), selected["msg"]
        assert selected["summary"]["ready"] == 3
        assert from_manifests["ready"], from_manifests["msg"]
        [note] = from_manifests["notes"]
        assert "suspended at 0 of 1 completions, as its manifest specifies" in note
        assert '"app:1"; the manifest has "app:2", but an upgrade does not run an install hook again' in note
