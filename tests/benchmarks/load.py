"""Many probes, large logs, pods that are not selected, and a distant API server."""

import json
import queue
import socket
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

from tests.cluster import binaries, objects
from tests.cluster.container_log import SimulatedLog
from tests.cluster.control_plane import build_kubeconfig
from tests.cluster.helm import Helm
from tests.cluster.tcp_relay import TcpRelay
from tests.support.ansible import build_task

from . import data
from .harness import get_duration, print_result
from .peers import build_kubectl_task

ROUND_TRIP_SECONDS = 0.15


class LatencyRelay(TcpRelay):
    """Delays each direction by half of ROUND_TRIP_SECONDS, and a client's first bytes by the TCP handshake too."""

    def _forward_bytes(self, source, destination):
        chunks = queue.SimpleQueue()
        destination.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=self._deliver_chunks, args=(chunks, destination), daemon=True).start()
        with suppress(OSError):
            is_client = source.getsockname()[1] == self.port
            connected_time = time.monotonic() + ROUND_TRIP_SECONDS * is_client
            while chunk := source.recv(1 << 16):
                chunks.put((max(time.monotonic(), connected_time) + ROUND_TRIP_SECONDS / 2, chunk))
        chunks.put(None)

    @staticmethod
    def _deliver_chunks(chunks, destination):
        with suppress(OSError):
            for delivery_time, chunk in iter(chunks.get, None):
                time.sleep(max(delivery_time - time.monotonic(), 0))
                destination.sendall(chunk)
            destination.shutdown(socket.SHUT_WR)


def _install_release(benchmark):
    """Install the release `shop`, which has the Deployment app-0 and four other objects, and make it ready."""
    all_objects = data.build_mixed_objects(["default"], count_per_namespace=5)
    helm = Helm(benchmark.ansible.directory, benchmark.control_plane.kubeconfig, "default")
    assert helm.upgrade_release("shop", data.exclude_pods(all_objects)).wait() == 0
    deployment, pod, *_other_objects = all_objects
    benchmark.api.set_status(deployment, deployment["status"])
    benchmark.api.create_object(pod)


def benchmark_round_trips(benchmark):
    """A task's round trips are its time through LatencyRelay, minus its time without, over ROUND_TRIP_SECONDS."""
    _install_release(benchmark)
    control_plane, kubectl = benchmark.control_plane, binaries.get_kubernetes_binary("kubectl")

    def build_tasks(kubeconfig):
        flag = f"--kubeconfig={kubeconfig}"
        pipeline = (
            f"{binaries.get_helm_binary()} get manifest shop {flag}"
            f" | {kubectl} wait {flag} --for=jsonpath={{.metadata.uid}} -f -"
        )
        return {
            "wait_api": build_task("wait_api", kubeconfig=kubeconfig),
            "wait_api, kubectl": build_kubectl_task("get", "--raw=/readyz", flag),
            "One Deployment": build_task("wait_resources", resources="deploy/app-0", kubeconfig=kubeconfig),
            "One Deployment, kubectl": build_kubectl_task("rollout", "status", "deploy/app-0", flag),
            "A Helm release": build_task("wait_resources", helm_release="shop", kubeconfig=kubeconfig),
            "A Helm release, kubectl": {"ansible.builtin.shell": pipeline},
        }

    with LatencyRelay(urlsplit(control_plane.cluster_config["server"]).port) as relay:
        cluster = {**control_plane.cluster_config, "server": f"https://127.0.0.1:{relay.port}"}
        path = benchmark.ansible.directory / "distant.conf"
        path.write_text(json.dumps(build_kubeconfig(cluster, {"token": control_plane.admin_token})))
        local_tasks = {f"{name}, local": task for name, task in build_tasks(str(control_plane.kubeconfig)).items()}
        timings = benchmark.compare_timings({**build_tasks(str(path)), **local_tasks}, rounds=3)

    def count_round_trips(name):
        return round((timings[name] - timings[f"{name}, local"]) / ROUND_TRIP_SECONDS)

    for name, maximum in (("wait_api", 4), ("One Deployment", 5), ("A Helm release", 8)):
        title = f"{name} at 150 ms of latency (kubectl: {count_round_trips(f'{name}, kubectl')} round trips)"
        benchmark.report_value(title, count_round_trips(name), maximum=maximum, unit="round trips")


def _report_usage(benchmark, title, task, *, max_seconds, fault=None):
    """`fault` is set on the proxy before Ansible has started."""
    usage, run = benchmark.measure_usage(
        task, while_running=fault and (lambda proxy: setattr(proxy, "fault", fault)), max_megabytes=300
    )
    [record] = run.read_records()
    seconds = get_duration(record)
    target = benchmark.check_target(title, f"at most {max_seconds}", is_met=seconds <= max_seconds)
    print_result(title, f"{seconds:.2f} s {target}; {usage}")


def benchmark_many_probes(benchmark):
    manifests = [objects.build_minimal_object("ConfigMap", f"config-{index}", "default") for index in range(300)]
    path = data.write_manifests(benchmark.ansible.directory / "configs.yaml", manifests)
    task = build_task("wait_resources", src=path, state="accepted")
    _report_usage(benchmark, "A dry run of 300 objects", task, max_seconds=10)
    benchmark.api.create_objects(objects.build_pod(f"pod-{index}", "default") for index in range(200))
    log = SimulatedLog(["x" * 999] * 2000)
    task = build_task("wait_resources", kind="Pod", log=r"^ready \d+$", timeout=20, on_timeout="warn")
    title = "A regular expression that matches none of 200 logs of 2 MB, with a timeout of 20 s"
    _report_usage(benchmark, title, task, max_seconds=21, fault=log.select_fault)
    benchmark.report_value("Log data read by that task", sum(log.response_sizes) / 1e6, maximum=400, unit="MB")


def benchmark_unselected_pods(benchmark):
    api, namespaces = benchmark.api, [f"team-{index}" for index in range(9)]
    api.create_objects(map(objects.build_namespace, namespaces))
    api.create_objects(obj for name in namespaces for obj in data.build_deployment_with_pod(name, name))
    api.create_objects(data.build_deployments_with_pods(4))
    deployment, pod = data.build_deployment_with_pod("web", "default")
    deployment["spec"]["selector"] = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}
    api.create_objects([deployment, pod])
    api.create_objects(data.build_pod(f"other-{index}", "default") for index in range(5000))
    resources_by_title = {
        "One Deployment": ["deploy/app-0"],
        "9 Deployments in 9 namespaces": [{"kind": "deploy", "name": name, "namespace": name} for name in namespaces],
        "4 Deployments in one namespace": [{"kind": "deploy", "names": [f"app-{index}" for index in range(4)]}],
        "A selector of only matchExpressions": ["deploy/web"],
    }
    timings = benchmark.compare_timings(
        {
            title: build_task("wait_resources", resources=resources, namespace="default")
            for title, resources in resources_by_title.items()
        }
    )
    baseline_seconds = timings.pop("One Deployment")
    for title, seconds in timings.items():
        full_title = f"{title}, beside 5,000 other pods, relative to one Deployment ({baseline_seconds:.3f} s)"
        benchmark.report_value(full_title, seconds / baseline_seconds, maximum=3, unit="times")


SCENARIOS = [benchmark_round_trips, benchmark_many_probes, benchmark_unselected_pods]
