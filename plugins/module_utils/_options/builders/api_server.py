"""Builds the checks of the API server endpoints and the control plane components."""

from __future__ import annotations

from functools import partial

from ..._common.resource_types import ObjectKey
from ..._conditions.checks.check import Check, ProbeCheck
from ..._conditions.dependent import api_server, leaders, leases
from ..._conditions.dependent.workload_pods import build_node_check
from ..._conditions.model.evaluation import DependentCheck, Evaluation, build_probe_evaluation
from ..ignore_patterns import is_ignored
from ..wait_options import ApiServerTarget


def _build_endpoint_evaluation(target: ApiServerTarget, host: str) -> Evaluation:
    if target.authenticate:
        return build_probe_evaluation("", partial(api_server.check_api_health, target.version, host))
    return build_probe_evaluation("", partial(api_server.check_api_reachable, host))


def _build_component_evaluations(target: ApiServerTarget) -> dict[ObjectKey, Evaluation]:
    evaluations = {
        ObjectKey("", "Component", "", name): build_probe_evaluation(
            "list leases in kube-system", partial(leaders.check_leader, name), is_optional=True
        )
        for name in leases.LEADER_COMPONENTS
    }
    check_pods = partial(api_server.check_static_pods, partial(is_ignored, target.ignore), min_uptime=target.min_uptime)
    pod_evaluation = build_probe_evaluation("list pods in kube-system", check_pods, is_optional=True)
    check_missing_pods = partial(api_server.check_missing_static_pods, partial(is_ignored, target.ignore))
    node_check = build_node_check("", partial(api_server.list_static_pods, partial(is_ignored, target.ignore)))
    evaluations[ObjectKey("", "Component", "kube-system", "static pods")] = pod_evaluation._replace(
        dependent_checks=(
            *pod_evaluation.dependent_checks,
            DependentCheck("list nodes", check_missing_pods),
            node_check,
        )
    )
    return {key: evaluation for key, evaluation in evaluations.items() if not is_ignored(target.ignore, key)}


def build_api_server_checks(target: ApiServerTarget) -> list[Check]:
    endpoints = {
        ObjectKey("", "API server", "", host): _build_endpoint_evaluation(target, host)
        for host in target.hosts or ("",)
    }
    checks: list[Check] = [ProbeCheck(endpoints, target.count_constraint, target.part)]
    if target.components and (components := _build_component_evaluations(target)):
        checks.append(ProbeCheck(components, part=target.part))
    return checks
