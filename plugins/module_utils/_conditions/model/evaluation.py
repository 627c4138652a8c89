"""Evaluation: all that is cached for one object of one check."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from .context import EvaluationContext
from .details import DiagnosticHints, PodLineage
from .status import ResourceStatus, make_ready


class DependentCheck(NamedTuple):
    """A check that needs more than the object itself: other objects, a probe or the time."""

    # What it does, as a verb phrase that follows "no permission to", such as "list pods". It may be empty.
    description: str
    # Returns a status, or None to leave the object's own status unchanged.
    run: Callable[[EvaluationContext], ResourceStatus | None]
    # If RBAC forbids what an optional check reads, it is skipped with a note and the object's own status applies.
    is_optional: bool = True


class Evaluation(NamedTuple):
    status: ResourceStatus
    dependent_checks: tuple[DependentCheck, ...] = ()
    # An option that the object does not satisfy. It applies if a dependent check turns `status` ready.
    unmet_requirement: ResourceStatus | None = None
    extracted_value: Any = None
    # Checks that the user requested, such as `http` or `drainable`. They run only when everything else is ready.
    active_checks: tuple[DependentCheck, ...] = ()
    lineage: PodLineage | None = None
    hints: DiagnosticHints | None = None
    # A finished Job with ttlSecondsAfterFinished: this evaluation is kept after the Job is deleted.
    is_final: bool = False
    # It represents a Job that is absent and may have been deleted by ttlSecondsAfterFinished.
    is_placeholder: bool = False
    # When the object was last applied, by the API server's clock. Set only if the manifests contain such Jobs.
    applied_at: float = -math.inf


def build_probe_evaluation(
    description: str, run: Callable[[EvaluationContext], ResourceStatus], *, is_optional: bool = False
) -> Evaluation:
    """Return the evaluation of a subject that is no object, whose status comes only from `run`.

    If `is_optional` and RBAC forbids what `run` reads, the subject passes as not checked.
    """
    return Evaluation(make_ready("NotChecked", "not checked"), (DependentCheck(description, run, is_optional),))
