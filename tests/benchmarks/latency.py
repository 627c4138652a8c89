"""Latency for one object: of a task, of an ad hoc command, and from a status change to the end of the task."""

import random
import time

from tests.cluster import binaries, objects
from tests.cluster.processes import wait_until
from tests.support.ansible import build_task

from . import data
from .harness import REMOTE_AGENT_KEYWORDS, compute_medians
from .peers import PEER_NAMES, READY_CONDITION, build_k8s_info_task, build_kubectl_task

# The tool that waits for each object in the detection latency scenario.
TOOL_SEQUENCE = ["kubeready", "kubectl"] * 15 + ["k8s_info"] * 3


def build_deployment_tasks(program=None, **options):
    """Return each tool's task that waits for Deployment default/web. `program` is the peer's kubectl."""
    return {
        "kubeready": build_task("wait_resources", kind="Deployment", name="web", namespace="default", **options),
        "k8s_info": build_k8s_info_task(api_version="apps/v1", kind="Deployment", name="web", namespace="default"),
        "kubectl": build_kubectl_task("rollout", "status", "deployment/web", "-n", "default", program=program),
    }


def benchmark_one_deployment(benchmark):
    benchmark.api.create_objects([*data.build_deployment_with_pod("web", "default"), data.build_lease("node-1")])
    tasks = build_deployment_tasks()
    tasks["remote_agent"] = {**tasks["kubeready"], **REMOTE_AGENT_KEYWORDS}
    tasks["kubectl_transport"] = build_deployment_tasks(kubectl=binaries.get_kubernetes_binary("kubectl"))["kubeready"]
    timings = benchmark.compare_timings(tasks, rounds=15)
    peers = {name: timings[name] for name in PEER_NAMES}
    usage, _run = benchmark.measure_usage(tasks["kubeready"])
    benchmark.report_timings("One Deployment", {"kubeready": timings["kubeready"], **peers}, min_speedup=9, usage=usage)
    benchmark.report_timings("One Deployment, on a local target", {"kubeready": timings["remote_agent"], **peers})
    benchmark.report_timings("One Deployment, kubectl transport", {"kubeready": timings["kubectl_transport"], **peers})


def benchmark_ad_hoc(benchmark):
    benchmark.api.create_objects(data.build_deployment_with_pod("web", "default"))
    timings = benchmark.compare_ad_hoc(build_deployment_tasks(), rounds=15)
    benchmark.report_timings("One Deployment, ad hoc, the whole command", timings, min_speedup=1.3)


def _measure_detection_latency(benchmark, title, task_builders, make_ready):
    """Report the time from `make_ready(index)` to the end of the task `task_builders[tool](index)`."""
    tasks = [{"name": tool, **task_builders[tool](index)} for index, tool in enumerate(TOOL_SEQUENCE)]
    run = benchmark.ansible.start_play(tasks)
    rng, ready_times = random.Random(1), []
    for index, tool in enumerate(TOOL_SEQUENCE):
        wait_until(lambda index=index: len(run.read_records()) == index, "the previous task to finish")
        time.sleep((1.2 if index else 3) + rng.random() * (5 if tool == "k8s_info" else 0.3))
        make_ready(index)
        ready_times.append(time.monotonic())
        time.sleep(0.2)
    samples = [
        (record["task"], record["end_time"] - ready_time)
        for record, ready_time in zip(run.wait_for_exit().read_records(), ready_times, strict=True)
    ]
    benchmark.report_timings(title, compute_medians(samples), min_speedup=4)


def benchmark_detection_latency(benchmark):
    api, indexes = benchmark.api, range(len(TOOL_SEQUENCE))
    deployments = [
        api.create_objects(data.build_deployment_with_pod(f"app-{index}", "default", ready=False))[0]
        for index in indexes
    ]
    api.create_object(data.build_lease("node-1"))
    nodes = api.create_objects(data.build_node(f"joining-{index}", ready=False) for index in indexes)
    leases = api.create_objects(objects.build_lease(f"joining-{index}") for index in indexes)
    node_task_builders = {
        "kubeready": lambda index: build_task("wait_nodes", names=f"joining-{index}"),
        "kubectl": lambda index: build_kubectl_task(
            "wait", "--for=condition=Ready", f"node/joining-{index}", "--timeout=60s"
        ),
        "k8s_info": lambda index: build_k8s_info_task(
            kind="Node", name=f"joining-{index}", wait_condition=READY_CONDITION
        ),
    }
    rollout_task_builders = {
        "kubeready": lambda index: build_task("wait_resources", resources=f"deploy/app-{index}"),
        "kubectl": lambda index: build_kubectl_task("rollout", "status", f"deployment/app-{index}"),
        "k8s_info": lambda index: build_k8s_info_task(
            api_version="apps/v1", kind="Deployment", name=f"app-{index}", namespace="default"
        ),
    }

    def start_node(index):
        api.patch_object(leases[index], {"spec": objects.build_lease("any")["spec"]})
        time.sleep(0.2)
        api.set_status(nodes[index], objects.build_node_status())

    def complete_rollout(index):
        api.set_status(deployments[index], objects.build_rollout_status())

    _measure_detection_latency(benchmark, "From Node Ready to the end of the task", node_task_builders, start_node)
    _measure_detection_latency(
        benchmark, "From a complete rollout to the end of the task", rollout_task_builders, complete_rollout
    )


SCENARIOS = [benchmark_one_deployment, benchmark_detection_latency, benchmark_ad_hoc]
