"""A wait on a target prints the same progress as one on the controller, and exits when the controller does."""

import signal
import time

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._execution.agent import bootstrap

from tests.cluster import binaries, objects
from tests.cluster.processes import wait_until
from tests.cluster.sshd import run_ssh_target
from tests.support.ansible import build_task

WITH_AND_WITHOUT_PIPELINING = pytest.mark.parametrize("pipelining", ["0", "1"])


@pytest.fixture
def target(ansible):
    with run_ssh_target(ansible.directory / "ssh", binaries.get_bare_python()) as variables:
        yield {**variables, "ansible_remote_tmp": ansible.directory / "ssh/tmp"}


def start_remote_wait(modes, target, pipelining="1", **options):
    options = {
        "kubeconfig": modes.get_kubeconfig_path("kubectl_transport"),
        "kubectl": binaries.get_kubernetes_binary("kubectl"),
        "timeout": 100,
        **options,
    }
    # `list_leftover_processes` identifies the target's processes by HOME.
    wait_task = build_task(
        "wait_resources", {"environment": {"HOME": modes.ansible.home}}, resources=["deploy/web"], **options
    )
    run = modes.ansible.start_play(
        [wait_task], {"target": target}, env={"ANSIBLE_PIPELINING": pipelining}, ignore_errors=True
    )
    wait_until(lambda: "replicas available" in run.stderr or run.process.poll() is not None, "a progress line")
    return run


@WITH_AND_WITHOUT_PIPELINING
def test_remote_wait_prints_live_progress_across_polls(modes, api, target, namespace, pipelining):
    web = api.create_object(objects.build_deployment("web", namespace, ready=False))
    run = start_remote_wait(modes, target, pipelining, stable_for=7)
    assert f"left: Deployment {namespace}/web: 0 of 1 updated replicas available" in run.stderr
    api.set_status(web, objects.build_rollout_status())
    [result] = run.get_host_results()
    assert "waiting for stable_for (7s)" in run.stderr
    # 7 s is longer than one poll (5 s), so the same wait ran across several polls.
    assert result["elapsed"] - result["resources"][0]["elapsed"] >= 7


@WITH_AND_WITHOUT_PIPELINING
def test_remote_wait_after_sigint_leaves_no_file_or_process(modes, ansible, api, target, namespace, pipelining):
    api.create_object(objects.build_deployment("web", namespace, ready=False))
    run = start_remote_wait(modes, target, pipelining)
    assert not list((ansible.directory / "ssh/tmp").rglob("*"))
    ansible.send_signal(run, signal.SIGINT)
    run.process.wait(30)
    wait_until(lambda: not ansible.list_leftover_processes(), "every process to exit", timeout=30)


def test_remote_agent_uses_the_task_environment_and_ignores_the_working_directory(modes, ansible, api, namespace):
    api.create_object(objects.build_deployment("web", namespace))
    (ansible.directory / "json.py").write_text("raise SystemExit('imported from the playbook directory')")
    (ansible.directory / "own-python").symlink_to(binaries.get_bare_python())
    keywords = {
        "vars": {"ansible_python_interpreter": "own-python"},
        "environment": {"PATH": f"{ansible.directory}:/usr/bin:/bin"},
    }
    [result] = modes.run_tasks(
        build_task("wait_resources", keywords, resources="deploy/web", stable_for=3), modes=["kubectl_transport"]
    )
    assert result["ready"]


def test_remote_agent_startup_time_counts_toward_elapsed(modes, ansible):
    # The agent compiles its top-level package first, just after it has read its start time.
    audit_hook = f"lambda event, args: event == 'compile' and args[1] == {bootstrap.PACKAGE_NAME!r} and time.sleep(3)"
    (ansible.directory / "sitecustomize.py").write_text(f"import sys, time\nsys.addaudithook({audit_hook})\n")
    [result] = modes.run_tasks(
        build_task("wait_api"), modes=["remote_agent"], environment={"PYTHONPATH": ansible.directory}
    )
    assert result["ready"]
    assert result["elapsed"] >= 3


def test_timeout_from_under_async_keeps_the_shared_deadline(modes):
    wait_task = build_task("wait_nodes", {"async": 100, "poll": 1}, timeout=90, timeout_from=time.time() - 90)
    [result] = modes.run_tasks(wait_task, modes=["remote_agent"])
    assert result["msg"].startswith("Not ready after 1m30s")
    assert result["elapsed"] < 45
