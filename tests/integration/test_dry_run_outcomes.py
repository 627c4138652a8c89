"""`state: accepted`: what the API server admits, what fails at once, and what the message shows."""

import json
import threading

from tests.cluster import objects
from tests.cluster.objects import build_object
from tests.support.ansible import build_single_pass_task, build_task
from tests.support.modes import ALL_MODES

SECRET_VALUE = "the-secret-value"


def build_deployment(name, labels=None, **container_fields):
    deployment = objects.build_workload("Deployment", name, None, labels=labels)
    deployment["spec"]["template"]["spec"]["containers"][0].update(container_fields)
    return deployment


def test_dry_run_repeated_list_key_is_accepted_and_permanent_rejection_fails(modes, api, proxy, namespace):
    env = [{"name": "A", "value": "1"}, {"name": "A", "value": SECRET_VALUE}]
    existing = api.create_objects(
        [objects.build_workload("Deployment", name, namespace) for name in ("existing", "selector")]
    )
    admitted = [build_deployment(name, env=env) for name in ("existing", "new")]
    repeated_container = build_deployment("containers")
    repeated_container["spec"]["template"]["spec"]["containers"] *= 2
    rejected = [
        (repeated_container, "Duplicate value"),
        (build_deployment("selector", {"app": "other"}, env=env), "field is immutable"),
        (build_deployment("typo", imagee="app:2"), "imagee: field not declared in schema"),
        (build_deployment("type", env=[{"name": "A", "value": 1}]), "expected string"),
        (build_deployment("quantity", resources={"limits": {"memory": "1GB"}}), "quantities must match"),
        (build_object("v1", "Secret", "encoding", data={"a": f"{SECRET_VALUE}!"}), "illegal base64 data"),
        ({**objects.build_pdb("version", None, {}), "apiVersion": "policy/v1beta1"}, "use apiVersion policy/v1"),
    ]
    options = {"state": "accepted", "definition": [manifest for manifest, _message in rejected], "fail_fast": False}
    for accepted, failed in modes.run_tasks(
        build_task("wait_resources", definition=admitted, state="accepted"),
        build_single_pass_task(**options),
        modes=ALL_MODES,
    ):
        assert (accepted["ready"], accepted["summary"]["ready"]) == (True, 2), accepted["msg"]
        rows = {row["name"]: row for row in failed["pending"]}
        for manifest, message in rejected:
            row = rows[manifest["metadata"]["name"]]
            assert (row["state"], message in row["message"]) == ("failed", True), failed["msg"]
    assert api.list_objects("apps/v1", "Deployment", namespace) == existing
    assert {request.query.get("dryRun") for request in proxy.requests if request.method != "GET"} == {"All"}
    assert SECRET_VALUE not in modes.run.output + json.dumps(modes.run.read_records())


def test_dry_run_missing_namespace_among_many_objects_is_the_only_cause(modes, proxy, namespace):
    missing_namespace, released = f"{namespace}-system", threading.Event()
    manifests = [
        build_object("v1", "Secret", "first", missing_namespace, {"app": namespace}, stringData={"a": SECRET_VALUE}),
        objects.build_namespace(missing_namespace),
        *(objects.build_minimal_object("ConfigMap", f"settings-{index}", missing_namespace) for index in range(198)),
    ]
    (modes.ansible.directory / "all.json").write_text(json.dumps(manifests))
    original_fault = proxy.fault

    def block_last_request(request):
        if "/configmaps/settings-197" in request.path:
            released.wait()
        return original_fault(request)

    proxy.fault = block_last_request
    try:
        results = modes.run_tasks(build_task("wait_resources", src="all.json", state="accepted"))
    finally:
        released.set()
    for result in results:
        cause = f'namespaces "{missing_namespace}" not found; a dry run creates nothing, so apply the Namespace'
        assert "of 200 objects, and waiting will not help" in result["msg"]
        assert (result["msg"].count(cause), "no response" in result["msg"]) == (1, False), result["msg"]
        assert {(row["state"], cause in row["message"]) for row in result["pending"]} == {("failed", True)}
        assert result["summary"]["pending"] > 0
    assert SECRET_VALUE not in modes.run.output
