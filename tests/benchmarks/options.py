"""`rules`, `remote_src`, `cni` and named Services: small and large, in every interface."""

from tests.cluster import objects
from tests.lab.modes import ROLE_TASK
from tests.support.ansible import build_task

from . import data
from .features import compare_with_kubectl
from .peers import NODE_READY_JSONPATH, build_kubectl_task

SIZES = (5, 500)
_RULES = [{"kind": "Widget", "expect": "status.sync == 'done'"}]
_AD_HOC_ROUNDS = 3
# Stages that need the controllers or nodes, which this control plane lacks.
_SKIPPED_STAGES = ["components", "control_plane", "nodes", "dns", "system", "network"]


def _compare_interfaces(benchmark, title, task, kubectl_arguments):
    """Time `task` in process, on a target and ad hoc, against a kubectl command that only reads the objects."""
    kubectl_task = build_kubectl_task(*kubectl_arguments)
    compare_with_kubectl(benchmark, title, task, kubectl_task, rounds=3)
    ad_hoc_timings = benchmark.compare_ad_hoc({"kubeready": task, "kubectl": kubectl_task}, rounds=_AD_HOC_ROUNDS)
    benchmark.report_timings(f"{title}, ad hoc", ad_hoc_timings)


def _create_namespace(benchmark, name):
    return benchmark.api.create_object(objects.build_namespace(name))["metadata"]["name"]


def benchmark_rules(benchmark):
    benchmark.api.create_object(objects.build_crd("Widget", "example.com"))
    benchmark.ansible.start_play([build_task("wait_crds", names="widgets.example.com")]).wait_for_exit()
    for size in SIZES:
        namespace = _create_namespace(benchmark, f"widgets-{size}")
        manifests = [objects.build_object("example.com/v1", "Widget", f"w-{index}", namespace) for index in range(size)]
        benchmark.api.create_objects({**manifest, "status": {"sync": "done"}} for manifest in manifests)
        path = data.write_manifests(benchmark.ansible.directory / f"{namespace}.yaml", manifests)
        kubectl_arguments = ["get", "widgets", "-n", namespace, "-o", "jsonpath={.items[*].status.sync}"]
        task = build_task("wait_resources", src=path, rules=_RULES)
        _compare_interfaces(benchmark, f"rules, on a manifest of {size} objects", task, kubectl_arguments)
        variables = {"rules": _RULES, "manifests": path, "skip": _SKIPPED_STAGES}
        role_task = {**ROLE_TASK, "vars": {f"post_bootstrap_{name}": value for name, value in variables.items()}}
        timings = benchmark.compare_task_lists(role_task, [build_kubectl_task(*kubectl_arguments)], rounds=3)
        benchmark.report_timings(f"post_bootstrap_rules, on a manifest of {size} objects", timings)


def benchmark_remote_src(benchmark):
    for size in SIZES:
        all_objects = data.build_mixed_objects([_create_namespace(benchmark, f"shop-{size}")], size)
        benchmark.api.create_objects(all_objects)
        path = data.write_manifests(benchmark.ansible.directory / f"shop-{size}.yaml", data.exclude_pods(all_objects))
        task = build_task("wait_resources", src=path, remote_src=True)
        _compare_interfaces(benchmark, f"remote_src, with {size} objects", task, ["get", "-f", path, "-o", "name"])


def benchmark_nodes_without_cni(benchmark):
    """A small cluster needs kubelets that respond, so real_nodes times that case."""
    names = [f"node-{index}" for index in range(max(SIZES))]
    benchmark.api.create_objects(data.build_node(name, ready=False) for name in names)
    benchmark.api.create_objects(map(data.build_lease, names))
    task, kubectl_arguments = build_task("wait_nodes", cni=False), ["get", "nodes", "-o", NODE_READY_JSONPATH]
    _compare_interfaces(benchmark, f"cni: false, on {len(names)} nodes", task, kubectl_arguments)


def benchmark_named_services(benchmark):
    benchmark.api.create_object(data.build_lease("node-1"))
    for size in SIZES:
        namespace, names = _create_namespace(benchmark, f"services-{size}"), [f"app-{index}" for index in range(size)]
        for name in names:
            service = objects.build_service(name, namespace, selector={"app": name})
            benchmark.api.create_objects(
                [service, objects.build_endpoint_slice(name, namespace, (name, True, "node-1"))]
            )
        task = build_task("wait_resources", resources=[f"service/{namespace}/{name}" for name in names])
        kubectl_arguments = ["get", "services,endpointslices", "-n", namespace]
        _compare_interfaces(benchmark, f"{size} Services as kind/namespace/name", task, kubectl_arguments)


SCENARIOS = [benchmark_rules, benchmark_remote_src, benchmark_nodes_without_cni, benchmark_named_services]
