"""Values that are extracted from an object and cached with its status."""

from __future__ import annotations

import math
from typing import NamedTuple

from ..._common.resource_types import ObjectKey


class DiagnosticHints(NamedTuple):
    """The fields of an unready object that the diagnosis needs to find its causes."""

    uid: str
    # Objects of built-in kinds that this object waits for, such as a pod's PVCs.
    dependencies: tuple[ObjectKey, ...] = ()
    # Warning events older than this timestamp are obsolete.
    min_event_time: float = 0
    # Event reasons that no longer apply, whatever the event's timestamp.
    obsolete_reasons: tuple[str, ...] = ()


class PodLineage(NamedTuple):
    """A pod's position among the pods that can replace one another."""

    # (namespace, workload kind, workload name, node or completion index).
    replacement_group: tuple[str, ...]
    # (creationTimestamp, resourceVersion).
    creation_order: tuple[float, int]
    is_terminated: bool
    # For a terminated pod, the earliest creationTimestamp that its replacement can have.
    replaceable_from: float = -math.inf


class ContainerCrash(NamedTuple):
    container: str
    # The container name and exit code. It is equal for all pods with the same fault, so that they can be grouped.
    exit_description: str
    run_seconds: float | None
    restart_count: int
    termination_message: str
    # The log of the crash needs `kubectl logs --previous`.
    is_previous: bool

    def __str__(self) -> str:
        duration = "" if self.run_seconds is None else f" after {self.run_seconds:g}s"
        exit_count = self.restart_count + (not self.is_previous)
        return self.exit_description + duration + (f", {exit_count} times so far" if exit_count > 1 else "")


class ContainerRun(NamedTuple):
    """A running container that has no readiness probe or has restarted, so that Ready alone is weak evidence."""

    container: str
    restart_count: int
    # startedAt, corrected toward the API server's clock where the node's clock is known to be behind.
    start_time: float
    has_probe: bool
    # The uptime that rules out a crash loop; 0 or less if none is suspected.
    crash_loop_seconds: float
    # The previous run ended after too long to be part of a crash loop. min_uptime applies even with a readiness probe.
    is_after_long_run: bool = False
