"""HTTPS works on a target that has only Python 3.9, in each execution mode and on unusual targets."""

import json
import re
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

from tests.cluster import binaries, objects
from tests.cluster.helm import Helm
from tests.cluster.sshd import run_ssh_target
from tests.support.ansible import build_task

from .common import build_web_task

ASYNC_KEYWORDS = {"async": 120, "poll": 1}
EXPRESSION = "spec.replicas > `0`"


@pytest.fixture
def kubeconfig(modes, api, control_plane, namespace):
    """The path of a YAML kubeconfig with an inline key, as kubeadm writes it. Its namespace has the Deployment web."""
    api.create_object(objects.build_deployment("web", namespace))
    path = modes.ansible.directory / "admin.conf"
    document = modes.build_kubeconfig("remote_agent", control_plane.admin_credentials, server=control_plane.server)
    path.write_text(yaml.safe_dump(document))
    return path


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def find_execution_modes(run, host):
    return re.findall(rf"^<{host}> kubeready: execution mode: (.*)", run.output, re.MULTILINE)


def test_bare_python_in_all_modes_reads_yaml_and_evaluates_expressions(modes, control_plane, kubeconfig, namespace):
    helm = Helm(modes.ansible.directory, control_plane.kubeconfig, namespace)
    assert helm.upgrade_release("shop", [objects.build_minimal_object("Secret", "a", namespace)]).wait() == 0
    tasks = [
        build_task("wait_resources", keywords, helm_release="shop", namespace=namespace, expect="metadata.name == 'a'")
        for keywords in ({}, ASYNC_KEYWORDS)
    ]
    all_results = modes.run_tasks(
        *tasks,
        modes=["remote_agent", "plain_module"],
        defaults={"kubeconfig": kubeconfig},
        arguments=[f"--extra-vars=ansible_python_interpreter={binaries.get_bare_python()}"],
    )
    assert [result.get("ready") for results in all_results for result in results] == [True] * 4, modes.run.output


def test_bytecode_from_an_earlier_task_is_reused_only_by_the_same_host_and_python(modes, ansible, kubeconfig):
    log_path, link = ansible.directory / "compiled", ansible.directory / "python"
    link.symlink_to(binaries.get_bare_python())
    (ansible.directory / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def log_compilation(event, arguments):\n"
        "    if event == 'compile' and arguments[1] in ('kubeready_core._execution.target', 'jmespath'):\n"
        f"        with open({str(log_path)!r}, 'a') as log:\n"
        "            print(os.environ['TASK'], arguments[1].rpartition('.')[2], file=log)\n"
        "sys.addaudithook(log_compilation)\n"
    )

    def build_logged_task(name, keywords=None, **options):
        environment = {"TASK": name, "PYTHONPATH": ansible.directory}
        return build_web_task({"environment": environment, **(keywords or {})}, kubeconfig=kubeconfig, **options)

    tasks = [
        build_logged_task("first"),
        build_logged_task("second"),
        build_logged_task("expression", expect=EXPRESSION),
        build_logged_task("repeated-expression", expect=EXPRESSION),
        build_logged_task("other-host", {"delegate_to": "other"}),
        {"ansible.builtin.raw": f"ln -sf {Path(sys.executable).resolve()} {link}"},
        build_logged_task("other-python"),
    ]
    host_vars = {"ansible_connection": "local", "ansible_python_interpreter": link}
    ansible.start_play(tasks, {"target": host_vars, "other": host_vars}, ["--limit=target"]).wait_for_exit()
    expected_lines = ["first target", "expression jmespath", "other-host target", "other-python target"]
    assert log_path.read_text().splitlines() == expected_lines


def test_command_that_ends_its_processes_falls_back_to_the_plain_module(ansible, api, kubeconfig, namespace):
    api.create_object(objects.build_deployment("slow", namespace, ready=False))
    unshare, python = "exec unshare --user --map-root-user --pid --fork", binaries.get_bare_python()
    # In buildah, PID 1 is the shell that starts Python.
    commands = {"python": f'{unshare} {python} "$@"', "shell": f"""{unshare} sh -c '"$@"; exit' - {python} "$@\""""}
    hosts = {
        name: {
            "ansible_connection": "local",
            "ansible_python_interpreter": write_script(ansible.directory / name, body),
        }
        for name, body in commands.items()
    }
    tasks = [
        build_web_task(kubeconfig=kubeconfig, stable_for=3),
        build_task("wait_resources", resources="deploy/slow", kubeconfig=kubeconfig, timeout=12, on_timeout="warn"),
    ]
    run = ansible.start_play(tasks, hosts, ["-vvvv"])
    for host, (success, timeout) in run.get_results_by_host().items():
        assert success["ready"]
        assert timeout["msg"].startswith("Not ready after 12s")
        assert [mode.partition(",")[0] for mode in find_execution_modes(run, host)] == [
            "remote agent",
            "plain module",
        ] * 2


def test_tcsh_login_shell_without_pipelining_polls_the_agent(ansible, kubeconfig):
    shell = binaries.get_tcsh_binary()
    with run_ssh_target(ansible.directory / "ssh", binaries.get_bare_python(), login_shell=shell) as target:
        tasks = [build_web_task(kubeconfig=kubeconfig, stable_for=4)]
        run = ansible.start_play(tasks, {"target": target}, env={"ANSIBLE_PIPELINING": "0"})
        [result] = run.get_host_results()
    assert result["ready"]
    assert "waiting for stable_for (4s)" in run.stderr


def test_mitogen_strategy_runs_the_agent_the_plain_module_and_async(ansible, kubeconfig):
    env = {
        "ANSIBLE_STRATEGY_PLUGINS": str(Path(find_spec("ansible_mitogen").origin).with_name("plugins") / "strategy"),
        "ANSIBLE_STRATEGY": "mitogen_linear",
    }
    discovery = {"ansible_python_interpreter": "auto_silent"}
    keywords = [{}, {"vars": {"kubeready_remote_agent": False}}, ASYNC_KEYWORDS, {"vars": discovery}]
    tasks = [build_web_task(item, kubeconfig=kubeconfig, expect=EXPRESSION) for item in keywords]
    tasks.append(build_web_task(kubeconfig=kubeconfig, stable_for=4))
    with run_ssh_target(ansible.directory / "ssh", binaries.get_bare_python()) as target:
        target["ansible_interpreter_python_fallback"] = [binaries.get_bare_python()]
        run = ansible.start_play(tasks, {"target": target}, env=env, ignore_errors=True)
        [results] = run.get_host_results()
    assert [result.get("ready") for result in results] == [True] * len(tasks), run.output
    assert "waiting for stable_for (4s)" in run.stderr


def test_async_result_with_query_in_http_option_omits_the_query(modes, ansible, api, namespace):
    api.create_object(objects.build_service("web", namespace))
    (ansible.directory / "vars.json").write_text(json.dumps({"path": "/health?token=hunter2"}))
    # Without a poll, the result file stays on the target.
    tasks = [
        build_task(
            "wait_resources", {"async": 60, "poll": 0, "register": "job"}, resources="svc/web", http="{{ path }}"
        ),
        {
            "ansible.builtin.async_status": {"jid": "{{ job.ansible_job_id }}"},
            "register": "status",
            "until": "status.finished",
            "retries": 60,
            "delay": 1,
        },
    ]
    arguments = [f"--extra-vars=@{ansible.directory / 'vars.json'}"]
    run = modes.start(*tasks, modes=["remote_agent"], defaults={"timeout": 0}, arguments=arguments).wait_for_exit()
    [result_path] = (ansible.home / "async").iterdir()
    assert json.loads(result_path.read_text())["ready"] is False
    assert "hunter2" not in result_path.read_text() + run.output


def test_null_alias_is_treated_as_its_option(modes):
    null_aliases = dict.fromkeys(("ssl_ca_cert", "cert_file", "key_file", "verify_ssl"))
    tasks = build_task("wait_api", **null_aliases), build_task("wait_api", wait_timeout=None)
    [results] = modes.run_tasks(*tasks, modes=["in_process"], defaults={"timeout": None})
    assert [result["ready"] for result in results] == [True, True], modes.run.output
