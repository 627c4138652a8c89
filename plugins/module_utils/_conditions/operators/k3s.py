"""Rules for the Helm controller of k3s and RKE2."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_string
from ..model.reasons import FOLLOWS_JOB
from ..model.status import ResourceStatus, make_pending
from .shared_rules import (
    NOT_RECONCILED,
    RuleTable,
)


def _get_helm_chart_status(obj: KubeObject) -> ResourceStatus:
    """A HelmChart's status shows only that a Job was created, so a dependent check reads that Job."""
    job = get_string(obj, "status.jobName")
    return make_pending(FOLLOWS_JOB, f"the status depends on Job {job}") if job else NOT_RECONCILED


RULES: RuleTable = {
    ("helm.cattle.io", "HelmChart"): _get_helm_chart_status,
}
