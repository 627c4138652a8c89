"""Time and memory under network faults, and with very many or very large objects."""

import base64
import itertools
import math
import random
import time

from tests.cluster import binaries, faults, objects
from tests.cluster.objects import MINIMAL_KINDS, build_object
from tests.cluster.processes import wait_until
from tests.cluster.proxy import Proxy
from tests.support.ansible import build_task

from . import data
from .harness import REMOTE_AGENT_KEYWORDS, get_duration, sum_pss_megabytes

TOO_MANY_REQUESTS = faults.build_rejection(429, "TooManyRequests", headers={"Retry-After": 1})


def _create_watch_targets(benchmark, count):
    """Create `count` objects that differ in kind or namespace, so that each needs its own watch."""
    namespaces = [f"of-{count}-{index}" for index in range(math.ceil(count / len(MINIMAL_KINDS)))]
    benchmark.api.create_objects(map(objects.build_namespace, namespaces))
    manifests = [
        objects.build_minimal_object(kind, "one", namespace) for namespace in namespaces for kind in MINIMAL_KINDS
    ][:count]
    benchmark.api.create_objects(manifests)
    return manifests


def _start_proxied_wait(benchmark, proxy, keywords=None, **options):
    connection = {
        "host": proxy.get_url("benchmark"),
        "ca_cert": benchmark.control_plane.ca_file,
        "api_key": benchmark.control_plane.admin_token,
    }
    return benchmark.ansible.start_play([build_task("wait_resources", keywords, **connection, **options)])


def _wait_for_duration(run):
    """Wait for a run of one task, and return the task's duration in seconds."""
    [record] = run.wait_for_exit(timeout=900).read_records()
    return get_duration(record)


def _measure_target_megabytes(benchmark):
    processes = benchmark.ansible.find_processes()
    return sum_pss_megabytes(path for path, command_line in processes.items() if "ansible-playbook" not in command_line)


def benchmark_network_faults(benchmark):
    ten_objects, thirty_objects = _create_watch_targets(benchmark, count=10), _create_watch_targets(benchmark, count=30)
    rng = random.Random(1)
    for endpoint_state in ("down", "frozen"):
        with Proxy(benchmark.control_plane) as proxy:
            proxy.endpoints = ["healthy", endpoint_state]
            run = _start_proxied_wait(benchmark, proxy, definition=ten_objects)
            title = f"10 kinds, behind a load balancer with one endpoint {endpoint_state}"
            benchmark.report_value(title, _wait_for_duration(run), maximum=15)
    for manifests, error_rate in ((ten_objects, 0.1), (thirty_objects, 0.3)):
        with Proxy(benchmark.control_plane) as proxy:
            proxy.fault = lambda _request, rate=error_rate: TOO_MANY_REQUESTS if rng.random() < rate else None
            run = _start_proxied_wait(benchmark, proxy, definition=manifests, stable_for=10)
            title = f"{len(manifests)} watches, stable_for 10 s, {error_rate:.0%} of requests rejected with 429"
            benchmark.report_value(title, _wait_for_duration(run), maximum=30)


def benchmark_outage(benchmark):
    late_object = objects.build_minimal_object("ConfigMap", "late", "of-6-0")
    with Proxy(benchmark.control_plane) as proxy:
        manifests = [*_create_watch_targets(benchmark, count=6), late_object]
        run = _start_proxied_wait(benchmark, proxy, REMOTE_AGENT_KEYWORDS, definition=manifests)
        wait_until(lambda: len(proxy.get_open_watches()) == 6, "6 open watches")
        proxy.endpoints = ["down"]
        proxy.fault = lambda _request: faults.drop_connection
        proxy.close_connections()
        samples = []
        for _index in range(12):
            time.sleep(5)
            samples.append(_measure_target_megabytes(benchmark))
        proxy.endpoints = ["healthy"]
        proxy.clear_fault()
        benchmark.api.create_object(late_object)
        run.wait_for_exit()
    title = f"Memory growth from {min(samples):.0f} MB during an outage of 60 s, with 6 watches"
    benchmark.report_value(title, max(samples) - min(samples), maximum=5, unit="MB")


def benchmark_kubectl_watches(benchmark):
    options = {
        "definition": _create_watch_targets(benchmark, count=30),
        "stable_for": 15,
        "kubectl": binaries.get_kubernetes_binary("kubectl"),
    }
    run = benchmark.ansible.start_play([build_task("wait_resources", REMOTE_AGENT_KEYWORDS, **options)])
    peak_megabytes = 0
    while run.process.poll() is None:
        peak_megabytes = max(peak_megabytes, _measure_target_megabytes(benchmark))
        time.sleep(0.1)
    run.wait_for_exit()
    title = "30 watches through kubectl, all processes on the target"
    benchmark.report_value(title, peak_megabytes, maximum=250, unit="MB")


def _report_memory(benchmark, title, task):
    usage, run = benchmark.measure_usage(task, max_megabytes=200)
    benchmark.report_timings(title, {"kubeready": _wait_for_duration(run)}, usage=usage)


def benchmark_large_objects(benchmark):
    api, kubectl = benchmark.api, binaries.get_kubernetes_binary("kubectl")
    secret_data = {"a": base64.b64encode(bytes(750_000)).decode()}
    api.create_objects(build_object("v1", "Secret", f"s{index}", "default", data=secret_data) for index in range(150))
    task = build_task("wait_resources", kind="secret", names=["s98", "s99"], kubectl=kubectl)
    _report_memory(benchmark, "Two Secrets among 150 of 1 MB, through kubectl", task)
    crds = (data.build_crd(index, description_repeats=140) for index in range(500))
    names = [api.create_object(crd)["metadata"]["name"] for crd in crds]
    _report_memory(benchmark, "Two CRDs among 500 of 490 kB", build_task("wait_crds", names=names[:2]))


def benchmark_pending_pvcs(benchmark):
    pvcs = benchmark.api.create_objects(objects.build_pvc(f"data-{index}", "default", "absent") for index in range(200))
    with Proxy(benchmark.control_plane) as proxy:
        _start_proxied_wait(benchmark, proxy, definition=pvcs, timeout=10, on_timeout="warn").wait_for_exit()
        title = "200 PVCs of a missing StorageClass, for 10 s"
        benchmark.report_value(title, len(proxy.requests), maximum=20, unit="requests")


def benchmark_huge_manifest(benchmark):
    document = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: [" + "1, " * 22000 + "]\n"
    (benchmark.ansible.directory / "huge.yaml").write_text(document * 1000)
    run = benchmark.ansible.start_play([build_task("wait_resources", src="huge.yaml", timeout=5, on_timeout="warn")])
    benchmark.report_value("64 MiB of manifests, with a timeout of 5 s", _wait_for_duration(run), maximum=7)


def _build_ready_pod(name):
    return {**data.build_pod(name, "default"), "status": objects.build_pod_status()}


def benchmark_pod_churn(benchmark):
    pod_count, event_count, events_per_second, api = 30_000, 4000, 200, benchmark.api
    pods = api.create_objects(_build_ready_pod(f"pod-{index}") for index in range(pod_count - 1))
    api.set_status(pods[0], {"phase": "Failed", "reason": "Evicted"})
    time.sleep(1)
    api.create_object(_build_ready_pod("replacement"))
    late_pod = api.create_object(data.build_pod("late", "default"))
    with Proxy(benchmark.control_plane) as proxy:
        run = _start_proxied_wait(benchmark, proxy, kind="Pod", count=pod_count)
        wait_until(proxy.get_open_watches, "an open watch", timeout=300)
        start_time = time.monotonic()
        for index, pod in enumerate(itertools.islice(pods, 1, event_count + 1)):
            time.sleep(max(start_time + index / events_per_second - time.monotonic(), 0))
            api.set_status(pod, {"message": "changed"})
        api.set_status(late_pod, objects.build_pod_status())
        ready_time = time.monotonic()
        [record] = run.wait_for_exit().read_records()
    list_seconds = benchmark.time_task(build_task("wait_resources", kind="Pod", count=pod_count), rounds=1)
    event_rate = event_count / (ready_time - start_time)
    title = f"30,000 pods, read in {list_seconds:.1f} s: from the last of {event_rate:.0f} events/s to the end"
    benchmark.report_value(title, record["end_time"] - ready_time, maximum=2 * list_seconds)


SCENARIOS = [
    benchmark_network_faults,
    benchmark_outage,
    benchmark_kubectl_watches,
    benchmark_large_objects,
    benchmark_pending_pvcs,
    benchmark_huge_manifest,
    benchmark_pod_churn,
]
