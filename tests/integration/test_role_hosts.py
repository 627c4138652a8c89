"""The post_bootstrap role in plays with several hosts. The control plane has no controllers, so objects are static."""

import json
import shutil

import pytest

from tests.cluster import objects
from tests.cluster.control_plane import ControlPlane, build_kubeconfig
from tests.cluster.faults import build_delay, build_rejection
from tests.cluster.kubelet import SimulatedKubelet
from tests.cluster.probe_pods import RUN_LABEL, serve_pod_logs
from tests.cluster.processes import reserve_port, wait_until
from tests.support.ansible import LOCAL_HOST_VARS

ROLE = "kubeready.core.post_bootstrap"
ROLE_TASK = {"ansible.builtin.import_role": {"name": ROLE}}
SHOW_REPORT_TASK = {"name": "show", "ansible.builtin.debug": {"msg": "{{ post_bootstrap_report }}"}}
RESCUE_TASK = {"name": "rescued", "ansible.builtin.debug": {"msg": ""}}
WORKER_VARS = {**LOCAL_HOST_VARS, "post_bootstrap_kubeconfig": "absent-admin.conf"}


@pytest.fixture
def server_vars(control_plane):
    return {**LOCAL_HOST_VARS, "post_bootstrap_kubeconfig": control_plane.kubeconfig}


@pytest.fixture
def role_vars(api, namespace):
    """Create a healthy cluster of the nodes server, worker1 and worker2, and return the variables for it."""
    api.create_object(objects.build_node("server", labels=objects.CONTROL_PLANE_LABELS))
    api.create_object(objects.build_node("worker1"))
    api.create_object(objects.build_node("ip-10-0-0-2", addresses=[{"type": "InternalDNS", "address": "worker2.lan"}]))
    api.create_object(objects.build_deployment("dns", namespace))
    if not api.list_objects("v1", "ServiceAccount", "default"):
        api.create_object(objects.build_object("v1", "ServiceAccount", "default", "default"))
    return {
        "post_bootstrap_distribution": "kubeadm",
        "post_bootstrap_dns": {"namespace": namespace, "name": "dns"},
        # Other tests leave APIServices and webhooks in the shared control plane, and no kubelet runs pods.
        "post_bootstrap_skip": ["network", "api_services", "webhooks"],
        "post_bootstrap_timeout": 90,
    }


def start_rescued_role(ansible, hosts, variables, role_task=ROLE_TASK, **keywords):
    tasks = [{"block": [role_task], "rescue": [RESCUE_TASK]}, {**SHOW_REPORT_TASK, "when": role_task.get("when", True)}]
    return ansible.start_play(tasks, hosts, vars=variables, **keywords)


def get_reports(run):
    """Return each host's report, after asserting that exactly the hosts with a failed report have failed."""
    records = run.wait_for_exit().read_records()
    reports = {record["host"]: record["result"]["msg"] for record in records if record["task"] == "show"}
    rescued_hosts = {record["host"] for record in records if record["task"] == "rescued"}
    assert rescued_hosts == {host for host, report in reports.items() if report["failed"]}, run.output
    return reports


def get_readiness(run):
    return {host: report["ready"] for host, report in get_reports(run).items()}


def find_unmet_stage(report):
    return next(stage for stage in report["stages"] if stage["status"] == "unmet")


def test_role_equal_variables_for_different_clusters_get_separate_verdicts(ansible, control_plane, role_vars):
    """Each host's environment selects its cluster, as the file at a preset's path does."""
    with ControlPlane() as empty_control_plane, reserve_port() as reservation:
        closed_cluster = {**control_plane.cluster_config, "server": f"https://127.0.0.1:{reservation.getsockname()[1]}"}
        down_kubeconfig = ansible.directory / "down.conf"
        down_kubeconfig.write_text(json.dumps(build_kubeconfig(closed_cluster, control_plane.admin_credentials)))
        paths = {
            "healthy": control_plane.kubeconfig,
            "down": down_kubeconfig,
            "empty": empty_control_plane.kubeconfig,
            "uninstalled": "absent.conf",
        }
        hosts = {name: {**LOCAL_HOST_VARS, "path": path} for name, path in paths.items()}
        variables = {**role_vars, "post_bootstrap_distribution": "kind", "post_bootstrap_timeout": 0}
        reports = get_reports(start_rescued_role(ansible, hosts, variables, environment={"KUBECONFIG": "{{ path }}"}))
    assert reports.pop("healthy")["ready"]
    assert {host: find_unmet_stage(report)["name"] for host, report in reports.items()} == {
        "down": "api",
        "empty": "control_plane",
        "uninstalled": "api",
    }


def test_role_shared_failure_is_reported_once_and_fails_all_hosts(ansible, api, control_plane, role_vars, server_vars):
    deployment = api.create_object(objects.build_workload("Deployment", "broken-addon", "kube-system"))
    copy_path = shutil.copy(control_plane.kubeconfig, ansible.directory / "copy.conf")
    second_server_vars = {**LOCAL_HOST_VARS, "post_bootstrap_kubeconfig": copy_path}
    hosts = {"worker1": WORKER_VARS, "server": server_vars, "server2": second_server_vars, "worker2": WORKER_VARS}
    try:
        variables = {**role_vars, "post_bootstrap_timeout": 0}
        plain_run = ansible.start_play([], hosts, roles=[ROLE], vars=variables).wait_for_exit(expected_code=2)
        reports = get_reports(start_rescued_role(ansible, hosts, variables))
    finally:
        api.delete_object(deployment)
    failures = [record for record in plain_run.read_records() if record["result"]["failed"]]
    assert sorted(record["host"] for record in failures) == sorted(hosts)
    assert [record["host"] for record in failures if "broken-addon" in record["result"]["msg"]] == ["server"]
    assert "absent-admin.conf" not in plain_run.output
    assert "settled       not reached" in plain_run.stdout
    for report in reports.values():
        assert (report["host"], report["failed"]) == ("server", True)
        assert "kube-system/broken-addon" in find_unmet_stage(report)["msg"]


@pytest.mark.parametrize("keywords", [{"strategy": "free"}, {"serial": 1}], ids=["free", "serial"])
def test_role_worker_first_gives_the_same_verdict_with_any_strategy(ansible, role_vars, server_vars, keywords):
    hosts = {"worker1": WORKER_VARS, "server": server_vars, "worker2": WORKER_VARS}
    run = start_rescued_role(ansible, hosts, role_vars, **keywords)
    assert get_readiness(run) == dict.fromkeys(hosts, True)


def test_role_serial_with_first_host_skipping_it_does_not_delegate_there(ansible, role_vars, server_vars):
    hosts = {"bastion": {"ansible_connection": "absent"}, "server": server_vars}
    role_task = {**ROLE_TASK, "when": "inventory_hostname == 'server'"}
    run = start_rescued_role(ansible, hosts, role_vars, role_task, serial=1)
    assert get_readiness(run) == {"server": True}
    assert "-> bastion" not in run.stdout


def test_role_worker_that_never_joined_fails_unless_post_bootstrap_host_is_set(ansible, role_vars, server_vars):
    hosts = {"server": server_vars, "worker1": WORKER_VARS, "worker3": WORKER_VARS}
    reports = get_reports(start_rescued_role(ansible, hosts, {**role_vars, "post_bootstrap_timeout": 0}))
    assert {host for host, report in reports.items() if report["failed"]} == {"worker3"}
    assert "worker3 is not a Node of the cluster of server" in find_unmet_stage(reports["worker3"])["msg"]
    run = start_rescued_role(ansible, dict.fromkeys(hosts, server_vars), {**role_vars, "post_bootstrap_host": "server"})
    assert get_readiness(run) == dict.fromkeys(hosts, True)
    assert sum("server" in record["result"] for record in run.read_records()) == 1


def test_role_late_kubeconfig_and_late_worker_with_one_fork_become_ready(ansible, api, control_plane, role_vars):
    late_kubeconfig = ansible.directory / "late.conf"
    hosts = {"worker3": WORKER_VARS, "server": {**LOCAL_HOST_VARS, "post_bootstrap_kubeconfig": late_kubeconfig}}
    run = start_rescued_role(ansible, hosts, role_vars, arguments=["--forks=1"])
    wait_until(lambda: "Search again" in run.stdout, "the first search to end")
    shutil.copy(control_plane.kubeconfig, late_kubeconfig)
    wait_until(lambda: "[worker3 -> server]" in run.stdout, "a search through the server")
    api.create_object(objects.build_node("worker3"))
    assert get_readiness(run) == dict.fromkeys(hosts, True)


def test_role_slow_initial_check_still_runs_no_separate_stage(ansible, modes, proxy, role_vars):
    proxy.fault = lambda request: build_delay(request_delay=6) if "/serviceaccounts" in request.path else None
    variables = {**role_vars, "post_bootstrap_kubeconfig": modes.get_kubeconfig_path("in_process")}
    run = start_rescued_role(ansible, None, variables)
    assert get_readiness(run) == {"controller": True}
    [result] = [record["result"] for record in run.read_records() if "server" in record["result"]]
    assert result["elapsed"] > 6


def test_role_misspelt_variable_is_rejected_with_the_right_name(ansible):
    run = ansible.start_play([ROLE_TASK], vars={"post_bootstrap_nodes_count": 3}).wait_for_exit(expected_code=2)
    assert (
        "post_bootstrap_nodes_count is not a variable of the role; did you mean post_bootstrap_node_count?"
        in run.output
    )


@pytest.fixture
def simulator(api, proxy):
    kubelet = SimulatedKubelet(api)
    proxy.fault = serve_pod_logs
    yield kubelet.probe_pods
    kubelet.stop()


@pytest.fixture
def network_vars(role_vars, namespace):
    network_options = {"namespace": namespace, "checks": ["pod_start", "service"]}
    return {**role_vars, "post_bootstrap_skip": ["api_services", "webhooks"], "post_bootstrap_network": network_options}


def get_network_stage(report):
    return next(stage for stage in report["stages"] if stage["name"] == "network")


def test_role_healthy_cluster_on_three_hosts_checks_the_network_once_in_40_lines(
    ansible, network_vars, server_vars, simulator
):
    hosts = {"worker1": WORKER_VARS, "server": server_vars, "worker2": WORKER_VARS}
    run = ansible.start_play([], hosts, roles=[ROLE], vars=network_vars).wait_for_exit()
    # Of stderr, only the stage's result line counts: the number of progress lines depends on the machine's speed.
    assert len(run.stdout.splitlines()) + 1 <= 40, run.output
    assert ": api, components, control_plane, nodes, dns, system, network, settled." in run.stdout
    assert run.stdout.count("as checked by server") == 2
    assert len({pod["metadata"]["labels"][RUN_LABEL] for pod in simulator.pods}) == 1


def test_role_broken_network_on_an_otherwise_ready_cluster_fails_all_hosts(
    ansible, network_vars, server_vars, simulator
):
    simulator.get_outcome = lambda node, _kind, _destination: "timeout" if node == "worker1" else "ok"
    hosts = {"worker1": WORKER_VARS, "server": server_vars}
    reports = get_reports(start_rescued_role(ansible, hosts, {**network_vars, "post_bootstrap_timeout": 0}))
    assert reports.keys() == hosts.keys()
    for report in reports.values():
        assert report["failed"]
        assert "Node worker1: service: " in find_unmet_stage(report)["msg"]
        assert report["stages"][-1]["msg"] == "not reached, because network is unmet"


def test_role_network_check_that_cannot_be_made_warns_and_check_mode_skips_it(ansible, modes, network_vars, proxy):
    proxy.fault = lambda request: build_rejection(403, "Forbidden", "forbidden") if request.method == "POST" else None
    variables = {**network_vars, "post_bootstrap_kubeconfig": modes.get_kubeconfig_path("in_process")}
    [report] = get_reports(start_rescued_role(ansible, None, variables, check_mode=True)).values()
    assert (report["ready"], get_network_stage(report)["status"]) == (True, "skipped")
    assert {request.method for request in proxy.requests} == {"GET"}
    run = start_rescued_role(ansible, None, variables)
    [report] = get_reports(run).values()
    assert (report["ready"], get_network_stage(report)["status"]) == (True, "skipped")
    assert "[WARNING]: not checked: " in run.stderr
