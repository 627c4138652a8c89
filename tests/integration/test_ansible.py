"""Integration with Ansible: execution modes, loops, check mode, progress, signals and secret handling."""

import base64
import json
import os
import re
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from tests.cluster import binaries, faults, objects
from tests.cluster.control_plane import build_kubeconfig
from tests.cluster.helm import Helm
from tests.cluster.processes import wait_until
from tests.cluster.sshd import run_ssh_target
from tests.support.ansible import LOCAL_HOST_VARS, build_task
from tests.support.modes import ALL_MODES, DEFAULT_MODES, MODES_WITH_PLAIN_MODULE

from .common import build_web_task, wait_for_progress


def test_execution_mode_plain_local_task_runs_in_process(modes, ansible, api, namespace):
    api.create_object(objects.build_deployment("web", namespace))
    kubeconfig_path = modes.get_kubeconfig_path("in_process")
    # A fake sudo. It sets KUBECONFIG, so the task succeeds only if it ran.
    become_script = ansible.directory / "become"
    become_script.write_text(
        f'#!/bin/sh\nwhile [ "$1" != /bin/sh ]; do shift; done\nKUBECONFIG={kubeconfig_path} exec "$@"\n'
    )
    become_script.chmod(0o755)
    tasks = {
        "plain": build_web_task(kubeconfig=kubeconfig_path.name),
        "delegated": build_web_task({"delegate_to": "localhost"}, kubeconfig=kubeconfig_path),
        "no interpreter": build_web_task(
            {"vars": {"ansible_python_interpreter": "auto_silent"}}, kubeconfig=kubeconfig_path
        ),
        "environment": build_web_task({"environment": {"K8S_AUTH_KUBECONFIG": kubeconfig_path}}),
        "become": build_web_task(
            {"become": True, "become_user": "other", "vars": {"ansible_become_exe": become_script}}
        ),
        "discovered": build_web_task(
            {
                "environment": {"A": "b"},
                "vars": {
                    "ansible_python_interpreter": "auto_silent",
                    "ansible_interpreter_python_fallback": [binaries.get_bare_python()],
                },
            },
            kubeconfig=kubeconfig_path,
            kubectl=binaries.get_kubernetes_binary("kubectl"),
        ),
        "async": build_web_task({"async": 120, "poll": 1}, kubeconfig=kubeconfig_path),
        "interpreter": build_web_task(
            {"vars": {"ansible_python_interpreter": binaries.get_bare_python()}},
            kubeconfig=kubeconfig_path.name,
            kubectl=binaries.get_kubernetes_binary("kubectl"),
        ),
    }
    defaults = {"group/kubeready.core.wait": {"timeout": 60}}
    run = ansible.start_play(
        [{"name": name, **task} for name, task in tasks.items()], arguments=["-vvv"], module_defaults=defaults
    )
    assert [result["ready"] for result in run.get_host_results()[0]] == [True] * len(tasks)
    logs = dict(section.split("]", 1) for section in run.stdout.split("\nTASK [")[1:])
    assert [name for name in tasks if " EXEC " not in logs[name]] == ["plain", "delegated", "no interpreter"]


def test_check_mode_in_a_loop_reports_every_item_without_watching(modes, api, namespace):
    api.create_object(objects.build_deployment("web", namespace))
    api.create_object(objects.build_deployment("slow", namespace, ready=False))
    loop_task = build_task("wait_resources", {"loop": ["web", "slow"]}, kind="deploy", name="{{ item }}", stable_for=30)
    for result in modes.run_tasks(loop_task, arguments=["--check"], modes=MODES_WITH_PLAIN_MODULE):
        assert not result["failed"]
        assert [(item_result["ready"], item_result["changed"]) for item_result in result["results"]] == [
            (True, False),
            (False, False),
        ]
    assert not [request for request in modes.proxy.requests if request.is_watch]


def test_options_invalid_input_is_rejected_before_any_request(modes, ansible):
    (ansible.directory / "bad.yaml").write_text("apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n data: hunter2\n")
    (ansible.directory / "vaulted").write_text("$ANSIBLE_VAULT;1.1;AES256\n3030\n")
    cases = [
        (build_task("wait_resources", kind="pod", label_selectors="app in web"), "'app in web': not a label selector"),
        (build_task("wait_nodes", version=1.30), "version: 1.3: YAML read this as a number"),
        (build_task("wait_nodes", names=None), "names is empty"),
        (build_task("wait_api", kubeconfig="vaulted"), "the kubeconfig vaulted is vaulted"),
        (build_task("wait_api", host=None), "host is empty"),
        (build_task("wait_api", colour="red"), "Unsupported parameters: colour"),
        (build_task("wait_resources", src="bad.yaml"), "bad.yaml, line 5: not valid YAML"),
        (build_task("wait_resources", src="absent/"), "src: 'absent/': no such file or directory"),
        (build_task("wait_crds", definition="# nothing\n---\n"), "the manifests contain no objects"),
    ]
    for results in modes.run_tasks(*(task for task, _message in cases)):
        for result, (_task, message) in zip(results, cases, strict=True):
            assert result["failed"]
            assert message in result["msg"]
    assert not modes.proxy.requests
    assert "hunter2" not in modes.run.output


def test_progress_unchanged_status_prints_one_line_and_can_be_disabled(modes, api, namespace):
    api.create_object(objects.build_deployment("quick", namespace))
    deployments = {
        name: api.create_object(objects.build_deployment(name, namespace, ready=False))
        for name in ("web", "no-log", "silent")
    }
    run = modes.start(
        build_task("wait_resources", resources=["deploy/quick"]),
        build_task("wait_resources", {"no_log": True}, resources=["deploy/no-log"], timeout=1.5),
        build_task("wait_resources", resources=["deploy/silent"], timeout=1.5, progress=False, on_timeout="warn"),
        build_task("wait_resources", resources=["deploy/quick", "deploy/web"]),
        modes=["in_process"],
    )
    modes.wait_for_tasks(3)
    wait_for_progress(modes, "/web: 0 of 1 updated replicas available")
    modes.assert_still_waiting(2.5, finished_tasks=3)
    api.set_status(deployments["web"], objects.build_rollout_status())
    [(quick, *_other_results)] = run.get_host_results()
    lines = [line for line in run.stderr.splitlines() if line.startswith("  ")]
    [status_line] = [line for line in lines if line.startswith("  1 of 2 ready, ") and "replicas available" in line]
    assert status_line.endswith(f"s left: Deployment {namespace}/web: 0 of 1 updated replicas available")
    assert lines[-1].startswith("  Ready after ")
    assert not [line for line in lines if "silent" in line]
    # A wait prints nothing in its first second. On a slow machine, the first task can last longer.
    assert quick["elapsed"] >= 1 or run.stderr.count("Ready after ") == 1
    assert " left: " not in run.stdout
    assert "no-log" not in run.output


def test_cluster_text_with_template_and_escape_codes_is_not_interpreted(modes, api):
    message = "{{ 7 * 7 }} \x1b[2J\nsecond line"
    api.create_object(objects.build_node("a", conditions=[objects.build_condition("Ready", False, "Odd", message)]))
    run = modes.start(
        build_task("wait_nodes", {"register": "wait"}, timeout=0),
        {"ansible.builtin.debug": {"msg": "{{ wait.pending[0].message }}"}},
        modes=MODES_WITH_PLAIN_MODULE,
    )
    for _wait_result, debug_result in run.get_host_results():
        assert debug_result["msg"] == r"Ready is False (Odd): {{ 7 * 7 }} \x1b[2J second line"
    assert "\x1b" not in run.output


def test_secrets_at_high_verbosity_are_hidden_unless_extracted(modes, ansible, api, control_plane, namespace):
    password = "the-secret-value"
    encoded_password = base64.b64encode(password.encode()).decode()
    secret = objects.build_object(
        "v1", "Secret", "db", namespace, data={"password": encoded_password, "user": "YWRtaW4="}
    )
    api.create_object(secret)
    (ansible.directory / "secret.json").write_text(json.dumps(secret))
    inline_kubeconfig = build_kubeconfig(
        control_plane.cluster_config, {**control_plane.admin_credentials, "token": control_plane.admin_token}, namespace
    )
    leaking_plugin = {"command": "sh", "args": ["-c", "echo bad $TOKEN >&2; exit 1"]}
    leaking_plugin["env"] = [{"name": "TOKEN", "value": control_plane.admin_token}]
    leaking_kubeconfig = build_kubeconfig(control_plane.cluster_config, {"exec": leaking_plugin})
    # The secrets are in a variables file, because Ansible's error messages quote lines of the playbook.
    (ansible.directory / "vars.json").write_text(
        json.dumps(
            {
                "inline": inline_kubeconfig,
                "leaking": leaking_kubeconfig,
                "token": control_plane.admin_token,
                "secret": secret,
            }
        )
    )
    run = modes.start(
        build_task(
            "wait_resources",
            src="secret.json",
            definition="{{ secret }}",
            kubeconfig="{{ inline }}",
            extract="data.user",
        ),
        build_task(
            "wait_resources", resources=["secret/db"], api_key="{{ token }}", expect="abs(data.password)", timeout=0
        ),
        build_task("wait_api", kubeconfig="{{ inline }}", proxy="http://me:{{ token }}@127.0.0.1:1", timeout=0),
        build_task("wait_api", kubeconfig="{{ inline }}", api_key="{{ token }}", on_timeout="never"),
        build_task("wait_api", kubeconfig="{{ inline | to_yaml }}"),
        build_task("wait_api", kubeconfig="{{ leaking }}", timeout=0),
        arguments=["-vvv", f"--extra-vars=@{ansible.directory / 'vars.json'}"],
    )
    for extracted, type_error, *other_results in run.get_host_results():
        assert extracted["value"] == "YWRtaW4="
        assert extracted["server"] == control_plane.server
        assert "abs() needs number, but got string" in type_error["msg"]
        assert [other["failed"] for other in other_results] == [True] * 4
        assert "failed: bad " in other_results[-1]["msg"]
    all_output = run.output + json.dumps(run.read_records())
    for secret_text in (
        password,
        encoded_password,
        control_plane.admin_token,
        control_plane.admin_credentials["client-key-data"][100:140],
    ):
        assert secret_text not in all_output


@pytest.mark.parametrize(
    ("signal_number", "is_inline"), [(signal.SIGTERM, False), (signal.SIGINT, False), (signal.SIGTERM, True)]
)
def test_run_killed_by_signal_leaves_no_key_file_or_process(
    modes, ansible, control_plane, proxy, signal_number, is_inline
):
    modes.write_kubeconfigs({**control_plane.admin_credentials, "token": control_plane.admin_token})
    proxy.fault = lambda _request: faults.freeze_request
    options = {"kubeconfig": "{{ lookup('file', mode_options.kubeconfig) | from_json }}"} if is_inline else {}
    # The task's timeout and the connection timeout outlast the test, so only the signal can end the processes.
    run = modes.start(
        build_web_task(timeout=300, **options),
        modes=DEFAULT_MODES if is_inline else ALL_MODES,
        env={"ANSIBLE_PIPELINING": "0", "ANSIBLE_TIMEOUT": "300"},
    )
    modes.wait_for_requests()
    key_patterns = b"PRIVATE KEY", control_plane.admin_credentials["client-key-data"][100:140].encode()

    def list_key_files():
        key_files = []
        for directory in (ansible.temp_directory, ansible.home):
            for parent, _subdirectories, names in os.walk(directory):
                for path in (Path(parent, name) for name in names):
                    # Ansible removes its temporary files while they are being listed.
                    with suppress(FileNotFoundError):
                        if path.is_file() and any(pattern in path.read_bytes() for pattern in key_patterns):
                            key_files.append(path)
        return key_files

    def is_poll_client_connected():
        """/proc/net/unix lists the agent's socket once for the listener, and once for each connected poll client."""
        address = re.search("kubeready-[0-9a-f]{32}", " ".join(ansible.find_processes().values()))
        return address and Path("/proc/net/unix").read_text(errors="replace").count(address[0]) > 1

    assert not list_key_files()
    # Between two polls, the agent outlives its controller by the connection timeout. So send the signal during a
    # poll: the one after the first progress line is the longest.
    wait_until(
        lambda: "[remote_agent]" in run.stderr and is_poll_client_connected(), "a poll client to connect to the agent"
    )
    ansible.send_signal(run, signal_number)
    run.process.wait(30)
    wait_until(lambda: not ansible.list_leftover_processes(), "every process to exit")
    assert not list_key_files()


def test_modules_over_ssh_without_libraries_work_through_kubectl(ansible, api, control_plane, namespace):
    api.create_object(objects.build_node("a"))
    deployment = api.create_object(objects.build_deployment("web", namespace))
    (ansible.directory / "web.json").write_text(json.dumps(deployment))
    assert (
        Helm(ansible.directory, control_plane.kubeconfig, namespace)
        .upgrade_release("shop", [objects.build_minimal_object("Secret", "a", namespace)])
        .wait()
        == 0
    )
    kubectl = {"kubectl": binaries.get_kubernetes_binary("kubectl")}
    tasks = [
        build_task("wait_api", **kubectl),
        build_task("wait_nodes", count=1, **kubectl),
        build_task("wait_crds", names="absent.example.com", state="absent", **kubectl),
        build_task("wait_resources", src="web.json", **kubectl),
        build_task("wait_nodes", {"delegate_to": "controller"}, expect="spec != null"),
        build_task("wait_nodes", expect="spec != null", **kubectl),
        build_task("wait_resources", helm_release="shop", namespace=namespace, **kubectl),
        build_task("wait_nodes"),
    ]
    defaults = {"group/kubeready.core.wait": {"kubeconfig": control_plane.kubeconfig, "timeout": 60}}
    with run_ssh_target(ansible.directory / "ssh", binaries.get_bare_python()) as target:
        hosts = {"target": target, "controller": LOCAL_HOST_VARS}
        run = ansible.start_play(tasks, hosts, ["--limit=target"], ignore_errors=True, module_defaults=defaults)
        [results] = run.get_host_results()
    assert [result["ready"] for result in results] == [True] * 8


@pytest.mark.parametrize("no_log", [False, True])
def test_path_option_with_file_content_is_rejected_and_not_printed(modes, ansible, control_plane, no_log):
    marker = "dGhlLXNlY3JldC12YWx1ZQ"
    variables = {
        "manifest": f"apiVersion: v1\nkind: Secret\nmetadata: {{name: db}}\ndata:\n  password: {marker}\n",
        "pem": control_plane.admin_key_pair.key.decode(),
        "encoded": base64.b64encode(control_plane.kubeconfig.read_bytes()).decode(),
    }
    (ansible.directory / "vars.json").write_text(json.dumps(variables))
    keywords = {"no_log": no_log}
    run = modes.start(
        build_task("wait_resources", keywords, src="{{ manifest }}"),
        build_task("wait_resources", keywords, resources="{{ manifest }}"),
        build_task("wait_api", keywords, client_cert="a.crt", client_key="{{ pem }}"),
        build_task("wait_api", keywords, kubeconfig="{{ encoded }}"),
        arguments=["-vvv", f"--extra-vars=@{ansible.directory / 'vars.json'}"],
    )
    assert [result["failed"] for results in run.get_host_results() for result in results] == [True] * 8
    assert no_log or run.output.count("holds what looks like the content of a file") >= 8
    assert not modes.proxy.requests
    for secret_text in (marker, variables["pem"].splitlines()[3], variables["encoded"][100:140]):
        assert secret_text not in run.output


def test_request_log_at_verbosity_3_lists_requests_without_the_token(modes, api, control_plane, namespace):
    api.create_object(objects.build_deployment("web", namespace))
    quiet_run, verbose_run = (
        modes.start(build_web_task(), modes=ALL_MODES, arguments=[level]).wait_for_exit() for level in ("-vv", "-vvv")
    )
    logged_modes = re.findall(
        rf"<(\w+)> GET /apis/apps/v1/namespaces/{namespace}/deployments\?\S+: 200, [\d.]+s", verbose_run.output
    )
    assert set(logged_modes) == set(ALL_MODES)
    assert "GET /" not in quiet_run.output
    assert control_plane.admin_token not in verbose_run.output


def test_timeout_while_loading_manifests_ends_the_task(modes, ansible):
    document = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: [" + "1, " * 20000 + "]\n"
    (ansible.directory / "huge.yaml").write_text(document * 1000)
    [result] = modes.run_tasks(
        build_task("wait_resources", src="huge.yaml", timeout=1, on_timeout="warn"), modes=["in_process"]
    )
    assert (result["failed"], result["msg"]) == (False, "Not ready after 1s: the manifests were still being read.")
