"""One playbook of waits on ten kinds, with its own namespace, objects and proxy."""

import itertools
import json
import random
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import urllib3

from tests.cluster import binaries, objects
from tests.cluster.api import ApiError
from tests.cluster.control_plane import build_kubeconfig
from tests.cluster.processes import wait_until
from tests.cluster.proxy import Proxy
from tests.support.ansible import build_task

from .fault_injector import PERSISTENT_FAULTS, FaultInjector
from .oracle import SHORT_TIMEOUT, Oracle, StatusWrite

SHORT_WAIT_COUNT = 54
# The timeout, in seconds, of the waits that run under a persistent fault.
LONG_TIMEOUT_SECONDS = 60
# Each adds a watch that receives no events.
_IDLE_KINDS = list(objects.MINIMAL_KINDS)[:8]
_NODE_INDEX, _DEPLOYMENT_INDEX = 0, 1


class WaitOutcome(NamedTuple):
    classification: str
    session: "Session"
    record: dict
    timeline: list

    @property
    def duration(self):
        return self.record["end_time"] - self.record["start_time"]


class Session:
    def __init__(self, index, mode, seed, control_plane, ansible):
        self.name, self.mode = f"session-{index}", mode
        self._api, self._ansible, self._proxy = control_plane.api, ansible, Proxy(control_plane)
        self._seed = f"{seed} {index}"
        self.fault_injector = FaultInjector(self._proxy)
        self._api.create_object(objects.build_namespace(self.name))
        self._flapping_objects = [
            self._api.create_object(objects.build_node(self.name, ready=False)),
            self._api.create_object(objects.build_deployment("web", self.name, ready=False)),
        ]
        self._writes_by_object = [[], []]
        self._api.create_objects(objects.build_minimal_object(kind, "one", self.name) for kind in _IDLE_KINDS)
        self._stable_for_values = random.Random(self._seed).choices([0, 0, 0, 1, 2], k=SHORT_WAIT_COUNT)
        self._kubeconfig_path = ansible.directory / self.name
        cluster = {**control_plane.cluster_config, "server": self._proxy.get_url(self.name)}
        kubeconfig = build_kubeconfig(cluster, {"token": control_plane.admin_token}, self.name)
        self._kubeconfig_path.write_text(json.dumps(kubeconfig))
        self._run, self._threads = None, []

    @property
    def is_running(self):
        return self._run.process.poll() is None

    def _build_wait_task(self, **options):
        resources = [f"node/{self.name}", "deploy/web", *(f"{kind}/one" for kind in _IDLE_KINDS)]
        if self.mode == "kubectl_transport":
            options["kubectl"] = binaries.get_kubernetes_binary("kubectl")
        environment = {"EXECUTION_MODE": self.mode} if self.mode == "remote_agent" else {}
        keywords = {"ignore_errors": True, "environment": environment}
        return build_task("wait_resources", keywords, kubeconfig=self._kubeconfig_path, resources=resources, **options)

    def start_short_waits(self):
        """Start the playbook, and the threads that flap the objects and inject faults until it exits."""
        # Without the pause, one ready interval could satisfy all the waits.
        pause = {"name": "pause", "ansible.builtin.pause": {"seconds": 2}}
        waits = [self._build_wait_task(timeout=SHORT_TIMEOUT, stable_for=value) for value in self._stable_for_values]
        self._run = self._ansible.start_play([task for wait in waits for task in (pause, wait)])
        for target in (self._toggle_readiness, self._inject_faults):
            rng = random.Random(f"{self._seed} {target.__name__}")
            self._threads.append(threading.Thread(target=target, args=(rng,), daemon=True))
            self._threads[-1].start()

    def _set_readiness(self, object_index, *, ready):
        if object_index == _NODE_INDEX:
            status = objects.build_node_status(ready)
        else:
            status = objects.build_rollout_status(available=int(ready))
        self._api.set_status(self._flapping_objects[object_index], status)

    def _write_and_log_readiness(self, object_index, *, ready):
        start_time = time.monotonic()
        while self.is_running:
            with suppress(ApiError, urllib3.exceptions.HTTPError):
                self._set_readiness(object_index, ready=ready)
                break
            time.sleep(0.2)
        self._writes_by_object[object_index].append(StatusWrite(start_time, time.monotonic(), ready))

    def _toggle_readiness(self, rng):
        while self.is_running:
            # The objects alternate, and are never both ready: a stale cache would give a false success here.
            for index in itertools.islice(itertools.cycle([_NODE_INDEX, _DEPLOYMENT_INDEX]), rng.randint(3, 14)):
                self._write_and_log_readiness(index, ready=False)
                self._write_and_log_readiness(1 - index, ready=True)
                time.sleep(rng.uniform(0.05, 1.2))
            self._write_and_log_readiness(index, ready=True)
            time.sleep(rng.choice([0.02, 0.5, 1.5, 5, 7]))

    def _inject_faults(self, rng):
        while self.is_running:
            self.fault_injector.inject_random_fault(rng)

    def classify_short_waits(self, outages):
        """Wait for the playbook and its threads, and return the WaitOutcomes. `outages` may cause timeouts."""
        records = [record for record in self._run.wait_for_exit().read_records() if record["task"] != "pause"]
        for thread in self._threads:
            thread.join()
        oracle = Oracle(self._writes_by_object, self.fault_injector.history, outages)
        return [
            WaitOutcome(classification, self, record, oracle.describe_timeline(record))
            for record, stable_for in zip(records, self._stable_for_values, strict=True)
            for classification in oracle.classify_wait(record, stable_for)
        ]

    def run_long_waits(self):
        """With both objects ready throughout, run one wait under each persistent fault. Return the WaitOutcomes."""
        for index in (_NODE_INDEX, _DEPLOYMENT_INDEX):
            self._set_readiness(index, ready=True)
        rng = random.Random(self._seed)
        return [self._run_long_wait(fault_name, rng) for fault_name in PERSISTENT_FAULTS]

    def _run_long_wait(self, fault_name, rng):
        self.fault_injector.clear_faults()
        start_time = time.monotonic()
        run = self._ansible.start_play(
            [self._build_wait_task(timeout=LONG_TIMEOUT_SECONDS, stable_for=rng.choice([3, 5, 10]))]
        )

        def is_watching():
            assert run.process.poll() is None, f"ansible-playbook exited before it opened a watch:\n{run.output}"
            return any(watch.start_time > start_time for watch in self._proxy.get_open_watches())

        wait_until(is_watching, "an open watch")
        self.fault_injector.start_persistent_fault(fault_name, rng)
        [record] = run.wait_for_exit().read_records()
        return WaitOutcome("success" if record["result"]["ready"] else "false failure", self, record, [fault_name])
