"""ResourceStatus: the result of every readiness rule."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from .details import ContainerCrash, ContainerRun, DiagnosticHints, PodLineage


class State(str, Enum):
    """The `state` in a result, ordered by increasing severity."""

    READY = "ready"
    PENDING = "pending"
    MISSING = "missing"
    STUCK = "stuck"
    FAILED = "failed"


READY, PENDING, MISSING, STUCK, FAILED = State
SEVERITY = {state: rank for rank, state in enumerate(State)}


class PendingOn(Enum):
    """What a provisional status waits for. Even a single pass (`timeout: 0`) waits for it."""

    # The first response to a request that is in flight.
    RESPONSE = "response"
    # A short timer, such as min_uptime or the next Lease renewal.
    TIMER = "timer"


class PodProblem(Enum):
    """How the pods of a pending object count toward stuck_timeout."""

    STUCK = "stuck"
    # A container runs again after a crash. The object is not stuck, but its stuck timer is not reset either.
    RECOVERING = "recovering"


class ResourceStatus(NamedTuple):
    state: State
    # One CamelCase word. It is public, and reasons that code compares are constants in reasons.py.
    reason: str
    message: str
    # The object is ready in a way that may surprise the user, so a success quotes `message` in a note.
    has_note: bool = False
    pending_on: PendingOn | None = None
    # Data that the status depends on could not be read.
    is_unknown: bool = False
    pod_problem: PodProblem | None = None
    blocking_pods: tuple[PodSummary, ...] = ()
    # The description of each optional dependent check that was skipped for lack of RBAC permissions.
    skipped_checks: tuple[str, ...] = ()
    # The version of an API server that is ready.
    server_version: str = ""
    # The monotonic time at which a pod will have run for long enough, or 0.
    uptime_end_time: float = 0

    @property
    def is_inconclusive(self) -> bool:
        """Whether a status other than ready may turn out ready without any change to the object."""
        return bool(self.pending_on or self.is_unknown or self.pod_problem is PodProblem.RECOVERING)

    def format_with_reason(self) -> str:
        """Return `message`, prefixed with `reason` if the state is stuck or failed."""
        if self.state in (STUCK, FAILED) and self.reason not in self.message:
            return f"{self.reason}: {self.message}"
        return self.message


class PodSummary(NamedTuple):
    """The fields that are cached for each pod. It is defined here because it and ResourceStatus contain each other."""

    name: str
    uid: str
    node: str
    status: ResourceStatus
    # The running containers whose uptime must be checked.
    runs: tuple[ContainerRun, ...]
    template_hash: str
    is_terminating: bool
    is_terminated: bool
    main_container: str
    restart_count: int
    # (name, containerPort) pairs.
    ports: tuple[tuple[str, int], ...]
    lineage: PodLineage | None = None
    crash: ContainerCrash | None = None
    hints: DiagnosticHints | None = None


# The status of a failed object that its owner no longer counts. StatusCounter excludes it from every count.
SUPERSEDED = ResourceStatus(PENDING, "Superseded", "its owner no longer counts it")


def make_ready(reason: str, message: str) -> ResourceStatus:
    return ResourceStatus(READY, reason, message)


def make_ready_with_note(reason: str, message: str) -> ResourceStatus:
    return ResourceStatus(READY, reason, message, has_note=True)


def make_pending(reason: str, message: str) -> ResourceStatus:
    return ResourceStatus(PENDING, reason, message)


def make_pending_on_timer(reason: str, message: str) -> ResourceStatus:
    return ResourceStatus(PENDING, reason, message, pending_on=PendingOn.TIMER)


def make_stuck(reason: str, message: str) -> ResourceStatus:
    return ResourceStatus(STUCK, reason, message)


def make_failed(reason: str, message: str) -> ResourceStatus:
    return ResourceStatus(FAILED, reason, message)


def get_worst_status(statuses: Iterable[ResourceStatus]) -> ResourceStatus | None:
    """Return the first of the most severe statuses, or None if there is none."""
    return max(statuses, key=lambda status: SEVERITY[status.state], default=None)
