"""A wait recovers from a fault that clears before the deadline, and reports a fault that does not."""

import itertools
import signal
import time

import pytest

from tests.cluster import faults, objects
from tests.cluster.objects import build_condition, build_object
from tests.cluster.processes import reserve_port, wait_until
from tests.support.ansible import build_task
from tests.support.modes import ALL_MODES, exclude_node_leases

from .common import SHORT_TIMEOUT_SECONDS, build_web_task, start_with_blocked_confirmation, wait_for_progress


def test_api_server_down_at_start_and_restarted_later_is_retried(modes, control_plane, api, namespace):
    deployment = api.create_object(objects.build_deployment("web", namespace, ready=False))
    direct_options = {"kubeconfig": control_plane.kubeconfig, "namespace": namespace}
    control_plane.kill_api_server()
    try:
        run = modes.start(
            build_web_task(timeout=0, **direct_options),
            build_task("wait_api", kubeconfig=control_plane.kubeconfig, timeout=120),
            build_web_task(timeout=120),
            modes=ALL_MODES,
        )
        modes.wait_for_tasks(1)
    finally:
        control_plane.start_api_server()
    modes.wait_for_watches()
    control_plane.kill_api_server()
    control_plane.start_api_server()
    api.set_status(deployment, objects.build_rollout_status())
    for down, up, restarted in run.get_host_results():
        assert "refused" in down["msg"]
        assert down["server"] == up["server"] == control_plane.server
        assert down["summary"]["missing"] == 0
        assert up["version"] == api.send_request("GET", "/version")["gitVersion"]
        assert restarted["ready"]


def test_error_responses_are_retried_with_backoff_and_reported(modes, api, proxy, namespace):
    api.create_object(objects.build_deployment("web", namespace))
    proxy.fault = lambda _request: faults.build_rejection(503, "ServiceUnavailable", "etcd is unavailable")
    run = modes.start(build_web_task(timeout=SHORT_TIMEOUT_SECONDS), build_web_task(), modes=ALL_MODES)
    modes.wait_for_tasks(1)
    responses = [
        faults.build_rejection(500, "InternalError"),
        faults.build_response(502, "no server"),
        faults.build_response(200, "<html>login</html>"),
        faults.build_response(200, {}),
    ]
    response_cycle = itertools.cycle(responses)
    proxy.fault = lambda _request: next(response_cycle)
    modes.wait_for_requests(7, since=time.monotonic())
    modes.assert_still_waiting(0, finished_tasks=1)
    for mode in ("in_process", "remote_agent"):
        *_earlier, previous, last = exclude_node_leases(proxy.get_requests(mode))
        assert last.start_time - previous.start_time > 0.9
    proxy.clear_fault()
    for unavailable, recovered in run.get_host_results():
        assert "the server answered 503: etcd is unavailable" in unavailable["msg"]
        assert recovered["ready"]


def test_retry_after_header_delays_the_next_request(modes, api, proxy, namespace):
    api.create_object(objects.build_deployment("web", namespace))
    rejection = faults.build_rejection(429, "TooManyRequests", headers={"Retry-After": 3})

    def list_requests(mode):
        return exclude_node_leases(proxy.get_requests(mode))

    proxy.fault = lambda request: rejection if list_requests(request.client)[:1] == [request] else None
    assert all(result["ready"] for result in modes.run_tasks(build_web_task(), modes=ALL_MODES))
    for mode in ALL_MODES:
        first, second, *_later = list_requests(mode)
        assert second.start_time - first.start_time >= 3


def test_bad_request_response_fails_immediately(modes):
    for result in modes.run_tasks(
        build_task("wait_resources", kind="pod", field_selectors="spec.colour=red"), modes=ALL_MODES
    ):
        assert result["failed"]
        assert result["elapsed"] < 30
        assert "field label not supported: spec.colour" in result["msg"]


def test_connection_frozen_at_start_times_out_then_is_retried(modes, api, proxy, namespace):
    api.create_object(objects.build_deployment("web", namespace))

    def select_fault(request):
        """Freeze every request of the first task, and the first request of the second task."""
        web_request_count = sum("%3Dweb" in other.url for other in proxy.get_requests(request.client))
        return faults.freeze_request if web_request_count <= 1 else None

    proxy.fault = select_fault
    frozen_task = build_task("wait_resources", resources=["deploy/other"], timeout=SHORT_TIMEOUT_SECONDS)
    for frozen, recovered in modes.run_tasks(frozen_task, build_web_task(), modes=ALL_MODES):
        assert SHORT_TIMEOUT_SECONDS <= frozen["elapsed"] < 30
        assert "no response yet from https://127.0.0.1:" in frozen["msg"]
        assert recovered["ready"]


def test_frozen_watch_is_detected_and_replaced(modes, api, proxy, namespace):
    deployment = api.create_object(objects.build_deployment("web", namespace, ready=False))
    run = modes.start(build_web_task(), modes=ALL_MODES)
    modes.wait_for_watches()
    for watch in proxy.get_open_watches():
        watch.is_frozen = True
    api.set_status(deployment, objects.build_rollout_status())
    assert all(result["ready"] for result in run.get_host_results())
    # The periodic relist would find the change only after 60 s.
    assert all(record["result"]["elapsed"] < 50 for record in run.read_records())


def test_frozen_watch_with_stale_ready_object_does_not_succeed(modes, api, proxy, namespace):
    """The Node watch is frozen when the node becomes NotReady and the Deployment becomes ready."""
    node, deployment = (
        api.create_object(objects.build_node("a")),
        api.create_object(objects.build_deployment("web", namespace, ready=False)),
    )
    run = modes.start(build_task("wait_resources", resources=["node/a", "deploy/web"]), modes=ALL_MODES)
    modes.wait_for_watches(count=2)
    for watch in proxy.get_open_watches():
        watch.is_frozen = watch.path.endswith("nodes")
    api.set_status(node, objects.build_node_status(ready=False))
    api.set_status(deployment, objects.build_rollout_status())
    modes.assert_still_waiting(1.5)
    api.set_status(node, objects.build_node_status())
    assert all(result["ready"] for result in run.get_host_results())


def test_stable_for_interruption_behind_frozen_watch_restarts_the_timer(modes, api, proxy):
    node = api.create_object(objects.build_node("a"))
    with start_with_blocked_confirmation(modes, build_task("wait_nodes", stable_for=5), "/nodes") as run:
        for request in proxy.requests:
            request.is_frozen = request.is_watch
        # Separates the restarted timer from the original one.
        time.sleep(1)
        api.set_status(node, objects.build_node_status(ready=False))
        recovery_time = time.monotonic()
        api.set_status(node, objects.build_node_status())
    assert all(result["ready"] for result in run.get_host_results())
    assert all(record["end_time"] >= recovery_time + 5 for record in run.read_records())


def test_api_server_without_etcd_is_not_reported_ready(modes, control_plane, api, namespace):
    api.create_object(objects.build_deployment("web", namespace))
    control_plane.send_signal_to_etcd(signal.SIGSTOP)
    try:
        results = modes.run_tasks(build_web_task(timeout=2))
    finally:
        control_plane.send_signal_to_etcd(signal.SIGCONT)
        wait_until(lambda: api.is_available("/readyz"), "etcd")
    for result in results:
        assert not result["ready"]


def test_expired_and_truncated_responses_lose_no_object(modes, api, proxy, namespace):
    for index in range(501):
        api.create_object(build_object("v1", "ConfigMap", f"c{index}", namespace))
    mode_names = (*ALL_MODES, "plain_module")
    queued_faults = {
        mode: {
            "continue": [faults.build_rejection(410, "Expired"), faults.truncate_response],
            "watch": [faults.send_expired_event, faults.truncate_response],
        }
        for mode in mode_names
    }

    def select_fault(request):
        responders = next((queue for key, queue in queued_faults[request.client].items() if key in request.query), None)
        return responders.pop(0) if responders else None

    proxy.fault = select_fault
    run = modes.start(build_task("wait_resources", kind="cm", count=503), modes=mode_names)
    modes.wait_until(lambda mode: not queued_faults[mode]["watch"], "the watch that is truncated")
    api.create_object(build_object("v1", "ConfigMap", "truncated", namespace))
    api.create_object(build_object("v1", "ConfigMap", "last", namespace))
    for result in run.get_host_results():
        assert result["summary"]["ready"] == 503


@pytest.mark.parametrize("is_compressed", [True, False])
def test_large_list_truncated_response_is_read_again(modes, api, proxy, namespace, is_compressed):
    # The API server compresses only responses larger than 128 kB.
    api.create_objects(
        build_object("v1", "ConfigMap", f"c{index}", namespace, data={"text": "word " * 40_000}) for index in range(4)
    )
    modes.write_kubeconfigs(**{"disable-compression": not is_compressed})
    proxy.fault = lambda request: faults.truncate_response if len(proxy.get_requests(request.client)) == 1 else None
    for result in modes.run_tasks(build_task("wait_resources", kind="cm", extract="length(data.text)")):
        assert [row["value"] for row in result["resources"]] == [200_000] * 4
    assert sum(request.is_truncated for request in proxy.requests) == len(modes.mode_names)
    assert {request.headers["Accept-Encoding"] == "gzip" for request in proxy.requests} == {is_compressed}


def test_watches_that_always_fail_fall_back_to_polling(modes, api, proxy, namespace):
    api.create_object(objects.build_deployment("web", namespace))
    proxy.fault = lambda request: faults.build_response(502, "Bad Gateway") if request.is_watch else None
    assert all(result["ready"] for result in modes.run_tasks(build_web_task(stable_for=2, poll_interval=0.5)))


def test_crd_changed_deleted_and_recreated_mid_wait_is_rediscovered(modes, api, namespace, group):
    crd = api.create_object(objects.build_crd("Widget", group))
    widget = api.create_object(build_object(f"{group}/v1", "Widget", "one", namespace))
    selection = {"kind": "Widget", "api_version": f"{group}/v1", "name": "one"}
    run = modes.start(
        *(build_task("wait_resources", **selection, state=state) for state in ("ready", "absent", "ready")),
        modes=ALL_MODES,
    )
    modes.wait_for_watches()
    versions = api.get_object(crd)["spec"]["versions"]
    api.patch_object(crd, {"spec": {"versions": [*versions, {**versions[0], "name": "v2", "storage": False}]}})
    api.set_status(widget, {"conditions": [build_condition("Ready")]})
    modes.wait_for_tasks(1)
    modes.assert_still_waiting(finished_tasks=1)
    api.delete_object(crd)
    modes.wait_for_tasks(2)
    wait_until(lambda: not api.is_available(api.get_object_path(crd)), "the CRD to be deleted")
    modes.assert_still_waiting(finished_tasks=2)
    api.create_object(objects.build_crd("Widget", group))
    wait_until(lambda: api.is_available(api.get_object_path(widget).removesuffix("/one")), "the new CRD")
    api.create_object(build_object(f"{group}/v1", "Widget", "one", namespace, status={"phase": "Ready"}))
    for results in run.get_host_results():
        assert [result["ready"] for result in results] == [True] * 3


@pytest.fixture
def unavailable_group(api, group):
    service = api.create_object(objects.build_unavailable_api_service(f"unavailable.{group}"))
    wait_until(lambda: api.get_object(service).get("status", {}).get("conditions"), "the APIService's conditions")
    yield f"unavailable.{group}"
    api.delete_object(service)


def test_unavailable_api_service_blocks_only_its_own_kinds(modes, api, namespace, group, unavailable_group):
    kind = f"Only{namespace[2:]}"
    api.create_object(objects.build_crd(kind, group, status=False))
    api.create_object(build_object(f"{group}/v1", kind, "one", namespace))
    for unrelated, affected in modes.run_tasks(
        build_task("wait_resources", kind=kind, name="one"),
        build_task(
            "wait_resources",
            kind="Metric",
            api_version=f"{unavailable_group}/v1",
            name="one",
            state="absent",
            timeout=0,
        ),
        modes=ALL_MODES,
    ):
        assert unrelated["ready"]
        assert affected["failed"]
        assert f"{unavailable_group}/v1 is unavailable" in affected["msg"]


def test_stable_for_during_outage_restarts_the_timer(modes, api, proxy, namespace):
    """The server is unreachable while one of two objects is ready, and again during stable_for."""
    api.create_object(objects.build_node("a"))
    deployment = api.create_object(objects.build_deployment("web", namespace, ready=False))
    run = modes.start(
        build_task("wait_resources", resources=["node/a", "deploy/web"], stable_for=12, timeout=120), modes=ALL_MODES
    )

    def simulate_outage(during_outage):
        proxy.fault = lambda _request: faults.drop_connection
        proxy.close_connections()
        during_outage()
        # Wait until the outage is reported: after a shorter one, the watches resume and the timer keeps running.
        wait_for_progress(modes, "cannot reach|kubectl:|kubectl got no response")
        recovery_time = time.monotonic()
        proxy.clear_fault()
        return recovery_time

    modes.wait_for_watches(count=2)
    simulate_outage(lambda: api.set_status(deployment, objects.build_rollout_status()))
    wait_for_progress(modes, "waiting for stable_for")
    recovery_time = simulate_outage(lambda: None)
    assert all(result["ready"] for result in run.get_host_results())
    assert all(record["end_time"] >= recovery_time + 12 for record in run.read_records())


def test_wait_api_on_failure_names_readyz_checks_credentials_or_connection(modes, control_plane, proxy):
    readyz_body = (
        "[+]ping ok\n[-]etcd failed: reason withheld\n[-]informer-sync failed: reason withheld\nreadyz check failed\n"
    )
    proxy.fault = lambda request: faults.build_response(500, readyz_body) if request.path == "/readyz" else None
    for result in modes.run_tasks(build_task("wait_api", timeout=0), modes=ALL_MODES):
        assert result["msg"].endswith("these /readyz checks fail: etcd, informer-sync")
    with reserve_port() as reserved_socket:
        closed_address = f"127.0.0.1:{reserved_socket.getsockname()[1]}"
        for anonymous, unreachable in modes.run_tasks(
            build_task("wait_api", host=control_plane.server, ca_cert=control_plane.ca_file, timeout=0),
            build_task("wait_api", host=closed_address, timeout=0),
            defaults={"kubeconfig": None},
        ):
            assert "answered 403, and no credentials were sent" in anonymous["msg"]
            assert (
                unreachable["msg"]
                == f"Not ready. API server: cannot reach https://{closed_address}: Connection refused"
            )
