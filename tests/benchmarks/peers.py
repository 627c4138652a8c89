"""Tasks for the peers that the collection is compared with: kubernetes.core.k8s_info and kubectl."""

import subprocess

from tests.cluster import binaries
from tests.support.ansible import BIN_DIRECTORY

PEER_NAMES = ("k8s_info", "kubectl")
READY_CONDITION = {"type": "Ready", "status": "True"}
NODE_READY_JSONPATH = "jsonpath={.items[*].status.conditions[?(@.type=='Ready')].status}"


def install_peers():
    """Install the `ansible` package, which includes kubernetes.core, and return its collections path."""
    directory = BIN_DIRECTORY.parent / "peers"
    if not (directory / "ansible_collections/kubernetes").exists():
        command = [BIN_DIRECTORY / "uv", "pip", "install", "-q", "--python", BIN_DIRECTORY / "python", "--no-deps"]
        subprocess.run([*command, "--target", directory, "ansible==12.3.0"], check=True)
    return directory


def build_k8s_info_task(**options):
    return {"kubernetes.core.k8s_info": {"wait": True, "wait_timeout": 600, **options}}


def build_kubectl_task(*arguments, program=None):
    return {"ansible.builtin.command": {"argv": [program or binaries.get_kubernetes_binary("kubectl"), *arguments]}}
