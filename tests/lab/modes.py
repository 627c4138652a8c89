"""Runs the same tasks on the kubeadm cluster in several execution modes.

`in_process` runs on the controller. `remote_agent` (HTTPS) and `kubectl_transport` run on node1, over SSH under sudo.
"""

import math
import re
import time

from tests.cluster.processes import wait_until
from tests.support.ansible import LOCAL_HOST_VARS

NODE_KUBECONFIG = "/etc/kubernetes/admin.conf"
NODE_CONNECTION_OPTIONS = {"kubeconfig": NODE_KUBECONFIG, "kubectl": "kubectl"}
ROLE_TASK = {"ansible.builtin.import_role": {"name": "kubeready.core.post_bootstrap"}}
# Under ignore_errors, the role would run the stages after an unmet one.
_RESCUED_ROLE = {
    "block": [ROLE_TASK],
    "rescue": [{"ansible.builtin.debug": {"msg": "rescued"}}],
    "ignore_errors": False,
}
_REPORT_TASK = {"name": "report", "ansible.builtin.debug": {"msg": "{{ post_bootstrap_report }}"}}


def read_stages(run):
    """Wait for a run of `start_role` to exit, and return the stages of its report by name."""
    records = run.wait_for_exit(timeout=200).read_records()
    [report] = [record["result"]["msg"] for record in records if record["task"] == _REPORT_TASK["name"]]
    return {stage["name"]: stage for stage in report["stages"]}


def wait_for_progress(run, pattern, timeout=120):
    """Wait until `run`, while it is still running, has printed a progress line that matches the regex `pattern`."""
    deadline = time.monotonic() + timeout

    def has_line():
        assert run.process.poll() is None, f"exited before a progress line matched {pattern}:\n{run.output}"
        assert time.monotonic() < deadline, f"no progress line matched {pattern}:\n{run.output}"
        return re.search(f" left: .*{pattern}", run.stderr)

    wait_until(has_line, "a progress line", timeout=math.inf)


class NodeModeRunner:
    def __init__(self, ansible, cluster):
        self.ansible, self._cluster = ansible, cluster
        self.select_modes("in_process", "kubectl_transport")

    def select_modes(self, *mode_names):
        """Set `hosts` to one inventory host for each mode. The two modes over SSH share node1, so select only one."""
        self.hosts = dict(map(self._build_host, mode_names))
        assert len(self.hosts) == len(mode_names)

    def _build_host(self, mode):
        if mode == "in_process":
            options = {"kubeconfig": self._cluster.kubeconfig}
            return "controller", {**LOCAL_HOST_VARS, "mode_options": options, "post_bootstrap_distribution": "kind"}
        node = self._cluster.control_node
        options = {"remote_agent": {"kubeconfig": NODE_KUBECONFIG}, "kubectl_transport": NODE_CONNECTION_OPTIONS}[mode]
        role_variables = {f"post_bootstrap_{name}": value for name, value in options.items() if name == "kubectl"}
        variables = {"mode_options": options, "post_bootstrap_distribution": "kubeadm", **role_variables}
        return node.name, {**node.host_vars, "ansible_become": True, **variables}

    def start(self, *tasks, **play_options):
        defaults = {"group/kubeready.core.wait": "{{ dict(mode_options, timeout=120) }}"}
        return self.ansible.start_play(tasks, self.hosts, ignore_errors=True, module_defaults=defaults, **play_options)

    def run_tasks(self, *tasks):
        return self.start(*tasks).get_host_results()

    def start_role(self, **variables):
        """Start the role with `variables` (named without their prefix), and return one run for each mode."""
        variables = {f"post_bootstrap_{name}": value for name, value in {"timeout": 140, **variables}.items()}
        # In a single play the two hosts would run each stage in lockstep, and one could use up the other's timeout.
        return [
            self.start(_RESCUED_ROLE, _REPORT_TASK, vars=variables, arguments=[f"--limit={host}"])
            for host in self.hosts
        ]

    def run_role(self, **variables):
        """Run the role to its end, and return each mode's report stages by name."""
        return [read_stages(run) for run in self.start_role(**variables)]

    def find_unmet_stages(self, **variables):
        """Run the role, and return each mode's first stage with the status `unmet`."""
        return [
            next(stage for stage in stages.values() if stage["status"] == "unmet")
            for stages in self.run_role(**variables)
        ]

    def assert_role_passes(self):
        for stages in self.run_role():
            assert stages["settled"]["status"] == "ready", stages
