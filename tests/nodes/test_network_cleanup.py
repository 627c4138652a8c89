"""wait_network leaves nothing in the cluster. test_network_faults.py asserts the same after a failure."""

import os
import signal
from contextlib import suppress

import pytest

from tests.cluster.processes import wait_until
from tests.lab import network_check
from tests.support.ansible import build_task

_TASK_TIMEOUT_SECONDS = 25


def list_run_ids(cluster, kind):
    created_objects = network_check.list_created_objects(cluster)
    return {obj["metadata"]["labels"]["kubeready-network-check"] for obj in created_objects if obj["kind"] == kind}


def interrupt_playbook(_cluster, ansible, run):
    ansible.send_signal(run, signal.SIGINT)


def kill_playbook_and_remote_agent(cluster, ansible, _run):
    # The agent is killed first, because it could clean up when it loses its connection.
    cluster.control_node.run("pkill -KILL -x python3.9")
    for proc_directory in ansible.find_processes():
        with suppress(ProcessLookupError):
            os.kill(int(proc_directory.name), signal.SIGKILL)
    assert len(list_run_ids(cluster, "Job")) == 2


def test_two_concurrent_runs_both_pass_and_leave_nothing(cluster, modes):
    run = modes.start(build_task("wait_network", stable_for=8))
    wait_until(lambda: len(list_run_ids(cluster, "Pod")) == 2, "pods of both runs to exist together")
    results = run.get_host_results()
    for result in results:
        network_check.assert_all_checks_passed(result)
    assert len({result["run_id"] for result in results}) == 2
    network_check.assert_task_deleted_its_objects(cluster)


@pytest.mark.parametrize("stop_run", [interrupt_playbook, kill_playbook_and_remote_agent])
def test_stopped_task_leaves_nothing_after_its_deadline(cluster, ansible, modes, stop_run):
    modes.select_modes("in_process", "remote_agent")
    run = modes.start(build_task("wait_network", dns_names=["absent.invalid"], timeout=_TASK_TIMEOUT_SECONDS))
    wait_until(
        lambda: (
            list_run_ids(cluster, "Service") == list_run_ids(cluster, "Pod")
            and len(list_run_ids(cluster, "Pod")) == 2
            and network_check.list_probe_processes(cluster)
        ),
        "a Service and pods of both runs, and a running container",
    )
    assert run.read_records() == []
    stop_run(cluster, ansible, run)
    assert run.process.wait(30) != 0
    network_check.wait_for_cleanup(cluster, timeout=_TASK_TIMEOUT_SECONDS + 60)
