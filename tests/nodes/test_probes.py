"""The `http`, `log` and `state: accepted` checks, against real pods and a real admission webhook."""

from tests.cluster import objects
from tests.cluster.control_plane import encode_base64
from tests.cluster.pki import CertificateAuthority
from tests.cluster.processes import wait_until
from tests.lab import workloads
from tests.support.ansible import build_single_pass_task, build_task

_GATED_SERVER_SCRIPT = (
    "echo warming; until [ -e /go ]; do sleep 0.2; done; echo fine >/up; echo serving on 8080; httpd -f -p 8080 -h /"
)


def wait_for_tasks(run, task_count):
    wait_until(
        lambda: len(run.read_records()) >= 2 * task_count or run.process.poll() is not None,
        f"{task_count} finished tasks in both modes",
        timeout=120,
    )


def test_http_and_log_checks_pass_only_after_the_server_starts(cluster, modes, namespace):
    deployment = workloads.build_deployment(
        "web", namespace, _GATED_SERVER_SCRIPT, container={"ports": [{"containerPort": 8080}]}
    )
    cluster.apply_objects(
        deployment,
        objects.build_service("web", namespace, selector={"app": "web"}, ports=[{"port": 80, "targetPort": 8080}]),
    )
    entries = [
        {"kind": "Service", "http": {"path": "/up", "body": "^fi.e$"}},
        {"kind": "Pod", "http": "/up"},
        {"kind": "Deployment", "log": r"serving on \d+"},
    ]
    run = modes.start(
        build_task("wait_resources", definition=deployment),
        build_single_pass_task(resources=entries, namespace=namespace),
        build_task("wait_resources", resources=entries, namespace=namespace),
        build_single_pass_task(kind="Service", namespace=namespace, http="/absent"),
    )
    wait_for_tasks(run, task_count=2)
    cluster.run_kubectl(f"-n {namespace} exec deployment/web -- touch /go")
    for status_result, single_pass_result, probe_result, not_found_result in run.get_host_results():
        assert (status_result["ready"], probe_result["summary"]["ready"]) == (True, 3)
        assert [row["reason"] for row in single_pass_result["pending"]] == ["NotLogged", "NoHttpAnswer", "NoHttpAnswer"]
        assert "connection refused" in single_pass_result["msg"]
        assert "GET /absent returned 404, expected 2xx" in not_found_result["msg"]


def test_state_accepted_with_a_late_webhook_waits_and_stores_nothing(cluster, modes, namespace):
    authority = CertificateAuthority()
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}
    server, service = workloads.build_webhook_server(namespace, workloads.issue_webhook_pem(authority, namespace))
    cluster.apply_objects(
        service,
        objects.build_webhook("policy", namespace, "hook", encode_base64(authority.key_pair.certificate), [rule]),
    )
    wait_until(
        lambda: not cluster.api.is_admitted(objects.build_minimal_object("Secret", "a", namespace)),
        "the webhook to take effect",
    )
    options = {"definition": objects.build_minimal_object("Secret", "dry-run-only", namespace), "state": "accepted"}
    run = modes.start(build_single_pass_task(**options), build_task("wait_resources", **options))
    wait_for_tasks(run, task_count=1)
    cluster.apply_objects(server)
    for single_pass_result, wait_result in run.get_host_results():
        assert 'failed calling webhook "a.example.com"' in single_pass_result["msg"]
        assert wait_result["ready"]
    count_command = "grep -rlas {} /var/lib/etcd | wc -l"
    assert [int(cluster.control_node.run(count_command.format(name))) > 0 for name in (namespace, "dry-run-only")] == [
        True,
        False,
    ]
