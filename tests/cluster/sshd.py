"""A real sshd on loopback, which authenticates only the current user, with a temporary key."""

import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from . import binaries
from .processes import kill_process, reserve_port, spawn_process, wait_until


def _write_account_files(directory, login_shell):
    """Write passwd and group files for nss_wrapper, and return the environment variables that select them.

    They give the login user an empty home directory, and define the privilege separation user that sshd needs as root.
    """
    home = directory / "home"
    home.mkdir()
    uid, gid = os.getuid(), os.getgid()
    (directory / "passwd").write_text(
        f"target:x:{uid}:{gid}::{home}:{login_shell}\nsshd:x:65533:65533::/var/empty:/bin/false\n"
    )
    (directory / "group").write_text(f"target:x:{gid}:\n")
    if uid == 0:
        Path("/var/empty").mkdir(0o755, exist_ok=True)
    return {"NSS_WRAPPER_PASSWD": str(directory / "passwd"), "NSS_WRAPPER_GROUP": str(directory / "group")}


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def run_ssh_target(directory, python, path=(), login_shell="/bin/sh"):
    """Yield the inventory variables of a host whose PATH begins with the directories in `path`."""
    prefix = binaries.get_openssh_prefix()
    directory.mkdir()
    for key in ("host", "user"):
        subprocess.run([prefix / "bin/ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / key], check=True)
    with reserve_port() as reservation:
        port = reservation.getsockname()[1]
        settings = {
            "ListenAddress": f"127.0.0.1:{port}",
            "HostKey": directory / "host",
            "AuthorizedKeysFile": directory / "user.pub",
            "AuthenticationMethods": "publickey",
            "StrictModes": "no",
            "PidFile": "none",
            "Subsystem": "sftp internal-sftp",
            "SetEnv": f"PATH={':'.join([*map(str, path), os.defpath])}",
        }
        (directory / "config").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
        known_hosts = directory / "known_hosts"
        known_hosts.write_text(f"[127.0.0.1]:{port} {(directory / 'host.pub').read_text()}")
        env = {"LD_PRELOAD": str(prefix / "lib/libnss_wrapper.so"), **_write_account_files(directory, login_shell)}
        server = spawn_process([prefix / "bin/sshd", "-D", "-e", "-f", directory / "config"], directory / "log", env)
        try:
            wait_until(lambda: _is_listening(port), "sshd")
            yield {
                "ansible_connection": "ssh",
                "ansible_host": "127.0.0.1",
                "ansible_port": port,
                "ansible_user": "target",
                "ansible_python_interpreter": python,
                "ansible_ssh_private_key_file": directory / "user",
                "ansible_ssh_executable": prefix / "bin/ssh",
                "ansible_ssh_transfer_method": "piped",
                # No ControlPersist, which would leave a process behind.
                "ansible_ssh_args": f"-F /dev/null -o UserKnownHostsFile={known_hosts} -o IdentitiesOnly=yes",
            }
        finally:
            kill_process(server)
