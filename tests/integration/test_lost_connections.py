"""A task on a target ends on time and leaves nothing there when its SSH connection is lost or it is interrupted."""

import re
import signal
from contextlib import ExitStack

import pytest

from tests.cluster import binaries, objects
from tests.cluster.processes import wait_until
from tests.cluster.sshd import run_ssh_target
from tests.cluster.tcp_relay import TcpRelay
from tests.support.modes import exclude_node_leases

from .common import build_web_task

WITHOUT_PIPELINING = {"ANSIBLE_PIPELINING": "0"}


class RelayedTargets:
    """SSH targets with a bare Python. Each has its own relay, and a directory `bin` at the start of its PATH."""

    def __init__(self, modes, stack):
        self.ansible, self._modes, self._stack = modes.ansible, modes, stack
        self.hosts, self.relays = {}, {}

    def add_host(self, name, **host_vars):
        directory = self.ansible.directory / name
        target = self._stack.enter_context(run_ssh_target(directory, binaries.get_bare_python(), [directory / "bin"]))
        for subdirectory in ("bin", "tmp"):
            (directory / subdirectory).mkdir()
        port = target["ansible_port"]
        self.relays[name] = self._stack.enter_context(TcpRelay(port))
        ssh_arguments = f"{target['ansible_ssh_args']} -o ConnectTimeout=200 -o HostKeyAlias=[127.0.0.1]:{port}"
        self.hosts[name] = {
            **target,
            "ansible_port": self.relays[name].port,
            "ansible_ssh_args": ssh_arguments,
            "ansible_remote_tmp": directory / "tmp",
            "ansible_system_tmpdirs": [directory / "tmp"],
            **host_vars,
        }

    def write_program(self, host, name, body):
        path = self.ansible.directory / host / "bin" / name
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    def build_blocking_command(self, host):
        """Return a shell command that `is_blocked` detects. It runs until its connection closes."""
        return f"touch {self.ansible.directory / host / 'blocked'}; while echo >&2; do sleep 0.2; done"

    def is_blocked(self, host):
        return (self.ansible.directory / host / "blocked").exists()

    def list_temp_files(self):
        return [path for host in self.hosts for path in (self.ansible.directory / host / "tmp").iterdir()]

    def start_wait(self, keywords=None, env=None, arguments=(), **options):
        # `list_leftover_processes` identifies the target's processes by HOME.
        keywords = {"environment": {"HOME": self.ansible.home}, "ignore_unreachable": True, **(keywords or {})}
        options = {"kubeconfig": self._modes.get_kubeconfig_path("remote_agent"), "timeout": 200, **options}
        return self.ansible.start_play([build_web_task(keywords, **options)], self.hosts, arguments, env=env)

    def wait_for_progress(self, run):
        def has_progress(host):
            return re.search(rf"\[{host}\].*replicas available", run.stderr)

        wait_until(lambda: all(map(has_progress, self.hosts)) or run.process.poll() is not None, "progress lines")

    def wait_for_processes_to_exit(self):
        wait_until(lambda: not self.ansible.list_leftover_processes(), "every process to exit", timeout=30)


@pytest.fixture
def targets(modes):
    with ExitStack() as stack:
        yield RelayedTargets(modes, stack)


@pytest.fixture
def web(api, namespace):
    return api.create_object(objects.build_deployment("web", namespace, ready=False))


@pytest.mark.usefixtures("web")
def test_connection_lost_while_polling_makes_the_host_unreachable(targets):
    expected_patterns = {"closed": "was closed", "frozen": r"timed out after \S+"}
    for host in expected_patterns:
        targets.add_host(host)
    run = targets.start_wait(timeout=25)
    targets.wait_for_progress(run)
    targets.relays["closed"].close_connections()
    targets.relays["frozen"].freeze_connections()
    results = run.get_results_by_host()
    for host, pattern in expected_patterns.items():
        [result] = results[host]
        assert result["unreachable"]
        assert re.search(f"The connection to {host} {pattern} while polling the remote wait", result["msg"])
        assert "Last progress: 0 of 1 ready" in result["msg"]
    targets.relays["frozen"].close_connections()
    targets.wait_for_processes_to_exit()


def test_connection_frozen_before_or_during_launch_times_out(targets):
    frozen_hosts = {
        "login": {},
        "discovery": {"ansible_python_interpreter": "auto_silent"},
        "module": {"kubeready_remote_agent": False},
        "async": {"async_seconds": 300},
    }
    for host, host_vars in frozen_hosts.items():
        targets.add_host(host, **host_vars)
        targets.relays[host].freeze_connections()
    # Ansible's piped transfer runs dd.
    for host, program in (("upload", "dd"), ("launch", "python")):
        targets.add_host(host, ansible_python_interpreter="python")
        targets.write_program(host, program, targets.build_blocking_command(host))
    run = targets.start_wait({"async": "{{ async_seconds | default(0) }}"}, env=WITHOUT_PIPELINING, timeout=5)
    for host in ("upload", "launch"):
        wait_until(lambda host=host: targets.is_blocked(host) or run.process.poll() is not None, f"{host} to block")
        targets.relays[host].freeze_connections()
    results = run.wait_for_exit(timeout=90).get_results_by_host()
    assert results.keys() == targets.hosts.keys()
    for host, [result] in results.items():
        assert result["unreachable"]
        assert f"The connection to {host} timed out after " in result["msg"]
    for relay in targets.relays.values():
        relay.close_connections()
    targets.wait_for_processes_to_exit()


@pytest.mark.parametrize("pipelining", ["0", "1"])
def test_dropped_connection_with_ssh_retries_continues_the_same_wait(targets, api, proxy, web, pipelining):
    for host in ("polling", "launching"):
        targets.add_host(host, ansible_ssh_retries=3)
    # The first command of this host starts the agent, and then never returns.
    marker_path, python = targets.ansible.directory / "launched", binaries.get_bare_python()
    first_command = f'touch {marker_path}; {python} "$@" >/dev/null; {targets.build_blocking_command("launching")}'
    body = f'[ -e {marker_path} ] && exec {python} "$@"\n{first_command}'
    targets.hosts["launching"]["ansible_python_interpreter"] = targets.write_program("launching", "python", body)
    run = targets.start_wait(env={"ANSIBLE_PIPELINING": pipelining}, arguments=["-vvvv"])
    wait_until(lambda: targets.is_blocked("launching"), "the first launch")
    targets.relays["launching"].drop_connections()
    wait_until(
        lambda: "[polling]" in run.stderr and len(exclude_node_leases(proxy.get_open_watches())) >= 2,
        "progress and watches",
    )
    targets.relays["polling"].drop_connections()
    api.set_status(web, objects.build_rollout_status())
    assert [result.get("ready") for result in run.get_host_results()] == [True, True], run.output
    # Had an agent exited, the plain module would have started the wait again.
    assert re.findall("kubeready: execution mode: ([a-z ]+)", run.output) == ["remote agent"] * 2
    assert not targets.list_temp_files()
    targets.wait_for_processes_to_exit()


@pytest.mark.usefixtures("web")
def test_sigint_with_ssh_retries_or_plain_module_leaves_no_process(targets, ansible, proxy, modes):
    # With this connection timeout, an agent that waits for a reconnection outlives the test.
    targets.add_host("retries", ansible_ssh_retries=3)
    targets.add_host("module", kubeready_remote_agent=False, kubeconfig=modes.get_kubeconfig_path("plain_module"))
    kubeconfig = f"{{{{ kubeconfig | default('{modes.get_kubeconfig_path('remote_agent')}') }}}}"
    run = targets.start_wait(env={"ANSIBLE_TIMEOUT": "200"}, kubeconfig=kubeconfig)
    wait_until(lambda: "[retries]" in run.stderr and proxy.get_requests("plain_module"), "both waits to start")
    ansible.send_signal(run, signal.SIGINT)
    run.process.wait(30)
    targets.wait_for_processes_to_exit()


@pytest.mark.usefixtures("web")
def test_sigint_around_launch_with_unprivileged_become_user_leaves_no_file(targets, ansible):
    hosts = {"uploaded": {}, "launched": {}, "module": {"kubeready_remote_agent": False}}
    for host, host_vars in hosts.items():
        targets.add_host(host, ansible_become=True, ansible_become_user="other", **host_vars)
        temp_directory, block = ansible.directory / host / "tmp", targets.build_blocking_command(host)
        targets.write_program(host, "setfacl", block if host == "uploaded" else "true")
        # Like an unprivileged user, the command can read the temporary directory, but cannot change it.
        mount = f"mount --bind -o ro {temp_directory} {temp_directory}"
        become = f"""unshare --user --map-root-user --mount sh -c '{mount} && exec "$@"' - "$@\""""
        body = f'while [ "$1" != /bin/sh ]; do shift; done\n{become} &\n{block}'
        targets.hosts[host]["ansible_become_exe"] = targets.write_program(host, "become", body)
    run = targets.start_wait(env=WITHOUT_PIPELINING)
    wait_until(lambda: all(map(targets.is_blocked, hosts)), "each host to block")
    assert len(targets.list_temp_files()) == len(hosts)
    ansible.send_signal(run, signal.SIGINT)
    run.process.wait(30)
    targets.wait_for_processes_to_exit()
    assert not targets.list_temp_files()
