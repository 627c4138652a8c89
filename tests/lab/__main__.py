"""`python -m tests.lab COMMAND...` runs a command in the namespaces that contain the nodes.

The namespaces have no external route. When their PID 1 exits, the kernel removes every process, link and mount in them.
"""

import os
import subprocess
import sys
import tempfile

from tests.cluster.processes import set_parent_death_signal

from . import artifacts
from .machine import BRIDGE, DISKS_VARIABLE, GATEWAY, run_shell


def run_in_new_namespaces(command):
    missing_requirement = artifacts.find_missing_requirement()
    if missing_requirement:
        return f"The tests on real nodes need {missing_requirement}. `make test` does not."
    artifacts.fetch_artifacts()
    with tempfile.TemporaryDirectory(prefix="kubeready-disks-") as disks_directory:
        unshare_command = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        return subprocess.call(
            [*unshare_command, sys.executable, "-m", "tests.lab", *command],
            env={**os.environ, DISKS_VARIABLE: disks_directory},
            preexec_fn=set_parent_death_signal,
        )


def run_as_init(command):
    """As PID 1, create the bridge, run `command`, and reap orphaned processes until it exits."""
    run_shell(f"mount -t tmpfs tmpfs {os.environ[DISKS_VARIABLE]}")
    run_shell("ip link set lo up")
    run_shell(f"ip link add {BRIDGE} up type bridge")
    run_shell(f"ip address add {GATEWAY}/24 dev {BRIDGE}")
    child = subprocess.Popen(command)
    while True:
        pid, wait_status = os.wait()
        if pid == child.pid:
            return os.waitstatus_to_exitcode(wait_status)


sys.exit(
    run_as_init(sys.argv[1:])
    if os.getpid() == 1 and DISKS_VARIABLE in os.environ
    else run_in_new_namespaces(sys.argv[1:])
)
