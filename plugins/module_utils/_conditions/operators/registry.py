"""Assembles the rules for known operators. A kind has a rule only if the generic rule is wrong for it."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_field
from ..model.status import ResourceStatus
from . import (
    argo,
    cert_manager,
    cilium,
    cloudnative_pg,
    cluster_api,
    crossplane,
    elastic,
    external_secrets,
    flux,
    gatekeeper,
    gateway_api,
    k3s,
    kubevirt,
    longhorn,
    openshift,
    strimzi,
    table_only,
    velero,
)
from .shared_rules import (
    OperatorRule,
    RuleTable,
    get_error_only_status,
)

OPERATOR_RULES: RuleTable = {
    **argo.RULES,
    **cert_manager.RULES,
    **cilium.RULES,
    **cloudnative_pg.RULES,
    **cluster_api.RULES,
    **crossplane.RULES,
    **elastic.RULES,
    **external_secrets.RULES,
    **flux.RULES,
    **gatekeeper.RULES,
    **gateway_api.RULES,
    **k3s.RULES,
    **kubevirt.RULES,
    **longhorn.RULES,
    **openshift.RULES,
    **strimzi.RULES,
    **table_only.RULES,
    **velero.RULES,
}


def _find_rule_by_shape(obj: KubeObject, group: str, kind: str) -> OperatorRule | None:
    """Return the rule for a convention that kinds of any API group follow."""
    if crossplane_rule := crossplane.find_rule(obj, group, kind):
        return crossplane_rule
    if get_field(obj, "spec.parentRefs"):
        return gateway_api.get_route_status
    if get_field(obj, "status.ancestors"):
        return gateway_api.get_policy_status
    # A template is only copied into other objects. Its status, if it has one, has data such as a machine's capacity.
    is_template = kind.endswith("Template") and (
        get_field(obj, "spec.template") is not None or group.endswith("cluster.x-k8s.io")
    )
    return get_error_only_status if is_template else None


def get_operator_status(obj: KubeObject, group: str, kind: str) -> ResourceStatus | None:
    """Apply the operator rule for `group` and `kind`. Return None if the generic rule must decide."""
    rule = (
        OPERATOR_RULES.get((group, kind)) or OPERATOR_RULES.get((group, "*")) or _find_rule_by_shape(obj, group, kind)
    )
    return rule(obj) if rule else None
