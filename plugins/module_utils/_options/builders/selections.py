"""Builds the ResourceCheck for a SelectionTarget. The code for rare options is imported late."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from ..._common.resource_types import ObjectKey
from ..._common.unstructured import KubeObject, get_controller_reference
from ..._conditions.builtin import images, nodes, pods
from ..._conditions.checks.check import ObjectFilter, ProbeCheck, ResourceCheck
from ..._conditions.model.evaluation import build_probe_evaluation
from ..._conditions.model.requirement import ActiveCheckBuilder, Assertion, Requirement, Rule
from ..wait_options import ExpressionSource, IgnorePattern, RequirementOptions, SelectionTarget

if TYPE_CHECKING:
    from ..._conditions.expressions.expression import Expression


def _build_expression(source: ExpressionSource | None) -> Expression | None:
    if not source:
        return None
    from .expressions import compile_expression

    return compile_expression(source)


def _build_ignore_predicate(patterns: tuple[IgnorePattern, ...]) -> Callable[[ObjectKey], bool] | None:
    if not patterns:
        return None
    from ..ignore_patterns import is_ignored

    return partial(is_ignored, patterns)


def _iter_assertions(options: RequirementOptions) -> Iterator[Assertion]:
    if options.image_tag:
        yield partial(images.check_image_tag, options.image_tag)
    if options.schedulable:
        yield partial(nodes.check_schedulable, requires_cni=options.requires_cni)
    elif options.schedulable is False or options.state == "drained":
        yield nodes.check_cordoned
    if options.kubelet_version:
        yield partial(nodes.check_kubelet_version, options.kubelet_version)
    if options.revision:
        from ..._conditions.operators.revisions import check_revision

        yield partial(check_revision, options.revision)


def _iter_active_check_builders(options: RequirementOptions) -> Iterator[ActiveCheckBuilder]:
    if options.drainable or options.state == "drained":
        from ..._conditions.dependent import drain

        yield drain.build_drainable_check if options.drainable else drain.build_drained_check
    for active_check in options.active_checks:
        yield active_check.build_check


def build_requirement(options: RequirementOptions) -> Requirement:
    return Requirement(
        min_uptime=options.min_uptime,
        state=options.state,
        conditions=options.conditions,
        phases=options.phases,
        assertions=tuple(_iter_assertions(options)),
        active_checks=tuple(_iter_active_check_builders(options)),
        expect=_build_expression(options.expect),
        fail_if=_build_expression(options.fail_if),
        extract=_build_expression(options.extract),
        check_generation=options.check_generation,
        require_pods=options.require_pods,
        allow_unplaced=options.allow_unplaced,
        requires_cni=options.requires_cni,
        rules=tuple(Rule(rule.kind, build_requirement(rule.requirement)) for rule in options.rules),
    )


def _is_cron_job_run(obj: KubeObject) -> bool:
    return bool(obj["kind"] == "Job" and get_controller_reference(obj).get("kind") == "CronJob")


def _iter_filters(target: SelectionTarget) -> Iterator[ObjectFilter]:
    if role := target.node_role:
        yield ObjectFilter(f"role {role}", lambda _key, obj: nodes.has_role(obj, role))
    if target.only_critical_pods:
        yield ObjectFilter("a system priority or a network plugin", lambda _key, obj: pods.is_critical(obj))
    if target.exclude_cron_job_runs:
        yield ObjectFilter("", lambda _key, obj: not _is_cron_job_run(obj))


def build_resource_check(target: SelectionTarget) -> ResourceCheck:
    requirement = build_requirement(target.requirement)._replace(
        served_versions=dict(target.served_versions),
        images=target.images or {},
        idle_names=target.idle_names,
        install_hook_names=target.install_hook_names,
        from_manifest=target.from_manifest,
    )
    if target.ignore:
        from ..ignore_patterns import build_node_predicate

        requirement = requirement._replace(is_node_ignored=build_node_predicate(target.ignore))
    return ResourceCheck(
        kinds=target.kinds,
        requirement=requirement,
        count_constraint=target.count_constraint,
        namespaces=target.namespaces,
        label_selector=target.label_selector,
        field_selector=target.field_selector,
        where=_build_expression(target.where),
        filters=tuple(_iter_filters(target)),
        job_ttls=target.job_ttls,
        is_ignored=_build_ignore_predicate(target.ignore),
        if_permitted=target.if_permitted,
        part=target.part,
    )


def build_scheduling_check(target: SelectionTarget) -> ProbeCheck:
    from ..._conditions.dependent.scheduling import check_scheduling

    evaluation = build_probe_evaluation("list nodes", partial(check_scheduling, _build_ignore_predicate(target.ignore)))
    return ProbeCheck({ObjectKey("", "Scheduling", "", ""): evaluation}, part=target.part)
