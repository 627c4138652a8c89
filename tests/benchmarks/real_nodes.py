"""Benchmarks on three kubeadm nodes: in process on the controller, and over SSH under sudo."""

import json
import tempfile
import time
from pathlib import Path

from tests.cluster import objects
from tests.cluster.processes import wait_until
from tests.lab import workloads
from tests.lab.artifacts import BUSYBOX_IMAGE
from tests.lab.cluster import Cluster
from tests.lab.modes import ROLE_TASK
from tests.support.ansible import AnsibleRunner, build_task

from .harness import MARKER_TASK, Benchmark, format_missed_targets
from .latency import build_deployment_tasks
from .peers import NODE_READY_JSONPATH, build_kubectl_task
from .ssh import compare_over_ssh

# HTTPS, on nodes whose Python has no third-party package.
NODE_CONNECTION_OPTIONS = {"kubeconfig": "/etc/kubernetes/admin.conf"}
SSH_KEYWORDS = {"become": True, "environment": {"KUBECONFIG": NODE_CONNECTION_OPTIONS["kubeconfig"]}}
# The fastest kubectl equivalent of each check of the role: `kubectl wait` takes 0.1 s or more for every object.
ROLE_EQUIVALENT_COMMANDS = [
    ["get", "--raw", "/readyz"],
    ["get", "-n", "kube-system", "leases,pods"],
    ["get", "nodes", "-l", "node-role.kubernetes.io/control-plane", "-o", NODE_READY_JSONPATH],
    ["get", "nodes", "-o", NODE_READY_JSONPATH],
    ["rollout", "status", "-n", "kube-system", "deployment", "-l", "k8s-app=kube-dns"],
    ["get", "-A", "deployments,daemonsets,statefulsets,jobs"],
    ["get", "-n", "default", "serviceaccount", "default"],
    ["get", "apiservices"],
    ["get", "validatingwebhookconfigurations,mutatingwebhookconfigurations"],
    ["get", "-n", "kube-system", "nodes,deployments,daemonsets,statefulsets,jobs,serviceaccounts,apiservices"],
]


def benchmark_role(benchmark, title, distribution, *, min_speedup, program=None, **play_options):
    """Time the role and its kubectl equivalent. `program` is a node's kubectl."""
    # The kubectl equivalent starts no pod, so benchmark_network times the network check separately.
    task = {**ROLE_TASK, "vars": {"post_bootstrap_distribution": distribution, "post_bootstrap_skip": ["network"]}}
    kubectl_tasks = [build_kubectl_task(*arguments, program=program) for arguments in ROLE_EQUIVALENT_COMMANDS]
    timings = benchmark.compare_task_lists(task, kubectl_tasks, rounds=7, is_remote=bool(program), **play_options)
    benchmark.report_timings(title, timings, min_speedup=min_speedup)


def benchmark_network(benchmark, cluster, mode_description, program=None, **play_options):
    """Time all checks of wait_network against one `kubectl run` DNS lookup for each node."""
    kubectl_tasks = [
        build_kubectl_task(
            *("run", f"lookup-{machine.name}", "--rm", "--attach", "--restart=Never", f"--image={BUSYBOX_IMAGE}"),
            f"--overrides={json.dumps({'spec': {'nodeName': machine.name}})}",
            *("--", "nslookup", "kubernetes.default.svc.cluster.local"),
            program=program,
        )
        for machine in cluster.machines
    ]
    task = build_task("wait_network")
    timings = benchmark.compare_task_lists(task, kubectl_tasks, rounds=5, is_remote=bool(program), **play_options)
    benchmark.report_timings(f"wait_network on three nodes, {mode_description}", timings, min_speedup=1)


def benchmark_dependent_checks(benchmark):
    task_pairs = {
        "the heartbeat check, for three nodes": (
            build_task("wait_nodes"),
            build_task("wait_nodes", state="present", conditions="Ready"),
        ),
        "the pod check, for all workloads": [
            build_task("wait_resources", kind="workloads", all_namespaces=True, min_uptime=uptime) for uptime in (5, 0)
        ],
        "the components check": (build_task("wait_api", components=True), build_task("wait_api")),
    }
    for description, (enabled_task, disabled_task) in task_pairs.items():
        timings = benchmark.compare_timings({"enabled": enabled_task, "disabled": disabled_task})
        benchmark.report_value(f"Time added by {description}", timings["enabled"] - timings["disabled"], maximum=0.2)


def benchmark_active_checks(benchmark, program=None, **play_options):
    comparisons = {
        "wait_nodes": (build_task("wait_nodes"), ["wait", "--for=condition=Ready", "nodes", "--all"]),
        "cni: false": (build_task("wait_nodes", cni=False), ["get", "nodes", "-o", NODE_READY_JSONPATH]),
        "drainable": (
            build_task("wait_nodes", names="node2", drainable=True),
            ["drain", "node2", "--dry-run=server", "--ignore-daemonsets"],
        ),
        "http": (
            build_task("wait_resources", resources="svc/web", http="/up"),
            ["get", "--raw=/api/v1/namespaces/default/services/web:80/proxy/up"],
        ),
        "log": (build_task("wait_resources", resources="deploy/web", log="serv.ng"), ["logs", "deployment/web"]),
    }
    for name, (task, kubectl_arguments) in comparisons.items():
        kubectl_task = build_kubectl_task(*kubectl_arguments, program=program)
        if program:
            compare_over_ssh(benchmark, f"{name}, over SSH", task, kubectl_task, rounds=5, **play_options)
        else:
            timings = benchmark.compare_timings({"kubeready": task, "kubectl": kubectl_task}, rounds=5)
            benchmark.report_timings(f"{name}, in process", timings)


def benchmark_first_progress_line(benchmark, hosts):
    task = build_task("wait_nodes", count=4, timeout=4, on_timeout="warn", **NODE_CONNECTION_OPTIONS)
    run = benchmark.ansible.start_play([MARKER_TASK, task], hosts, **SSH_KEYWORDS)
    wait_until(lambda: " left: " in run.stderr, "a progress line")
    delay = time.monotonic() - run.read_records()[0]["end_time"]
    benchmark.report_value("Time to the first progress line, over SSH", delay, maximum=3)
    run.wait_for_exit()


def benchmark_deployment_over_ssh(benchmark, hosts):
    tasks = build_deployment_tasks("kubectl")
    for title, pipelining in (("One Deployment, over SSH", "1"), ("One Deployment, over SSH without pipelining", "0")):
        play_options = {"hosts": hosts, "env": {"ANSIBLE_PIPELINING": pipelining}, **SSH_KEYWORDS}
        compare_over_ssh(benchmark, title, tasks["kubeready"], tasks["kubectl"], rounds=9, **play_options)


def run_benchmarks(benchmark, cluster):
    script = "echo fine >/up; echo serving; httpd -f -p 80 -h /"
    deployment = workloads.build_deployment("web", "default", script)
    cluster.apply_objects(deployment, objects.build_service("web", "default", selector={"app": "web"}))
    benchmark.ansible.start_play([build_task("wait_resources", definition=deployment)]).wait_for_exit()
    hosts = {cluster.control_node.name: cluster.control_node.host_vars}
    ssh_options = {"program": "kubectl", "hosts": hosts, **SSH_KEYWORDS}
    benchmark_role(benchmark, "The role on a ready cluster, in process", "kind", min_speedup=9)
    benchmark_role(benchmark, "The role on a ready cluster, over SSH", "kubeadm", min_speedup=3, **ssh_options)
    benchmark_deployment_over_ssh(benchmark, hosts)
    benchmark_first_progress_line(benchmark, hosts)
    benchmark_dependent_checks(benchmark)
    benchmark_active_checks(benchmark)
    benchmark_active_checks(benchmark, **ssh_options)
    benchmark_network(benchmark, cluster, "in process")
    benchmark_network(benchmark, cluster, "over SSH", **ssh_options)
    print(f"On real nodes. {format_missed_targets(benchmark.missed_targets)}")


def main():
    with (
        tempfile.TemporaryDirectory() as cluster_directory,
        tempfile.TemporaryDirectory() as ansible_directory,
        Cluster(Path(cluster_directory)) as cluster,
        AnsibleRunner(Path(ansible_directory)) as ansible,
    ):
        run_benchmarks(Benchmark(cluster, ansible), cluster)


if __name__ == "__main__":
    main()
