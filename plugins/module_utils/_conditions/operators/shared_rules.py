"""Rules that the kinds of many operators share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Optional

from ..._common.unstructured import KubeObject, get_condition, get_dict, get_field, get_string
from ..generic.custom_resource import get_custom_resource_status, get_status_from_phrase
from ..model.generations import check_condition_generation
from ..model.reasons import NO_EVIDENCE
from ..model.status import ResourceStatus, get_worst_status, make_failed, make_pending, make_ready

# A rule returns None to defer to the generic rule for custom resources.
OperatorRule = Callable[[KubeObject], Optional[ResourceStatus]]

# Rules by (API group, kind). The kind "*" matches every other kind of its group.
RuleTable = dict[tuple[str, str], OperatorRule]

NOT_RECONCILED = make_pending("NoStatus", "the controller has not written a status yet")
_CONFIGURATION_EXISTS = make_ready("Exists", "configuration, which needs only to exist")


def make_rule_table(group: str, kinds: str, rule: OperatorRule) -> RuleTable:
    """Return a table that assigns `rule` to each of the space-separated `kinds` of `group`."""
    return {(group, kind): rule for kind in kinds.split()}


def get_config_only_status(obj: KubeObject) -> ResourceStatus | None:
    """The rule for kinds that declare a status, but have none unless an optional feature writes one."""
    if get_field(obj, "status.conditions") or get_field(obj, "status.bindings"):
        return None
    return _CONFIGURATION_EXISTS


def get_error_only_status(obj: KubeObject) -> ResourceStatus:
    """The rule for kinds that need only exist, but whose status can report an error."""
    status = get_custom_resource_status(obj)
    return _CONFIGURATION_EXISTS if status.reason == NO_EVIDENCE else status


def check_status_exists(obj: KubeObject) -> ResourceStatus | None:
    """The rule for kinds whose controller writes a status although the CRD has no status subresource."""
    return None if get_dict(obj, "status") else NOT_RECONCILED


def make_phase_rule(path: str, *, ready_phases: tuple[str, ...], failed_phases: tuple[str, ...] = ()) -> OperatorRule:
    """Return a rule that reads the phase at `path`. A phase in neither tuple is pending or stuck."""

    def apply_rule(obj: KubeObject) -> ResourceStatus:
        phase, name = get_string(obj, path), path.removeprefix("status.")
        if not phase:
            return NOT_RECONCILED
        if phase in ready_phases:
            return make_ready(phase, f"{name} is {phase}")
        detail = (
            get_string(obj, "status.message") or get_string(obj, "status.reason") or get_string(obj, "status.error")
        )
        pending_status = make_pending(phase, f"{name} is {phase}" + (f": {detail}" if detail else ""))
        if phase in failed_phases:
            return make_failed(phase, pending_status.message)
        return (
            get_worst_status([pending_status, get_status_from_phrase(name, phase, detail) or pending_status])
            or pending_status
        )

    return apply_rule


def make_condition_rule(condition_type: str) -> OperatorRule:
    """Return a rule that requires a current condition of `condition_type` before the generic rule applies.

    It is for kinds whose other conditions become True early, or stay False in normal operation.
    """

    def apply_rule(obj: KubeObject) -> ResourceStatus | None:
        condition = get_condition(obj, condition_type)
        return (
            check_condition_generation(obj, condition) if condition.status else make_pending("NotReady", str(condition))
        )

    return apply_rule
