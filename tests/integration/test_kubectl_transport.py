"""The kubectl transport, directly and behind a wrapper that passes on neither the environment nor descriptors."""

import json
import sys
from contextlib import closing

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._client.api_client import ApiClient
from ansible_collections.kubeready.core.plugins.module_utils._client.config.settings import ConnectionSettings
from ansible_collections.kubeready.core.plugins.module_utils._client.writes import create_object, delete_object

from tests.cluster import binaries, faults, objects
from tests.cluster.connect_proxy import ConnectProxy
from tests.cluster.control_plane import encode_base64
from tests.integration.test_connecting import build_exec_credential, write_exec_plugin
from tests.support.ansible import build_single_pass_task, build_task

MODE = "kubectl_transport"


@pytest.fixture
def wrapper(tmp_path):
    """The path of a command that isolates kubectl as `docker exec -i` does. Its HOME is `tmp_path`."""
    path, kubectl = tmp_path / "wrapper", binaries.get_kubernetes_binary("kubectl")
    call = f"subprocess.call([{kubectl!r}, *sys.argv[1:]], env={{'HOME': {str(tmp_path)!r}}})"
    path.write_text(f"#!{sys.executable} -IS\nimport subprocess, sys\nsys.exit({call})\n")
    path.chmod(0o755)
    return str(path)


def write_kubeconfig(modes, name, user=None, **cluster_fields):
    path = modes.ansible.directory / name
    path.write_text(json.dumps(modes.build_kubeconfig(MODE, user, **cluster_fields)))
    return str(path)


def build_http_task(http="/", **options):
    return build_single_pass_task(resources="svc/web", http=http, **options)


@pytest.fixture
def webhook(api, namespace):
    """A webhook configuration whose Service, `web`, has a ready endpoint."""
    configuration = objects.build_webhook(namespace, namespace, "web")
    endpoint_slice = objects.build_object(
        "discovery.k8s.io/v1",
        "EndpointSlice",
        "web",
        namespace,
        {"kubernetes.io/service-name": "web"},
        addressType="IPv4",
        endpoints=[{"addresses": ["192.0.2.1"], "targetRef": {"kind": "Pod"}}],
    )
    api.create_objects([configuration, objects.build_service("web", namespace), endpoint_slice])
    yield configuration
    api.delete_object(configuration)


@pytest.fixture
def redirect(proxy):
    """Makes every backend redirect to another loopback port, whose requests have the client name `target`."""
    responder = faults.build_response(302, "moved", {"Location": f"{proxy.get_url('target')}/version"})
    proxy.fault = lambda request: responder if "/proxy/" in request.path else None


@pytest.mark.usefixtures("redirect")
def test_backend_redirect_with_token_sends_nothing_to_its_target(modes, ansible, proxy, webhook, wrapper):
    with ConnectProxy(credentials="me:pass") as connect_proxy:
        proxied = write_kubeconfig(modes, "proxied", **{"proxy-url": f"http://me:pass@{connect_proxy.address}"})
        [(direct, through_proxy, direct_webhook, wrapped, wrapped_webhook)] = modes.run_tasks(
            build_http_task(),
            build_http_task({"status": 302}, kubeconfig=proxied),
            build_task("wait_resources", definition=webhook),
            build_task("wait_resources", resources="svc/web", http="/", kubectl=wrapper),
            build_task("wait_resources", definition=webhook, kubectl=wrapper),
            modes=[MODE],
        )
    assert not proxy.get_requests("target")
    assert "GET / returned 302, expected 2xx" in direct["msg"]
    assert through_proxy["ready"]
    assert direct_webhook["ready"]
    assert "not probed" not in direct_webhook["msg"]
    assert wrapped["failed"]
    assert "would send its credentials to the target of a redirect" in wrapped["msg"]
    assert wrapped_webhook["ready"]
    assert "was not probed: the kubectl command" in wrapped_webhook["msg"]
    assert not ansible.list_leftover_processes()
    assert not list(ansible.temp_directory.glob("kubeready-*"))


@pytest.mark.usefixtures("webhook", "redirect")
def test_backend_redirect_with_certificate_behind_wrapper_is_reported_without_token(
    modes, control_plane, proxy, wrapper
):
    # The test proxy terminates TLS, so it presents the certificate to the API server itself.
    certificate_files = control_plane.admin_key_pair.write_files(modes.ansible.directory / "admin")
    proxy.client_context.load_cert_chain(*certificate_files)
    user = {**control_plane.admin_credentials, "token": "second-credential"}
    modes.write_kubeconfigs(user)
    insecure_cluster = {"insecure-skip-tls-verify": True, "certificate-authority-data": None}
    [(verified, unverified)] = modes.run_tasks(
        build_http_task(kubectl=wrapper),
        build_http_task(kubectl=wrapper, kubeconfig=write_kubeconfig(modes, "insecure", user, **insecure_cluster)),
        modes=[MODE],
    )
    assert {request.headers["Authorization"] for request in proxy.get_requests("target")} <= {"Bearer none"}
    assert "GET / returned 302, expected 2xx" in verified["msg"]
    assert "would send its credentials" in unverified["msg"]


@pytest.mark.usefixtures("webhook")
def test_proxied_request_leaves_exec_plugin_environment_and_is_not_confused_with_kubectl_error(
    modes, ansible, control_plane, proxy
):
    credential = build_exec_credential(token=control_plane.admin_token)
    modes.write_kubeconfigs(write_exec_plugin(ansible.directory, f"[ -z \"$HTTPS_PROXY\" ] && echo '{credential}'"))
    responders = {"exec": faults.build_response(200, "up"), "drop": faults.drop_connection}
    proxy.fault = lambda request: responders.get(request.path.rpartition("/proxy/")[2])
    [(healthy, dropped)] = modes.run_tasks(
        build_http_task("/exec"),
        build_http_task({"path": "/drop", "status": 500}),
        modes=[MODE],
        env={"HTTPS_PROXY": ""},
    )
    assert healthy["ready"], healthy["msg"]
    assert dropped["pending"][0]["reason"] == "Unreachable"


def test_kuberc_defaults_do_not_affect_requests(modes, api, namespace, wrapper, tmp_path):
    defaults = {
        "get": {"output": "wide", "selector": "a=b", "watch": "true"},
        "create": {"output": "yaml", "edit": "true"},
        "delete": {"output": "name", "interactive": "true"},
        "apply": {"prune": "true", "selector": "a=b"},
        "config view": {"output": "yaml"},
    }
    kuberc = {
        "apiVersion": "kubectl.config.k8s.io/v1beta1",
        "kind": "Preference",
        "defaults": [
            {"command": command, "options": [{"name": name, "default": value} for name, value in options.items()]}
            for command, options in defaults.items()
        ],
    }
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/kuberc").write_text(json.dumps(kuberc))
    config_map = objects.build_minimal_object("ConfigMap", "one", namespace)
    [(absent, accepted)] = modes.run_tasks(
        build_single_pass_task(resources="cm/one", state="absent", kubectl=wrapper),
        build_single_pass_task(definition=config_map, state="accepted", kubectl=wrapper),
        modes=[MODE],
    )
    assert absent["ready"], absent["msg"]
    assert accepted["ready"], accepted["msg"]
    path = f"/api/v1/namespaces/{namespace}/configmaps"
    settings = ConnectionSettings(kubeconfig=str(modes.get_kubeconfig_path(MODE)), kubectl=(wrapper,))
    with closing(ApiClient(settings)) as client:
        assert create_object(client, path, config_map)["metadata"]["uid"]
        delete_object(client, f"{path}/one")
    assert not api.list_objects("v1", "ConfigMap", namespace)


def test_client_cert_replaces_inline_certificate(modes, ansible, api, control_plane, namespace, wrapper):
    api.create_object(objects.build_minimal_object("ConfigMap", "one", namespace))
    inline_certificate, inline_key = control_plane.certificate_authority.issue_client_certificate("nobody")
    user = {"client-certificate-data": encode_base64(inline_certificate), "client-key-data": encode_base64(inline_key)}
    modes.write_kubeconfigs(user, server=control_plane.server)
    ca_file_cluster = {"certificate-authority": str(control_plane.ca_file), "certificate-authority-data": None}
    ca_file_kubeconfig = write_kubeconfig(modes, "ca-file", user, server=control_plane.server, **ca_file_cluster)
    certificate, key = control_plane.admin_key_pair.write_files(ansible.directory / "admin")
    options = {"resources": "cm/one", "client_cert": certificate, "client_key": key}
    [(*ready_results, wrapped_inline_ca)] = modes.run_tasks(
        build_single_pass_task(**options),
        build_single_pass_task(**options, kubectl=wrapper, kubeconfig=ca_file_kubeconfig),
        build_single_pass_task(**options, kubectl=wrapper, ca_cert=control_plane.ca_file),
        build_single_pass_task(**options, kubectl=wrapper),
        modes=[MODE],
    )
    for result in ready_results:
        assert result["ready"], result["msg"]
    assert "also set ca_cert" in wrapped_inline_ca["msg"]
