"""Tasks on a real node, over SSH and under sudo, with no Python dependency installed."""

import signal

import pytest

from tests.cluster import binaries, objects
from tests.cluster.processes import wait_until
from tests.lab.machine import PASSWORD, PASSWORD_SUDO_USER
from tests.lab.modes import NODE_CONNECTION_OPTIONS, NODE_KUBECONFIG, ROLE_TASK, wait_for_progress
from tests.lab.network_check import assert_all_checks_passed
from tests.lab.reconfiguration import apply_commands, rename_file
from tests.support import docs
from tests.support.ansible import build_task

_READ_PROGRESS_SOCKET_SCRIPT = """
import re, socket
[address] = set(re.findall("@(kubeready-.*)", open("/proc/net/unix").read()))
peer = socket.socket(socket.AF_UNIX)
peer.connect("\\0" + address)
try:
    peer.sendall(b"1\\n")
    print(peer.recv(999))
except OSError:
    print(b"")
"""
_LIST_DEPENDENCIES_SCRIPT = """
import importlib.util, shutil
print([name for name in ("kubernetes", "jmespath", "urllib3", "yaml", "ansible") if importlib.util.find_spec(name)])
print(shutil.which("kubectl"))
"""


@pytest.fixture
def bare_node(cluster):
    """A worker with neither kubectl nor a Python package. A test may write NODE_KUBECONFIG on it."""
    node = cluster.workers[0]
    with rename_file(node, "/usr/bin/kubectl"), apply_commands(node, "true", f"rm -f {NODE_KUBECONFIG}"):
        assert node.run(binaries.get_bare_python(), _LIST_DEPENDENCIES_SCRIPT) == "[]\nNone\n"
        yield node


@pytest.mark.parametrize("pipelining", ["0", "1"])
def test_modules_and_role_on_a_bare_node_pass_with_live_progress(cluster, ansible, namespace, bare_node, pipelining):
    """Each task waits for something that the test provides only after it has read that task's progress line."""
    crd = objects.build_crd("Gate", f"{namespace}.test")
    crd_name, network_namespace = crd["metadata"]["name"], f"{namespace}-network"
    role_variables = {
        "post_bootstrap_distribution": "kubeadm",
        "post_bootstrap_resources": [{"kind": "ConfigMap", "name": "role-gate", "namespace": namespace}],
    }
    tasks = [
        build_task("wait_api"),
        build_task("wait_crds", names=crd_name),
        build_task("wait_nodes", label_selectors=[namespace]),
        build_task("wait_resources", resources="configmap/module-gate", namespace=namespace),
        build_task("wait_network", namespace=network_namespace),
        {**ROLE_TASK, "vars": role_variables},
    ]
    run = ansible.start_play(
        tasks,
        {bare_node.name: bare_node.host_vars},
        become=True,
        module_defaults={"group/kubeready.core.wait": {"kubeconfig": NODE_KUBECONFIG}},
        env={"ANSIBLE_PIPELINING": pipelining},
    )
    wait_for_progress(run, NODE_KUBECONFIG)
    bare_node.run(f"umask 077; cat >{NODE_KUBECONFIG}", cluster.kubeconfig.read_text())
    wait_for_progress(run, crd_name)
    cluster.apply_objects(crd)
    wait_for_progress(run, f"Node.*{namespace}")
    cluster.run_kubectl(f"label node {bare_node.name} {namespace}=")
    wait_for_progress(run, "module-gate")
    cluster.apply_objects(objects.build_minimal_object("ConfigMap", "module-gate", namespace))
    wait_for_progress(run, network_namespace)
    cluster.apply_objects(objects.build_namespace(network_namespace))
    wait_for_progress(run, "role-gate")
    cluster.apply_objects(objects.build_minimal_object("ConfigMap", "role-gate", namespace))
    [results] = run.get_host_results()
    cluster.run_kubectl(f"delete --wait=false crd/{crd_name} namespace/{network_namespace}")
    assert [result["ready"] for result in results[:5]] == [True] * 5
    module_result, role_result = (result for result in results if "run_id" in result)
    assert_all_checks_passed(module_result)
    assert_all_checks_passed(role_result)


@pytest.mark.parametrize("pipelining", ["0", "1"])
def test_progress_under_password_sudo_is_private_and_stops_on_sigint(cluster, ansible, pipelining):
    node = cluster.control_node
    host = {**node.host_vars, "ansible_user": PASSWORD_SUDO_USER, "ansible_become_password": PASSWORD}
    wait = build_task("wait_nodes", names="private-node-name", **NODE_CONNECTION_OPTIONS)
    run = ansible.start_play([wait], {node.name: host}, become=True, env={"ANSIBLE_PIPELINING": pipelining})
    wait_until(lambda: "left: Node private-node-name: missing" in run.stderr, "a progress line")
    assert (
        node.run(f"runuser -u {PASSWORD_SUDO_USER} -- {binaries.get_bare_python()}", _READ_PROGRESS_SOCKET_SCRIPT)
        == "b''\n"
    )
    # The node shares /tmp with the machine, where other users' files may have the same name.
    find_script = f"find /home/{PASSWORD_SUDO_USER}/.ansible /tmp -user {PASSWORD_SUDO_USER} -name kubeready.py"
    assert node.run(f"{find_script} 2>/dev/null; true") == ""
    assert run.process.poll() is None
    ansible.send_signal(run, signal.SIGINT)
    run.process.wait(30)
    list_agent_processes = "pgrep -f '^[^ ]*(python3.9|kubectl)' --ns 1 --nslist uts,net -a; true"
    wait_until(lambda: not node.run(list_agent_processes), "every process to exit", timeout=30)
    assert "kubeready" not in node.run("cat /proc/net/unix").replace("kubeready-disks", "")


def test_boot_id_recipe_waits_for_the_node_to_reboot(cluster, ansible):
    worker, read_boot_id = cluster.workers[0], "cat /proc/sys/kernel/random/boot_id"
    recipe = [task for task in docs.read_example_tasks("docs/recipes.md") if "bootID" in str(task)]
    delegated_tasks = [{**task, "delegate_to": cluster.control_node.name, "become": True} for task in recipe]
    defaults = {"group/kubeready.core.wait": {**NODE_CONNECTION_OPTIONS, "timeout": 140}}
    run = ansible.start_play(delegated_tasks, cluster.hosts, [f"--limit={worker.name}"], module_defaults=defaults)
    wait_until(lambda: "expect is not true" in run.stderr, "the second task to wait")
    old_boot_id = worker.run(read_boot_id).strip()
    worker.power_off()
    worker.boot_and_wait()
    [(extract_result, wait_result)] = run.get_host_results()
    assert (extract_result["value"], wait_result["ready"]) == (old_boot_id, True)
