"""Kubeconfigs, credentials and RBAC permissions are handled as kubectl handles them."""

import json
import os
import re
import time

import pytest
import yaml

from tests.cluster import faults, objects
from tests.cluster.connect_proxy import ConnectProxy
from tests.cluster.control_plane import build_kubeconfig, encode_base64
from tests.cluster.pki import CertificateAuthority
from tests.cluster.processes import LIBC, set_parent_death_signal
from tests.support import docs
from tests.support.ansible import build_task
from tests.support.modes import ALL_MODES

from .common import SHORT_TIMEOUT_SECONDS, build_web_task


@pytest.fixture
def deployment(api, namespace):
    return api.create_object(objects.build_deployment("web", namespace))


def write_exec_plugin(directory, script):
    plugin = directory / "plugin"
    plugin.write_text(f"#!/bin/sh\n{script}\n")
    plugin.chmod(0o755)
    return {
        "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "interactiveMode": "Never"}
    }


def build_exec_credential(**status):
    return json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status})


@pytest.mark.usefixtures("deployment")
def test_kubeconfig_written_in_parts_is_awaited_without_fallback(modes, ansible, proxy, control_plane):
    (ansible.home / ".kube").mkdir()
    (ansible.home / ".kube/config").write_text(json.dumps(modes.build_kubeconfig("unrelated")))
    contents = {mode: yaml.safe_dump(modes.build_kubeconfig(mode)) for mode in ALL_MODES}
    for mode in ALL_MODES:
        modes.get_kubeconfig_path(mode).unlink()
    run = modes.start(build_web_task(timeout=0), build_web_task(), modes=ALL_MODES)
    modes.wait_for_tasks(1)
    for length in (0, 60, -45):
        for mode in ALL_MODES:
            modes.get_kubeconfig_path(mode).write_text(contents[mode][:length])
        modes.assert_still_waiting(1, finished_tasks=1)
    modes.write_kubeconfigs()
    for missing, complete in run.get_host_results():
        assert re.search(r"\.conf.*(does not exist|no such file)", missing["msg"])
        assert complete["ready"]
    assert not proxy.get_requests("unrelated")


@pytest.mark.usefixtures("deployment")
def test_missing_context_or_explicit_host_never_uses_another_cluster_or_user(modes, ansible, proxy, control_plane):
    (ansible.home / ".kube").mkdir()
    (ansible.home / ".kube/config").write_text(json.dumps(modes.build_kubeconfig("unrelated")))
    for missing_context, explicit_host in modes.run_tasks(
        build_web_task(context="absent", timeout=0),
        build_web_task(host="{{ address }}", validate_certs=False, timeout=0),
        defaults={"kubeconfig": None},
        modes=ALL_MODES,
    ):
        assert re.search(r'context "?absent', missing_context["msg"])
        assert not explicit_host["ready"]
    assert not proxy.get_requests("unrelated")
    assert not [request for request in proxy.requests if "Authorization" in request.headers]


@pytest.mark.usefixtures("deployment")
def test_kubeconfig_replaced_with_new_ca_is_reloaded(modes, ansible, proxy):
    certificate_authority = CertificateAuthority("new-ca")
    proxy.set_certificate(*certificate_authority.issue_server_certificate().write_files(ansible.directory / "new"))
    run = modes.start(build_web_task(timeout=0), build_web_task(), modes=ALL_MODES)
    modes.wait_for_tasks(1)
    modes.assert_still_waiting(1.5, finished_tasks=1)
    modes.write_kubeconfigs(**{"certificate-authority-data": encode_base64(certificate_authority.key_pair.certificate)})
    for untrusted, trusted in run.get_host_results():
        assert "certificate" in untrusted["msg"]
        assert trusted["ready"]


def test_server_certificate_for_another_name_receives_no_credentials(modes, ansible, control_plane, proxy):
    proxy.set_certificate(
        *control_plane.certificate_authority.issue_server_certificate(
            names=["other.internal"], addresses=[]
        ).write_files(ansible.directory / "other")
    )
    for result in modes.run_tasks(build_web_task(timeout=0)):
        assert "not valid for '127.0.0.1'. It is valid for other.internal" in result["msg"]
    with ConnectProxy(credentials="me:pass") as connect_proxy:
        [result] = modes.run_tasks(
            build_web_task(proxy=f"http://me:pass@{connect_proxy.address}", timeout=0), modes=["in_process"]
        )
    assert "not valid for '127.0.0.1'. It is valid for other.internal" in result["msg"]
    assert not proxy.requests


def test_kubeconfig_unreadable_fails_immediately_and_suggests_become(modes):
    def drop_capabilities():
        set_parent_death_signal()
        # Root can read any file until PR_CAPBSET_DROP (24) removes CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH.
        for capability in (1, 2):
            LIBC.prctl(24, capability)

    for mode in ALL_MODES:
        modes.get_kubeconfig_path(mode).chmod(0)
    for result in modes.run_tasks(build_web_task(), modes=ALL_MODES, preexec_fn=drop_capabilities):
        assert result["elapsed"] < 30
        assert "may not read it; try become: true" in result["msg"]


@pytest.mark.usefixtures("deployment")
def test_token_file_after_401_is_reloaded(modes, ansible, control_plane):
    token_file = ansible.directory / "token"
    token_file.write_text("outdated-token\n")
    modes.write_kubeconfigs({"tokenFile": "token"})
    run = modes.start(build_web_task(timeout=0), build_web_task(), modes=ALL_MODES)
    modes.wait_for_tasks(1)
    modes.wait_for_requests(since=time.monotonic())
    token_file.write_text(f"{control_plane.admin_token}\n")
    for rejected, accepted in run.get_host_results():
        assert "401: Unauthorized" in rejected["msg"]
        assert accepted["ready"]
    assert "outdated-token" not in run.output


@pytest.mark.usefixtures("deployment")
def test_exec_plugin_after_failure_and_rejected_token_is_run_again(modes, ansible, control_plane, proxy):
    modes.write_kubeconfigs(write_exec_plugin(ansible.directory, "echo 'please log in' >&2; exit 3"))
    run = modes.start(build_web_task(timeout=0), build_web_task(), modes=ALL_MODES)
    modes.wait_for_tasks(1)
    assert not proxy.requests
    write_exec_plugin(
        ansible.directory,
        f"echo '{build_exec_credential(token='revoked', expirationTimestamp='2999-01-01T00:00:00Z')}'",
    )
    modes.wait_for_requests()
    write_exec_plugin(ansible.directory, f"echo '{build_exec_credential(token=control_plane.admin_token)}'")
    for failed, renewed in run.get_host_results():
        assert "please log in" in failed["msg"]
        assert renewed["ready"]


@pytest.mark.usefixtures("deployment")
def test_exec_plugin_that_hangs_is_killed_and_run_again(modes, ansible, control_plane):
    credential_file = ansible.directory / "credential"
    certificate, key = (pem.decode() for pem in control_plane.admin_key_pair)
    user = write_exec_plugin(
        ansible.directory, f"echo $$ >>{ansible.directory}/pids; cat {credential_file} 2>/dev/null || sleep 600"
    )
    modes.write_kubeconfigs(user, server=control_plane.server)
    run = modes.start(build_web_task(timeout=SHORT_TIMEOUT_SECONDS), build_web_task(timeout=120), modes=ALL_MODES)
    modes.wait_for_tasks(1)
    modes.wait_until(
        lambda _mode: len((ansible.directory / "pids").read_text().split()) >= 2 * len(ALL_MODES),
        "two runs of the exec plugin in each mode",
    )
    credential_file.write_text(build_exec_credential(clientCertificateData=certificate, clientKeyData=key))
    for hung, recovered in run.get_host_results():
        assert SHORT_TIMEOUT_SECONDS <= hung["elapsed"] < 30
        assert "exec plugin" in hung["msg"]
        assert recovered["ready"]
    assert not ansible.list_leftover_processes()


def test_rbac_permissions_granted_during_the_wait_take_effect(modes, api, namespace, user, deployment):
    run = modes.start(build_web_task(timeout=0), build_web_task(), modes=ALL_MODES)
    modes.wait_for_tasks(1)
    modes.wait_until(
        lambda _mode: "cannot list" in run.stderr.partition(" left: ")[2], "the 403 error in a progress line"
    )
    api.grant_permissions(user, namespace, ["list", "watch"])
    for forbidden, allowed in run.get_host_results():
        assert f'User "{user}" cannot list resource "deployments" in API group "apps"' in forbidden["msg"]
        assert forbidden["pending"][0]["state"] == "pending"
        assert allowed["ready"]


def test_rbac_without_watch_permission_falls_back_to_list_then_get(modes, api, namespace, user):
    namespace_names = [
        namespace,
        *(api.create_object(objects.build_namespace(f"{namespace}-{index}"))["metadata"]["name"] for index in range(4)),
    ]
    api.grant_permissions(user, namespace, ["get"], "configmaps")
    api.grant_permissions(user, namespace, ["list"], "secrets")
    api.grant_permissions(user, namespace, ["list", "watch"], "serviceaccounts", resourceNames=["a", "b"])
    for namespace_name in namespace_names:
        api.grant_permissions(user, namespace_name, ["list", "watch"], "podtemplates")
    manifests = [
        objects.build_object("v1", kind, name, namespace)
        for kind in ("ConfigMap", "Secret", "ServiceAccount")
        for name in "ab"
    ]
    manifests += [
        objects.build_object("v1", "PodTemplate", "a", namespace_name, template={"spec": objects.build_pod_spec()})
        for namespace_name in namespace_names
    ]
    run = modes.start(build_task("wait_resources", definition=manifests, poll_interval=0.5), modes=ALL_MODES)
    modes.wait_until(
        lambda mode: any(request.path.endswith("configmaps/b") for request in modes.proxy.get_requests(mode)),
        "a GET of one ConfigMap",
    )
    modes.assert_still_waiting()
    for obj in manifests:
        api.create_object(obj)
    for result in run.get_host_results():
        assert result["summary"]["ready"] == 11


@pytest.mark.usefixtures("deployment")
def test_impersonation_with_tls_server_name_and_path_prefix_is_applied(
    modes, ansible, api, control_plane, proxy, namespace
):
    proxy.set_certificate(
        *control_plane.certificate_authority.issue_server_certificate(names=["api.internal"], addresses=[]).write_files(
            ansible.directory / "named"
        )
    )
    proxy.path_prefix = "/k8s/clusters/one"
    impersonating_user = {"token": control_plane.admin_token, "as": "nobody", "as-groups": ["first", "second"]}
    modes.write_kubeconfigs(impersonating_user, **{"tls-server-name": "api.internal"})
    for from_file, from_options in modes.run_tasks(
        build_web_task(timeout=0),
        build_web_task(impersonate_user="operator", impersonate_groups=["system:masters"]),
        modes=ALL_MODES,
    ):
        assert 'User "nobody" cannot list' in from_file["msg"]
        assert from_options["ready"]
    for mode in ALL_MODES:
        assert proxy.get_requests(mode)[0].headers.get_all("Impersonate-Group") == ["first", "second"]
    assert all(request.path.startswith(proxy.path_prefix) for request in proxy.requests)


@pytest.mark.usefixtures("deployment")
def test_kubeconfig_list_is_merged_as_in_kubectl_and_proxy_url_is_used(modes, ansible, control_plane, proxy, namespace):
    with ConnectProxy(credentials="me:p@ss") as connect_proxy:
        first = build_kubeconfig(
            {**control_plane.cluster_config, "proxy-url": f"http://me:p%40ss@{connect_proxy.address}"},
            control_plane.admin_credentials,
            namespace,
            "first",
        )
        second = {**modes.build_kubeconfig("unrelated"), "users": first.pop("users")}
        paths = [ansible.directory / name for name in ("absent", "empty", "first", "second")]
        for path, content in zip(paths[1:], ("", json.dumps(first), json.dumps(second)), strict=True):
            path.write_text(content)
        env = {"KUBECONFIG": os.pathsep.join(map(str, paths))}
        for result in modes.run_tasks(build_web_task(), defaults={"kubeconfig": None}, env=env, modes=ALL_MODES):
            assert result["ready"]
            assert result["server"] == control_plane.server
        assert set(connect_proxy.targets) == {control_plane.server.removeprefix("https://")}
        assert len(connect_proxy.targets) >= len(ALL_MODES)
    assert not proxy.requests


@pytest.mark.usefixtures("deployment")
def test_credentials_from_options_and_environment_override_the_kubeconfig(modes, ansible, control_plane, namespace):
    certificate, key = control_plane.admin_key_pair.write_files(ansible.directory / "admin")
    name, token = control_plane.unprivileged_users.pop()
    wrong_server_kubeconfig = build_kubeconfig(
        {**control_plane.cluster_config, "server": "https://127.0.0.1:1"}, control_plane.admin_credentials, namespace
    )
    for by_certificate, inline, other_user in modes.run_tasks(
        build_web_task(cert_file=certificate, key_file=key.name, namespace=namespace),
        build_web_task(kubeconfig=wrong_server_kubeconfig),
        build_web_task(kubeconfig=wrong_server_kubeconfig, api_key=token, timeout=0),
        defaults={"kubeconfig": None},
        env={
            "K8S_AUTH_HOST": control_plane.server,
            "K8S_AUTH_SSL_CA_CERT": str(control_plane.ca_file),
            "K8S_AUTH_CONTEXT": "",
        },
    ):
        assert by_certificate["ready"]
        assert inline["resources"][0]["namespace"] == namespace
        assert f'User "{name}" cannot list' in other_user["msg"]


def test_documented_cluster_role_is_sufficient_for_the_role_and_results(modes, api, namespace, user):
    [role] = [
        yaml.safe_load(block) for block in docs.read_code_blocks("docs/connecting.md") if "kind: ClusterRole" in block
    ]
    for obj in objects.build_role_and_binding(user, role["rules"]):
        api.create_object(obj)
    for obj in (
        objects.build_node("a"),
        objects.build_deployment("web", namespace, ready=False),
        objects.build_deployment("dns", namespace),
    ):
        api.create_object(obj)
    variables = {
        "post_bootstrap_kubeconfig": modes.get_kubeconfig_path("in_process"),
        "post_bootstrap_dns": {"namespace": namespace, "name": "dns"},
        "post_bootstrap_timeout": 90,
        "post_bootstrap_skip": ["network"],
    }
    if not api.list_objects("v1", "ServiceAccount", "default"):
        api.create_object(objects.build_object("v1", "ServiceAccount", "default", "default"))
    modes.ansible.start_play([], roles=["kubeready.core.post_bootstrap"], vars=variables).wait_for_exit()
    for result in modes.run_tasks(build_web_task(timeout=0)):
        assert (
            result["msg"] == f"Not ready: 1 of 1 object. Deployment {namespace}/web: 0 of 1 updated replicas available"
        )


@pytest.mark.parametrize("change", ["server", "namespace"])
def test_kubeconfig_changed_mid_wait_keeps_the_server_and_namespace(modes, api, proxy, namespace, deployment, change):
    """The Deployment is absent from the changed server and namespace, so switching would give a false success."""
    empty_list = faults.build_response(200, {"kind": "List", "metadata": {"resourceVersion": "1"}, "items": []})
    run = modes.start(build_web_task(state="absent"), modes=ALL_MODES)
    modes.wait_for_watches()
    for mode in ALL_MODES:
        changed_kubeconfig = modes.build_kubeconfig("other cluster" if change == "server" else mode)
        changed_kubeconfig["contexts"][0]["context"]["namespace"] = namespace if change == "server" else "default"
        modes.get_kubeconfig_path(mode).write_text(json.dumps(changed_kubeconfig))
    # A 401 makes the client reload the kubeconfig, and a 410 makes it relist.
    queued_faults = {
        mode: [faults.build_rejection(401, "Unauthorized"), faults.send_expired_event] for mode in ALL_MODES
    }
    proxy.fault = lambda request: (
        empty_list
        if request.client not in ALL_MODES
        else queued_faults[request.client] and queued_faults[request.client].pop(0)
    )
    proxy.close_connections()
    modes.wait_until(lambda mode: not queued_faults[mode], "the queued faults to be sent")
    modes.wait_for_watches(since=time.monotonic())
    api.delete_object(deployment)
    for mode, [result] in run.get_results_by_host().items():
        assert result["msg"].endswith(f"there is no Deployment {namespace}/web.")
        assert result["server"] == proxy.get_url(mode)
    assert not proxy.get_requests("other cluster")


@pytest.mark.usefixtures("deployment")
def test_exec_plugin_with_background_child_and_expired_token_receives_the_ca(modes, ansible, control_plane):
    credential = build_exec_credential(token=control_plane.admin_token, expirationTimestamp="2001-01-01T00:00:00Z")
    background_command = f"while [ ! -e {ansible.directory}/stop ]; do sleep 0.1; done >/dev/null &"
    user = write_exec_plugin(
        ansible.directory,
        f"echo $KUBERNETES_EXEC_INFO >>{ansible.directory}/exec-info\n{background_command}\necho '{credential}'",
    )
    user["exec"]["provideClusterInfo"] = True
    modes.write_kubeconfigs(
        user, **{"certificate-authority": str(control_plane.ca_file), "certificate-authority-data": None}
    )
    try:
        assert [result["ready"] for result in modes.run_tasks(build_web_task(), modes=ALL_MODES)] == [True] * 3
    finally:
        (ansible.directory / "stop").touch()
    for exec_info in (ansible.directory / "exec-info").read_text().splitlines():
        assert json.loads(exec_info)["spec"]["cluster"]["certificate-authority-data"] == encode_base64(
            control_plane.ca_file.read_bytes()
        )
