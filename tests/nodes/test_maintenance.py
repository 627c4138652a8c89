"""Runs the rolling maintenance play of docs/upgrades.md, unmodified."""

from pathlib import Path

import yaml

from tests.cluster import binaries, objects
from tests.cluster.processes import wait_until
from tests.lab import workloads
from tests.support import docs
from tests.support.ansible import LOCAL_HOST_VARS


def start_maintenance_play(ansible, cluster, *arguments):
    plays = yaml.safe_load(docs.read_code_blocks("docs/upgrades.md")[0])
    hosts = {"localhost": LOCAL_HOST_VARS, **{machine.name: machine.host_vars for machine in cluster.workers}}
    group_inventory = ansible.directory / "workers.ini"
    group_inventory.write_text("\n".join(["[workers]", *(machine.name for machine in cluster.workers)]))
    path = f"{ansible.env['PATH']}:{Path(binaries.get_kubernetes_binary('kubectl')).parent}"
    env = {"KUBECONFIG": str(cluster.kubeconfig), "PATH": path}
    return ansible.start_command(
        "ansible-playbook", *ansible.write_playbook(plays, hosts), "-i", group_inventory, *arguments, env=env
    )


def test_maintenance_play_stops_at_a_blocking_pdb_and_otherwise_reboots_all_workers(cluster, ansible, namespace):
    first_worker = cluster.workers[0]
    deployment = workloads.build_deployment("web", namespace, "sleep 9999", replicas=1)
    cluster.run_kubectl(f"cordon {cluster.workers[1].name}")
    cluster.apply_objects(deployment, objects.build_pdb("web", namespace, {"app": "web"}))
    cluster.run_kubectl(f"-n {namespace} rollout status deployment/web --timeout=90s")
    cluster.run_kubectl(f"uncordon {cluster.workers[1].name}")

    [failed_record] = (
        start_maintenance_play(ansible, cluster, "-e", "maintenance_timeout=3")
        .wait_for_exit(expected_code=2)
        .read_records()
    )
    assert f"PodDisruptionBudget {namespace}/web allows no disruption" in failed_record["result"]["msg"]
    assert not cluster.api.get_object(objects.build_node(first_worker.name))["spec"].get("unschedulable")

    cluster.run_kubectl(f"-n {namespace} scale deployment/web --replicas=2")
    run, rebooted_names = start_maintenance_play(ansible, cluster), []

    def reboot_nodes_and_check_exit():
        rebooted_names.extend(machine.name for machine in cluster.workers if machine.reboot_if_requested())
        return run.process.poll() is not None

    wait_until(reboot_nodes_and_check_exit, "ansible-playbook to exit", timeout=500)
    assert [len(results) for results in run.get_results_by_host().values()] == [6, 6]
    assert rebooted_names == [machine.name for machine in cluster.workers]
    assert "SchedulingDisabled" not in cluster.run_kubectl("get nodes")
