"""Child processes that cannot outlive their parent, port reservation, and polling."""

import ctypes
import signal
import socket
import subprocess
import sys
import time

LIBC = ctypes.CDLL(None)
_PR_SET_PDEATHSIG = 1


def set_parent_death_signal():
    """A `preexec_fn` that makes the kernel send the child SIGKILL when its parent exits."""
    # A shell starts a background job with SIGINT ignored, and child processes inherit that.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def install_exit_handlers():
    """Raise SystemExit on SIGINT, SIGTERM and SIGHUP, so that context managers stop their child processes.

    The parent death signal is not enough: it kills ansible-playbook, but not the workers that ansible-playbook forked.
    """
    is_exiting = False

    def exit_once(signal_number, _frame):
        # `make` forwards a SIGTERM that the process group already received. The second must not abort the cleanup.
        nonlocal is_exiting
        if not is_exiting:
            is_exiting = True
            sys.exit(128 + signal_number)

    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, exit_once)


def spawn_process(argv, log_path, env=None):
    """Start a server. Call it from a long-lived thread: the parent death signal is sent when that thread exits."""
    with open(log_path, "ab") as log_file:
        return subprocess.Popen(
            [str(argument) for argument in argv],
            stdin=subprocess.DEVNULL,
            stdout=log_file,
            stderr=log_file,
            env=env or {},
            start_new_session=True,
            preexec_fn=set_parent_death_signal,  # noqa: PLW1509
        )


def kill_process(process):
    process.kill()
    process.wait()


def reserve_port():
    """Return a bound socket that does not listen: connections are refused, and no other test gets its port."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return reservation


def wait_until(predicate, description, timeout=60):
    """Poll `predicate` and return its first truthy result. Raise TimeoutError after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out after {timeout}s waiting for {description}")
        time.sleep(0.05)
    return result
