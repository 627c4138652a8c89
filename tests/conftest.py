"""Shared by all tests: this checkout as a collection, the Ansible runner, Hypothesis settings and the worker count."""

import math
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.ansible import AnsibleRunner, create_collection_symlink

# An integration test spends much of its time waiting, so there are more workers than cores.
_WORKERS_PER_CORE = 1.5
# Each worker runs its own etcd and kube-apiserver, so memory limits the count on a large machine.
_MAX_WORKER_COUNT = 8

_collections_directory = tempfile.TemporaryDirectory()
sys.path.insert(0, str(create_collection_symlink(Path(_collections_directory.name))))

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def ansible(tmp_path):
    with AnsibleRunner(tmp_path) as runner:
        yield runner


def _count_available_cores():
    """Return the size of the CPU affinity mask, or a container's cgroup v2 CPU quota if that is lower."""
    core_count = len(os.sched_getaffinity(0))
    # Without a quota, cpu.max is absent or its first field is "max".
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(core_count, quota / period)
    return core_count


def pytest_xdist_auto_num_workers():
    """Return the worker count for `-n auto`."""
    return min(math.ceil(_count_available_cores() * _WORKERS_PER_CORE), _MAX_WORKER_COUNT)


def pytest_unconfigure():
    _collections_directory.cleanup()
