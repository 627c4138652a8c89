"""The check for `state: accepted`: whether the API server would admit a manifest."""

from __future__ import annotations

import re

from ..._common.probes import DryRunProbe
from ..model.context import EvaluationContext
from ..model.status import ResourceStatus, make_failed, make_pending, make_ready, make_stuck

_INVALID_METADATA = re.compile(r"metadata\.(labels|annotations): (Invalid value|Too long)")


def check_admission(
    probe: DryRunProbe, context: EvaluationContext, *, is_built_in: bool, prerequisite: str
) -> ResourceStatus:
    """`prerequisite` describes the Namespace or CRD in the same manifests that the object needs, if there is one."""
    result = context.get_probe_result(probe)
    if result.succeeded:
        return make_ready("Accepted", "the server would admit it")
    if result.value == 404 and prerequisite:
        hint = f"a dry run creates nothing, so apply {prerequisite} of these manifests first"
        return make_failed("NeedsPrerequisite", f"{result.error}; {hint}")
    # An admission policy or a CRD can change during the wait. The schema of a built-in kind or of metadata cannot.
    has_fixed_schema = is_built_in or _INVALID_METADATA.search(result.error)
    is_invalid = result.value == 422 and has_fixed_schema and "ValidatingAdmissionPolicy" not in result.error
    if is_invalid or result.value == 413:
        return make_failed("Invalid", result.error)
    return (make_stuck if result.value in (400, 422) else make_pending)("NotAccepted", result.error)
