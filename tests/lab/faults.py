"""Faults that stop workloads while every Node and system pod stays Ready.

Each function takes the cluster and returns a context manager, which injects the fault and repairs it on exit.
A fault of one node is on node3. CoreDNS must run on node1 (`move_coredns`), or the fault would break DNS everywhere.
"""

from contextlib import contextmanager

from tests.cluster import objects
from tests.cluster.processes import wait_until

from . import reconfiguration
from .artifacts import PAUSE_IMAGE, get_image_archive_path
from .machine import CNI_BIN_DIRECTORY
from .reconfiguration import apply_commands

_POD_CIDR, _NODE3_POD_CIDR, _SERVICE_CIDR = "10.244.0.0/16", "10.244.3.0/24", "10.96.0.0/12"
# host-local keeps one file for each allocated address here.
_IPAM_DIRECTORY = "/run/cni/pods"


def _get_node3(cluster):
    return cluster.machines[2]


def _add_firewall_rule(cluster, hook, rule):
    """Add the nftables `rule` on node3. At priority -300 it sees packets before conntrack and kube-proxy's DNAT."""
    chain = f"chain fault {{ type filter hook {hook} priority -300; {rule}; }}"
    return apply_commands(_get_node3(cluster), f"nft 'table ip fault {{ {chain}; }}'", "nft delete table ip fault")


def drop_pod_traffic(cluster):
    return _add_firewall_rule(cluster, "forward", f"iifname eth0 ip saddr {_POD_CIDR} drop")


def drop_large_packets(cluster):
    """Drop pod packets above 1400 bytes on node3's link without an ICMP error, as too large an overlay MTU does."""
    match = f"ip saddr {_POD_CIDR} ip daddr {_POD_CIDR} meta length > 1400"
    return _add_firewall_rule(cluster, "forward", f"iifname eth0 {match} drop; oifname eth0 {match} drop")


def drop_service_traffic(cluster):
    return _add_firewall_rule(cluster, "prerouting", f"ip daddr {_SERVICE_CIDR} drop")


def drop_dns_traffic(cluster):
    rule = f"ip saddr {_NODE3_POD_CIDR} meta l4proto {{ tcp, udp }} th dport 53 drop"
    return _add_firewall_rule(cluster, "prerouting", rule)


def drop_kubelet_traffic(cluster):
    return _add_firewall_rule(cluster, "input", "tcp dport 10250 drop")


def reset_kubelet_connections(cluster):
    return _add_firewall_rule(cluster, "input", "tcp dport 10250 reject with tcp reset")


def delete_route(cluster):
    """Delete node2's route to the pods of node3."""
    route = f"{_NODE3_POD_CIDR} via {_get_node3(cluster).address}"
    return apply_commands(cluster.machines[1], f"ip route delete {route}", f"ip route replace {route}")


@contextmanager
def remove_kube_proxy(cluster):
    """Keep the kube-proxy DaemonSet off node3 by node affinity, and delete the rules that its pod left there."""
    machine = _get_node3(cluster)
    daemon_set = objects.build_object("apps/v1", "DaemonSet", "kube-proxy", "kube-system")
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "NotIn", "values": [machine.name]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    # OnDelete prevents a rolling restart on the other nodes. With nftables 1.0.6, a kube-proxy that starts over
    # its predecessor's table sometimes leaves the Service map empty.
    strategies = [{"spec": {"updateStrategy": {"type": name}}} for name in ("OnDelete", "RollingUpdate")]
    query = {"labelSelector": "k8s-app=kube-proxy", "fieldSelector": f"spec.nodeName={machine.name}"}
    with (
        reconfiguration.patch_object(cluster, daemon_set, *strategies),
        reconfiguration.set_pod_template_field(cluster, daemon_set, "affinity", affinity),
    ):
        wait_until(lambda: not cluster.list_pods("kube-system", **query), f"kube-proxy to leave {machine.name}")
        machine.run("nft delete table ip kube-proxy")
        yield


def serve_wrong_dns_zone(cluster):
    return reconfiguration.set_coredns_zone(cluster, "wrong.test")


def fill_pod_address_range(cluster):
    prefix = _NODE3_POD_CIDR.removesuffix(".0/24")
    reserve_command = f"for host in $(seq 2 254); do [ -e {prefix}.$host ] || echo reserved >{prefix}.$host; done"
    return apply_commands(
        _get_node3(cluster),
        f"mkdir -p {_IPAM_DIRECTORY} && cd {_IPAM_DIRECTORY} && {reserve_command}",
        f"grep -rlx reserved {_IPAM_DIRECTORY} | xargs rm",
    )


def remove_cni_binary(cluster):
    return reconfiguration.rename_file(_get_node3(cluster), f"{CNI_BIN_DIRECTORY}/ptp")


def remove_pause_image(cluster):
    return apply_commands(
        _get_node3(cluster),
        f"ctr -n k8s.io images rm {PAUSE_IMAGE}",
        f"ctr -n k8s.io images import {get_image_archive_path(PAUSE_IMAGE)}",
    )


def fail_runc_create(cluster):
    sed_script = '1a case " $* " in *" create "*) echo "cannot create a container" >&2; exit 1;; esac'
    return reconfiguration.patch_file(_get_node3(cluster), "/usr/bin/runc", sed_script)


def cordon_all_nodes(cluster):
    names = " ".join(machine.name for machine in cluster.machines)
    return apply_commands(cluster.control_node, f"kubectl cordon {names}", f"kubectl uncordon {names}")


@contextmanager
def report_disk_pressure(cluster):
    """Make both workers report DiskPressure. The long grace period keeps their kubelets from evicting or pruning."""
    # Without localStorageCapacityIsolation, cAdvisor collects no disk usage, and the eviction manager cannot run.
    settings = [
        "localStorageCapacityIsolation: true",
        'evictionSoft: {nodefs.available: "99%"}',
        "evictionSoftGracePeriod: {nodefs.available: 1h}",
    ]
    sed_script = "/^localStorageCapacityIsolation:/c " + r"\n".join(settings)

    def is_reported_by_all_workers():
        nodes = [cluster.api.get_object(objects.build_node(machine.name)) for machine in cluster.workers]
        return all(reconfiguration.has_condition(node, "DiskPressure") for node in nodes)

    with reconfiguration.patch_kubelet_config(cluster.workers, sed_script):
        wait_until(is_reported_by_all_workers, "DiskPressure on both workers")
        yield
