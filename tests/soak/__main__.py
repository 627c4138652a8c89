"""`make soak`: waits on flapping objects under random faults, checked against a log of when they were ready."""

import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import urllib3

from tests.cluster.control_plane import ControlPlane
from tests.cluster.processes import install_exit_handlers
from tests.cluster.proxy import Proxy
from tests.support.ansible import AnsibleRunner

from .intervals import exclude_intervals
from .oracle import SHORT_TIMEOUT
from .session import SHORT_WAIT_COUNT, Session

# One session for each entry. More sessions starve the proxy and the API server on two cores.
SESSION_MODES = ["in_process", "in_process", "remote_agent", "kubectl_transport"]
# A request with no injected fault that takes longer (in seconds) shows an overloaded machine, which counts as a fault.
SLOW_REQUEST_THRESHOLD = 0.5
CORRECT_CLASSIFICATIONS = ("success", "timeout")
INCORRECT_CLASSIFICATIONS = ("false success", "false failure", "overrun")


def restart_api_server_periodically(control_plane, sessions, rng):
    """Restart the API server at random times until the sessions end, and return the outage intervals."""
    outages, next_restart_time = [], time.monotonic() + rng.uniform(20, 60)
    while any(session.is_running for session in sessions):
        time.sleep(0.5)
        if time.monotonic() > next_restart_time:
            start_time = time.monotonic()
            control_plane.kill_api_server()
            control_plane.start_api_server()
            outages.append((start_time, time.monotonic()))
            next_restart_time = time.monotonic() + rng.uniform(40, 80)
    return outages


def measure_slow_intervals(control_plane, sessions):
    """Ping the API server through a proxy with no faults, and return the intervals in which a ping was slow."""
    intervals, ca_file = [], str(control_plane.ca_file)
    with Proxy(control_plane) as proxy:
        while any(session.is_running for session in sessions):
            start_time = time.monotonic()
            with suppress(urllib3.exceptions.HTTPError), urllib3.PoolManager(ca_certs=ca_file) as pool:
                pool.request("GET", proxy.get_url("latency-probe") + "/livez/ping", retries=False, timeout=10)
            if time.monotonic() - start_time > SLOW_REQUEST_THRESHOLD:
                intervals.append((start_time, time.monotonic()))
            time.sleep(0.3)
    return intervals


def report_outcomes(short_outcomes, long_outcomes):
    """Print the incorrect outcomes and the totals, and return whether the soak passed."""
    incorrect_outcomes = [
        outcome for outcome in short_outcomes + long_outcomes if outcome.classification in INCORRECT_CLASSIFICATIONS
    ]
    for classification, session, record, timeline in incorrect_outcomes:
        print(f"{classification} in {session.name} ({session.mode}), with {timeline}: {record['result']['msg']}")
    counts = Counter(outcome.classification for outcome in short_outcomes)
    print(", ".join(f"{name} {counts[name]}" for name in CORRECT_CLASSIFICATIONS + INCORRECT_CLASSIFICATIONS))
    max_duration = max(outcome.duration for outcome in short_outcomes)
    print(f"The longest task took {max_duration:.2f}s, with a timeout of {SHORT_TIMEOUT}s.")
    success_count = sum(outcome.classification == "success" for outcome in long_outcomes)
    print(
        f"Under a persistent fault, {success_count} of {len(long_outcomes)} waits on ready objects succeeded, "
        f"the slowest in {max(outcome.duration for outcome in long_outcomes):.0f}s."
    )
    return not incorrect_outcomes and all(counts[name] for name in CORRECT_CLASSIFICATIONS)


def main(seed):
    install_exit_handlers()
    # The runner exits before the pool: after a signal, the pool's threads end only once the playbooks are killed.
    with (
        tempfile.TemporaryDirectory() as directory,
        ControlPlane() as control_plane,
        ThreadPoolExecutor(len(SESSION_MODES)) as pool,
        AnsibleRunner(Path(directory)) as ansible,
    ):
        sessions = [Session(index, mode, seed, control_plane, ansible) for index, mode in enumerate(SESSION_MODES)]
        for session in sessions:
            session.start_short_waits()
            time.sleep(1)
        start_time = time.monotonic()
        latency_probe = pool.submit(measure_slow_intervals, control_plane, sessions)
        outages = restart_api_server_periodically(control_plane, sessions, random.Random(seed))
        slow_intervals = latency_probe.result()
        slow_seconds = sum(end - start for start, end in exclude_intervals(slow_intervals, outages))
        slow_fraction = slow_seconds / (time.monotonic() - start_time)
        short_outcomes = [
            outcome for session in sessions for outcome in session.classify_short_waits(outages + slow_intervals)
        ]
        long_outcomes = [outcome for outcomes in pool.map(Session.run_long_waits, sessions) for outcome in outcomes]
    wait_count = len(sessions) * SHORT_WAIT_COUNT
    fault_count = sum(session.fault_injector.fault_count for session in sessions)
    print(f"Seed {seed}: {wait_count} waits, {fault_count} faults, {len(outages)} API server restarts.")
    print(f"The machine was overloaded for {slow_fraction:.0%} of the time.")
    return 0 if report_outcomes(short_outcomes, long_outcomes) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1] if sys.argv[1:] else "1"))
