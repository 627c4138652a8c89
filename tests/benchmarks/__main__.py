"""`make bench`, or `make bench ONLY="one_deployment nodes"`. Times are medians, in seconds.

A scenario is a function `benchmark_<name>`. Each gets its own control plane, without controllers.
"""

import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.cluster import binaries
from tests.cluster.control_plane import ControlPlane
from tests.cluster.processes import install_exit_handlers
from tests.support.ansible import AnsibleRunner

from . import features, latency, load, options, overhead, scale, ssh, stress
from .harness import Benchmark, describe_machine, format_missed_targets
from .peers import install_peers

REAL_NODES = "real_nodes"
SCENARIOS = {
    scenario.__name__.removeprefix("benchmark_"): scenario
    for module in (latency, ssh, scale, overhead, features, options, stress, load)
    for scenario in module.SCENARIOS
}


def run_scenario(scenario):
    """Run `scenario`, and return the titles of the targets that it missed."""
    with (
        tempfile.TemporaryDirectory() as directory,
        ControlPlane() as control_plane,
        AnsibleRunner(Path(directory)) as ansible,
    ):
        benchmark = Benchmark(control_plane, ansible)
        scenario(benchmark)
        return benchmark.missed_targets


def main(selected_names):
    all_names = [*SCENARIOS, REAL_NODES]
    selected_names = selected_names or all_names
    if unknown_names := [name for name in selected_names if name not in all_names]:
        return f"Unknown scenario: {' '.join(unknown_names)}. The scenarios are: {' '.join(all_names)}"
    install_exit_handlers()
    libraries = ", ".join(f"{name} {version(name)}" for name in ("ansible-core", "kubernetes"))
    print(f"{describe_machine()}; Python {sys.version.split()[0]}, {libraries}, server {binaries.KUBERNETES_VERSION}")
    install_peers()
    if scenarios := [SCENARIOS[name] for name in selected_names if name in SCENARIOS]:
        missed_targets = [title for scenario in scenarios for title in run_scenario(scenario)]
        print(format_missed_targets(missed_targets), flush=True)
    if REAL_NODES in selected_names:
        return subprocess.call([sys.executable, "-m", "tests.lab", sys.executable, "-m", f"{__package__}.{REAL_NODES}"])
    return 0


sys.exit(main(sys.argv[1:]))
