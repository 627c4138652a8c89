"""Helm releases, dry runs and upgrade checks, small and large, in process and on a target."""

from tests.cluster import binaries, objects
from tests.cluster.helm import Helm
from tests.support.ansible import build_task

from . import data
from .harness import REMOTE_AGENT_KEYWORDS
from .peers import build_kubectl_task


def compare_with_kubectl(benchmark, title, task, kubectl_task, *, other_tasks=None, **timing_options):
    """Time `task` in process and on a target. `timing_options` are those of Benchmark.compare_timings."""
    tasks = {"kubeready": task, "on a target": {**task, **REMOTE_AGENT_KEYWORDS}, "kubectl": kubectl_task}
    timings = benchmark.compare_timings({**tasks, **(other_tasks or {})}, **timing_options)
    benchmark.report_timings(title, timings, min_speedup=1)
    return timings


def benchmark_helm_release(benchmark):
    api, directory = benchmark.api, benchmark.ansible.directory
    kubectl = binaries.get_kubernetes_binary("kubectl")
    wait_command = f"{kubectl} wait --for=jsonpath={{.metadata.uid}} --timeout=10m -f -"
    for size in (5, 500):
        namespace = f"shop-{size}"
        api.create_object(objects.build_namespace(namespace))
        all_objects = data.build_mixed_objects([namespace], count_per_namespace=size)
        manifests = data.exclude_pods(all_objects)
        helm = Helm(directory, benchmark.control_plane.kubeconfig, namespace)
        assert helm.upgrade_release("shop", manifests).wait() == 0
        for obj in all_objects:
            if obj["kind"] == "Pod":
                api.create_object(obj)
            elif "status" in obj:
                api.set_status(obj, obj["status"])
        path = data.write_manifests(directory / f"{namespace}.yaml", manifests)
        pipeline = f"{binaries.get_helm_binary()} get manifest shop -n {namespace} | {wait_command}"
        timings = compare_with_kubectl(
            benchmark,
            f"A Helm release of {size} objects",
            build_task("wait_resources", helm_release="shop", namespace=namespace),
            {"ansible.builtin.shell": pipeline},
            run_once=["kubectl"] if size > 5 else [],
            other_tasks={"definition": build_task("wait_resources", definition=f"{{{{ lookup('file', '{path}') }}}}")},
        )
    title = "helm_release relative to definition, for the same 500 objects"
    benchmark.report_value(title, timings["kubeready"] / timings["definition"], maximum=2, unit="times")


def benchmark_dry_run(benchmark):
    for size in (5, 200):
        manifests = data.exclude_pods(data.build_mixed_objects(["default"], count_per_namespace=size))
        path = data.write_manifests(benchmark.ansible.directory / f"dry-run-{size}.yaml", manifests)
        compare_with_kubectl(
            benchmark,
            f"A dry run of {size} objects",
            build_task("wait_resources", src=path, state="accepted"),
            build_kubectl_task("apply", "--dry-run=server", "--server-side", "-f", path),
        )


def benchmark_upgrade_checks(benchmark):
    api, control_plane = benchmark.api, benchmark.control_plane
    api.create_object(data.build_node("node-1", labels={"pool": "a"}))
    api.create_objects(data.build_deployments_with_pods(100))
    api.create_objects(
        objects.build_pdb(f"app-{index}", "default", {"app": f"app-{index}"}, disruptions_allowed=1)
        for index in range(100)
    )
    compare_with_kubectl(
        benchmark,
        "drainable, for 100 pods and PodDisruptionBudgets",
        build_task("wait_nodes", drainable=True),
        build_kubectl_task("get", "pods,pdb", "-A"),
    )
    compare_with_kubectl(
        benchmark,
        "kind: all, on 200 objects",
        build_task("wait_resources", kind="all"),
        build_kubectl_task("get", "all"),
    )
    with control_plane.run_second_api_server():
        compare_with_kubectl(
            benchmark,
            "hosts, on two API servers (kubectl queries one)",
            build_task("wait_api", hosts=[control_plane.server, control_plane.second_server]),
            build_kubectl_task("get", "--raw=/readyz"),
        )


SCENARIOS = [benchmark_helm_release, benchmark_dry_run, benchmark_upgrade_checks]
