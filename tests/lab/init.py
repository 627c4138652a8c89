"""PID 1 of a node. Its root file system is an overlay of the host's root, and persists across reboots."""

import os
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

from tests.cluster import binaries
from tests.cluster.processes import wait_until

from . import artifacts
from .machine import (
    CNI_BIN_DIRECTORY,
    GATEWAY,
    KUBELET_DISABLED_FILE,
    PASSWORD,
    PASSWORD_SUDO_USER,
    PATH,
    REBOOT_REQUEST_FILE,
    USER,
    Machine,
    run_shell,
)

# The kubelet writes these sysctls unless they already have these values.
_KUBELET_SYSCTLS = {
    "kernel/keys/root_maxbytes": 25000000,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}
_KUBELET_COMMAND = [
    "kubelet",
    "--config=/var/lib/kubelet/config.yaml",
    "--kubeconfig=/etc/kubernetes/kubelet.conf",
    "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf",
]


def bind_mount(source, target, read_only=False):
    run_shell(f"mount --bind {source} {target}")
    if read_only:
        run_shell(f"mount -o remount,bind,ro {target}")


def mount_disk(disk):
    root = disk / "root"
    for subdirectory in ("root", "upper", "work"):
        (disk / subdirectory).mkdir(exist_ok=True)
    run_shell(f"mount -t overlay overlay -o lowerdir=/,upperdir={disk}/upper,workdir={disk}/work {root}")
    # containerd mounts overlays, and their upper directories cannot be on another overlay.
    for name in ("containerd", "kubelet"):
        for directory in (disk / name, root / "var/lib" / name):
            directory.mkdir(exist_ok=True)
        bind_mount(disk / name, root / "var/lib" / name)
    # The cache may be on another mounted file system, which the overlay does not include.
    cache = root / binaries.CACHE_DIRECTORY.relative_to("/")
    cache.mkdir(parents=True, exist_ok=True)
    for parent in cache.relative_to(root).parents:
        (root / parent).chmod((root / parent).stat().st_mode | 0o001)
    bind_mount(binaries.CACHE_DIRECTORY, cache, read_only=True)
    return root


def mount_devices(root):
    run_shell(f"mount -t tmpfs -o mode=755 tmpfs {root}/run; mount -t tmpfs -o mode=755 tmpfs {root}/dev")
    run_shell(f"cd /dev; cp -a null zero full random urandom tty {root}/dev; mkdir {root}/dev/pts {root}/dev/shm")
    run_shell(f"mount -t devpts -o newinstance,ptmxmode=666 devpts {root}/dev/pts")
    for name, target in {"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "kmsg": "null"}.items():
        (root / "dev" / name).symlink_to(target)


def mount_kernel(root):
    """Mount /proc and /sys. cgroups and sysctls are read-only, except the sysctls of the node's network namespace."""
    run_shell(f"mount -t proc proc {root}/proc; mount -t sysfs -o ro sysfs {root}/sys")
    run_shell(f"mount --rbind /sys/fs/cgroup {root}/sys/fs/cgroup")
    for line in Path("/proc/self/mounts").read_text().splitlines():
        if line.split()[1].startswith(f"{root}/sys/fs/cgroup"):
            run_shell(f"mount -o remount,bind,ro {line.split()[1]}")
    settings = root / "proc/sys"
    bind_mount(settings, settings)
    bind_mount(settings / "net", settings / "net")
    run_shell(f"mount -o remount,bind,ro {settings}")
    for number, (name, value) in enumerate({**_KUBELET_SYSCTLS, "kernel/random/boot_id": uuid.uuid4()}.items()):
        placeholder = root / f"run/setting-{number}"
        placeholder.write_text(f"{value}\n")
        bind_mount(placeholder, settings / name)


def write_file(path, content, mode=0o644):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(content)
    path.chmod(mode)


def configure_node(machine, programs):
    """Install the files, programs and users that a machine image would contain."""
    write_file("/etc/resolv.conf", f"nameserver {GATEWAY}\n")
    write_file("/etc/hosts", f"127.0.0.1 localhost\n{machine.address} {machine.name}\n")
    write_file("/etc/machine-id", f"{uuid.uuid4().hex}\n")
    run_shell("rm -rf /usr/bin/systemctl /bin/systemctl /usr/local/bin/kubectl /etc/kubernetes /etc/cni /root/.kube")
    # The cache is read-only on a node, so a test can only remove a CNI plugin through these links.
    run_shell(f"rm -rf {CNI_BIN_DIRECTORY}; mkdir -p {CNI_BIN_DIRECTORY}")
    run_shell(f"ln -s {artifacts.ARTIFACT_DIRECTORY}/debian/usr/lib/cni/* {CNI_BIN_DIRECTORY}")
    run_shell("mkdir -p /etc/cni/net.d /var/empty; id sshd || useradd --system sshd")
    for program in programs:
        run_shell(f"ln -sf {program} /usr/bin/")
    # With --rootless=true, runc does not need writable cgroups.
    write_file(
        "/usr/bin/runc", f'#!/bin/sh\nexec {artifacts.find_unpacked_program("runc")} --rootless=true "$@"\n', 0o755
    )
    write_file(
        "/etc/containerd/config.toml",
        f"""version = 2
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{artifacts.PAUSE_IMAGE}"
        disable_apparmor = true
        disable_cgroup = true
        restrict_oom_score_adj = true
        cni.bin_dir = "{CNI_BIN_DIRECTORY}"
        """,
    )
    for user in (USER, PASSWORD_SUDO_USER):
        run_shell(f"useradd --create-home {user}; echo {user}:{PASSWORD} | chpasswd")
    # As on RHEL, sudo's PATH has no /usr/local/bin.
    sudo_rules = [f"{USER} ALL=(ALL) NOPASSWD: ALL", f"{PASSWORD_SUDO_USER} ALL=(ALL) ALL", "root ALL=(ALL) ALL"]
    write_file("/etc/sudoers", "\n".join([f'Defaults secure_path="{PATH}"', *sudo_rules, ""]), 0o440)
    write_file("/sbin/shutdown", f"#!/bin/sh\ntouch {REBOOT_REQUEST_FILE}\n", 0o755)
    write_file("/etc/ssh/lab_keys", (artifacts.ARTIFACT_DIRECTORY / "user.pub").read_text())


def start_daemon(argv):
    with open(f"/var/log/{Path(argv[0]).name}.log", "ab") as log:
        return subprocess.Popen(argv, stdout=log, stderr=log, env={"PATH": PATH})


def start_services(sshd, is_first_boot):
    start_daemon(["containerd"])
    wait_until(Path("/run/containerd/containerd.sock").exists, "containerd")
    for image in (artifacts.ARTIFACT_DIRECTORY / "images").iterdir() if is_first_boot else ():
        run_shell(f"ctr -n k8s.io images import {image}")
    settings = ["StrictModes=no", "AuthorizedKeysFile=/etc/ssh/lab_keys", f"SetEnv=PATH={PATH}"]
    run_shell(
        f"{sshd} -f /dev/null -h {artifacts.ARTIFACT_DIRECTORY}/host {' '.join(f'-o {option}' for option in settings)}"
    )


def run_kubelet_supervisor():
    """Reap child processes and, like a systemd unit, start the kubelet whenever it is configured and not running."""
    kubelet = None
    while True:
        with suppress(ChildProcessError):
            while pid := os.waitpid(-1, os.WNOHANG)[0]:
                if kubelet and pid == kubelet.pid:
                    kubelet = None
        if not kubelet and Path("/var/lib/kubelet/config.yaml").exists() and not Path(KUBELET_DISABLED_FILE).exists():
            kubelet = start_daemon(_KUBELET_COMMAND)
            Path("/run/kubelet.pid").write_text(str(kubelet.pid))
        time.sleep(0.5)


def main(machine):
    programs = [binaries.get_kubernetes_binary(name) for name in ("kubeadm", "kubelet", "kubectl")]
    programs += map(artifacts.find_unpacked_program, ("containerd", "containerd-shim-runc-v2", "ctr"))
    sshd, is_first_boot = binaries.get_openssh_prefix() / "bin/sshd", not (machine.disk / "upper").exists()
    root = mount_disk(machine.disk)
    mount_devices(root)
    mount_kernel(root)
    os.chdir(root)
    run_shell("mkdir -p old; pivot_root . old; cd /; umount -l /old; mount --make-rshared /")
    os.chdir("/")
    wait_until(lambda: "eth0" in Path("/proc/net/dev").read_text(), "interface eth0")
    run_shell(f"hostname {machine.name}; ip link set lo up; ip link set eth0 up")
    run_shell(f"ip address add {machine.address}/24 dev eth0; ip route add default via {GATEWAY}")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    if is_first_boot:
        configure_node(machine, programs)
    start_services(sshd, is_first_boot)
    Path("/run/booted").touch()
    run_kubelet_supervisor()


main(Machine(int(sys.argv[1])))
