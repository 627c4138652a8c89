"""`make demo`: a cluster becomes ready step by step while the role waits for it."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.cluster import objects
from tests.cluster.control_plane import ControlPlane
from tests.cluster.processes import set_parent_death_signal, wait_until
from tests.support.ansible import BIN_DIRECTORY, AnsibleRunner


def start_pods(control_plane, namespace, *, pod_count, interval):
    """Wait for `pod_count` scheduled pods, then mark one Ready every `interval` seconds."""

    def list_scheduled_pods():
        pods = [pod for pod in control_plane.api.list_objects("v1", "Pod", namespace) if pod["status"].get("podIP")]
        return len(pods) == pod_count and pods

    for pod in wait_until(list_scheduled_pods, f"{pod_count} scheduled pods in namespace {namespace}"):
        time.sleep(interval)
        control_plane.kubelet.run_pod(pod, "running")


def simulate_bootstrap(control_plane):
    api = control_plane.api
    for name, labels in (("control", objects.CONTROL_PLANE_LABELS), ("worker-1", None), ("worker-2", None)):
        node = api.create_object(objects.build_node(name, ready=False, labels=labels))
        time.sleep(3 if labels else 2)
        api.set_status(node, objects.build_node_status())
    api.create_object(
        objects.build_workload("Deployment", "coredns", "kube-system", "slow", {"k8s-app": "kube-dns"}, replicas=2)
    )
    start_pods(control_plane, "kube-system", pod_count=2, interval=2)
    time.sleep(2)
    api.create_object(objects.build_crd("Certificate", "cert-manager.io"))
    api.create_object(objects.build_namespace("shop"))
    api.create_object(objects.build_workload("Deployment", "web", "shop", "slow", replicas=3))
    start_pods(control_plane, "shop", pod_count=3, interval=1)
    api.create_object(objects.build_workload("Deployment", "cart", "shop", "shop/missing:1.4.O", replicas=2))


def main():
    print("Starting etcd, kube-apiserver, the controller manager and the scheduler...", flush=True)
    with (
        tempfile.TemporaryDirectory() as directory,
        ControlPlane(controllers=True) as control_plane,
        AnsibleRunner(Path(directory)) as ansible,
    ):
        playbook = subprocess.Popen(
            [BIN_DIRECTORY / "ansible-playbook", Path(__file__).with_name("demo.yml")],
            env={**ansible.env, "KUBECONFIG": str(control_plane.kubeconfig)},
            stdin=subprocess.DEVNULL,
            preexec_fn=set_parent_death_signal,  # noqa: PLW1509
        )
        simulate_bootstrap(control_plane)
        return playbook.wait()


sys.exit(main())
