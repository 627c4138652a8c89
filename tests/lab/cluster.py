"""A kubeadm cluster of three machines, bootstrapped over SSH by a playbook that ends with the role."""

import json
from pathlib import Path

from tests.cluster.api import AdminClient
from tests.cluster.objects import build_object
from tests.support.ansible import AnsibleRunner

from .machine import Machine


class Cluster:
    def __init__(self, directory):
        self.directory = directory
        self.machines = [Machine(number) for number in (1, 2, 3)]
        self.control_node, *self.workers = self.machines
        self.hosts = {machine.name: machine.host_vars for machine in self.machines}
        self.kubeconfig, self.ca_file = directory / "admin.conf", directory / "ca.crt"
        self.server = f"https://{self.control_node.address}:6443"

    def __enter__(self):
        for machine in self.machines:
            machine.power_on()
        for machine in self.machines:
            machine.wait_for_boot()
        inventory = self.directory / "hosts.json"
        inventory.write_text(json.dumps({"all": {"hosts": self.hosts}}, default=str))
        with AnsibleRunner(self.directory) as ansible:
            run = ansible.start_command("ansible-playbook", "-i", inventory, Path(__file__).with_name("bootstrap.yml"))
            self.bootstrap_run = run.wait_for_exit(timeout=600)
        self.kubeconfig.write_text(self.control_node.run("cat /etc/kubernetes/admin.conf"))
        self.ca_file.write_text(self.control_node.run("cat /etc/kubernetes/pki/ca.crt"))
        self.apply_objects(build_object("v1", "ServiceAccount", "tests", "default"))
        self.run_kubectl("create clusterrolebinding tests --clusterrole=cluster-admin --serviceaccount=default:tests")
        self.api = AdminClient(self.server, self.ca_file, self.run_kubectl("create token tests --duration=4h").strip())
        return self

    def __exit__(self, *_exc_info):
        for machine in self.machines:
            if machine.is_on:
                machine.power_off()

    def run_kubectl(self, arguments):
        return self.control_node.run(f"kubectl {arguments}")

    def list_pods(self, namespace=None, **query):
        return self.api.list_objects("v1", "Pod", namespace, **query)

    def apply_objects(self, *objects):
        self.control_node.run("kubectl apply -f -", "\n".join(map(json.dumps, objects)))
