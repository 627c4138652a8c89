"""Context managers that change the configuration of the cluster or of a node, and restore it on exit."""

import threading
from contextlib import ExitStack, contextmanager

from tests.cluster import objects
from tests.cluster.processes import wait_until

from .artifacts import BUSYBOX_IMAGE

DEFAULT_DOMAIN = "cluster.local"
_KUBELET_CONFIG_FILE = "/var/lib/kubelet/config.yaml"
_COREDNS_SELECTOR = "k8s-app=kube-dns"
_LEASE_RENEWAL_SECONDS = 2


@contextmanager
def apply_commands(machine, command_line, undo_command_line):
    """Run `command_line` on `machine`, and `undo_command_line` on exit."""
    machine.run(command_line)
    try:
        yield
    finally:
        machine.run(undo_command_line)


def patch_file(machine, path, sed_script):
    return apply_commands(machine, f"sed -i.original '{sed_script}' {path}", f"mv {path}.original {path}")


def rename_file(machine, path):
    return apply_commands(machine, f"mv {path} {path}.renamed", f"mv {path}.renamed {path}")


@contextmanager
def patch_object(cluster, obj, patch, undo_patch):
    """Apply the JSON merge patch `patch` to `obj`, and `undo_patch` on exit."""
    cluster.api.patch_object(obj, patch)
    try:
        yield
    finally:
        cluster.api.patch_object(obj, undo_patch)


def set_pod_template_field(cluster, workload, field, value):
    original_value = cluster.api.get_object(workload)["spec"]["template"]["spec"].get(field)
    # A merge patch merges maps, so the keys that `value` adds must be removed explicitly.
    undo_value = {**dict.fromkeys(value), **original_value} if original_value else None
    patches = [{"spec": {"template": {"spec": {field: field_value}}}} for field_value in (value, undo_value)]
    return patch_object(cluster, workload, *patches)


@contextmanager
def create_objects(cluster, *manifests):
    with ExitStack() as stack:
        for manifest in manifests:
            cluster.api.create_object(manifest)
            stack.callback(cluster.api.delete_object, manifest)
        yield


@contextmanager
def patch_kubelet_config(machines, sed_script):
    with ExitStack() as stack:
        for machine in machines:
            stack.callback(machine.restart_kubelet)
            stack.enter_context(patch_file(machine, _KUBELET_CONFIG_FILE, sed_script))
            machine.restart_kubelet()
        yield


def _wait_for_coredns(cluster):
    """Wait until the CoreDNS Deployment is rolled out and none of its pods is terminating."""
    cluster.run_kubectl("-n kube-system rollout status deployment/coredns --timeout=120s")

    def has_only_ready_pods():
        pods = cluster.list_pods("kube-system", labelSelector=_COREDNS_SELECTOR)
        return [has_condition(pod, "Ready") for pod in pods] == [True, True]

    wait_until(has_only_ready_pods, "exactly 2 CoreDNS pods, both ready", timeout=120)


def _restart_coredns(cluster):
    cluster.run_kubectl(f"-n kube-system delete pods -l {_COREDNS_SELECTOR} --grace-period=1")
    _wait_for_coredns(cluster)


def has_condition(obj, condition_type):
    conditions = obj["status"].get("conditions", [])
    return any(condition["type"] == condition_type and condition["status"] == "True" for condition in conditions)


@contextmanager
def move_coredns(cluster, machine):
    """Run CoreDNS only on `machine`, so that a fault on another node does not break DNS for the whole cluster."""
    deployment = objects.build_object("apps/v1", "Deployment", "coredns", "kube-system")
    with set_pod_template_field(cluster, deployment, "nodeSelector", {"kubernetes.io/hostname": machine.name}):
        _wait_for_coredns(cluster)
        yield
    _wait_for_coredns(cluster)


@contextmanager
def set_coredns_zone(cluster, zone):
    config = objects.build_object("v1", "ConfigMap", "coredns", "kube-system")
    corefile = cluster.api.get_object(config)["data"]["Corefile"]
    patches = [{"data": {"Corefile": text}} for text in (corefile.replace(DEFAULT_DOMAIN, zone), corefile)]
    with ExitStack() as stack:
        stack.callback(_restart_coredns, cluster)
        stack.enter_context(patch_object(cluster, config, *patches))
        _restart_coredns(cluster)
        yield


@contextmanager
def set_cluster_domain(cluster, domain):
    sed_script = f"s/^clusterDomain: .*/clusterDomain: {domain}/"
    with patch_kubelet_config(cluster.machines, sed_script), set_coredns_zone(cluster, domain):
        yield


def add_taint(cluster, machine, effect):
    taint_command = f"kubectl taint node {machine.name} dedicated=database:{effect}"
    return apply_commands(cluster.control_node, taint_command, f"{taint_command}-")


def add_busybox_tag(machine, reference):
    """Make the BusyBox image available on `machine` as `reference`."""
    return apply_commands(
        machine, f"ctr -n k8s.io images tag {BUSYBOX_IMAGE} {reference}", f"ctr -n k8s.io images rm {reference}"
    )


@contextmanager
def remove_workers(cluster):
    """Power off the workers and delete their Nodes. On exit they boot, and their kubelets register them again."""
    with ExitStack() as stack:
        for machine in cluster.workers:
            machine.power_off()
            stack.callback(machine.boot_and_wait)
            cluster.api.delete_object(objects.build_node(machine.name))
            # The pod garbage collector would take up to a minute.
            cluster.run_kubectl(f"delete pods -A --field-selector spec.nodeName={machine.name} --force")
        yield


@contextmanager
def register_nodes(cluster, *nodes):
    """Create the Node objects `nodes`, and renew their Leases. They have no machine, so they run no pod."""
    leases = [objects.build_lease(node["metadata"]["name"]) for node in nodes]
    stop_event = threading.Event()

    def renew_leases():
        while not stop_event.wait(_LEASE_RENEWAL_SECONDS):
            for lease in leases:
                cluster.api.patch_object(lease, objects.build_lease(lease["metadata"]["name"]))

    with create_objects(cluster, *leases, *nodes):
        thread = threading.Thread(target=renew_leases)
        thread.start()
        try:
            yield
        finally:
            stop_event.set()
            thread.join()
