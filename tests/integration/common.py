"""Helpers that several integration tests share. Most of them keep an outcome independent of the machine's speed."""

import re
import threading
from contextlib import contextmanager

from tests.support.ansible import build_task

# For a task that must time out with a message about the cluster. It covers the startup of the remote agent or kubectl,
# and the first reads, on an overloaded machine.
SHORT_TIMEOUT_SECONDS = 8


def build_web_task(keywords=None, **options):
    """Return a task that waits for the Deployment `web`."""
    return build_task("wait_resources", keywords, resources=["deploy/web"], **options)


def wait_for_progress(modes, pattern):
    """Wait until the latest progress line of each mode matches the regular expression `pattern`."""

    def has_matching_line(mode):
        # A line names its host only in a play with several hosts.
        prefix = f"  [{mode}]" if len(modes.mode_names) > 1 else "  "
        lines = [line for line in modes.run.stderr.splitlines() if line.startswith(prefix) and " left: " in line]
        return lines and re.search(pattern, lines[-1])

    modes.wait_until(has_matching_line, f"a progress line that matches {pattern!r}")


def count_distinct_queries(requests):
    """Count `requests` without hedged duplicates and renewed watches, whose number grows with time."""
    return len(
        {
            (request.path, request.is_watch, request.query.get("fieldSelector"), request.query.get("labelSelector"))
            for request in requests
        }
    )


@contextmanager
def start_with_blocked_confirmation(modes, task, path_suffix, /, **start_options):
    """Start `task`, and yield its run once every mode has sent a watch request on a path that ends in `path_suffix`.

    Until the block exits, the proxy holds the confirming list on that path. So the `stable_for` of a mode that starts
    early cannot end before the test has injected its interruption.
    """
    proxy, released = modes.proxy, threading.Event()
    original_fault = proxy.fault

    def has_sent_watch(mode):
        return any(request.is_watch and request.path.endswith(path_suffix) for request in proxy.get_requests(mode))

    def block_confirming_list(request):
        if not request.is_watch and request.path.endswith(path_suffix) and has_sent_watch(request.client):
            released.wait()
        return original_fault(request)

    proxy.fault = block_confirming_list
    try:
        run = modes.start(task, **start_options)
        modes.wait_until(has_sent_watch, f"a watch request for {path_suffix}")
        yield run
    finally:
        released.set()
