"""Slow, flaky or partly unavailable API servers cause neither a false success nor a false timeout."""

import itertools
import random
import threading
import time

import pytest

from tests.cluster import faults, objects
from tests.cluster.objects import MINIMAL_KINDS, build_node_status, build_rollout_status
from tests.support.ansible import build_task
from tests.support.modes import ALL_MODES

from .common import start_with_blocked_confirmation, wait_for_progress


def create_objects_of_many_kinds(api, namespace, namespace_count=1):
    """Create one object of each of the ten MINIMAL_KINDS in `namespace_count` namespaces. Return the manifests."""
    namespace_names = [
        api.create_object(objects.build_namespace(f"{namespace}-{index}"))["metadata"]["name"]
        for index in range(namespace_count)
    ]
    manifests = [
        objects.build_minimal_object(kind, "one", namespace_name)
        for kind in MINIMAL_KINDS
        for namespace_name in namespace_names
    ]
    api.create_objects(manifests)
    return manifests


@pytest.mark.parametrize(("name_count", "unrelated_count", "verbs"), [(10, 1200, ["list", "watch"]), (32, 0, ["get"])])
def test_slow_reads_of_objects_never_ready_together_do_not_succeed(
    modes, api, proxy, namespace, user, name_count, unrelated_count, verbs
):
    """Deployment `a` is ready until it has been read, and Deployment `z` only after that."""
    names = ["a", *(f"m{index}" for index in range(name_count - 2)), "z"]
    first, *_middle, last = api.create_objects(
        objects.build_deployment(name, namespace, ready=name != "z") for name in names
    )
    api.create_objects(
        objects.build_workload("Deployment", f"other-{index}", namespace) for index in range(unrelated_count)
    )
    api.grant_permissions(user, namespace, verbs)
    first_was_read = threading.Event()

    def forward_with_delay(handler):
        url = handler.recorded_request.url
        if url.endswith(("%3Dz", "/z")):
            first_was_read.wait(2)
        handler.forward_request(0.5)
        if url.endswith(("%3Da", "/a")) and not first_was_read.is_set():
            api.set_status(first, build_rollout_status(1, 0))
            time.sleep(0.2)
            api.set_status(last, build_rollout_status())
            first_was_read.set()

    proxy.fault = lambda _request: forward_with_delay
    run = modes.start(build_task("wait_resources", kind="deploy", names=names, timeout=120), modes=["in_process"])
    wait_for_progress(modes, f"{name_count - 1} of {name_count} ready, .*/a: 0 of 1 updated replicas available")
    assert first_was_read.is_set()
    modes.assert_still_waiting(0)
    api.set_status(first, build_rollout_status())
    assert run.get_host_results()[0]["ready"]


def test_polling_objects_ready_only_during_their_own_read_does_not_succeed(modes, api, proxy, namespace, user):
    deployments = {name: api.create_object(objects.build_deployment(name, namespace, ready=False)) for name in "az"}
    api.grant_permissions(user, namespace, ["get"])
    read_lock, remaining_reads = threading.Lock(), list(range(6))

    def forward_while_ready(handler):
        with read_lock:
            deployment = deployments.get(handler.recorded_request.path.rpartition("/")[2]) if remaining_reads else None
            if deployment:
                remaining_reads.pop()
                api.set_status(deployment, build_rollout_status())
            handler.forward_request()
            if deployment:
                api.set_status(deployment, build_rollout_status(1, 0))

    proxy.fault = lambda _request: forward_while_ready
    run = modes.start(build_task("wait_resources", kind="deploy", names=["a", "z"]), modes=["in_process"])
    modes.wait_until(lambda _mode: not remaining_reads, "every read of a ready Deployment")
    modes.wait_for_requests(2, since=time.monotonic())
    wait_for_progress(modes, "0 of 2 ready")
    modes.assert_still_waiting(0)
    with read_lock:
        for deployment in deployments.values():
            api.set_status(deployment, build_rollout_status())
    assert run.get_host_results()[0]["ready"]


def test_stable_for_short_interruption_on_slow_server_restarts_the_timer(modes, api, proxy):
    node = api.create_object(objects.build_node("a"))
    proxy.fault = lambda _request: faults.build_delay(2)
    with start_with_blocked_confirmation(modes, build_task("wait_nodes", stable_for=6), "/nodes") as run:
        api.set_status(node, build_node_status(ready=False))
        # Shorter than the proxy's delay, so that the interruption is over before the latest watch opens.
        time.sleep(1.5)
        recovery_time = time.monotonic()
        api.set_status(node, build_node_status())
    assert all(result["ready"] for result in run.get_host_results())
    assert all(record["end_time"] >= recovery_time + 6 for record in run.read_records())


@pytest.mark.parametrize("selection", [{}, {"name": "transient"}, {"name": "transient", "all_namespaces": True}])
def test_stable_for_transient_object_behind_frozen_watch_restarts_the_timer(modes, api, proxy, namespace, selection):
    task = build_task("wait_resources", kind="cm", state="absent", stable_for=5, **selection)
    with start_with_blocked_confirmation(modes, task, "/configmaps") as run:
        for request in proxy.requests:
            request.is_frozen = request.is_watch
        # Separates the restarted timer from the original one.
        time.sleep(1)
        transient_object = api.create_object(objects.build_minimal_object("ConfigMap", "transient", namespace))
        recovery_time = time.monotonic()
        api.delete_object(transient_object)
    assert all(result["ready"] for result in run.get_host_results())
    assert all(record["end_time"] >= recovery_time + 5 for record in run.read_records())


def test_stable_for_unchanged_named_object_needs_no_event_replay(modes, api, proxy, namespace):
    api.create_object(objects.build_minimal_object("ConfigMap", "one", namespace))
    assert all(
        result["ready"] for result in modes.run_tasks(build_task("wait_resources", resources="cm/one", stable_for=2))
    )
    # A watch that replays events has a timeoutSeconds of 3 or less.
    assert {request.query["timeoutSeconds"] for request in proxy.requests if request.is_watch} <= {"6"}


def test_stable_for_without_watch_permission_reports_polling(modes, api, namespace, user):
    api.create_object(objects.build_minimal_object("ConfigMap", "one", namespace))
    api.grant_permissions(user, namespace, ["list"], "configmaps")
    for result in modes.run_tasks(build_task("wait_resources", kind="cm", stable_for=2, poll_interval=0.5)):
        assert result["msg"].endswith(
            "ConfigMap could only be polled, so an unready period under 0.5s may have been missed."
        )


@pytest.mark.parametrize("endpoint_state", ["down", "frozen"])
def test_load_balancer_with_one_bad_endpoint_succeeds(modes, api, proxy, namespace, endpoint_state):
    manifests = create_objects_of_many_kinds(api, namespace)
    proxy.endpoints = [endpoint_state, "healthy"]
    for result in modes.run_tasks(build_task("wait_resources", definition=manifests, timeout=120), modes=ALL_MODES):
        assert result["summary"]["ready"] == 10


@pytest.mark.parametrize(("namespace_count", "rejection_rate"), [(1, 0.1), (3, 0.3)])
def test_stable_for_with_random_429_responses_succeeds_without_polling(
    modes, api, proxy, namespace, namespace_count, rejection_rate
):
    manifests, generator = create_objects_of_many_kinds(api, namespace, namespace_count), random.Random(1)
    rejection = faults.build_rejection(429, "TooManyRequests", headers={"Retry-After": 1})
    proxy.fault = lambda _request: rejection if generator.random() < rejection_rate else None
    for result in modes.run_tasks(build_task("wait_resources", definition=manifests, stable_for=10, timeout=120)):
        assert result["summary"]["ready"] == 10 * namespace_count
        assert "polled" not in result["msg"]


@pytest.mark.parametrize(("request_delay", "stable_for"), [(3.2, 10), (13, 0)])
def test_wait_on_slow_server_succeeds(modes, api, proxy, namespace, request_delay, stable_for):
    api.create_object(objects.build_minimal_object("ConfigMap", "one", namespace))
    proxy.fault = lambda _request: faults.build_delay(request_delay)
    for result in modes.run_tasks(
        build_task("wait_resources", kind="cm", stable_for=stable_for, timeout=120), modes=ALL_MODES
    ):
        assert result["ready"]


def test_stable_for_with_delayed_response_headers_succeeds_without_polling(modes, api, proxy, namespace):
    api.create_object(objects.build_deployment("web", namespace))
    proxy.fault = lambda _request: faults.build_delay(response_delay=0.7)
    for result in modes.run_tasks(build_task("wait_resources", resources="deploy/web", stable_for=2)):
        assert result["ready"]
        assert "polled" not in result["msg"]


def test_stable_for_on_slow_server_with_disconnected_watches_succeeds(modes, api, proxy, namespace):
    api.create_object(objects.build_minimal_object("ConfigMap", "one", namespace))

    def forward_then_disconnect(handler):
        threading.Timer(1.8, proxy.close_connections, [[handler.recorded_request]]).start()
        handler.forward_request()

    proxy.fault = lambda request: forward_then_disconnect if request.is_watch else faults.build_delay(0.5)
    for result in modes.run_tasks(build_task("wait_resources", kind="cm", stable_for=2)):
        assert result["ready"]


def test_watches_closed_early_resume_without_relisting(modes, api, proxy, namespace):
    api.create_object(objects.build_minimal_object("ConfigMap", "one", namespace))
    failing_deployment = api.create_object(objects.build_deployment("web", namespace, ready=False))
    api.create_object(
        objects.build_owned_pod(
            failing_deployment, "web-1", [objects.IMAGE_PULL_BACKOFF_CONTAINER], ready=False, nodeName="a"
        )
    )

    def forward_then_disconnect(handler):
        threading.Timer(2, proxy.close_connections, [[handler.recorded_request]]).start()
        handler.forward_request()

    proxy.fault = lambda request: (
        forward_then_disconnect if request.is_watch and request.query["timeoutSeconds"] != "1" else None
    )
    for stable, stuck in modes.run_tasks(
        build_task("wait_resources", resources=["cm/one"], stable_for=5),
        build_task("wait_resources", resources=["deploy/web"], stuck_timeout=5),
    ):
        assert stable["ready"]
        assert "stuck for 5s (stuck_timeout)" in stuck["msg"]
    for mode in modes.mode_names:
        requests = [request for request in proxy.get_requests(mode) if request.path.endswith("configmaps")]
        # The initial list, watches, and the confirming list. Consecutive lists are hedged duplicates.
        sequence = [is_watch for is_watch, _group in itertools.groupby(request.is_watch for request in requests)]
        assert sequence.count(False) == 2


def test_stuck_timeout_after_healthy_interval_restarts(modes, api, namespace):
    deployment = api.create_object(objects.build_deployment("web", namespace, ready=False))
    stuck_pod = objects.build_owned_pod(
        deployment, "web-1", [objects.IMAGE_PULL_BACKOFF_CONTAINER], ready=False, nodeName="a"
    )
    run = modes.start(build_task("wait_resources", resources=["deploy/web"], stable_for=30, stuck_timeout=9))
    modes.wait_for_watches(count=2)
    # Created only after every mode has started, so that the startup time does not count toward stuck_timeout.
    pod = api.create_object(stuck_pod)
    modes.assert_still_waiting(1)
    api.set_status(pod, {**objects.build_pod_status(), "containerStatuses": [objects.build_running_container(60)]})
    api.set_status(deployment, build_rollout_status())
    time.sleep(10)
    failure_time = time.monotonic()
    api.set_status(pod, stuck_pod["status"])
    assert all("stuck for 9s" in result["msg"] for result in run.get_host_results())
    assert all(record["end_time"] >= failure_time + 9 for record in run.read_records())


def test_diagnosis_on_slow_server_starts_before_the_deadline(modes, api, proxy, namespace):
    api.create_object(objects.build_deployment("frontend", namespace))
    proxy.fault = lambda _request: faults.build_delay(2)
    for result in modes.run_tasks(build_task("wait_resources", resources=["deploy/frontned"], timeout=20)):
        assert result["msg"].endswith("missing [did you mean frontend?]")
