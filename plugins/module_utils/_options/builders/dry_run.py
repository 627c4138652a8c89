"""Builds the check for `state: accepted`."""

from __future__ import annotations

from functools import partial

from ..._common.probes import DryRunProbe
from ..._common.resource_types import BUILT_IN_GROUPS
from ..._conditions.checks.check import ProbeCheck
from ..._conditions.dependent.admission import check_admission
from ..._conditions.model.evaluation import Evaluation, build_probe_evaluation
from ..wait_options import DryRunObject, DryRunTarget


def _build_admission_evaluation(obj: DryRunObject) -> Evaluation:
    probe = DryRunProbe(obj.content, obj.key.namespace)
    run = partial(check_admission, probe, is_built_in=obj.key.group in BUILT_IN_GROUPS, prerequisite=obj.prerequisite)
    return build_probe_evaluation("", run)


def build_dry_run_check(target: DryRunTarget) -> ProbeCheck:
    return ProbeCheck({obj.key: _build_admission_evaluation(obj) for obj in target.objects}, part=target.part)
