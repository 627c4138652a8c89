"""The cost of an idle wait, of diagnosing a failure, and of the `readiness` filter."""

import json
import time

from tests.cluster import objects
from tests.cluster.processes import wait_until
from tests.support.ansible import build_task

from . import data
from .harness import print_result
from .peers import READY_CONDITION


def benchmark_idle(benchmark):
    """Count the requests of four watches with no events: a Node, a Deployment, and their Leases and pods."""
    idle_seconds, watch_count, request_count = 125, 4, None
    node = benchmark.api.create_object(data.build_node("late", ready=False))
    benchmark.api.create_objects(data.build_deployment_with_pod("web", "default"))

    def count_idle_requests(proxy):
        nonlocal request_count
        wait_until(lambda: len(proxy.get_open_watches()) >= watch_count, f"{watch_count} open watches")
        initial_count = len(proxy.requests)
        time.sleep(idle_seconds)
        request_count = len(proxy.requests) - initial_count
        benchmark.api.set_status(node, objects.build_node_status())

    task = build_task("wait_resources", resources=["node/late", "deploy/web"], namespace="default")
    benchmark.measure_usage(task, count_idle_requests)
    title = f"An idle wait of {idle_seconds} s on {watch_count} watches"
    interval = idle_seconds * watch_count / request_count
    target = benchmark.check_target(title, "at least 5", is_met=interval >= 5)
    print_result(title, f"{request_count} requests; one every {interval:.1f} s for each watch {target}")


def benchmark_diagnosis(benchmark):
    """Time a failing single check of 20 StatefulSets, each with 10 pods in ImagePullBackOff."""
    pod_status = {"phase": "Pending", "containerStatuses": [objects.IMAGE_PULL_BACKOFF_CONTAINER]}
    for name in (f"app-{index}" for index in range(20)):
        stateful_set = benchmark.api.create_object(
            objects.build_workload("StatefulSet", name, "default", replicas=10, status={"observedGeneration": 1})
        )
        metadata = objects.build_owner_metadata("StatefulSet", name)
        metadata["ownerReferences"][0]["uid"] = stateful_set["metadata"]["uid"]
        for ordinal in range(10):
            pod = objects.build_pod(f"{name}-{ordinal}", "default", labels={"app": name}, metadata=metadata)
            benchmark.api.create_object({**pod, "status": pod_status})
    task = build_task("wait_resources", {"ignore_errors": True}, kind="StatefulSet", namespace="default", timeout=0)
    usage, run = benchmark.measure_usage(task)
    assert "10 pods: ImagePullBackOff" in run.read_records()[0]["result"]["msg"]
    title = "A failing single check of 20 workloads and 200 pods, with diagnosis"
    benchmark.report_timings(title, {"kubeready": benchmark.time_task(task)}, usage=usage)


def benchmark_readiness_filter(benchmark):
    sample_objects = [
        data.build_node("a"),
        objects.build_deployment("b", "c"),
        objects.build_pod("d", "c"),
        objects.build_object(
            "example.com/v1", "Widget", "e", status={"conditions": [READY_CONDITION], "phase": "Running"}
        ),
    ]
    filters = {"filter": "map('kubeready.core.readiness')", "reading alone": "map(attribute='kind')"}
    tasks = {}
    for object_count in (1000, 10000):
        path = benchmark.ansible.directory / f"objects-{object_count}.json"
        path.write_text(json.dumps(sample_objects * (object_count // len(sample_objects))))
        for name, jinja_filter in filters.items():
            expression = f"{{{{ lookup('file', '{path}') | from_json | {jinja_filter} | list | length }}}}"
            tasks[f"{name} {object_count:,}"] = {"ansible.builtin.debug": {"msg": expression}}
    benchmark.report_timings("The filter on 1,000 and 10,000 objects", benchmark.compare_timings(tasks, rounds=3))


SCENARIOS = [benchmark_idle, benchmark_diagnosis, benchmark_readiness_filter]
