"""Waits on hundreds or thousands of objects, and how their time grows with the object count."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.cluster import binaries, objects
from tests.cluster.processes import wait_until
from tests.support.ansible import build_task

from . import data
from .harness import REMOTE_AGENT_KEYWORDS, print_result
from .peers import NODE_READY_JSONPATH, READY_CONDITION, build_k8s_info_task, build_kubectl_task

# The limit on the growth in time for 10 times as many objects.
MAX_GROWTH_FACTOR = 12


def _report_scaling(benchmark, title, small_seconds, large_seconds):
    growth_factor = large_seconds / small_seconds
    target = benchmark.check_target(title, f"at most {MAX_GROWTH_FACTOR}", is_met=growth_factor <= MAX_GROWTH_FACTOR)
    print_result(title, f"{small_seconds:.3f} to {large_seconds:.3f}; {growth_factor:.1f} times {target}")


def benchmark_deployments(benchmark):
    benchmark.api.create_objects([*data.build_deployments_with_pods(200), data.build_lease("node-1")])
    tasks = {
        "kubeready": build_task("wait_resources", kind="Deployment", namespace="default", count=200),
        "k8s_info": build_k8s_info_task(api_version="apps/v1", kind="Deployment", namespace="default"),
        "kubectl": build_kubectl_task(
            "wait", "--for=jsonpath={.status.availableReplicas}=1", "deployment", "--all", "--timeout=10m"
        ),
    }
    timings = benchmark.compare_timings(tasks, run_once=["kubectl"])
    usage, _run = benchmark.measure_usage(tasks["kubeready"])
    benchmark.report_timings("200 Deployments", timings, min_speedup=12, usage=usage)


def benchmark_crds(benchmark):
    crds = benchmark.api.create_objects(map(data.build_crd, range(200)))
    tasks = {
        "kubeready": build_task("wait_crds", names=[crd["metadata"]["name"] for crd in crds]),
        "k8s_info": build_k8s_info_task(
            api_version="apiextensions.k8s.io/v1",
            kind="CustomResourceDefinition",
            wait_condition={"type": "Established", "status": "True"},
        ),
        "kubectl": build_kubectl_task("wait", "--for=condition=Established", "crd", "--all", "--timeout=10m"),
    }
    timings = benchmark.compare_timings(tasks, run_once=["kubectl"])
    usage, _run = benchmark.measure_usage(tasks["kubeready"])
    benchmark.report_timings("200 CRDs of 150 fields", timings, min_speedup=8, usage=usage)


def _create_nodes_with_leases(api, indexes):
    api.create_objects(build(f"node-{index}") for index in indexes for build in (data.build_node, data.build_lease))


def benchmark_nodes(benchmark):
    task = build_task("wait_nodes")
    _create_nodes_with_leases(benchmark.api, range(500))
    small_seconds = benchmark.time_task(task)
    _create_nodes_with_leases(benchmark.api, range(500, 5000))
    tasks = {
        "kubeready": task,
        "remote_agent": {**task, **REMOTE_AGENT_KEYWORDS},
        "kubectl_transport": build_task("wait_nodes", kubectl=binaries.get_kubernetes_binary("kubectl")),
        "k8s_info": build_k8s_info_task(kind="Node", wait_condition=READY_CONDITION),
        "kubectl": build_kubectl_task("get", "nodes", "-o", NODE_READY_JSONPATH),
    }
    timings = benchmark.compare_timings(tasks, rounds=5, run_once=["k8s_info"])
    agent_seconds, transport_seconds = timings.pop("remote_agent"), timings.pop("kubectl_transport")
    usage, _run = benchmark.measure_usage(task, max_megabytes=200)
    benchmark.report_timings("5,000 nodes", timings, min_speedup=4, usage=usage)
    benchmark.report_timings("5,000 nodes, on a local target", {**timings, "kubeready": agent_seconds})
    benchmark.report_timings("5,000 nodes, kubectl transport", {**timings, "kubeready": transport_seconds})
    _report_scaling(benchmark, "From 500 nodes to 5,000", small_seconds, timings["kubeready"])


def benchmark_manifest(benchmark):
    namespaces = [f"space-{index}" for index in range(50)]
    benchmark.api.create_objects(map(objects.build_namespace, namespaces))
    all_objects = data.build_mixed_objects(namespaces, count_per_namespace=20)
    benchmark.api.create_objects(all_objects)
    small_path, large_path = (
        data.write_manifests(
            benchmark.ansible.directory / f"manifest-{size}.yaml", data.exclude_pods(all_objects)[:size]
        )
        for size in (100, 1000)
    )
    tasks = {
        "kubeready": build_task("wait_resources", src=large_path),
        "small": build_task("wait_resources", src=small_path),
        "kubectl": build_kubectl_task("get", "-f", large_path, "-o", "name"),
    }
    timings = benchmark.compare_timings(tasks, run_once=["kubectl"])
    small_seconds = timings.pop("small")
    usage, _run = benchmark.measure_usage(tasks["kubeready"])
    title = "A manifest of 1,000 objects in 50 namespaces (kubectl only gets them)"
    benchmark.report_timings(title, timings, usage=usage)
    _report_scaling(benchmark, "From a manifest of 100 objects to one of 1,000", small_seconds, timings["kubeready"])


def _measure_pod_watch(benchmark, namespace, pod_count):
    """Report a wait during which `pod_count` pods become Ready. Return the seconds of a task once they all are."""
    api = benchmark.api
    api.create_object(objects.build_namespace(namespace))
    pods = api.create_objects([data.build_pod(f"pod-{index}", namespace) for index in range(pod_count)])
    ready_time = None

    def mark_pods_ready(proxy):
        nonlocal ready_time
        wait_until(proxy.get_open_watches, "an open watch")
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(lambda pod: api.set_status(pod, objects.build_pod_status()), pods))
        ready_time = time.monotonic()

    task = build_task("wait_resources", kind="Pod", namespace=namespace, count=pod_count)
    usage, run = benchmark.measure_usage(task, mark_pods_ready, max_megabytes=200)
    title = f"{pod_count:,} pods becoming Ready during a watch, from the last to the end of the task"
    benchmark.report_timings(title, {"kubeready": run.read_records()[0]["end_time"] - ready_time}, usage=usage)
    return benchmark.time_task(build_task("wait_resources", kind="Pod", namespace=namespace), rounds=3)


def benchmark_pods(benchmark):
    small_seconds = _measure_pod_watch(benchmark, "small", pod_count=1000)
    large_seconds = _measure_pod_watch(benchmark, "large", pod_count=10000)
    _report_scaling(benchmark, "From 1,000 ready pods to 10,000", small_seconds, large_seconds)
    for names in (["pod-7777"], ["pod-11", "pod-5555", "pod-9999"]):
        tasks = {
            "kubeready": build_task("wait_resources", kind="Pod", names=names, namespace="large"),
            "kubectl": build_kubectl_task("wait", "--for=condition=Ready", "-n", "large", "pod", *names),
        }
        if len(names) == 1:
            tasks["k8s_info"] = build_k8s_info_task(
                kind="Pod", name=names[0], namespace="large", wait_condition=READY_CONDITION
            )
        timings = benchmark.compare_timings(tasks)
        usage, _run = benchmark.measure_usage(tasks["kubeready"])
        benchmark.report_timings(f"{len(names)} named among 10,000 pods", timings, usage=usage)


SCENARIOS = [benchmark_deployments, benchmark_crds, benchmark_nodes, benchmark_manifest, benchmark_pods]
