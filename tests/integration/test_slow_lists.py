"""A list that is expensive for the API server is not multiplied by hedging."""

import threading
import time

from tests.cluster import objects
from tests.support.ansible import build_task

LIST_COST_SECONDS = 3


def test_deployment_with_expensive_pod_list_is_ready_within_four_lists(modes, api, proxy, namespace):
    deployment = api.create_object(objects.build_deployment("web", namespace))
    api.create_object(objects.build_owned_pod(deployment, "web-1", [objects.build_running_container(600)]))
    running_lists, pod_lists = set(), []

    def forward_after_work(handler):
        """Concurrent lists share one CPU, and the server finishes a list even if its client has disconnected."""
        pod_lists.append(handler.recorded_request)
        running_lists.add(threading.get_ident())
        remaining_seconds = LIST_COST_SECONDS
        while remaining_seconds > 0 and not proxy.closed.is_set():
            time.sleep(0.05)
            remaining_seconds -= 0.05 / len(running_lists)
        running_lists.discard(threading.get_ident())
        handler.forward_request()

    proxy.fault = lambda request: (
        forward_after_work if request.path.endswith("/pods") and not request.is_watch else None
    )
    task = build_task("wait_resources", resources="deploy/web", stable_for=1, timeout=40)
    [result] = modes.run_tasks(task, modes=["in_process"])
    assert 1 <= len(pod_lists) <= 4
    assert result["ready"]
