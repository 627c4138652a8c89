"""Runs the same tasks in several execution modes at once. Each mode is an inventory host with its own proxy port."""

import json
import os
import time

from tests.cluster import binaries
from tests.cluster.control_plane import build_kubeconfig
from tests.cluster.processes import wait_until

from .ansible import LOCAL_HOST_VARS

DEFAULT_MODES = ("in_process", "remote_agent")
ALL_MODES = (*DEFAULT_MODES, "kubectl_transport")
# Ansible builds the plain module anew in each run, so only a representative set of tests uses it.
MODES_WITH_PLAIN_MODULE = (*DEFAULT_MODES, "plain_module")
# The version matrix runs the remote_agent mode on an older Python.
_TARGET_PYTHON = os.environ.get("KUBEREADY_TARGET_PYTHON")
_TARGET_HOST_VARS = {"ansible_python_interpreter": _TARGET_PYTHON} if _TARGET_PYTHON else {}


def build_plain_module_vars():
    """Return the variables of a host that has only Python 3.9, and does not allow the remote agent."""
    return {"kubeready_remote_agent": False, "ansible_python_interpreter": binaries.get_bare_python()}


def exclude_node_leases(requests):
    """Node Leases are prefetched, so their requests are not ordered with those for the selected objects."""
    return [request for request in requests if "/kube-node-lease/" not in request.path]


class ModeRunner:
    def __init__(self, ansible, control_plane, proxy, namespace):
        self.ansible, self.control_plane, self.proxy, self.namespace = ansible, control_plane, proxy, namespace
        self.mode_names = DEFAULT_MODES
        self.run = None
        self.write_kubeconfigs()

    def get_kubeconfig_path(self, mode):
        return self.ansible.directory / f"{mode}.conf"

    def build_kubeconfig(self, mode, user=None, **cluster_fields):
        """Return a kubeconfig for the proxy port of `mode`. `user` defaults to the admin's token."""
        cluster = {**self.control_plane.cluster_config, "server": self.proxy.get_url(mode), **cluster_fields}
        credentials = {"token": self.control_plane.admin_token} if user is None else user
        return build_kubeconfig(cluster, credentials, self.namespace)

    def write_kubeconfigs(self, user=None, **cluster_fields):
        for mode in {*ALL_MODES, *MODES_WITH_PLAIN_MODULE}:
            self.get_kubeconfig_path(mode).write_text(json.dumps(self.build_kubeconfig(mode, user, **cluster_fields)))

    def start(self, *tasks, modes=DEFAULT_MODES, defaults=None, environment=None, **play_options):
        """Start a play of `tasks` in `modes`, with the module options `defaults`. A failed task does not end it."""
        self.mode_names = modes
        hosts = {mode: self._build_host_vars(mode, defaults or {}, environment or {}) for mode in modes}
        self.run = self.ansible.start_play(
            tasks,
            hosts,
            ignore_errors=True,
            environment="{{ mode_environment }}",
            module_defaults={"group/kubeready.core.wait": "{{ mode_options }}"},
            **play_options,
        )
        return self.run

    def _build_host_vars(self, mode, defaults, environment):
        options = {"kubeconfig": self.get_kubeconfig_path(mode), "timeout": 60, **defaults}
        if mode == "kubectl_transport":
            options["kubectl"] = binaries.get_kubernetes_binary("kubectl")
        is_remote = mode in ("remote_agent", "plain_module")
        return {
            **LOCAL_HOST_VARS,
            **(_TARGET_HOST_VARS if is_remote else {}),
            **(build_plain_module_vars() if mode == "plain_module" else {}),
            "mode_options": {option: value for option, value in options.items() if value is not None},
            # A task with `environment` cannot run in process, so it runs as on a target.
            "mode_environment": {"EXECUTION_MODE": mode, **environment} if is_remote else {},
            "address": self.proxy.get_url(mode),
        }

    def run_tasks(self, *tasks, **start_options):
        """Run `tasks` to the end, and return each mode's result, or its tuple of results."""
        return self.start(*tasks, **start_options).get_host_results()

    def wait_until(self, predicate, description, timeout=60):
        """Wait until `predicate(mode)` is true for every mode. Fail if ansible-playbook exits first."""

        def is_true_for_all_modes():
            assert self.run.process.poll() is None, (
                f"ansible-playbook exited while waiting for {description}:\n{self.run.output}"
            )
            return all(predicate(mode) for mode in self.mode_names)

        wait_until(is_true_for_all_modes, description, timeout)

    def wait_for_watches(self, count=1, since=0.0):
        """Wait until each mode has open watches on `count` URL paths, started at monotonic time `since` or later."""

        def has_watches(mode):
            watches = exclude_node_leases(watch for watch in self.proxy.get_open_watches() if watch.client == mode)
            return len({watch.path for watch in watches if watch.start_time >= since}) >= count

        self.wait_until(has_watches, f"{count} open watches in each mode")

    def wait_for_requests(self, count=1, since=0.0):
        """Wait until each mode has sent `count` requests at monotonic time `since` or later."""

        def has_requests(mode):
            requests = exclude_node_leases(self.proxy.get_requests(mode))
            return sum(request.start_time >= since for request in requests) >= count

        self.wait_until(has_requests, f"{count} requests in each mode")

    def wait_for_tasks(self, tasks):
        """Wait until each mode has finished `tasks` tasks."""

        def has_results(mode):
            return sum(record["host"] == mode for record in self.run.read_records()) >= tasks

        self.wait_until(has_results, f"{tasks} finished tasks in each mode")

    def assert_still_waiting(self, seconds=0.7, finished_tasks=0):
        """Assert that each mode has only `finished_tasks` results, after `seconds` for a false success to appear."""
        time.sleep(seconds)
        assert len(self.run.read_records()) == finished_tasks * len(self.mode_names), self.run.output
