"""Active checks: `http`, `log` and `state: accepted`. The proxy responds for the pods; tests/nodes has real pods."""

import base64
import json

from tests.cluster import faults, objects
from tests.cluster.objects import build_object
from tests.cluster.processes import wait_until
from tests.support.ansible import build_single_pass_task, build_task
from tests.support.modes import ALL_MODES

SECRET_VALUE = "the-secret-value"


def set_fault_by_path_segment(proxy, **responders):
    """Use the responder whose keyword is a segment of the request path. Other requests get no fault."""
    proxy.fault = lambda request: next(
        (responder for segment, responder in responders.items() if segment in request.path.split("/")), None
    )


def test_http_check_on_service_or_pods_matches_status_and_body(modes, api, proxy, namespace):
    web = api.create_object(objects.build_deployment("web", namespace))
    api.create_objects(
        [objects.build_service("web", namespace), objects.build_owned_pod(web, "a"), objects.build_owned_pod(web, "b")]
    )
    api.create_object(
        objects.build_service("two", namespace, ports=[{"name": "a", "port": 1}, {"name": "b", "port": 2}])
    )
    set_fault_by_path_segment(
        proxy, up=faults.build_response(200, f"state: up {SECRET_VALUE}"), down=faults.build_response(500, SECRET_VALUE)
    )
    cases = [
        ("svc/web", {"path": "/up", "body": "^state: (up|ok)"}, "GET /up returned 200."),
        ("svc/web", {"path": "/up", "body": "down"}, "GET /up returned 200, but the body does not match"),
        ("svc/web", "/down", "GET /down returned 500, expected 2xx"),
        ("svc/web", {"path": "/down", "status": [404, 500]}, "GET /down returned 500."),
        ("svc/web", {"status": 503}, "GET / failed: dial tcp: i/o timeout"),
        ("svc/two", "/up", "http needs a port; declared ports: 1 (a), 2 (b)"),
        ("svc/two", {"path": "/up", "port": "b", "scheme": "https"}, "GET /up returned 200."),
        ("deploy/web", {"path": "/down", "port": 81}, "2 of 2 pods: GET /down returned 500, expected 2xx"),
    ]
    for results in modes.run_tasks(
        *(build_single_pass_task(resources=[name], http=http) for name, http, _message in cases), modes=ALL_MODES
    ):
        for result, (_name, _http, message) in zip(results, cases, strict=True):
            assert message in result["msg"]
            assert result["ready"] is message.endswith(".")
    paths = {request.path.split("/", 5)[5] for request in proxy.requests if "/proxy/" in request.path}
    assert {"services/https:two:2/proxy/up", "pods/http:a:81/proxy/down", "pods/http:b:81/proxy/down"} <= paths
    assert SECRET_VALUE not in modes.run.output + json.dumps(modes.run.read_records())


def test_http_check_rejected_by_api_server_is_not_a_backend_response(modes, api, proxy, namespace):
    api.create_object(objects.build_service("web", namespace))
    rejection = faults.build_rejection(401, "Unauthorized", "Unauthorized")
    proxy.fault = lambda request: None if request.path.endswith("/services") else rejection
    for result in modes.run_tasks(build_single_pass_task(resources="svc/web", http={"status": 401}), modes=ALL_MODES):
        assert result["pending"][0]["reason"] == "Unauthorized"


def test_log_check_waits_for_a_match_without_printing_the_log(modes, api, proxy, namespace):
    web = api.create_object(objects.build_deployment("web", namespace))
    api.create_objects(
        [
            objects.build_owned_pod(web, "a"),
            objects.build_owned_pod(web, "b"),
            objects.build_minimal_object("ConfigMap", "other", namespace),
        ]
    )
    started, starting = (
        faults.build_response(200, f"{SECRET_VALUE}\nlistening on 80\n"),
        faults.build_response(200, SECRET_VALUE),
    )
    set_fault_by_path_segment(proxy, a=started, b=starting)
    resources = [{"kind": "deploy", "name": "web", "log": r"^listening on \d+$"}, "cm/other"]
    modes.start(
        build_single_pass_task(resources=resources),
        build_task("wait_resources", resources=resources),
        modes=ALL_MODES,
        arguments=["-vvv"],
    )
    modes.wait_for_tasks(1)
    modes.assert_still_waiting(finished_tasks=1)
    set_fault_by_path_segment(proxy, log=started)
    for pending_result, ready_result in modes.run.get_host_results():
        assert '1 pod (b): the log of container "app" does not match' in pending_result["msg"]
        assert ready_result["summary"]["ready"] == 2
    assert SECRET_VALUE not in modes.run.output + json.dumps(modes.run.read_records())


def test_log_check_with_catastrophic_regex_times_out(modes, ansible, api, proxy, namespace):
    api.create_object(objects.build_pod("a", namespace))
    set_fault_by_path_segment(proxy, log=faults.build_response(200, "a" * 100 + "!"))
    for task_timeout, regex_timeout in modes.run_tasks(
        build_task("wait_resources", kind="pod", log="(a+)+$", timeout=1),
        build_single_pass_task(kind="pod", log="(a+)+$"),
    ):
        assert task_timeout["msg"].startswith("Not ready after 1s")
        assert "could not be matched in 5s" in regex_timeout["msg"]
    assert not ansible.list_leftover_processes()


def test_dry_run_with_failing_webhook_retries_and_writes_nothing(modes, api, proxy, namespace):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["secrets"]}
    webhook = objects.build_webhook(namespace, namespace, "absent", rules=[rule])
    webhook["webhooks"][0]["namespaceSelector"] = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    existing = api.create_object(build_object("v1", "ConfigMap", "old", namespace, data={"a": "before"}))
    manifest_text = (
        f"{{apiVersion: v1, kind: Secret, metadata: {{name: db}}, immutable: yes, stringData: {{a: {SECRET_VALUE}}}}}"
    )
    (modes.ansible.directory / "db.yaml").write_text(manifest_text)
    api.create_object(webhook)
    try:
        wait_until(
            lambda: not api.is_admitted(objects.build_minimal_object("Secret", "a", namespace)),
            "the webhook to take effect",
        )
        options = {"state": "accepted", "src": "db.yaml", "definition": {**existing, "data": {"a": "after"}}}
        modes.start(
            build_single_pass_task(**options),
            build_task("wait_resources", resources=["cm/old"], **options),
            modes=ALL_MODES,
            arguments=["-vvv"],
        )
        modes.wait_for_tasks(1)
        modes.assert_still_waiting(finished_tasks=1)
    finally:
        api.delete_object(webhook)
    for pending_result, ready_result in modes.run.get_host_results():
        assert [row["name"] for row in pending_result["pending"]] == ["db"]
        assert 'failed calling webhook "a.example.com"' in pending_result["msg"]
        assert ready_result["ready"]
    assert (api.list_objects("v1", "Secret", namespace), api.get_object(existing)) == ([], existing)
    assert {request.query.get("dryRun") for request in proxy.requests if request.method != "GET"} == {"All"}
    assert SECRET_VALUE not in modes.run.output + json.dumps(modes.run.read_records())


def test_dry_run_rejected_reports_the_cause_without_manifest_values(modes, ansible, api, proxy, namespace):
    encoded_secret = base64.b64encode(SECRET_VALUE.encode()).decode()
    manifests = {
        "invalid": build_object("v1", "ConfigMap", "a", labels={"a": f"{SECRET_VALUE}!"}),
        "echoed": build_object("v1", "Secret", "echoed", data={"a": encoded_secret}),
        "ordered": [
            objects.build_namespace(f"{namespace}-new"),
            objects.build_minimal_object("ConfigMap", "a", f"{namespace}-new"),
        ],
    }
    for name, content in manifests.items():
        (ansible.directory / f"{name}.json").write_text(json.dumps(content))
    set_fault_by_path_segment(
        proxy,
        echoed=faults.build_rejection(400, "BadRequest", f"denied: {SECRET_VALUE} or {encoded_secret} is too weak"),
    )
    tasks = [build_task("wait_resources", src=f"{name}.json", state="accepted", stuck_timeout=0) for name in manifests]
    for invalid, echoed, ordered in modes.run_tasks(*tasks, modes=ALL_MODES):
        assert "metadata.labels: Invalid value: (not shown)" in invalid["msg"]
        assert "denied: (not shown) or (not shown) is too weak" in echoed["msg"]
        assert f"apply the Namespace {namespace}-new of these manifests first" in ordered["msg"]
    assert SECRET_VALUE not in modes.run.output
