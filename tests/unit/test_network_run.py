"""The course of a wait_network run, on a simulated cluster and a fake clock."""

import json
import math

import pytest
from ansible_collections.kubeready.core.plugins.module_utils._common.probes import (
    KubeletLogProbe,
    ProbeResult,
    WriteResponse,
)
from ansible_collections.kubeready.core.plugins.module_utils._conditions.model.context import NotSyncedError
from ansible_collections.kubeready.core.plugins.module_utils._conditions.network.engine_check import NetworkCheck
from ansible_collections.kubeready.core.plugins.module_utils._conditions.network.nodes import DEFAULT_IMAGE
from ansible_collections.kubeready.core.plugins.module_utils._conditions.network.run import NetworkRun

from tests.cluster import objects
from tests.cluster.probe_pods import ProbePodSimulator, build_probe_status, is_client_pod

from .support import FakeContext, parse_task

STEP_SECONDS = 0.5


def build_dns_slice(*addresses):
    endpoints = [{"addresses": [address]} for address in addresses]
    ports = [{"protocol": "UDP", "port": 53}]
    return objects.build_object(
        "discovery.k8s.io/v1", "EndpointSlice", "dns", "kube-system", endpoints=endpoints, ports=ports
    )


class SimulatedCluster(FakeContext):
    """The context of a run. A pod gets its status `get_start_delay(pod)` seconds after its creation."""

    def __init__(self, *, stable_for=0, single_pass=False, **options):
        self.nodes = {name: objects.build_node(name) for name in ("n1", "n2", "n3")}
        self.dns_slice = build_dns_slice("10.0.0.1")
        super().__init__(*self.nodes.values(), self.dns_slice)
        self.simulator = ProbePodSimulator()
        self.get_start_delay = lambda _pod: 1
        self.reject = lambda _obj: None
        self.kubelet_result = ProbeResult(None)
        # The time and the object of each write.
        self.writes = []
        self._starting_pods = []
        settings = parse_task("wait_network", **options).targets[0].settings
        run = NetworkRun(settings, "run", self, lambda _name: False, deadline=600, stable_for=stable_for)
        self.check = NetworkCheck(run, single_pass=single_pass)
        [evaluation] = self.check.build_check().evaluations.values()
        self._evaluate = evaluation.dependent_checks[0].run
        self.statuses = []

    def get_probe_result(self, probe):
        if isinstance(probe, KubeletLogProbe):
            return self.kubelet_result
        obj = json.loads(probe.content)
        self.writes.append((self.now, obj))
        if rejection := self.reject(obj):
            return ProbeResult(rejection)
        self.objects = [other for other in self.objects if other["metadata"]["name"] != probe.replaced_pod]
        self.objects.append(obj)
        if obj["kind"] == "Pod":
            self._starting_pods.append((self.now + self.get_start_delay(obj), obj))
        return ProbeResult(WriteResponse(uid="uid", cluster_ips=("10.96.0.5",)))

    def requeue_at(self, _timestamp):
        """Every step evaluates the run."""

    def add_checks(self, token, _build_checks):
        self.statuses += [status for _name, status in token]

    def run_for(self, seconds):
        """Return whether the wait succeeds within `seconds`."""
        end_time = self.now + seconds
        while self.now < end_time:
            self.now += STEP_SECONDS
            for start_time, pod in self._starting_pods:
                if start_time <= self.now and "status" not in pod:
                    pod["status"] = self.simulator.build_status(pod)
            self.statuses = []
            self.statuses.append(self._evaluate(self))
            if all(status.state == "ready" for status in self.statuses):
                return True
        return False

    def list_client_times(self, node):
        pods = [(timestamp, obj) for timestamp, obj in self.writes if obj["kind"] == "Pod"]
        return [timestamp for timestamp, pod in pods if is_client_pod(pod) and pod["spec"]["nodeName"] == node]

    def fail_dns_on(self, *failing_nodes):
        self.simulator.get_outcome = lambda node, kind, _to: (
            "timeout" if node in failing_nodes and kind == "resolver" else "ok"
        )

    def get_result(self, node, check):
        return self.check.summary.results[node][check]


@pytest.mark.parametrize(("checks", "expected_kinds"), [(None, ["Service"] + ["Pod"] * 6), ("pod_start", ["Pod"] * 3)])
def test_healthy_cluster_creates_every_object_once_under_job(checks, expected_kinds):
    cluster = SimulatedCluster(checks=checks)
    assert cluster.run_for(3)
    job, *others = (obj for _timestamp, obj in cluster.writes)
    assert (job["kind"], job["spec"]["activeDeadlineSeconds"]) == ("Job", 605)
    assert [obj["kind"] for obj in others] == expected_kinds
    assert {obj["metadata"]["ownerReferences"][0]["name"] for obj in others} == {job["metadata"]["name"]}


def test_persistent_fault_replaces_only_failing_client_at_bounded_rate():
    cluster = SimulatedCluster()
    cluster.fail_dns_on("n2")
    assert not cluster.run_for(300)
    assert len(cluster.list_client_times("n1")) == 1
    assert 20 < len(cluster.list_client_times("n2")) < 35
    assert sum(obj["kind"] == "Pod" for obj in cluster.objects) == 6


def test_repair_after_another_node_broke_does_not_pass_on_old_result():
    cluster = SimulatedCluster()
    cluster.fail_dns_on("n2")
    assert not cluster.run_for(60)
    cluster.fail_dns_on("n1")
    assert not cluster.run_for(60)
    assert [cluster.get_result(node, "dns").state for node in ("n1", "n2")] == ["failed", "passed"]
    cluster.fail_dns_on()
    assert cluster.run_for(20)


def test_clients_slower_than_max_age_pass():
    cluster = SimulatedCluster()
    cluster.get_start_delay = lambda pod: {"n1": 1, "n2": 25, "n3": 45}[pod["spec"]["nodeName"]]
    assert cluster.run_for(300)


def test_dns_endpoint_added_after_clients_ran_is_checked():
    cluster = SimulatedCluster()
    cluster.simulator.get_outcome = lambda _node, _kind, to: "timeout" if to == "10.0.0.2:53" else "ok"
    assert cluster.run_for(3)
    cluster.dns_slice.update(build_dns_slice("10.0.0.1", "10.0.0.2"))
    assert not cluster.run_for(30)
    assert "the DNS endpoint (10.0.0.2:53)" in cluster.get_result("n1", "dns").message
    cluster.dns_slice.update(build_dns_slice("10.0.0.1"))
    assert cluster.run_for(10)


def test_node_reboot_after_clients_ran_repeats_checks():
    cluster = SimulatedCluster(checks="dns")
    assert cluster.run_for(3)
    cluster.nodes["n2"]["status"]["nodeInfo"]["bootID"] = "other"
    cluster.fail_dns_on("n2")
    assert not cluster.run_for(30)
    assert cluster.get_result("n2", "dns").state == "failed"


def test_stable_for_restarts_after_failure_and_ends_with_round_of_clients():
    cluster = SimulatedCluster(stable_for=30)
    assert not cluster.run_for(15)
    cluster.fail_dns_on("n2")
    assert not cluster.run_for(10)
    cluster.fail_dns_on()
    repair_time = cluster.now
    assert cluster.run_for(60)
    assert min(cluster.list_client_times(node)[-1] for node in cluster.nodes) >= repair_time + 30


def test_single_pass_makes_one_attempt():
    cluster = SimulatedCluster(single_pass=True)
    cluster.fail_dns_on("n2")
    assert not cluster.run_for(2)
    assert cluster.statuses[-1].pending_on
    assert not cluster.run_for(20)
    assert not cluster.statuses[-1].pending_on
    assert len(cluster.list_client_times("n2")) == 1


def test_unusable_listed_image_falls_back_to_default():
    cluster = SimulatedCluster()
    cluster.nodes["n1"]["status"]["images"] = [{"names": ["private.test/busybox:1.36"]}]

    def fail_pull(pod):
        is_private = pod["spec"]["containers"][0]["image"] != DEFAULT_IMAGE and pod["spec"]["nodeName"] != "n1"
        return is_private and build_probe_status(pod, "Pending", {"waiting": {"reason": "ErrImagePull"}})

    cluster.simulator.get_start_fault = fail_pull
    assert cluster.run_for(10)
    assert cluster.check.summary.list_unchecked() == []


def test_best_effort_with_full_node_still_fails_on_fault_elsewhere():
    cluster = SimulatedCluster(best_effort=True)
    full_status = {"phase": "Failed", "reason": "OutOfpods"}
    cluster.simulator.get_start_fault = lambda pod: pod["spec"]["nodeName"] == "n3" and full_status
    cluster.fail_dns_on("n1")
    assert not cluster.run_for(30)
    cluster.fail_dns_on()
    assert cluster.run_for(20)
    [line] = cluster.check.summary.list_unchecked()
    assert line.startswith("not checked: pod_start, pod_to_pod, service, dns, kubelet on n3: the node is full")


def test_best_effort_with_pod_that_never_starts_fails():
    cluster = SimulatedCluster(best_effort=True, checks="dns")
    cluster.get_start_delay = lambda pod: math.inf if pod["spec"]["nodeName"] == "n3" else 1
    assert not cluster.run_for(60)
    assert "the pod has not started" in cluster.get_result("n3", "dns").message
    assert cluster.get_result("n1", "dns").state == "passed"


def test_best_effort_with_denial_by_restarting_server_makes_every_check():
    cluster = SimulatedCluster(best_effort=True)
    cluster.reject = lambda _obj: cluster.now < 1 and WriteResponse(403, 'cannot create resource "jobs"')
    assert cluster.run_for(10)
    assert cluster.check.summary.describe_success() == "3 nodes passed pod_start, pod_to_pod, service, dns, kubelet"


def test_unreachable_kubelet_names_pending_csr():
    cluster = SimulatedCluster()
    cluster.kubelet_result = ProbeResult(None, succeeded=False, error="tls: internal error")
    spec = {"username": "system:node:n2"}
    cluster.objects.append(
        objects.build_object("certificates.k8s.io/v1", "CertificateSigningRequest", "csr-1", spec=spec)
    )
    assert not cluster.run_for(5)
    assert cluster.get_result("n1", "kubelet").message.endswith("the kubelet: tls: internal error")
    assert cluster.get_result("n2", "kubelet").message.endswith("; the serving CSR csr-1 is pending")


def test_error_of_pod_list_is_reported_while_node_list_is_pending():
    def list_objects(query):
        if query.spec.kind.name == "Pod":
            raise NotSyncedError("Refused", "the kubeconfig is invalid")
        raise NotSyncedError.from_pending_request("the kubeconfig")

    cluster = SimulatedCluster()
    cluster.list_objects = list_objects
    assert not cluster.run_for(1)
    assert [status.message for status in cluster.statuses] == ["the kubeconfig is invalid"]
