"""Evaluation of one object against a Requirement, using only the object itself."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ..._common.resource_types import ApiResource
from ..._common.unstructured import Condition, KubeObject, get_conditions, get_dicts, get_string
from ..builtin.control_plane import get_served_versions
from ..builtin.images import add_uncompared_image_note, check_container_images
from ..builtin.nodes import get_node_status_without_cni
from ..dependent.registry import get_dependent_checks
from ..expressions.errors import ExpressionError
from ..model import reasons
from ..model.evaluation import DependentCheck, Evaluation
from ..model.generations import check_condition_generation, check_status_generation, strip_generation
from ..model.requirement import ExpectedCondition, Requirement
from ..model.status import (
    FAILED,
    PENDING,
    READY,
    STUCK,
    ResourceStatus,
    make_failed,
    make_pending,
    make_ready,
    make_ready_with_note,
)
from ..readiness import compute_status, get_deletion_status

if TYPE_CHECKING:
    from ..expressions.expression import Expression

PRESENT_STATUS = make_ready("Present", "present")
_NO_STATUS = make_pending("NoStatus", "has no status yet")


def evaluate_requirement(requirement: Requirement, obj: KubeObject, resource: ApiResource) -> Evaluation:
    """Return the evaluation of `obj`. Its status is provisional until run_dependent_checks has been applied."""
    if requirement.rules and (rules := requirement.find_rules(resource)):
        if len(rules) > 1:
            message = f"rules: {rules[0].kind} and {rules[1].kind} are the same kind; give it one entry"
            return Evaluation(make_failed("DuplicateRule", message))
        requirement = requirement.apply_rule(rules[0])
    return _ObjectEvaluator(requirement, obj, resource).evaluate()


def _check_condition(expected: ExpectedCondition, obj: KubeObject) -> ResourceStatus | None:
    conditions = get_conditions(obj)
    actual = next((condition for condition in conditions if condition.type.lower() == expected.type.lower()), None)
    if not actual:
        other_types = f" (it has {', '.join(condition.type for condition in conditions)})" if conditions else ""
        return make_pending("NoCondition", f"no {expected.type} condition yet{other_types}")
    if actual.status != expected.status or (expected.reason and actual.reason.lower() != expected.reason.lower()):
        expected_text = f"{expected.status} ({expected.reason})" if expected.reason else expected.status
        return make_pending("ConditionUnmet", f"{actual}; expected {expected_text}")
    return check_condition_generation(obj, actual)


def _remove_stale_conditions(obj: KubeObject) -> KubeObject:
    """Return a copy without the conditions of older generations, or `obj` itself if it has none."""
    conditions = get_dicts(obj, "status.conditions")
    current = [raw for raw in conditions if not check_condition_generation(obj, Condition.from_dict(raw))]
    return obj if len(current) == len(conditions) else {**obj, "status": {**obj["status"], "conditions": current}}


def _append_expression_error(status: ResourceStatus, fail_if_status: ResourceStatus | None) -> ResourceStatus:
    if fail_if_status and fail_if_status.reason == reasons.EXPRESSION_ERROR and fail_if_status != status:
        return status._replace(message=f"{status.message}; {fail_if_status.message}")
    return status


def _accept_idle_status(status: ResourceStatus) -> ResourceStatus:
    """Pass an object that its own manifest suspends or pauses, because no controller will advance it."""
    if status.reason not in reasons.IDLE_REASONS or status.state is not PENDING:
        return status
    return make_ready_with_note(status.reason, f"{status.message}, as its manifest specifies")


class _ObjectEvaluator:
    def __init__(self, requirement: Requirement, obj: KubeObject, resource: ApiResource) -> None:
        self._requirement = requirement
        self._resource = resource
        self._object = obj
        # Readiness rules read this copy, which honours check_generation. Expressions read the unmodified object.
        self._rule_input = obj if requirement.check_generation else strip_generation(obj)

    def evaluate(self) -> Evaluation:
        requirement, obj, fail_if = self._requirement, self._object, self._requirement.fail_if
        # None means that fail_if is unset or true.
        fail_if_status = self._check_expression("fail_if", fail_if) if fail_if else None
        if fail_if and not fail_if_status:
            message = f"fail_if is true: {fail_if.display_text}{fail_if.describe_operands(obj)}"
            return Evaluation(make_failed(reasons.FAIL_IF, message))
        if requirement.state == "absent":
            still_exists = make_pending("StillExists", "still exists, and is not being deleted")
            return Evaluation(get_deletion_status(obj) or still_exists)
        requires_ready = requirement.state == "ready"
        status = self._check_readiness() if requires_ready else self._check_presence()
        if requirement.reads_only_state:
            has_dependent_checks = requires_ready or status.state is not READY
            return Evaluation(status, self._get_dependent_checks(status) if has_dependent_checks else ())
        return self._evaluate_options(status, fail_if_status)

    def _evaluate_options(self, status: ResourceStatus, fail_if_status: ResourceStatus | None) -> Evaluation:
        """Combine `status`, which is the result for `state`, with the remaining options."""
        requirement, value = self._requirement, None
        # If fail_if cannot be evaluated it protects against nothing, so the object must not pass.
        if fail_if_status and fail_if_status.is_unknown:
            unmet: ResourceStatus | None = fail_if_status
        else:
            unmet = next(filter(None, self._iter_option_statuses()), None)
        if not unmet and requirement.extract:
            unmet, value = self._extract_value(requirement.extract)
        active_checks = tuple(build_check(self._object) for build_check in requirement.active_checks)
        if status.state is READY and unmet:
            status = self._escalate_status(unmet)
        if status.state is not READY:
            reported_status = _append_expression_error(status, fail_if_status)
            return Evaluation(reported_status, self._get_dependent_checks(status), unmet, value, active_checks)
        if requirement.state == "ready":
            return Evaluation(status, self._get_dependent_checks(status), None, value, active_checks)
        message = self._describe_satisfied_options()
        return Evaluation(status._replace(message=message) if message else status, (), None, value, active_checks)

    def _get_dependent_checks(self, status: ResourceStatus) -> tuple[DependentCheck, ...]:
        return get_dependent_checks(self._object, self._resource, status, self._requirement)

    def _compute_status(self) -> ResourceStatus:
        if not self._requirement.requires_cni:
            return get_deletion_status(self._object) or get_node_status_without_cni(self._object)
        return compute_status(self._rule_input, has_status=self._resource.has_status)

    def _check_readiness(self) -> ResourceStatus:
        requirement, status = self._requirement, self._compute_status()
        if status.reason != reasons.TERMINATING and (image_mismatch := self._check_images()):
            return image_mismatch
        if unmet := self._check_pods_and_versions(status):
            return unmet
        if requirement.idle_names and get_string(self._object, "metadata.name") in requirement.idle_names:
            status = _accept_idle_status(status)
        images = self._get_expected_images()
        return add_uncompared_image_note(status, images, self._object) if images and status.state is READY else status

    def _check_pods_and_versions(self, status: ResourceStatus) -> ResourceStatus | None:
        """Check `require_pods` and the versions in a CRD's name. `status` is from the kind's readiness rule."""
        requirement = self._requirement
        if requirement.require_pods and status.reason in (reasons.NO_PODS_DESIRED, reasons.SCALED_TO_ZERO):
            return make_pending("NoPods", f"{status.message}; at least one pod is required")
        if requirement.served_versions and status.state is READY:
            expected_versions = requirement.served_versions.get(get_string(self._object, "metadata.name"), frozenset())
            if unserved_versions := sorted(expected_versions.difference(get_served_versions(self._object))):
                return make_pending("VersionNotServed", f"{status.message}, but not {', '.join(unserved_versions)}")
        return None

    def _get_expected_images(self) -> Mapping[str, str] | None:
        images_by_object = self._requirement.images
        return images_by_object.get(get_string(self._object, "metadata.name")) if images_by_object else None

    def _check_images(self) -> ResourceStatus | None:
        images = self._get_expected_images()
        mismatch = check_container_images(images, self._object) if images else None
        is_install_hook = mismatch and get_string(self._object, "metadata.name") in self._requirement.install_hook_names
        return None if is_install_hook and self._compute_status().state is READY else mismatch

    def _describe_satisfied_options(self) -> str:
        requirement = self._requirement
        parts = [f"{condition.type} is {condition.status}" for condition in requirement.conditions]
        if requirement.phases:
            parts.append(f"status.phase is {get_string(self._object, 'status.phase')}")
        if requirement.expect:
            parts.append(f"{requirement.expect.display_text} is true")
        return ", ".join(parts)

    def _check_presence(self) -> ResourceStatus:
        requirement = self._requirement
        has_own_options = requirement.is_rule_replaced and (requirement.require_pods or requirement.served_versions)
        if has_own_options and (unmet := self._check_pods_and_versions(self._compute_status())):
            return unmet
        expects_deletion = "terminating" in map(str.lower, requirement.phases) or (
            requirement.expect and "deletionTimestamp" in requirement.expect.field_names
        )
        return PRESENT_STATUS if expects_deletion else get_deletion_status(self._object) or PRESENT_STATUS

    def _iter_option_statuses(self) -> Iterator[ResourceStatus | None]:
        """Yield, for each option in the order of reporting, None if the object satisfies it and otherwise why not."""
        requirement = self._requirement
        yield self._check_images()
        if requirement.conditions or requirement.phases:
            yield check_status_generation(self._rule_input)
        for expected in requirement.conditions:
            yield _check_condition(expected, self._rule_input)
        phase = get_string(self._object, "status.phase")
        if requirement.phases and phase.lower() not in map(str.lower, requirement.phases):
            expected_phases = " or ".join(requirement.phases)
            yield make_pending("OtherPhase", f"status.phase is {phase or 'not set'}, expected {expected_phases}")
        for assertion in requirement.assertions:
            yield assertion(self._object)
        if requirement.expect:
            yield self._check_expression("expect", requirement.expect)

    def _check_status_current(self, expression: Expression) -> ResourceStatus | None:
        """An expression that reads `status` is not evaluated until there is a status of the current generation."""
        if not expression.reads_status:
            return None
        return check_status_generation(self._rule_input) if self._object.get("status") else _NO_STATUS

    def _check_expression(self, option: str, expression: Expression) -> ResourceStatus | None:
        """Return None if `expression` is true, otherwise why it is not."""
        obj = self._object
        if stale_status := self._check_status_current(expression):
            return stale_status
        try:
            if not expression.is_true(obj):
                message = f"{option} is not true: {expression.display_text}{expression.describe_operands(obj)}"
                return make_pending("ExpectUnmet", message)
            if self._requirement.check_generation and "conditions" in expression.field_names:
                current = _remove_stale_conditions(obj)
                if current is not obj and not expression.is_true(current):
                    stale = (check_condition_generation(obj, condition) for condition in get_conditions(obj))
                    return next(filter(None, stale), _NO_STATUS)
        except ExpressionError as error:
            status = make_pending(reasons.EXPRESSION_ERROR, f"{option} {expression.display_text}: {error}")
            return status._replace(is_unknown=not error.is_missing_field)
        return None

    def _extract_value(self, expression: Expression) -> tuple[ResourceStatus | None, Any]:
        """Return (None, value), or (why there is no value, None)."""
        if stale_status := self._check_status_current(expression):
            return stale_status, None
        try:
            value = expression.evaluate(self._object)
        except ExpressionError as error:
            return make_pending(reasons.EXPRESSION_ERROR, f"extract {expression.display_text}: {error}"), None
        if value is None:
            return make_pending("NoValue", f"extract {expression.display_text} is null"), None
        return None, value

    def _escalate_status(self, unmet: ResourceStatus) -> ResourceStatus:
        """Report a stuck or failed object as such, because it will not come to satisfy the option either."""
        if self._requirement.is_rule_replaced:
            return unmet
        readiness = self._compute_status()
        if readiness.state in (STUCK, FAILED):
            return readiness._replace(message=f"{readiness.message}; {unmet.message}")
        return unmet
