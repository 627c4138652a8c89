"""One task over SSH, on a target that has only Python 3.9: HTTPS against a kubectl command and `ping`."""

import yaml

from tests.cluster import binaries
from tests.cluster.sshd import run_ssh_target

from . import data
from .harness import compute_medians, disable_bytecode_cache, get_duration
from .latency import build_deployment_tasks


def compare_over_ssh(benchmark, title, task, kubectl_task, *, rounds=7, min_speedup=1, **play_options):
    """Report `task` both as the first task of a run, when the target compiles the collection, and as a later one."""
    tasks = [
        {"name": name, **round_task}
        for index in range(rounds)
        for name, round_task in {
            "first": disable_bytecode_cache(task, index),
            "later": task,
            "kubectl": kubectl_task,
            "ping": {"ansible.builtin.ping": {}},
        }.items()
    ]
    records = benchmark.ansible.start_play(tasks, **play_options).wait_for_exit(timeout=1500).read_records()
    timings = compute_medians((record["task"], get_duration(record)) for record in records)
    for name, description in (("first", "the first task of a run"), ("later", "a later task")):
        compared = {"kubeready": timings[name], "kubectl": timings["kubectl"], "ping": timings["ping"]}
        benchmark.report_timings(f"{title}, {description}", compared, min_speedup=min_speedup)


def benchmark_ssh(benchmark):
    benchmark.api.create_objects(data.build_deployment_with_pod("web", "default"))
    directory = benchmark.ansible.directory
    # As kubeadm writes it, so that the target needs the controller's PyYAML.
    kubeconfig = directory / "admin.conf"
    kubeconfig.write_text(yaml.safe_dump(yaml.safe_load(benchmark.control_plane.kubeconfig.read_text())))
    tasks = build_deployment_tasks()
    with run_ssh_target(directory / "ssh", binaries.get_bare_python()) as target:
        # Ansible's default arguments also share one connection.
        target["ansible_ssh_args"] += " -o ControlMaster=auto -o ControlPersist=5s"
        target["ansible_control_path_dir"] = benchmark.ansible.temp_directory
        compare_over_ssh(
            benchmark,
            "One Deployment, over SSH on loopback",
            tasks["kubeready"],
            tasks["kubectl"],
            rounds=9,
            hosts={"target": target},
            environment={"KUBECONFIG": kubeconfig},
        )


SCENARIOS = [benchmark_ssh]
