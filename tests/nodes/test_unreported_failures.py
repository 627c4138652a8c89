"""Failures that leave the status Ready. The wait must detect each, and succeed after the recovery."""

import time
from datetime import datetime

import pytest

from tests.cluster import objects
from tests.cluster.control_plane import encode_base64
from tests.cluster.pki import CertificateAuthority
from tests.cluster.processes import wait_until
from tests.lab import workloads
from tests.lab.reconfiguration import has_condition
from tests.support.ansible import build_task


@pytest.fixture(scope="module", autouse=True)
def long_running_deployment(cluster):
    """Started before the first test, on the node that no test powers off, so that its run is long by the last test."""
    script = "trap 'exit 0' TERM; sleep 9999 & wait"
    deployment = workloads.build_deployment("long-run", "default", script, node=cluster.control_node.name)
    cluster.apply_objects(deployment)
    yield deployment
    cluster.api.delete_object(deployment)


def get_restart_counts(cluster, namespace, selector):
    pods = cluster.list_pods(namespace, labelSelector=selector)
    return [status["restartCount"] for pod in pods for status in pod["status"].get("containerStatuses", [])]


@pytest.mark.parametrize(
    ("fault_method", "recovery_method"), [("stop_kubelet", "start_kubelet"), ("power_off", "boot_and_wait")]
)
def test_failed_node_with_ready_condition_is_pending(cluster, modes, namespace, fault_method, recovery_method):
    machine = cluster.workers[1]
    deployment = workloads.build_deployment("web", namespace, "sleep 9999", node=machine.name)
    cluster.apply_objects(deployment)
    cluster.run_kubectl(f"-n {namespace} rollout status deployment/web --timeout=90s")
    getattr(machine, fault_method)()
    try:
        # The stable_for outlasts the Lease, which is overdue at most 15 s from now.
        deployment_run = modes.start(build_task("wait_resources", definition=deployment, stable_for=20, timeout=24))
        results = modes.run_tasks(build_task("wait_nodes", timeout=6))
        # The initial check waits 5 s for a heartbeat. Through kubectl, each of the four stages then needs up to 3 s.
        # The node stays Ready for at least 40 s.
        unmet_stages = modes.find_unmet_stages(timeout=20)
        deployment_results = deployment_run.get_host_results()
        assert has_condition(cluster.api.get_object(objects.build_node(machine.name)), "Ready")
    finally:
        getattr(machine, recovery_method)()
    for result in deployment_results:
        assert [(row["state"], row["reason"]) for row in result["pending"]] == [("pending", "NoSignOfLife")]
        assert f"is on node {machine.name}, whose Lease is overdue" in result["msg"]
    for result in results + unmet_stages:
        assert [(row["name"], row["reason"]) for row in result["pending"]] == [(machine.name, "NoSignOfLife")]
    # After power_off, this also checks that container restarts from a reboot are not a crash loop.
    modes.assert_role_passes()


def test_wait_after_reboot_in_serial_play_ends_after_power_on(cluster, ansible):
    """The play requests each reboot by creating a file, and continues as soon as the node is powered off."""
    reboot = {
        "name": "reboot",
        "ansible.builtin.shell": f"touch {ansible.directory}/{{{{ inventory_hostname }}}}; "
        f"while [ -e {ansible.directory}/{{{{ inventory_hostname }}}} ]; do sleep 0.1; done",
    }
    wait = {"name": "wait", **build_task("wait_nodes", kubeconfig=cluster.kubeconfig, timeout=120)}
    hosts = {machine.name: machine.host_vars for machine in cluster.workers}
    run = ansible.start_play([{**task, "delegate_to": "localhost"} for task in (reboot, wait)], hosts, serial=1)
    power_on_times = {}
    for machine in cluster.workers:
        wait_until((ansible.directory / machine.name).exists, "the reboot request file", timeout=120)
        machine.power_off()
        (ansible.directory / machine.name).unlink()
        time.sleep(8)
        power_on_times[machine.name] = time.monotonic()
        machine.boot_and_wait()
    wait_end_times = {
        record["host"]: record["end_time"] for record in run.wait_for_exit().read_records() if record["task"] == "wait"
    }
    assert [wait_end_times[name] > power_on_time for name, power_on_time in power_on_times.items()] == [True, True]


def test_container_without_probe_that_exits_after_three_seconds_fails_the_wait(cluster, modes, namespace):
    cluster.apply_objects(
        workloads.build_deployment("web", namespace, "sleep 3; echo fatal error >/dev/termination-log; exit 1")
    )
    options = {"resources": ["deploy/web"], "namespace": namespace}
    run = modes.start(build_task("wait_resources", timeout=30, **options))
    for result in run.get_host_results():
        assert result["failed"]
        assert 'container "app" terminated with exit code 1 after' in result["msg"]
        assert "fatal error" in result["pending"][0]["pods"][0]["message"]
    for host in modes.hosts:
        progress = "\n".join(line for line in run.stderr.splitlines() if f"[{host}]" in line).partition("Not ready")[0]
        assert 'container "app" terminated with exit code 1 after' in progress
        assert f"kubectl logs -n {namespace} web-" in progress
    assert get_restart_counts(cluster, namespace, "app=web") >= [2]
    cluster.apply_objects(workloads.build_deployment("web", namespace, "sleep 9999"))
    assert [result["ready"] for result in modes.run_tasks(build_task("wait_resources", **options))] == [True, True]


def test_pod_that_crashes_twice_and_then_runs_becomes_ready(cluster, modes, namespace):
    deployment = workloads.build_deployment(
        "web", namespace, "echo >>/runs/count; [ $(wc -l </runs/count) -gt 2 ] && sleep 9999"
    )
    pod_spec = deployment["spec"]["template"]["spec"]
    pod_spec["volumes"] = [{"name": "runs"}]
    pod_spec["containers"][0]["volumeMounts"] = [{"name": "runs", "mountPath": "/runs"}]
    cluster.apply_objects(deployment)
    assert [result["ready"] for result in modes.run_tasks(build_task("wait_resources", definition=deployment))] == [
        True,
        True,
    ]
    assert get_restart_counts(cluster, namespace, "app=web") == [2]


def test_crashing_network_plugin_outside_kube_system_fails_the_system_stage(cluster, modes):
    cluster.run_kubectl("-n kube-network set env daemonset/network BROKEN=yes")
    try:
        wait_until(
            lambda: sum(map(bool, get_restart_counts(cluster, "kube-network", "app=network"))) == 3,
            "a crash on each node",
        )
        unmet_stages = modes.find_unmet_stages(timeout=30)
    finally:
        cluster.run_kubectl("-n kube-network set env daemonset/network BROKEN-")
    for stage in unmet_stages:
        assert stage["name"] == "system"
        assert "DaemonSet kube-network/network" in stage["msg"]
        assert 'container "routes" terminated with exit code 1' in stage["msg"]
    modes.assert_role_passes()


@pytest.mark.parametrize(("component", "fault"), [("kube-scheduler", "STOP"), ("kube-controller-manager", "removed")])
def test_stopped_control_plane_component_fails_the_components_stage(cluster, modes, component, fault):
    """After SIGSTOP, a component keeps its Lease and its pod. Removing its static pod manifest deletes the pod."""
    manifest, kill_prefix = f"/etc/kubernetes/manifests/{component}.yaml", f"pkill -f '^{component}' -"
    cluster.control_node.run(f"{kill_prefix}{fault}" if fault == "STOP" else f"mv {manifest} /root")
    try:
        wait_until(
            lambda: fault == "STOP" or not cluster.control_node.run(f"pgrep -f '^{component}'; true"),
            f"the kubelet to stop {component}",
        )
        time.sleep(2)
        # The initial check waits for a Lease renewal for a quarter of the timeout. The stages need the rest.
        unmet_stages = modes.find_unmet_stages(timeout=16)
    finally:
        cluster.control_node.run(
            f"{kill_prefix}KILL; true" if fault == "STOP" else f"mv /root/{component}.yaml {manifest}"
        )
    for stage in unmet_stages:
        assert stage["name"] == "components"
        assert f"Component {component}: is not running" in stage["msg"]
    modes.assert_role_passes()


def test_webhook_with_ready_pod_but_no_ca_bundle_or_tls_fails_the_role(cluster, modes, namespace):
    authority = CertificateAuthority()
    cluster.apply_objects(
        *workloads.build_webhook_server(namespace), objects.build_webhook("policy", namespace, "hook", ca_bundle=None)
    )
    cluster.run_kubectl(f"-n {namespace} rollout status deployment/hook --timeout=90s")
    for stage in modes.find_unmet_stages(timeout=0):
        assert "ValidatingWebhookConfiguration policy: webhook a.example.com has no CA bundle yet" in stage["msg"]
    cluster.apply_objects(
        objects.build_webhook("policy", namespace, "hook", encode_base64(authority.key_pair.certificate))
    )
    for stage in modes.find_unmet_stages(timeout=0):
        assert (
            f"webhook a.example.com: Service {namespace}/hook does not accept TLS connections on port 443"
            in stage["msg"]
        )
    cluster.apply_objects(*workloads.build_webhook_server(namespace, workloads.issue_webhook_pem(authority, namespace)))
    modes.assert_role_passes()


def test_coredns_with_invalid_corefile_is_reported_with_its_log(cluster, modes):
    config = objects.build_object("v1", "ConfigMap", "coredns", "kube-system")
    original_data = cluster.api.get_object(config)["data"]
    cluster.api.patch_object(config, {"data": {"Corefile": ".:53 {\n  nonsense\n}\n"}})
    try:
        cluster.run_kubectl("-n kube-system delete pods -l k8s-app=kube-dns --grace-period=1")
        wait_until(
            lambda: sum(count >= 2 for count in get_restart_counts(cluster, "kube-system", "k8s-app=kube-dns")) == 2,
            "2 restarts of both CoreDNS pods",
        )
        unmet_stages = modes.find_unmet_stages(timeout=0, connection={"log_lines": 2})
    finally:
        cluster.api.patch_object(config, {"data": original_data})
        cluster.run_kubectl("-n kube-system delete pods -l k8s-app=kube-dns --grace-period=1")
    for stage in unmet_stages:
        crash, *log = stage["pending"][0]["causes"]
        assert crash.startswith("2 pods: ")
        assert 'container "coredns" terminated with exit code 1' in crash
        assert all(line.startswith("  ") for line in log)
        assert "Unknown directive 'nonsense'" in log[-1]
    modes.assert_role_passes()


def test_kubectl_outside_sudo_secure_path_is_found(cluster, modes):
    cluster.control_node.run(
        "printf '#!/bin/sh\\nshift; exec kubectl \"$@\"' >/usr/local/bin/k3s; chmod +x /usr/local/bin/k3s"
    )
    modes.select_modes("kubectl_transport")
    assert modes.run_tasks(build_task("wait_api", kubectl="k3s kubectl", timeout=0))[0]["ready"]


def test_clean_restart_after_a_long_run_needs_only_min_uptime(cluster, modes, long_running_deployment):
    def get_start_time(restart_count):
        pods = cluster.list_pods("default", labelSelector="app=long-run")
        statuses = [status for pod in pods for status in pod["status"].get("containerStatuses", [])]
        running = [status for status in statuses if status["ready"] and status["restartCount"] == restart_count]
        return running and datetime.fromisoformat(running[0]["state"]["running"]["startedAt"]).timestamp()

    first_start_time = wait_until(lambda: get_start_time(0), "the first run")
    wait_until(lambda: time.time() > first_start_time + 63, "a run of over a minute", timeout=90)
    cluster.run_kubectl("-n default exec deployment/long-run -- sh -c 'kill 1' || true")
    restart_time = wait_until(lambda: get_start_time(1), "the restart")
    cluster.run_kubectl("-n default rollout status deployment/long-run --timeout=90s")
    # A single check waits for min_uptime, but fails at once on a suspected crash loop.
    task = build_task("wait_resources", definition=long_running_deployment, min_uptime=10, timeout=0)
    assert [result["ready"] for result in modes.run_tasks(task)] == [True, True]
    assert time.time() >= restart_time + 10
