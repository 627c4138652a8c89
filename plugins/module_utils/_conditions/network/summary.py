"""RunSummary: the state of a run at one instant, as statuses for the engine and as data for the result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ..._common.formatting import format_count, format_truncated_list
from ..model.status import FAILED, MISSING, PENDING, STUCK, ResourceStatus, get_worst_status, make_ready
from .settings import CheckResult, CheckState

# By check name.
NodeResults = Mapping[str, CheckResult]

_SETTLED_STATES = CheckState.PASSED, CheckState.SKIPPED


def convert_to_status(result: CheckResult, message: str) -> ResourceStatus:
    """Return the status of a `result` that blocks the wait."""
    if result.state is CheckState.SKIPPED:
        return ResourceStatus(FAILED if result.is_permanent else STUCK, result.reason, message)
    return ResourceStatus(PENDING, result.reason, message)


def _group_checks(results: NodeResults, *states: CheckState) -> dict[CheckResult, list[str]]:
    """Return the names of the checks that have each distinct result in one of `states`."""
    groups = defaultdict(list)
    for check, result in results.items():
        if result.state in states:
            groups[result].append(check)
    return groups


def describe_exclusions(excluded_nodes: Mapping[str, str]) -> str:
    """Return a text such as "2 cordoned (node1, node2), 1 windows (win1)"."""
    names_by_reason = defaultdict(list)
    for name, reason in sorted(excluded_nodes.items()):
        names_by_reason[reason].append(name)
    return ", ".join(
        f"{len(names)} {reason} ({format_truncated_list(names)})" for reason, names in sorted(names_by_reason.items())
    )


class RunSummary(NamedTuple):
    # By node name.
    results: Mapping[str, NodeResults] = {}
    # What holds for the run as a whole, and not for a node: no permission, no eligible node, or stable_for.
    problem: CheckResult | None = None
    # By node name, "windows", "virtual" or "cordoned".
    excluded_nodes: Mapping[str, str] = {}
    missing_nodes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def is_settled(self) -> bool:
        """Whether every check of every node has passed or cannot be made."""
        return all(result.state in _SETTLED_STATES for results in self.results.values() for result in results.values())

    def get_node_statuses(self, *, best_effort: bool) -> dict[str, ResourceStatus]:
        """A node whose checks are only blocked by another node's fault counts as ready, so it is not reported."""
        statuses = dict.fromkeys(self.missing_nodes, ResourceStatus(MISSING, "NotFound", "missing"))
        if self.problem and self.problem.state is not CheckState.PENDING:
            return statuses
        fault_states = [CheckState.FAILED] if best_effort else [CheckState.FAILED, CheckState.SKIPPED]
        for node, results in self.results.items():
            groups = _group_checks(results, *fault_states) or _group_checks(results, CheckState.PENDING)
            message = "; ".join(f"{', '.join(checks)}: {result.message}" for result, checks in groups.items())
            status = get_worst_status(convert_to_status(result, message) for result in groups)
            if status or any(result.state is not CheckState.SKIPPED for result in results.values()):
                statuses[node] = status or make_ready("Passed", "passed")
        return statuses

    def list_unchecked(self) -> list[str]:
        """Return one line for each cause of skipped checks."""
        if self.problem and self.problem.state is CheckState.SKIPPED:
            return [f"not checked: the network: {self.problem.message}"]
        # Results of one reason can differ in detail, such as an address in a pull error. The first represents them.
        messages: dict[tuple[str, str], str] = {}
        nodes = defaultdict(list)
        for node, results in self.results.items():
            for result, checks in _group_checks(results, CheckState.SKIPPED).items():
                key = ", ".join(checks), result.reason
                messages.setdefault(key, result.message)
                nodes[key].append(node)
        return [f"not checked: {key[0]} on {format_truncated_list(nodes[key])}: {messages[key]}" for key in messages]

    def describe_success(self) -> str:
        """Return a text such as "3 nodes passed pod_start, dns"."""
        node_counts: defaultdict[str, int] = defaultdict(int)
        for results in self.results.values():
            if passed := [check for check, result in results.items() if result.state is CheckState.PASSED]:
                node_counts[", ".join(passed)] += 1
        parts = [f"{format_count(count, 'node')} passed {checks}" for checks, count in node_counts.items()]
        return "; ".join(parts) or "no network check could be made"
