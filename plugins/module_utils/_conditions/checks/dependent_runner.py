"""Execution of an evaluation's dependent checks and active checks."""

from __future__ import annotations

from collections.abc import Iterable

from ..model.context import EvaluationContext, NotSyncedError
from ..model.evaluation import DependentCheck, Evaluation
from ..model.status import PENDING, READY, PendingOn, ResourceStatus, get_worst_status
from .object_evaluation import PRESENT_STATUS


def _build_not_synced_status(object_status: ResourceStatus, description: str, error: NotSyncedError) -> ResourceStatus:
    pending_on = PendingOn.RESPONSE if error.is_request_pending else None
    if object_status.state is not READY:
        return object_status._replace(pending_on=pending_on)
    message = f"cannot {description}: {error}" if description else str(error)
    return ResourceStatus(PENDING, error.reason, message, pending_on=pending_on, is_unknown=True)


def _run_checks(
    checks: Iterable[DependentCheck], object_status: ResourceStatus, context: EvaluationContext, skipped: list[str]
) -> list[ResourceStatus]:
    """Return the statuses of `checks`, and append to `skipped` the optional ones that RBAC forbids."""
    statuses = []
    for check in checks:
        try:
            status = check.run(context)
        except NotSyncedError as error:
            if error.is_forbidden and check.is_optional:
                skipped.append(check.description)
                continue
            status = _build_not_synced_status(object_status, check.description, error)
        if status:
            statuses.append(status)
    return statuses


def run_dependent_checks(evaluation: Evaluation, context: EvaluationContext) -> Evaluation:
    """Return `evaluation` with its final status.

    The worst status from the dependent checks replaces the object's own. Any of them can therefore block a ready
    object, and an unready object passes only if all that return a status return ready.
    """
    skipped: list[str] = []
    dependent_statuses = _run_checks(evaluation.dependent_checks, evaluation.status, context, skipped)
    status = get_worst_status(dependent_statuses) or evaluation.status
    if status.state is READY and evaluation.unmet_requirement:
        status = evaluation.unmet_requirement
    if status.state is READY and (active_statuses := _run_checks(evaluation.active_checks, status, context, skipped)):
        # A successful active check implies that the object is present, so that is not stated.
        reported = active_statuses if status is PRESENT_STATUS else [status, *active_statuses]
        combined = status._replace(message="; ".join(part.message for part in reported))
        status = next((active for active in active_statuses if active.state is not READY), combined)
    if skipped:
        status = status._replace(skipped_checks=(*status.skipped_checks, *skipped))
    return evaluation if status is evaluation.status else evaluation._replace(status=status)
