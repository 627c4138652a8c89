"""Builds the check for `kind: all`, which adds the checks of the objects once discovery has listed the kinds."""

from __future__ import annotations

from functools import partial

from ..._common.resource_types import KindName, ObjectKey
from ..._conditions.checks.check import ProbeCheck, ResourceCheck
from ..._conditions.dependent.category import expand_category_all
from ..._conditions.model.evaluation import build_probe_evaluation
from ..ignore_patterns import drop_ignored_selections
from ..wait_options import CategoryTarget
from .selections import build_resource_check


def _build_object_checks(target: CategoryTarget, kinds: tuple[KindName, ...]) -> list[ResourceCheck]:
    selections = drop_ignored_selections(selection._replace(kinds=kinds) for selection in target.selections)
    checks = map(build_resource_check, selections)
    return [check._replace(requirement=check.requirement._replace(from_kind_group=True)) for check in checks]


def build_category_check(target: CategoryTarget) -> ProbeCheck:
    run = partial(expand_category_all, target.other_kinds, partial(_build_object_checks, target))
    return ProbeCheck({ObjectKey("", "kind all", "", ""): build_probe_evaluation("", run)}, part=target.part)
