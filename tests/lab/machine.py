"""One node as a simulated machine: power control, command execution and an SSH address."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.cluster import binaries
from tests.cluster.processes import wait_until

from . import artifacts

DISKS_VARIABLE = "KUBEREADY_DISKS"
BRIDGE = "lan"
NETWORK = "10.77.0"
GATEWAY = f"{NETWORK}.254"
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
# Both users may use sudo: USER without a password, PASSWORD_SUDO_USER with PASSWORD.
USER, PASSWORD_SUDO_USER, PASSWORD = "ops", "ops-password", "open-sesame"
KUBELET_DISABLED_FILE = "/run/kubelet-off"
CNI_BIN_DIRECTORY = "/opt/cni/bin"
REBOOT_REQUEST_FILE = "/run/reboot-requested"


def run_shell(command_line):
    subprocess.run(command_line, shell=True, check=True, env={"PATH": PATH})


class Machine:
    def __init__(self, number):
        self.number, self.name, self.address = number, f"node{number}", f"{NETWORK}.{number}"
        self.disk = Path(os.environ[DISKS_VARIABLE], self.name)
        self._unshare_process = self._init_pid = None

    @property
    def is_on(self):
        return self._unshare_process is not None

    def power_on(self):
        self.disk.mkdir(exist_ok=True)
        unshare_command = ["unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child"]
        with (self.disk / "console").open("ab") as console:
            self._unshare_process = subprocess.Popen(
                [*unshare_command, sys.executable, "-m", "tests.lab.init", str(self.number)],
                cwd=Path(__file__).parents[2],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                start_new_session=True,
            )
        children = Path(f"/proc/{self._unshare_process.pid}/task/{self._unshare_process.pid}/children")
        self._init_pid = int(wait_until(children.read_text, f"PID 1 of {self.name}"))
        # The MAC address is fixed, because the ARP caches of the other nodes keep it across a reboot.
        interface = f"eth0 address 02:77:00:00:00:{self.number:02} netns {self._init_pid}"
        run_shell(f"ip link add to-{self.name} master {BRIDGE} up type veth peer name {interface}")

    def wait_for_boot(self):
        def has_booted():
            assert self._unshare_process.poll() is None, (self.disk / "console").read_text()[-3000:]
            return self.get_host_path("/run/booted").exists()

        wait_until(has_booted, f"{self.name} to boot", timeout=180)

    def boot_and_wait(self):
        self.power_on()
        self.wait_for_boot()

    def power_off(self):
        # Delete the link first, so that peers get no FIN or RST, as in a real power failure.
        run_shell(f"ip link delete to-{self.name}")
        os.kill(self._init_pid, signal.SIGKILL)
        self._unshare_process.wait()
        self._unshare_process = None

    def reboot_if_requested(self):
        """Reboot if `shutdown` was run on the node, and return whether it was."""
        is_requested = self.get_host_path(REBOOT_REQUEST_FILE).exists()
        if is_requested:
            # As on a real machine, the `shutdown` command returns before the reboot.
            wait_until(lambda: not self.run("pgrep -x sudo; true"), "shutdown to return")
            time.sleep(1)
            self.power_off()
            self.boot_and_wait()
        return is_requested

    def stop_kubelet(self):
        self.run(f"touch {KUBELET_DISABLED_FILE}; kill -9 $(cat /run/kubelet.pid)")

    def start_kubelet(self):
        self.get_host_path(KUBELET_DISABLED_FILE).unlink(missing_ok=True)

    def restart_kubelet(self):
        """Kill the kubelet, and wait until the one that PID 1 starts next has read its configuration."""
        self.run("pid=$(cat /run/kubelet.pid); kill -9 $pid; while [ -e /proc/$pid ]; do sleep 0.1; done")
        wait_until(lambda: self.run("ss -Hltn sport = 10250"), f"the kubelet of {self.name} to listen")

    def get_host_path(self, node_path):
        return Path(f"/proc/{self._init_pid}/root{node_path}")

    def run(self, command_line, stdin=""):
        env = {"PATH": PATH, "HOME": "/root", "KUBECONFIG": "/etc/kubernetes/admin.conf"}
        command = ["nsenter", f"--target={self._init_pid}", "--all", "sh", "-c", command_line]
        completed = subprocess.run(command, input=stdin, env=env, capture_output=True, text=True, check=False)
        assert completed.returncode == 0, f"{command_line}: {completed.stdout}{completed.stderr}"
        return completed.stdout

    @property
    def host_vars(self):
        """The node's Ansible inventory variables."""
        ssh_options = (
            "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=ERROR -o ServerAliveInterval=5"
        )
        return {
            "ansible_host": self.address,
            "ansible_user": USER,
            "ansible_python_interpreter": binaries.get_bare_python(),
            "ansible_remote_tmp": "~/.ansible/tmp",
            "ansible_ssh_private_key_file": artifacts.ARTIFACT_DIRECTORY / "user",
            "ansible_ssh_executable": binaries.get_openssh_prefix() / "bin/ssh",
            "ansible_ssh_transfer_method": "piped",
            "ansible_control_path_dir": self.disk.parent / "ssh",
            "ansible_ssh_args": f"-F /dev/null -o ControlMaster=auto -o ControlPersist=20s {ssh_options}",
        }
