"""The options of wait_network, and the result of one of its checks on one node."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

ALL_CHECKS = POD_START, POD_TO_POD, SERVICE, DNS, KUBELET = "pod_start", "pod_to_pod", "service", "dns", "kubelet"
# The checks that a client pod makes.
TRAFFIC_CHECKS = POD_TO_POD, SERVICE, DNS


class NetworkSettings(NamedTuple):
    # In the order of ALL_CHECKS, in which a check can be the cause of a later one's failure.
    checks: tuple[str, ...]
    namespace: str
    max_nodes: int
    # Empty selects every node.
    names: frozenset[str] = frozenset()
    label_selector: str = ""
    dns_names: tuple[str, ...] = ()
    # Empty selects an image from those that the nodes list.
    image: str = ""
    image_pull_secrets: tuple[str, ...] = ()
    best_effort: bool = False


class CheckState(str, Enum):
    PASSED = "passed"
    FAILED = "failed"
    # There is no result yet.
    PENDING = "pending"
    # It fails, or cannot run, because of another failure, which is the one that is reported.
    BLOCKED = "blocked"
    # It cannot be made, which is no evidence about the cluster. With best_effort, the wait passes without it.
    SKIPPED = "skipped"


class CheckResult(NamedTuple):
    state: CheckState
    # One CamelCase word, for the `reason` of a result.
    reason: str
    message: str
    # For a skipped check: only a change of RBAC or admission policy enables it, so fail_fast applies.
    is_permanent: bool = False


def make_passed(message: str) -> CheckResult:
    return CheckResult(CheckState.PASSED, "Passed", message)


def make_failure(reason: str, message: str) -> CheckResult:
    return CheckResult(CheckState.FAILED, reason, message)


def make_in_progress(message: str) -> CheckResult:
    return CheckResult(CheckState.PENDING, "Checking", message)


def make_blocked(cause: str) -> CheckResult:
    return CheckResult(CheckState.BLOCKED, "Blocked", f"blocked by {cause}")


def make_skipped(reason: str, cause: str, hint: str, *, is_permanent: bool = False) -> CheckResult:
    """`hint` says how to enable the check."""
    return CheckResult(CheckState.SKIPPED, reason, f"{cause}; {hint}", is_permanent)


def make_forbidden(action: str) -> CheckResult:
    """`action` is a verb phrase, such as "create pods in kube-system"."""
    hint = "grant it (the RBAC rules are in docs/network.md)"
    return make_skipped("Forbidden", f"no permission to {action}", hint, is_permanent=True)
