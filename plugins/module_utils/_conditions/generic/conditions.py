"""Evaluates the conditions of a custom resource, or of one component in its status."""

from __future__ import annotations

from collections.abc import Iterator

from ..._common.unstructured import Condition, KubeObject, get_field, get_int, get_string, parse_int
from ..model.generations import check_condition_generation
from ..model.status import READY, ResourceStatus, make_pending, make_ready, make_stuck
from .keywords import (
    HEALTHY,
    PROGRESSING,
    UNHEALTHY,
    UNKNOWN,
    classify_condition_type,
    classify_phase,
    is_failure_reason,
    is_optional,
    is_positive_by_convention,
    is_preliminary,
    is_spec_applied_type,
    is_step,
    is_transition,
)

# The first of these types that an object has is its summary condition. If it is True, other conditions are ignored,
_SUMMARY_TYPES = ("ready", "available", "succeeded", "complete", "completed")
# except those that report an error or a transition, and these types, which also describe the whole object.
_OBJECT_LEVEL_TYPE_NAMES = """Ready Available Healthy Synced Reconciled Accepted Programmed ResolvedRefs
    Installed ReconcileSuccess Reconciling Progressing Issuing RollingOut ScalingUp ScalingDown Resizing
    Restarting"""
_OBJECT_LEVEL_TYPES = frozenset(_OBJECT_LEVEL_TYPE_NAMES.split())
_COMPLETED_REASON_SUFFIXES = (
    "Available",
    "Complete",
    "Completed",
    "Ready",
    "Reconciled",
    "Running",
    "Succeeded",
    "Success",
)


def find_summary_condition(conditions: list[Condition]) -> Condition:
    return next(
        (condition for name in _SUMMARY_TYPES for condition in conditions if condition.type.lower() == name),
        Condition(""),
    )


def _evaluate_progressing_condition(condition: Condition) -> ResourceStatus | None:
    # Deployments, and operators that imitate them, leave Progressing True after a rollout. The reason has the outcome.
    if classify_phase(condition.reason) == UNHEALTHY:
        return make_stuck(condition.reason, str(condition))
    if (
        condition.is_false
        or not condition.status
        or (condition.is_true and condition.reason.endswith(_COMPLETED_REASON_SUFFIXES))
    ):
        return None
    return make_pending(condition.reason or condition.type, str(condition))


def _evaluate_positive_condition(condition: Condition, reason: str) -> ResourceStatus | None:
    if condition.is_true and is_failure_reason(condition.reason):
        return make_stuck(reason, str(condition))
    if condition.is_true:
        return None if is_preliminary(condition.type) else make_ready(reason, str(condition))
    # Some operators publish a counter as a condition that stays Unknown.
    is_counter = condition.message.isdecimal() and not condition.is_false and condition.type not in _OBJECT_LEVEL_TYPES
    if is_optional(condition.type) or not condition.status or is_counter:
        return None
    return (make_stuck if classify_phase(condition.reason) == UNHEALTHY else make_pending)(reason, str(condition))


def _evaluate_condition(condition: Condition) -> ResourceStatus | None:
    category = classify_condition_type(condition.type)
    reason = condition.reason or condition.type
    if condition.type == "Progressing":
        return _evaluate_progressing_condition(condition)
    # Running can describe the workload or only its reconciliation, so it counts only if the reason is an outcome.
    if condition.type == "Running" and (reason == "Running" or classify_phase(reason) != HEALTHY):
        return None
    if category == HEALTHY:
        return _evaluate_positive_condition(condition, reason)
    if condition.is_true and category == UNHEALTHY:
        is_pending = condition.type.endswith("NotReady") and classify_phase(condition.reason) != UNHEALTHY
        return (make_pending if is_pending else make_stuck)(reason, str(condition))
    # The type does not show which status is the healthy one, but the reason does.
    if category == UNKNOWN and is_failure_reason(condition.reason):
        return make_stuck(reason, str(condition))
    return make_pending(reason, str(condition)) if condition.is_true and category == PROGRESSING else None


def _can_override_summary(condition: Condition) -> bool:
    return (
        condition.type in _OBJECT_LEVEL_TYPES
        or classify_condition_type(condition.type) == UNHEALTHY
        or is_transition(condition.type)
        or (condition.is_false and is_spec_applied_type(condition.type))
    )


def iter_condition_statuses(
    obj: KubeObject, conditions: list[Condition], *, is_component: bool = False
) -> Iterator[tuple[str, ResourceStatus]]:
    """Yield (condition type, status) for each of `conditions` that is evidence for or against readiness."""
    if parse_int(get_field(obj, "spec.replicas")) == 0 and not get_int(obj, "status.replicas"):
        conditions = [
            condition for condition in conditions if not (condition.type == "Available" and condition.is_false)
        ]
    summary, is_only_condition = find_summary_condition(conditions), len(conditions) == 1 and not is_component
    if summary.is_true:
        conditions = [condition for condition in conditions if _can_override_summary(condition)]
    for condition in [summary, *conditions] if summary.type else conditions:
        status = _evaluate_condition(condition)
        if status and not (
            status.state is READY
            and is_step(condition.type, get_string(obj, "kind"), is_only_condition=is_only_condition)
        ):
            yield condition.type, check_condition_generation(obj, condition) or status


def get_lone_condition_status(obj: KubeObject, conditions: list[Condition]) -> ResourceStatus | None:
    """Evaluate an object whose only condition, apart from errors that are False, has an unclassified type."""
    remaining = [
        condition
        for condition in conditions
        if not (condition.is_false and classify_condition_type(condition.type) in (UNHEALTHY, PROGRESSING))
    ]
    if len(remaining) != 1:
        return None
    [condition] = remaining
    if condition.is_true and is_positive_by_convention(condition.type, condition.reason, get_string(obj, "kind")):
        return check_condition_generation(obj, condition) or make_ready(
            condition.reason or condition.type, str(condition)
        )
    return None
