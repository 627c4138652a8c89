"""Rules for Cilium."""

from __future__ import annotations

from ..._common.unstructured import KubeObject, get_condition, get_conditions
from ..model.generations import check_condition_generation
from ..model.status import ResourceStatus, make_ready, make_stuck
from .shared_rules import NOT_RECONCILED, RuleTable, get_error_only_status, make_rule_table


def _get_ip_pool_status(obj: KubeObject) -> ResourceStatus:
    conflicts = [get_condition(obj, name) for name in ("cilium.io/PoolConflict", "io.cilium/conflict", "PoolConflict")]
    conflict = next((condition for condition in conflicts if condition.status), None)
    if not conflict:
        return NOT_RECONCILED
    # Cilium writes the conflict condition only when its status changes, but the address counters for each generation.
    conditions = get_conditions(obj)
    newest = max(conditions, key=lambda condition: condition.observed_generation or 0)
    stale_status = check_condition_generation(obj, newest) if len(conditions) > 1 else None
    make_status = make_ready if conflict.is_false else make_stuck
    return stale_status or make_status(conflict.reason or conflict.type, str(conflict))


RULES: RuleTable = {
    ("cilium.io", "CiliumLoadBalancerIPPool"): _get_ip_pool_status,
    **make_rule_table(
        "cilium.io",
        "CiliumClusterwideNetworkPolicy CiliumL2AnnouncementPolicy CiliumNetworkPolicy",
        get_error_only_status,
    ),
}
