"""Runs real Ansible commands, isolated from the user's configuration and cluster."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from tests.cluster.processes import set_parent_death_signal, wait_until

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
BIN_DIRECTORY = Path(sys.executable).parent
LOCAL_HOST_VARS = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
_RECORD_CALLBACK_ENV = {
    "ANSIBLE_CALLBACK_PLUGINS": str(Path(__file__).with_name("callbacks")),
    "ANSIBLE_LOAD_CALLBACK_PLUGINS": "1",
}


def create_collection_symlink(directory):
    """Make this checkout importable as a collection under `directory`, and return `directory`."""
    (directory / "ansible_collections/kubeready").mkdir(parents=True)
    (directory / "ansible_collections/kubeready/core").symlink_to(REPOSITORY_ROOT)
    return directory


def build_task(module, keywords=None, **options):
    """Return a task that calls a module of the collection with `options`, and has the task keywords `keywords`."""
    return {f"kubeready.core.{module}": options, **(keywords or {})}


def build_single_pass_task(module="wait_resources", **options):
    """Return a task with `timeout: 0`, which checks once and does not wait."""
    return build_task(module, timeout=0, **options)


class AnsibleRun:
    """A running or finished command, with its output and the task records of `callbacks/record.py`."""

    def __init__(self, argv, env, directory, file_stem, preexec_fn=set_parent_death_signal):
        self._files = {name: directory / f"{file_stem}.{name}" for name in ("stdout", "stderr", "record")}
        self._files["record"].touch()
        with self._files["stdout"].open("w") as stdout, self._files["stderr"].open("w") as stderr:
            self.process = subprocess.Popen(
                [str(argument) for argument in argv],
                env={**env, **_RECORD_CALLBACK_ENV, "RECORD_FILE": str(self._files["record"])},
                cwd=env["HOME"],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                preexec_fn=preexec_fn,  # noqa: PLW1509
            )

    @property
    def stdout(self):
        return self._files["stdout"].read_text()

    @property
    def stderr(self):
        return self._files["stderr"].read_text()

    @property
    def output(self):
        return self.stdout + self.stderr

    def read_records(self):
        """Return a record for each task that has finished: host, task, start_time, end_time and result."""
        return [json.loads(line) for line in self._files["record"].read_text().split("\n")[:-1]]

    def wait_for_exit(self, expected_code=0, timeout=150):
        """Assert that the command exits with `expected_code` and prints no traceback. Return this run."""
        assert self.process.wait(timeout) == expected_code, self.output[-6000:]
        assert "Traceback" not in self.output, self.output[-6000:]
        return self

    def get_results_by_host(self):
        """Wait for the command to exit, and return the list of task results for each host name."""
        results = {}
        for record in self.wait_for_exit().read_records():
            results.setdefault(record["host"], []).append(record["result"])
        assert results, self.output
        return results

    def get_host_results(self):
        """Wait for the command to exit, and return each host's only result, or its tuple of results."""
        return [results[0] if len(results) == 1 else tuple(results) for results in self.get_results_by_host().values()]


class AnsibleRunner:
    """Starts commands with a private HOME under `directory`. On exit, it kills those that are still running."""

    def __init__(self, directory):
        self.directory = directory
        self.home = directory / "home"
        self.home.mkdir()
        # Not under `directory`: newer ansible-core puts a Unix socket in TMPDIR, and a socket's path must be short.
        self.temp_directory = Path(tempfile.mkdtemp())
        self._file_numbers = itertools.count()
        self._runs = []
        # The soak starts commands from several threads. None may start after the cleanup in __exit__.
        self._start_lock = threading.Lock()
        self._is_closed = False
        self.env = {
            "PATH": f"{BIN_DIRECTORY}:{os.defpath}",
            "HOME": str(self.home),
            "TMPDIR": str(self.temp_directory),
            "LC_ALL": "C.UTF-8",
            "ANSIBLE_COLLECTIONS_PATH": str(create_collection_symlink(directory / "collections")),
            "ANSIBLE_REMOTE_TMP": str(self.home / "remote"),
            "ANSIBLE_ASYNC_DIR": str(self.home / "async"),
            "ANSIBLE_LOCALHOST_WARNING": "0",
            "ANSIBLE_INVENTORY_UNPARSED_WARNING": "0",
            "ANSIBLE_PIPELINING": "1",
            "ANSIBLE_FORKS": "50",
            # ansible-core's use of the cryptography package prints this warning on every run.
            "PYTHONWARNINGS": "ignore:DSA is deprecated",
        }

    def start_command(self, program, *arguments, env=None, **run_options):
        """Start `program` from the virtual environment, with the additional environment variables `env`."""
        argv, file_stem = [BIN_DIRECTORY / program, *arguments], f"run-{next(self._file_numbers)}"
        with self._start_lock:
            assert not self._is_closed, f"cannot start {program}: the AnsibleRunner is closed"
            run = AnsibleRun(argv, {**self.env, **(env or {})}, self.directory, file_stem, **run_options)
            self._runs.append(run)
        return run

    def write_playbook(self, plays, hosts):
        """Write a playbook and an inventory, and return the ansible-playbook arguments that name them."""
        number = next(self._file_numbers)
        playbook, inventory = self.directory / f"play-{number}.yml", self.directory / f"hosts-{number}.yml"
        playbook.write_text(json.dumps(plays, default=str))
        inventory.write_text(json.dumps({"all": {"hosts": hosts}}, default=str))
        return ["-i", inventory, playbook]

    def start_play(self, tasks, hosts=None, arguments=(), env=None, preexec_fn=set_parent_death_signal, **keywords):
        """Start one play of `tasks`, with the play keywords `keywords`, on `hosts` (default: one local host)."""
        plays = [{"hosts": "all", "gather_facts": False, "tasks": list(tasks), **keywords}]
        file_arguments = self.write_playbook(plays, hosts or {"controller": LOCAL_HOST_VARS})
        return self.start_command("ansible-playbook", *file_arguments, *arguments, env=env, preexec_fn=preexec_fn)

    @staticmethod
    def send_signal(run, signal_number):
        """Signal the whole process group of `run`, as a terminal or a CI runner does."""
        os.killpg(run.process.pid, signal_number)

    def list_leftover_processes(self):
        return list(self.find_processes().values())

    def find_processes(self):
        """Return {/proc directory: command line} for the live processes that inherited this runner's HOME."""
        command_lines = {}
        for proc_directory in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if f"HOME={self.home}\0".encode() in (proc_directory / "environ").read_bytes():
                    command_lines[proc_directory] = (proc_directory / "cmdline").read_text()
        return command_lines

    def _kill_descendants(self):
        """Send SIGKILL to every process that this runner's commands started. Return whether there was any."""
        # Signalling the process group would miss Ansible's workers, which start their own sessions.
        proc_directories = self.find_processes()
        for proc_directory in proc_directories:
            with suppress(ProcessLookupError):
                os.kill(int(proc_directory.name), signal.SIGKILL)
        return bool(proc_directories)

    def __enter__(self):
        return self

    def __exit__(self, *_exc_info):
        with self._start_lock:
            self._is_closed = True
        unfinished_runs = [run for run in self._runs if run.process.poll() is None]
        if unfinished_runs:
            wait_until(lambda: not self._kill_descendants(), "the processes of unfinished Ansible runs to exit")
        for run in unfinished_runs:
            run.process.kill()
            run.process.wait()
        shutil.rmtree(self.temp_directory, ignore_errors=True)
