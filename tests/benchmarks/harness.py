"""Measures the time, API requests and memory of playbook tasks, and prints them beside their targets."""

import itertools
import json
import os
import re
import statistics
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from tests.cluster import binaries
from tests.cluster.control_plane import build_kubeconfig
from tests.cluster.proxy import Proxy
from tests.support.ansible import BIN_DIRECTORY, LOCAL_HOST_VARS, REPOSITORY_ROOT

from .peers import PEER_NAMES, install_peers

# A task with `environment` runs through the remote agent, as it does on a target host.
REMOTE_AGENT_KEYWORDS = {"environment": {"EXECUTION_MODE": "remote_agent"}}
MARKER_TASK = {"name": "marker", "ansible.builtin.debug": {"msg": ""}}


class Benchmark:
    def __init__(self, control_plane, ansible):
        self.control_plane, self.api, self.ansible = control_plane, control_plane.api, ansible
        ansible.env["ANSIBLE_COLLECTIONS_PATH"] += f":{install_peers()}"
        ansible.env["KUBECONFIG"] = str(control_plane.kubeconfig)
        self.missed_targets = []

    def compare_timings(self, tasks, rounds=7, run_once=(), hosts=None, **play_options):
        """Run the named `tasks` interleaved in one play, and return the median seconds for each name.

        The names in `run_once` are too slow to repeat, and run only in the first round.
        """
        names = [name for index in range(rounds) for name in tasks if index == 0 or name not in run_once]
        run = self.ansible.start_play([{"name": name, **tasks[name]} for name in names], hosts, **play_options)
        records = run.wait_for_exit(timeout=1500).read_records()
        return compute_medians((record["task"], get_duration(record)) for record in records)

    def compare_task_lists(self, task, kubectl_tasks, *, rounds, is_remote=False, **play_options):
        """Run `task` and `kubectl_tasks` alternately, between marker tasks, and return the median seconds of each.

        With `is_remote`, each round is like the first use of the collection in a run.
        """
        tasks = [MARKER_TASK]
        for index in range(rounds):
            round_task = disable_bytecode_cache(task, index) if is_remote else task
            tasks += [round_task, MARKER_TASK, *kubectl_tasks, MARKER_TASK]
        records = self.ansible.start_play(tasks, **play_options).wait_for_exit(timeout=600).read_records()
        markers = [record for record in records if record["task"] == MARKER_TASK["name"]]
        durations = [later["start_time"] - earlier["end_time"] for earlier, later in itertools.pairwise(markers)]
        return compute_medians(zip(["kubeready", "kubectl"] * rounds, durations, strict=True))

    def compare_ad_hoc(self, tasks, *, rounds):
        """Run the named `tasks` alternately with `ansible -m`, and return the median seconds of each whole command."""
        samples = []
        for name, task in list(tasks.items()) * rounds:
            [(module, options)] = task.items()
            arguments, start_time = json.dumps(options, default=str), time.monotonic()
            run = self.ansible.start_command("ansible", "localhost", "-m", module, "-a", arguments)
            run.process.wait()
            samples.append((name, time.monotonic() - start_time))
            run.wait_for_exit()
        return compute_medians(samples)

    def time_task(self, task, rounds=7):
        """Return the median seconds of `task`."""
        return self.compare_timings({"kubeready": task}, rounds=rounds)["kubeready"]

    def measure_usage(self, task, while_running=None, max_megabytes=None):
        """Run `task` through a proxy. Return its request count and peak memory as text, and the finished run.

        The memory is that of the largest Ansible process. `while_running` is called with the proxy after the start.
        """
        kubeconfig_path, report_path = self.ansible.directory / "proxied.conf", self.ansible.directory / "peak_memory"
        with Proxy(self.control_plane) as proxy:
            cluster = {**self.control_plane.cluster_config, "server": proxy.get_url("benchmark")}
            kubeconfig_path.write_text(json.dumps(build_kubeconfig(cluster, {"token": self.control_plane.admin_token})))
            plays = [{"hosts": "all", "gather_facts": False, "tasks": [task]}]
            file_arguments = self.ansible.write_playbook(plays, {"controller": LOCAL_HOST_VARS})
            command = [BIN_DIRECTORY / "ansible-playbook", *file_arguments]
            env = {"KUBECONFIG": str(kubeconfig_path), "PYTHONPATH": str(REPOSITORY_ROOT)}
            run = self.ansible.start_command(
                "python", "-m", f"{__package__}.peak_memory", report_path, *command, env=env
            )
            if while_running:
                while_running(proxy)
            run.wait_for_exit(timeout=900)
        peak_megabytes = int(report_path.read_text()) // 1024
        usage = f"{len(proxy.requests)} requests, {peak_megabytes} MB"
        if max_megabytes:
            title = f"the memory of {next(iter(task.values()))}"[:90]
            usage += " " + self.check_target(title, f"under {max_megabytes}", is_met=peak_megabytes < max_megabytes)
        return usage, run

    def check_target(self, title, target, *, is_met):
        """Return `target` formatted for the report, and add `title` to `missed_targets` unless it is met."""
        if is_met:
            return f"({target})"
        self.missed_targets.append(title)
        return f"({target}, MISSED)"

    def report_value(self, title, value, *, maximum, unit="s"):
        target = self.check_target(title, f"at most {maximum:.3g}", is_met=value <= maximum)
        print_result(title, f"{value:.3g} {unit} {target}")

    def report_timings(self, title, timings, *, min_speedup=None, usage=""):
        """Print `timings`, and the speedup of the entry "kubeready" over the faster peer."""
        peer_timings = [timings[name] for name in PEER_NAMES if name in timings]
        speedup = min(peer_timings) / timings["kubeready"] if peer_timings else None
        speedup_text = "" if speedup is None else f"{speedup:.1f}x"
        if min_speedup:
            speedup_text += " " + self.check_target(title, f"target {min_speedup}x", is_met=speedup >= min_speedup)
        timings_text = ", ".join(f"{name} {seconds:.3f}" for name, seconds in timings.items())
        print_result(title, "; ".join(filter(None, (timings_text, speedup_text, usage))))


def disable_bytecode_cache(task, round_index):
    """Return `task` as the first of a run on its host: the cache's key includes the spelling of the interpreter."""
    python = Path(binaries.get_bare_python())
    interpreter = f"{python.parent}/{'./' * (round_index + 1)}{python.name}"
    return {**task, "vars": {**task.get("vars", {}), "ansible_python_interpreter": interpreter}}


def print_result(title, result):
    print(f"{title}\n    {result}", flush=True)


def get_duration(record):
    return record["end_time"] - record["start_time"]


def compute_medians(samples):
    """Return {name: median seconds} for (name, seconds) pairs."""
    durations_by_name = defaultdict(list)
    for name, seconds in samples:
        durations_by_name[name].append(seconds)
    return {name: statistics.median(durations) for name, durations in durations_by_name.items()}


def describe_machine():
    model = next((line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line), "")
    return f"{os.cpu_count()} cores,{model.partition(':')[2]}"


def sum_pss_megabytes(proc_directories):
    """Return the total proportional set size of the processes, which counts shared pages once."""
    kilobytes = 0
    for proc_directory in proc_directories:
        with suppress(OSError, TypeError):
            kilobytes += int(re.search(r"Pss: +(\d+)", (proc_directory / "smaps_rollup").read_text())[1])
    return kilobytes / 1024


def format_missed_targets(titles):
    return f"Missed: {'; '.join(titles)}" if titles else "Every target was met."
